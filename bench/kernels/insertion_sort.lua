return function(input, sorted)
  for i = 1, 128 do
    local item, at = input[i], i
    while at > 1 and sorted[at - 1] > item do
      sorted[at] = sorted[at - 1]
      at = at - 1
    end
    sorted[at] = item
  end
end
