local function grow(depth)
  if depth == 0 then return nil end
  return {left = grow(depth - 1), right = grow(depth - 1), weight = depth}
end

local function weigh(tree)
  if tree == nil then return 0 end
  return tree.weight + weigh(tree.left) + weigh(tree.right)
end

local tree, total = grow(14), 0
for _ = 1, 800 do total = total + weigh(tree) end
print(total)
