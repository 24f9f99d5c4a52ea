return function(sections, input, output)
  local first, second = {0.0, 0.0, 0.0, 0.0}, {0.0, 0.0, 0.0, 0.0}
  for i = 1, 1024 do
    local sample = input[i]
    for k = 1, 4 do
      local at = 5 * k - 5
      local filtered = sections[at + 1] * sample + first[k]
      first[k] = sections[at + 2] * sample - sections[at + 4] * filtered + second[k]
      second[k] = sections[at + 3] * sample - sections[at + 5] * filtered
      sample = filtered
    end
    output[i] = sample
  end
end
