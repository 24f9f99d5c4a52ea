return function(packet, frame, result)
  local at = 1
  for i = 1, #packet do
    local byte = packet[i]
    if byte == 0xC0 or byte == 0xDB then
      frame[at], frame[at + 1] = 0xDB, byte == 0xC0 and 0xDC or 0xDD
      at = at + 2
    else
      frame[at] = byte
      at = at + 1
    end
  end
  frame[at] = 0xC0
  result[1] = at
end
