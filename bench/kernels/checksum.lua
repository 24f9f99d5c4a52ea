return function(words, result)
  local sum = 0
  for i = 1, #words do
    sum = sum + words[i]
  end
  sum = (sum & 0xFFFF) + (sum >> 16)
  result[1] = ~(sum + (sum >> 16)) & 0xFFFF
end
