// One busy thread and 64 sleeping ones, all 50 frames deep. Prints the seconds that a step took after warm-up.
import java.util.HashMap;
import java.util.Map;

public class DeepJava {
    static final Map<Integer, String> table = new HashMap<>();

    static void descend(int depth, Runnable job) {
        if (depth > 0)
            descend(depth - 1, job);
        else
            job.run();
    }

    static void work(long steps) {
        for (long step = 0; step < steps; step++)
            table.put((int)(step % 10_000), Long.toString(step));
    }

    static void doze() {
        try {
            for (;;)
                Thread.sleep(100);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    public static void main(String[] arguments) {
        long steps = Long.parseLong(arguments[0]);
        for (int i = 0; i < 64; i++) {
            Thread sleeper = new Thread(() -> descend(50, DeepJava::doze));
            sleeper.setDaemon(true);
            sleeper.start();
        }
        descend(50, () -> work(Math.min(steps / 2, 30_000_000)));
        long start = System.nanoTime();
        descend(50, () -> work(steps));
        System.out.println((System.nanoTime() - start) / 1e9 / steps);
    }
}
