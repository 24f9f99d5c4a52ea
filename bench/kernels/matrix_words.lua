return function(a, b, product)
  for i = 0, 23 do
    local row = i * 24
    for j = 1, 24 do
      local sum, column = 0, j - 24
      for k = 1, 24 do
        sum = sum + a[row + k] * b[k * 24 + column]
      end
      product[row + j] = sum
    end
  end
end
