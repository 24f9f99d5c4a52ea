local function times(xa, xb, xc, xd, ya, yb, yc, yd)
  return xa * ya + xb * yc, xa * yb + xb * yd, xc * ya + xd * yc, xc * yb + xd * yd
end

return function(readings, result)
  local a, b, c, d, position, speed = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0
  for i = 1, #readings do
    position = position + 0.1 * speed
    a, b, c, d = times(1.0, 0.1, 0.0, 1.0, a, b, c, d)
    a, b, c, d = times(a, b, c, d, 1.0, 0.0, 0.1, 1.0)
    a, d = a + 0.01, d + 0.01
    local k0, k1, surprise = a / (a + 0.5), c / (a + 0.5), readings[i] - position
    position, speed = position + k0 * surprise, speed + k1 * surprise
    a, b, c, d = times(1.0 - k0, 0.0, -k1, 1.0, a, b, c, d)
  end
  result[1], result[2] = position, speed
end
