local TABLE = {}
for n = 0, 255 do
  local c = n
  for _ = 1, 8 do
    c = c & 1 == 1 and 0xEDB88320 ~ (c >> 1) or c >> 1
  end
  TABLE[n + 1] = c
end

return function(bytes, result)
  local crc, lookup = 0xFFFFFFFF, TABLE
  for i = 1, #bytes do
    crc = lookup[((crc ~ bytes[i]) & 0xFF) + 1] ~ (crc >> 8)
  end
  result[1] = crc ~ 0xFFFFFFFF
end
