local function square(s) return s.side * s.side end
local function rectangle(s) return s.width * s.height end
local function frame(s) return s.outer - s.inner end

local all = {}
for i = 0, 299, 3 do
  all[i + 1] = {area = square, side = i}
  all[i + 2] = {width = i, area = rectangle, height = 3}
  all[i + 3] = {outer = 900, inner = i, area = frame}
end
local total = 0
for _ = 1, 50000 do
  for i = 1, 300 do
    local shape = all[i]
    total = total + shape.area(shape)
  end
end
print(total)
