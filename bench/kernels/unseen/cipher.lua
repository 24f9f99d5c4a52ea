return function(key, plain, secret)
  for i = 1, 63, 2 do
    local a, b, sum = plain[i], plain[i + 1], 0
    for _ = 1, 32 do
      a = (a + (((b << 4 ~ b >> 5) + b) ~ (sum + key[(sum & 3) + 1]))) & 0xFFFFFFFF
      sum = sum + 0x9E3779B9
      b = (b + (((a << 4 ~ a >> 5) + a) ~ (sum + key[(sum >> 11 & 3) + 1]))) & 0xFFFFFFFF
    end
    secret[i], secret[i + 1] = a, b
  end
end
