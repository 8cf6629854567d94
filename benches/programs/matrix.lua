local function matrix(size, seed)
  local rows = {}
  for i = 1, size do
    local row = {}
    for j = 1, size do row[j] = ((i - 1) * seed + j - 1) % 10 end
    rows[i] = row
  end
  return rows
end

local function multiply(a, b, product, size)
  for i = 1, size do
    local row = a[i]
    for j = 1, size do
      local sum = 0
      for k = 1, size do sum = sum + row[k] * b[k][j] end
      product[i][j] = sum
    end
  end
end

local a, b, product = matrix(100, 3), matrix(100, 7), matrix(100, 0)
local total = 0
for round = 1, 40 do
  multiply(a, b, product, 100)
  total = total + product[round][round]
end
print(total)
