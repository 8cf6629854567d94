local function sieve(prime, limit)
  for n = 2, limit do prime[n] = true end
  local count = 0
  for n = 2, limit do
    if prime[n] then
      count = count + 1
      for multiple = n + n, limit, n do prime[multiple] = false end
    end
  end
  return count
end

local prime = {}
for n = 1, 20000 do prime[n] = false end
local total = 0
for _ = 1, 600 do total = total + sieve(prime, 20000) end
print(total)
