// Serves itself requests until its input ends, and is slow for the reason in argv[2]. Prints a line when warm.
'use strict';
const {execFileSync} = require('child_process'), http = require('http');
const cause = process.argv[2], sessions = [];

function priceOf(item) {
	return `${item * 7919 % 1000}.00`.length;
}
function renderInvoice() {
	let total = 0;

	for (let item = 0; item < 1e6; item++)
		total += priceOf(item);
	return total;
}
function makeThumbnail() {
	return execFileSync('sleep', ['0.1']).length;
}
// Much of the heap stays alive, and there is little room beside it.
function rememberSessions() {
	for (let i = 0; i < 20000; i++)
		sessions[Math.floor(Math.random() * 400000)] = {id: i, cart: [{item: i}, {item: i + 1}]};
	return sessions.length;
}
const work = {computing: renderInvoice, waiting: makeThumbnail, garbage: rememberSessions}[cause];
const server = http.createServer(function handleRequest(request, response) {
	response.end(String(work()));
});
let answered = 0;

function ask() {
	http.get({host: '127.0.0.1', port: server.address().port}, response => response.resume().on('end', () => {
		if (++answered === 3)
			console.log(process.pid);
		ask();
	}));
}
if (cause === 'garbage')
	for (let i = 0; i < 400000; i++)
		sessions.push({id: i, cart: [{item: i}, {item: i + 1}]});
server.listen(0, '127.0.0.1', ask);
process.stdin.resume().on('end', () => process.exit());
