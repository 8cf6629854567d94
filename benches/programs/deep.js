// Runs 30 calls deep, along paths that vary, for the seconds that it is given or for so many rounds.
const [DEPTH, WIDTH] = [30, 8];
const [amount, unit] = [Number(process.argv[2]), process.argv[3]];

let source = "";
for (let depth = 0; depth < DEPTH; depth++) {
  for (let index = 0; index < WIDTH; index++) {
    // A call through a table is not inlined. The outer calls change more slowly than the inner ones.
    const inner = `table[${depth + 1}][(round >> ${(DEPTH - depth) >> 1}) * ${2 * index + 1} & ${WIDTH - 1}](round)`;
    const work = `let sum = 0; for (let i = 0; i < 3000; i++) sum = (sum + i * round) | 0; return sum;`;
    const body = depth + 1 < DEPTH ? `return ${inner} + 1;` : work;
    source += `table[${depth}][${index}] = function level${depth}_${index}(round) { ${body} };\n`;
  }
}
const table = Array.from({ length: DEPTH }, () => []);
new Function("table", source)(table);

const end = Date.now() + 1000 * amount;
for (let round = 0; unit === "rounds" ? round < amount : Date.now() < end; ) {
  for (const last = round + 1000; round < last; round++) table[0][(round >> 15) % WIDTH](round);
}
