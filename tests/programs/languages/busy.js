// Says that it is ready once its functions are compiled, and runs until it is killed.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function rank(count) {
  const rows = Array.from({ length: count }, (_, i) => ({ key: (i * 7919) % count }));
  return rows.sort((a, b) => a.key - b.key)[0].key;
}

function round() {
  return fibonacci(24) + rank(2000);
}

for (let turn = 0; ; turn++) {
  round();
  if (turn === 100) require("fs").writeSync(1, "ready 1\n");
}
