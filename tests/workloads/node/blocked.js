// Blocks on its input under several kinds of function. First prints the name of each, and the line where it begins.
'use strict';
const fs = require('fs'), path = require('path');

Error.prepareStackTrace = (_, calls) => calls.filter(call => call.getFileName() === __filename).map(call => {
	const line = call.getEnclosingLineNumber(), file = path.basename(__filename);

	return [call.getFunctionName() ? `${call.getFunctionName()} (${file})` : `(anonymous ${file}:${line})`,
		`${__filename}:${line}`];
});

function größe𝑥() {
	fs.writeSync(1, `${JSON.stringify(new Error().stack)}\n`);
	fs.readSync(0, Buffer.alloc(1));
}
class Cart {
	constructor() {
		[1].forEach(() => größe𝑥());
	}
}
const shop = {
	open() {
		return new Cart();
	},
};
async function serve() {
	await null;
	shop.open();
}
serve();
