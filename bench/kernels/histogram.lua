return function(bytes, counts)
  for i = 1, 256 do counts[i] = 0 end
  for i = 1, #bytes do
    local bin = bytes[i] + 1
    counts[bin] = counts[bin] + 1
  end
end
