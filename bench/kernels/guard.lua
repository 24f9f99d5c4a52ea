local PATROL, CHASE, ATTACK, FLEE = 0, 1, 2, 3

local function think(mood, place, health, player)
  local gap = player - place
  local distance = gap < 0 and -gap or gap
  if mood == PATROL then
    return distance < 20 and CHASE or PATROL, place - (place > 0 and 1 or -1), health
  elseif mood == CHASE then
    return distance < 12 and ATTACK or distance > 40 and PATROL or CHASE, place + (gap > 0 and 2 or -2), health
  elseif mood == ATTACK then
    return health < 30 and FLEE or distance > 25 and CHASE or ATTACK, place, health - 9
  end
  return health > 80 and PATROL or FLEE, place - (gap > 0 and 1 or -1), health + 7
end

return function(players, places)
  local mood, place, health = PATROL, 0, 100
  for i = 1, 512 do
    mood, place, health = think(mood, place, health, players[i])
    places[i] = place
  end
end
