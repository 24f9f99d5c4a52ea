return function(roads, routes)
  for at = 1, 256 do routes[at] = roads[at] end
  for k = 0, 15 do
    local middle = 16 * k
    for row = 0, 240, 16 do
      local first = routes[row + k + 1]
      for j = 1, 16 do
        local through = first + routes[middle + j]
        if through < routes[row + j] then routes[row + j] = through end
      end
    end
  end
end
