return function(taps, input, output)
  for i = 0, 511 do
    local sum = 0
    for k = 1, 16 do
      sum = sum + taps[k] * input[i + k]
    end
    output[i + 1] = sum // 32768
  end
end
