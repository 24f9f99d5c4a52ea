return function(left, right, output)
  for i = 1, math.min(#output, #left, #right) do
    local sum = 0.75 * left[i] + 0.5 * right[i]
    output[i] = sum > 1.0 and 1.0 or sum < -1.0 and -1.0 or sum
  end
end
