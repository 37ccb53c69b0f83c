// Works 50 distinct functions deep. Prints the milliseconds that each round took; the first is the warm-up.
'use strict';

let descend = (/** @type {number} */ steps) => {
  let total = 0;
  for (let number = 0; number < steps; number++) total = (total + number * 3) % 1000003;
  return total;
};
for (let level = 1; level < 50; level++) {
  descend = new Function('next', `return function level${level}(steps) { return next(steps) + 1; }`)(descend);
}
for (let round = 0; round < Number(process.argv[2]); round++) {
  const start = process.hrtime.bigint();
  descend(1e8);
  console.log(Number(process.hrtime.bigint() - start) / 1e6);
}
