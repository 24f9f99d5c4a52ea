local knots = {}

return function(readings, values)
  local knots = knots
  for k = 0, 64 do knots[k + 1] = k * k end
  for i = 1, 256 do
    local x, low, high = readings[i], 1, 65
    if x < 0 then x = -x end
    while high - low > 1 do
      local middle = (low + high) >> 1
      if knots[middle] <= x then low = middle else high = middle end
    end
    local start = knots[low]
    values[i] = 100 * (low - 1) + 100 * (x - start) // (knots[high] - start)
  end
end
