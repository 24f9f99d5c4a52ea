local function sift_down(heap, parent, last)
  local child = 2 * parent
  while child <= last do
    if child < last and heap[child] < heap[child + 1] then child = child + 1 end
    local above, below = heap[parent], heap[child]
    if above >= below then break end
    heap[parent], heap[child] = below, above
    parent, child = child, 2 * child
  end
end

return function(input, sorted)
  for i = 1, 256 do sorted[i] = input[i] end
  for parent = 128, 1, -1 do sift_down(sorted, parent, 256) end
  for last = 256, 2, -1 do
    sorted[1], sorted[last] = sorted[last], sorted[1]
    sift_down(sorted, 1, last - 1)
  end
end
