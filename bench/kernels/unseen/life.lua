return function(cells, next)
  for y = 0, 31 do
    for x = 0, 31 do
      local around = 0
      for dy = 31, 33 do
        local row = ((y + dy) & 31) * 32 + 1
        for dx = 31, 33 do
          around = around + (cells[row + ((x + dx) & 31)] & 1)
        end
      end
      local at = y * 32 + x + 1
      next[at] = (around == 3 or around == 4 and cells[at] & 1 == 1) and 1 or 0
    end
  end
end
