local function swap(a, i, j)
  a[i], a[j] = a[j], a[i]
end

local function sort(a, low, high)
  if low >= high then return end
  local pivot = a[high]
  local split = low
  for i = low, high - 1 do
    if a[i] < pivot then
      swap(a, i, split)
      split = split + 1
    end
  end
  swap(a, split, high)
  sort(a, low, split - 1)
  sort(a, split + 1, high)
end

local a, seed = {}, 1
for i = 1, 700000 do
  seed = seed * 16807 % 2147483647
  a[i] = seed
end
sort(a, 1, 700000)
print(a[350000])
