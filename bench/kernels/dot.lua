return function(a, b, result)
  local total = 0
  for i = 1, 2048 do
    total = total + a[i] * b[i]
  end
  result[1] = total
end
