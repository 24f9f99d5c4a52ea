local row = {}

return function(a, b, result)
  local row = row
  for j = 0, #b do row[j + 1] = j end
  for i = 1, #a do
    local diagonal, item = row[1], a[i]
    row[1] = i
    for j = 1, #b do
      local above, left = row[j + 1], row[j]
      if item ~= b[j] then diagonal = diagonal + 1 end
      local moved = (above < left and above or left) + 1
      row[j + 1] = diagonal < moved and diagonal or moved
      diagonal = above
    end
  end
  result[1] = row[#b + 1]
end
