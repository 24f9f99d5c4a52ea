return function(composite, result)
  for at = 1, 2048 do composite[at] = 0 end
  local primes = 0
  for n = 2, 2047 do
    if composite[n + 1] == 0 then
      primes = primes + 1
      for at = n * n + 1, 2048, n do composite[at] = 1 end
    end
  end
  result[1] = primes
end
