// Runs one method long enough to be compiled.
public class Fibonacci {
	static int fibonacci(int n) {
		return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
	}

	public static void main(String[] arguments) {
		System.out.println(ProcessHandle.current().pid());
		for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end;)
			fibonacci(25);
	}
}
