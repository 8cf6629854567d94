local function advance(p)
  p.x = p.x + p.dx
  p.y = p.y + p.dy
  if p.x < 0 or p.x > 1000 then p.dx = -p.dx end
  if p.y < 0 or p.y > 1000 then p.dy = -p.dy end
end

local all = {}
for i = 0, 499 do all[i + 1] = {x = i, y = 2 * i, dx = i % 7 + 1, dy = i % 5 + 1} end
for _ = 1, 30000 do
  for i = 1, 500 do advance(all[i]) end
end
print(all[124].x + all[322].y)
