return function(a, factor)
  for i = 0, 23 do
    local row = i * 24
    for j = 0, i do
      local other = j * 24
      local rest = a[row + j + 1]
      if i == j then rest = rest + 24.0 end
      for k = 1, j do
        rest = rest - factor[row + k] * factor[other + k] * factor[k * 25 - 24]
      end
      if i ~= j then rest = rest / factor[other + j + 1] end
      factor[row + j + 1] = rest
    end
  end
end
