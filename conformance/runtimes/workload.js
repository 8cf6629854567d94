// Takes the units of work to do. Each part is hot in its turn, and goes up the tiers as it runs.

function looping(n) {
  let x = 1;
  for (let i = 0; i < n; i++) {
    x = (Math.imul(x, x) + i) | 0;
  }
  return x;
}

function small(x, i) {
  return (Math.imul(x, x) + i) | 0;
}

function inlining(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = small(x, i);
  return x;
}

function recursing(depth, x) {
  return depth === 0 ? x : (recursing(depth - 1, x + 1) ^ x) | 0;
}

// Code that becomes garbage, and whose addresses are used again.
function collect(round) {
  const body = `let x = ${round}; for (let i = 0; i < n; i++) x = (Math.imul(x, x) + i) | 0; return x;`;
  const fleeting = new Function(`return function fleeting(n) { ${body} }`)();
  let x = 0;
  for (let i = 0; i < 400; i++) x ^= fleeting(10000);
  globalThis.gc?.();
  return x;
}

// A WebAssembly module whose `f` calls a tiny function as often as it is told.
const hex = "0061736d0100000001060160017f017f0303020000070501016600010a1f020700200041016a0b15000340200010001a200041016b22000d000b20000b";
const bytes = Uint8Array.from(hex.match(/../g), (digits) => parseInt(digits, 16));
const wasm = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;

const work = Number((globalThis.process?.argv ?? globalThis.arguments).at(-1));
let result = 0;
for (let i = 0; i < work * 400; i++) result ^= looping(100000);
for (let i = 0; i < work * 400; i++) result ^= inlining(100000);
for (let i = 0; i < work * 40000; i++) result ^= recursing(200, i);
for (let i = 0; i < work * 4; i++) result ^= collect(i);
for (let i = 0; i < work * 100; i++) result ^= wasm.f(100000);
console.log(result);
