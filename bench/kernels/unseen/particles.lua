return function(before, after)
  for i = 1, 1024, 4 do
    local dx, dy = before[i + 2], before[i + 3] - 0.1
    local x, y = before[i] + 0.25 * dx, before[i + 1] + 0.25 * dy
    if y < -0.8 then y, dy = -0.8, dy * -0.5 end
    if x > 0.9 or x < -0.9 then dx = -dx end
    after[i], after[i + 1], after[i + 2], after[i + 3] = x, y, dx, dy
  end
end
