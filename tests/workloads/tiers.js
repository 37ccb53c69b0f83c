// Runs one function long enough to pass through every tier of V8.
function fibonacci(n) {
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

console.log(process.pid);
for (const end = Date.now() + 500; Date.now() < end;)
	fibonacci(22);
