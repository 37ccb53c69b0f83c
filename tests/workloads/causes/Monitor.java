// Four threads behind one synchronized block, beside a pool without work and a thread on a timer.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

public class Monitor {
    static final Object ledger = new Object();

    static void pause(long ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    static void post() {
        synchronized (ledger) {
            pause(5);
        }
    }

    static void repeat(String name, Runnable step) {
        Thread thread = new Thread(() -> {
            for (;;)
                step.run();
        }, name);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) {
        ExecutorService spare = Executors.newFixedThreadPool(8);
        repeat("chores", () -> {
            spare.execute(() -> {});
            pause(20);
        });
        for (int i = 0; i < 4; i++)
            repeat("teller-" + i, Monitor::post);
        pause(2000);
        System.exit(0);
    }
}
