// Calls its functions only as CALLS in tests/live/test_node.py says, for argv[2] milliseconds once it has printed a
// line. Meanwhile it makes V8 move closures, compile functions, throw their code away and collect them.
'use strict';
let kept = [], shapes = 0;

function leafSum(point) {
	let sum = 0;
	for (let i = 0; i < 40; i++)
		sum += point.x * i;
	return sum;
}
function leafText(point) {
	return `${point.x} and more`.length;
}
function leafThrow(point) {
	if (point.x % 512 === 0)
		throw point;
	return 1;
}
function viaSum(point) {
	return leafSum(point) + 1;
}
function viaText(point) {
	return leafText(point) + 2;
}
function viaCatch(point) {
	try {
		return leafThrow(point);
	} catch (thrown) {
		return thrown.x;
	}
}
function viaClosures(point) {
	const first = function youngSum() {
		return viaSum(point);
	};
	const second = function youngText() {
		return viaText(point);
	};
	return [1, 2].map(first).length + second.call(null, 1, 2, 3);
}
class Box {
	constructor(point) {
		this.size = leafSum(point);
	}
}
// A new shape of object undoes the code that was compiled for the earlier ones.
function makePoint(x) {
	return x % 4096 ? {x} : {[`field${shapes++}`]: 0, x: x + 0.5};
}
function round(count) {
	for (let i = 0; i < count; i++) {
		const point = makePoint(i);
		kept[i % 1000] = [viaClosures(point), viaCatch(point), new Box(point)];
	}
}
function made(n) {
	return (0, eval)(`(function outer_${n}(count) {
		function inner_${n}(x) { let y = x; for (let i = 0; i < 30; i++) y = (y * 31 + ${n}) % 1009; return y; }
		let sum = 0;
		for (let i = 0; i < count; i++) sum += inner_${n}(i);
		return sum;
	})\n//${n}`);
}
function churn(n) {
	made(n)(20000);
}
function main(ms) {
	for (let n = 0, end = Date.now() + ms; Date.now() < end; n++) {
		round(10000);
		churn(n);
		if (n % 4 === 0) {
			kept = [];
			globalThis.gc();
		}
	}
}
console.log(process.pid);
main(Number(process.argv[2]));
