return function(a, b, product)
  local row = {}
  for i = 0, 31 do
    for j = 1, 32 do row[j] = 0.0 end
    for k = 0, 31 do
      local factor, at = a[i * 32 + k + 1], k * 32
      for j = 1, 32 do
        row[j] = row[j] + factor * b[at + j]
      end
    end
    for j = 1, 32 do product[i * 32 + j] = row[j] end
  end
end
