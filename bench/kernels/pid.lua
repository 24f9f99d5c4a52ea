local function clip(x)
  return x > 1.0 and 1.0 or x < -1.0 and -1.0 or x
end

return function(targets, levels)
  local level, integral, previous = 0.0, 0.0, 0.0
  for i = 1, 512 do
    local miss = targets[i] - level
    integral = clip(integral + 0.05 * miss)
    local drive = clip(1.5 * miss + integral + 0.25 * (miss - previous))
    previous = miss
    level = level + 0.125 * (drive - level)
    levels[i] = level
  end
end
