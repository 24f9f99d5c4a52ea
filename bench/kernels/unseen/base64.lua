local function letter(six)
  return six < 26 and six + 65 or six < 52 and six + 71 or six < 62 and six - 4 or six == 62 and 43 or 47
end

return function(bytes, text)
  for i = 0, 255 do
    local from, to = 3 * i, 4 * i
    local group = bytes[from + 1] << 16 | bytes[from + 2] << 8 | bytes[from + 3]
    text[to + 1] = letter(group >> 18)
    text[to + 2] = letter(group >> 12 & 63)
    text[to + 3] = letter(group >> 6 & 63)
    text[to + 4] = letter(group & 63)
  end
end
