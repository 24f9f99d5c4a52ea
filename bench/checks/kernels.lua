-- The kernels of kernels.plim on FFI pointers, with no checks, and their driver. It answers the
-- requests that bench/src/checks/process.rs describes.

local ffi, bit = require("ffi"), require("bit")
local band, bor, bxor, ror, tobit = bit.band, bit.bor, bit.bxor, bit.ror, bit.tobit
local lsl, lsr, asr = bit.lshift, bit.rshift, bit.arshift
local abs, floor, max, min = math.abs, math.floor, math.max, math.min

local k = {}

function k.sum_i64(a, _, out, n)
  local total = 0LL
  for i = 0, n - 1 do total = total + a[i] end
  out[0] = total
end
function k.sum_i32(a, _, out, n)
  local total = 0
  for i = 0, n - 1 do total = total + a[i] end
  out[0] = total
end
function k.dot(a, b, out, n)
  local total = 0
  for i = 0, n - 1 do total = total + a[i] * b[i] end
  out[0] = total
end
function k.add(a, b, out, n) for i = 0, n - 1 do out[i] = a[i] + b[i] end end
function k.multiply(a, b, out, n) for i = 0, n - 1 do out[i] = a[i] * b[i] end end
function k.negate(a, _, out, n) for i = 0, n - 1 do out[i] = -a[i] end end
function k.shift(a, b, out, n) for i = 0, n - 1 do out[i] = asr(a[i], b[i]) end end
function k.divide(a, b, out, n) for i = 0, n - 1 do out[i] = a[i] / b[i] end end
function k.narrow(a, _, out, n) for i = 0, n - 1 do out[i] = a[i] end end
function k.to_integer(a, _, out, n) for i = 0, n - 1 do out[i] = a[i] end end
function k.gather(a, b, out, n) for i = 0, n - 1 do out[i] = a[b[i]] end end
function k.spans_from_memory(_, b, out, n) for i = 0, n - 1 do out[i] = b[i] - 1 end end
function k.spans_from_index(a, _, out, n) for i = 0, n - 4 do out[i] = bxor(a[i], a[i + 3]) end end
function k.exclusive_or(a, b, out, n) for i = 0, n - 1 do out[i] = bxor(a[i], b[i]) end end
function k.conditional_sum(a, b, out, n)
  local total = 0
  for i = 0, n - 1 do
    if b[i] > 0 then total = total + a[i] end
  end
  out[0] = total
end
function k.distance(a, b, out, n)
  local total = 0
  for i = 0, n - 1 do total = total + abs(a[i] - b[i]) end
  out[0] = total
end
function k.moments(a, _, out, n)
  local sum, squares = 0, 0
  for i = 0, n - 1 do sum, squares = sum + a[i], squares + a[i] * a[i] end
  out[0], out[1] = sum, squares
end
function k.stencil(a, _, out, n) for i = 1, n - 2 do out[i] = asr(a[i - 1] + 2 * a[i] + a[i + 1], 2) end end
function k.scale(a, b, out, n)
  local gain = b[0]
  for i = 0, n - 1 do out[i] = asr(a[i] * gain + 128, 8) end
end
function k.polynomial(a, _, out, n) for i = 0, n - 1 do out[i] = (3 * a[i] + 5) * a[i] + 7 end end
function k.crossfade(a, b, out, n) for i = 0, n - 1 do out[i] = a[i] + asr((b[i] - a[i]) * 5, 4) end end
function k.brighten(a, b, out, n) for i = 0, n - 1 do out[i] = a[i] + b[i] end end
function k.mix_i16(a, b, out, n) for i = 0, n - 1 do out[i] = a[i] + asr(b[i] + lsr(b[i], 31), 1) end end
function k.quantise(a, b, out, n) for i = 0, n - 1 do out[i] = a[i] * 0.5 + b[i] * 0.25 end end
function k.prefix_sums(a, _, out, n)
  local total = 0
  for i = 0, n - 1 do
    total = total + a[i]
    out[i] = total
  end
end
function k.rows(a, b, out, n)
  for row = 0, floor(n / 128) - 1 do
    local total = 0
    for column = 0, 127 do total = total + a[row * 128 + column] * b[column] end
    out[row] = total
  end
end
function k.fir(a, b, out, n)
  for i = 0, n - 8 do
    local total = 0
    for tap = 0, 7 do total = total + a[i + tap] * b[tap] end
    out[i] = asr(total, 8)
  end
end
function k.convolution(a, b, out, n)
  for y = 0, floor(n / 130) - 3 do
    for x = 0, 127 do
      local total = 0
      for down = 0, 2 do
        for across = 0, 2 do total = total + a[(y + down) * 130 + x + across] * b[down * 3 + across] end
      end
      out[y * 128 + x] = asr(total, 4)
    end
  end
