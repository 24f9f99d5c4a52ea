local function across(image, at)
  return image[at] + 2 * image[at + 1] + image[at + 2]
end

return function(image, blurred)
  for y = 0, 31 do
    for x = 1, 64 do
      local at = y * 66 + x
      local sum = across(image, at) + 2 * across(image, at + 66) + across(image, at + 132)
      blurred[y * 64 + x] = (sum + 8) >> 4
    end
  end
end
