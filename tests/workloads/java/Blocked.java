// Threads that stay blocked in every way, under interpreted, compiled and inlined methods. Prints a line once they are.
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

public class Blocked {
    interface Job {
        void run() throws IOException, InterruptedException;
    }

    static final Object ledger = new Object(), bell = new Object();
    static final ReentrantLock gate = new ReentrantLock();
    static final List<Thread> threads = new ArrayList<>();
    static final CountDownLatch begun = new CountDownLatch(7);
    static volatile int calls;

    static void inner(Job job) throws IOException, InterruptedException {
        calls++;
        job.run();
    }

    static void middle(Job job) throws IOException, InterruptedException {
        inner(job);
    }

    static void outer(int depth, Job job) throws IOException, InterruptedException {
        if (depth > 0)
            outer(depth - 1, job);
        else
            middle(job);
    }

    static void start(String name, Job job) {
        Thread thread = new Thread(() -> {
            try {
                outer(5, () -> {
                    begun.countDown();
                    job.run();
                });
            } catch (IOException | InterruptedException failure) {
                throw new IllegalStateException(failure);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        threads.add(thread);
    }

    static void post() {
        synchronized (ledger) {
            calls++;
        }
    }

    static void listen() throws InterruptedException {
        synchronized (bell) {
            bell.wait();
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        // Three kinds of job keep the call to one from being inlined, and so from being deoptimized later.
        Job[] warmUps = {() -> calls++, () -> calls--, () -> calls += 2};
        for (int i = 0; i < 1_000_000; i++)
            outer(3, warmUps[i % warmUps.length]);
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        gate.lock();
        synchronized (ledger) {
            start("job: waits for the ledger's monitor", Blocked::post);
            start("job: waits for a reentrant lock", gate::lock);
            start("job: waits to be notified", Blocked::listen);
            start("job: sleeps through the café's hours", () -> Thread.sleep(1_000_000));
            start("job: parks 日本語 🙂", LockSupport::park);
            start("job: accepts in native code", server::accept);
            start("job: joins another", threads.get(0)::join);
            begun.await();
            System.out.println("blocked");
            System.in.read();
        }
    }
}
