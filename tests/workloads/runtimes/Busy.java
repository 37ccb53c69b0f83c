// Recursion, collections and garbage, then a sleep, for as many milliseconds as the argument says.
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;

public class Busy {
    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static int work() {
        HashMap<String, Integer> counts = new HashMap<>();
        for (int i = 0; i < 2000; i++) {
            counts.merge(Integer.toHexString(i * 7919 % 1013), 1, Integer::sum);
        }
        ArrayList<String> words = new ArrayList<>(counts.keySet());
        Collections.sort(words);
        return words.size() + fibonacci(20);
    }

    public static void main(String[] arguments) throws InterruptedException {
        long total = 0;
        for (long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000; System.nanoTime() < end;) {
            total += work();
        }
        Thread.sleep(100);
        System.out.println(total);
    }
}
