// Services with a planted cause of slowness, beside a pool without work. Usage: Causes SCENARIO MILLISECONDS
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

public class Causes {
    static final Object ledger = new Object();
    static final ReentrantLock gate = new ReentrantLock();
    static volatile long sink;
    static volatile Object[] cache;

    static void pause(long ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException interrupted) {
            throw new IllegalStateException(interrupted);
        }
    }

    static void recomputeTotals() {
        long end = System.nanoTime() + 30_000_000;
        while (System.nanoTime() < end)
            for (int i = 0; i < 10_000; i++)
                sink += i;
    }

    static void audit() {
        synchronized (ledger) {
            recomputeTotals();
        }
        pause(2);
    }

    static void post() {
        synchronized (ledger) {
            sink++;
        }
        pause(1);
    }

    // Long enough for the one waiter's timed waits to run out again and again.
    static void auditAtLength() {
        synchronized (ledger) {
            for (int i = 0; i < 20; i++)
                recomputeTotals();
        }
        pause(20);
    }

    static void transfer(Object from, Object to) {
        synchronized (from) {
            pause(10);
            synchronized (to) {
                sink++;
            }
        }
    }

    static void auditBehindGate() {
        gate.lock();
        recomputeTotals();
        gate.unlock();
        pause(2);
    }

    static void postBehindGate() {
        gate.lock();
        sink++;
        gate.unlock();
        pause(1);
    }

    // The cache fills most of the heap, and its entries live long enough to need full collections.
    static void refreshCache() {
        for (int i = 0; i < cache.length; i++)
            cache[i] = new long[4];
    }

    static void descend(int depth) {
        if (depth > 0)
            descend(depth - 1);
        else
            recomputeTotals();
    }

    static void serveVirtually() {
        descend(3);
        pause(1);
    }

    static Runnable forever(Runnable step) {
        return () -> {
            for (;;)
                step.run();
        };
    }

    static void repeat(String name, int count, Runnable step) {
        for (int i = 0; i < count; i++)
            new Thread(forever(step), count > 1 ? name + "-" + i : name).start();
    }

    public static void main(String[] arguments) throws ReflectiveOperationException {
        ExecutorService spare = Executors.newFixedThreadPool(4);
        for (int i = 0; i < 4; i++)
            spare.execute(() -> {});
        switch (arguments[0]) {
        case "monitor":
            repeat("ledger-background-auditor", 1, Causes::audit);
            repeat("ledger-request-handler", 4, Causes::post);
            break;
        case "stall":
            repeat("ledger-background-auditor", 1, Causes::auditAtLength);
            repeat("ledger-request-handler", 1, Causes::post);
            break;
        case "deadlock":
            repeat("debit", 1, () -> transfer(ledger, gate));
            repeat("credit", 1, () -> transfer(gate, ledger));
            break;
        case "lock":
            repeat("ledger-background-auditor", 1, Causes::auditBehindGate);
            repeat("ledger-request-handler", 4, Causes::postBehindGate);
            break;
        case "collection":
            cache = new Object[1_500_000];
            repeat("cache-request-handler", 4, Causes::refreshCache);
            break;
        default: // By reflection, as Java 17 has no such method.
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, forever(Causes::serveVirtually));
        }
        System.out.println("started");
        pause(Long.parseLong(arguments[1]));
        System.exit(0);
    }
}
