// Waits for its input to end, under one frame from each of 40 scripts of four million lines.
'use strict';
const fs = require('fs'), vm = require('vm');
const source = '\n'.repeat(4e6) + '(function link(rest) { rest.pop()(rest); })';
const chain = [function waitForInput() {
	fs.writeSync(1, `${process.pid}\n`);
	fs.readSync(0, Buffer.alloc(1));
}];

for (let i = 0; i < 40; i++)
	chain.push(vm.runInThisContext(source, {filename: `part${i}.js`}));
chain.pop()(chain);
