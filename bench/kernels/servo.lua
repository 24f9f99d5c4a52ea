return function(targets, positions)
  local position, integral = 0, 0
  for i = 1, 1024 do
    local miss = targets[i] - position
    integral = integral + miss
    if integral > 50000 then integral = 50000 elseif integral < -50000 then integral = -50000 end
    position = position + (300 * miss + 20 * integral) // 1024
    positions[i] = position
  end
end
