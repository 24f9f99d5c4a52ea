return function(gain, input, output)
  local factor = gain[1]
  for i = 1, 2048 do
    local scaled = (input[i] * factor + 2048) // 4096
    output[i] = scaled > 32767 and 32767 or scaled < -32768 and -32768 or scaled
  end
end
