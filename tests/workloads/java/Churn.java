// Keeps the JVM compiling, deoptimizing, moving objects and unloading classes, for the given milliseconds.
// Each method's callers are known: test_java.py lists them.
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

public class Churn {
    static final Object[] kept = new Object[4096];
    static volatile long sink;
    static int turns;

    // Loaded again and again, as Churn$RedStep and Churn$TanStep in turn, so that each takes the other's memory.
    public static class RedStep implements LongUnaryOperator {
        public long applyAsLong(long value) {
            // The first negative value comes after compilation, and so deoptimizes it.
            return value < 0 ? rare(value) : common(value);
        }

        static long common(long value) {
            for (int i = 0; i < 40; i++)
                value = value * 31 + (value >>> 7);
            return value;
        }

        static long rare(long value) {
            return Long.toString(value).length();
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator load(String code, String name) throws ReflectiveOperationException {
            byte[] bytes = code.replace("RedStep", name).getBytes(StandardCharsets.ISO_8859_1);
            return (LongUnaryOperator)defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void allocate(int turn) {
        long[] numbers = new long[32];
        kept[turn % kept.length] = numbers.clone();
    }

    static void fail(int turn) {
        if (turn % 1000 == 0)
            throw new IllegalStateException();
    }

    static long descend(int depth, int turn) {
        if (depth > 0)
            return descend(depth - 1, turn) + 1;
        allocate(turn);
        fail(turn);
        return 0;
    }

    static void attempt(int turn) {
        try {
            sink += descend(turn % 6, turn);
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    static void red(LongUnaryOperator step) {
        for (int turn = turns; turn > -2000; turn--)
            sink += step.applyAsLong(turn);
    }

    static void tan(LongUnaryOperator step) {
        for (int turn = turns; turn > -2000; turn--)
            sink += step.applyAsLong(turn);
    }

    static void round(String code) throws ReflectiveOperationException {
        red(new Loader().load(code, "RedStep"));
        System.gc();
        tan(new Loader().load(code, "TanStep"));
        for (int turn = 0; turn < 100_000; turn++)
            attempt(turn);
        System.gc();
    }

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        long end = System.currentTimeMillis() + Long.parseLong(arguments[0]);
        try (InputStream in = Churn.class.getResourceAsStream("Churn$RedStep.class")) {
            String code = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            // Most classes are gone before a profiler can read them, and every fourth pair lasts.
            for (int i = 0; System.currentTimeMillis() < end; i++) {
                turns = i % 4 == 0 ? 2_000_000 : 60_000;
                round(code);
            }
        }
    }
}
