return function(taps, input, output)
  for i = 0, 1023 do
    local sum = 0.0
    for k = 1, 32 do
      sum = sum + taps[k] * input[i + k]
    end
    output[i + 1] = sum
  end
end
