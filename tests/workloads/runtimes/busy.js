// Recursion, builtins, regular expressions and garbage, for as many milliseconds as the argument says.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function work() {
  const items = Array.from({length: 500}, (_, i) => ({name: `item ${i * 7919}`, value: i % 97}));
  items.sort((a, b) => a.value - b.value);
  return JSON.parse(JSON.stringify(items)).filter(item => /7\d+1/.test(item.name)).length + fibonacci(20);
}

let total = 0;
for (const end = Date.now() + Number(process.argv[2]); Date.now() < end;) {
  total += work();
}
console.log(total);
