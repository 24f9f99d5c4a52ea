return function(bytes, result)
  local BETWEEN <const> = 0
  local NUMBER <const> = 1
  local NAME <const> = 2
  local QUOTED <const> = 3
  local state, number, total, names, quoted = BETWEEN, 0, 0, 0, 0
  for i = 1, #bytes do
    local c = bytes[i] & 127
    if state == NAME then
      if c < 32 then state = BETWEEN end
    elseif state == BETWEEN then
      if c >= 64 then names, state = names + 1, NAME
      elseif c >= 32 then number, state = c - 32, NUMBER
      elseif c < 4 then state = QUOTED end
    elseif state == NUMBER then
      if c >= 32 and c < 64 then number = number * 32 + c - 32 else total, state = total + number, BETWEEN end
    elseif c < 16 then state = BETWEEN
    else quoted = quoted + 1 end
  end
  result[1], result[2], result[3] = total, names, quoted
end