end
function k.fft(a, b, out)
  for i = 0, 2047 do out[i] = a[i] end
  for stage = 0, 9 do
    local half = lsl(1, stage)
    for group = 0, lsr(512, stage) - 1 do
      for j = 0, half - 1 do
        local top, twiddle = 2 * half * group + j, lsl(j, 9 - stage)
        local bottom, cos, sin = top + half, b[twiddle], b[1024 + twiddle]
        local re = asr(out[bottom] * cos - out[1024 + bottom] * sin, 10)
        local im = asr(out[bottom] * sin + out[1024 + bottom] * cos, 10)
        local x, y = out[top], out[1024 + top]
        out[top], out[1024 + top] = asr(x + re, 1), asr(y + im, 1)
        out[bottom], out[1024 + bottom] = asr(x - re, 1), asr(y - im, 1)
      end
    end
  end
end
function k.kalman(a, _, out, n)
  local position, speed, pp, ps, ss = 0, 0, 1, 0, 1
  for i = 0, n - 1 do
    position, pp, ps, ss = position + speed, pp + (2 * ps + ss + 0.25), ps + ss, ss + 0.125
    local miss, near, far = a[i] - position, pp / (pp + 4), ps / (pp + 4)
    position, speed = position + near * miss, speed + far * miss
    ss, ps, pp = ss - far * ps, ps - near * ps, pp - near * pp
    out[i] = position
  end
end
function k.adpcm(a, b, out, n)
  local predicted, level = 0, 0
  for i = 0, n - 1 do
    local step, miss = b[level], a[i] - predicted
    local code = min(floor(abs(miss) * 4 / step), 7)
    local change = asr(step * (2 * code + 1), 3)
    predicted = max(-32768, min(32767, miss < 0 and predicted - change or predicted + change))
    level = max(0, min(88, level + (code < 4 and -1 or 2 * code - 6)))
    out[i] = miss < 0 and code + 8 or code
  end
end
function k.sha256(a, b, out, n)
  local hash, w = { [0] = 1, 2, 3, 4, 5, 6, 7, 8 }, ffi.new("int32_t[64]")
  for block = 0, floor(n / 16) - 1 do
    for t = 0, 15 do w[t] = tobit(a[block * 16 + t]) end
    for t = 16, 63 do
      local x, y = w[t - 15], w[t - 2]
      local low, high = bxor(ror(x, 7), ror(x, 18), lsr(x, 3)), bxor(ror(y, 17), ror(y, 19), lsr(y, 10))
      w[t] = tobit(w[t - 16] + low + w[t - 7] + high)
    end
    local p, q, r, s, e, f, g, h = unpack(hash, 0, 7)
    for t = 0, 63 do
      local first = h + bxor(ror(e, 6), ror(e, 11), ror(e, 25)) + bxor(g, band(e, bxor(f, g))) + b[t] + w[t]
      local second = bor(band(p, q), band(r, bor(p, q))) + bxor(ror(p, 2), ror(p, 13), ror(p, 22))
      p, q, r, s, e, f, g, h = tobit(first + second), p, q, r, tobit(s + first), e, f, g
    end
    for i, word in ipairs({ p, q, r, s, e, f, g, h }) do hash[i - 1] = tobit(hash[i - 1] + word) end
  end
  for i = 0, 7 do out[i] = hash[i] % 2 ^ 32 end
end
function k.packets(a, _, out, n)
  for kind = 0, 3 do out[kind] = 0 end
  local at = 0
  while at + 2 <= n do
    local last, total = at + 1 + band(a[at + 1], 31), 0
    if last >= n then break end
    for i = at + 2, last do total = total + a[i] end
    out[band(a[at], 3)] = out[band(a[at], 3)] + total
    at = last + 1
  end
end

local C_TYPES = {
  u8 = "uint8_t*", i16 = "int16_t*", i32 = "int32_t*", u32 = "uint32_t*", i64 = "int64_t*",
  f32 = "float*", f64 = "double*",
}
local memory, size

local function answer(verb, name, times, length, ...)
  if verb == "load" then
    local file = assert(io.open(name, "rb"))
    local bytes = file:read("*a")
    memory, size = ffi.new("uint8_t[?]", #bytes + 1, bytes), #bytes
    file:close()
  elseif verb == "save" then
    local file = assert(io.open(name, "wb"))
    file:write(ffi.string(memory, size))
    file:close()
  else
    local words, slices = { ... }, {}
    for i = 1, 3 do slices[i] = ffi.cast(C_TYPES[words[2 * i - 1]], memory + tonumber(words[2 * i])) end
    local kernel, n, a, b, out = k[name], tonumber(length), unpack(slices)
    local start = os.clock()
    for _ = 1, tonumber(times) do kernel(a, b, out, n) end
    return (os.clock() - start) * 1e9
  end
  return 0
end

for line in io.lines() do
  local words = {}
  for word in line:gmatch("[^\t]+") do words[#words + 1] = word end
  print(answer(unpack(words)))
  io.stdout:flush()
end
