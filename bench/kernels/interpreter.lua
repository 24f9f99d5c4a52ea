return function(code, result)
  local registers, total = {1, 1, 1, 1, 1, 1, 1, 1}, 0
  for i = 1, #code do
    local instruction = code[i]
    local operation, r = instruction & 7, (instruction >> 3 & 7) + 1
    if operation == 0 then total = total + registers[r]
    elseif operation == 1 then total = total - registers[r]
    elseif operation == 2 then total = total * (registers[r] | 1)
    elseif operation == 3 then total = total ~ registers[r]
    elseif operation == 4 then registers[r] = total
    elseif operation == 5 then total = total >> (r - 1)
    elseif operation == 6 then total = total + instruction
    elseif registers[r] > total then total = registers[r]
    end
  end
  result[1] = total
end
