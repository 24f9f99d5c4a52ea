return function(samples, result)
  local total = 0
  for i = 1, #samples do
    local sample = samples[i]
    total = total + sample * sample
  end
  result[1] = total
end
