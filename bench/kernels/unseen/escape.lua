return function(points, steps)
  for i = 1, 128 do
    local a, b = points[2 * i - 1], points[2 * i]
    local x, y, count = a, b, 0
    while count < 40 do
      local xx, yy = x * x, y * y
      if xx + yy >= 4.0 then break end
      x, y, count = xx - yy + a, 2.0 * x * y + b, count + 1
    end
    steps[i] = count
  end
end
