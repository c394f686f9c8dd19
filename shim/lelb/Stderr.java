package lelb;

import java.io.OutputStream;
import java.io.PrintStream;
import java.io.UnsupportedEncodingException;

/** The end of what a task has printed. Streaming copies its command's stderr to that of the JVM. */
final class Stderr extends OutputStream {
    private static final int KEPT_BYTES = 16 << 10;
    private static Stderr watched;

    private final PrintStream real = System.err;
    private final byte[] ring = new byte[KEPT_BYTES];
    private long written;

    /** Starts afresh: a JVM may run several tasks. */
    static synchronized void watch() {
        if (watched == null) {
            watched = new Stderr();
            try {
                System.setErr(new PrintStream(watched, true, "UTF-8"));
            } catch (UnsupportedEncodingException impossible) {
                throw new AssertionError(impossible);
            }
        }
        watched.forget();
    }

    /** Empty if nothing was watched. */
    static synchronized byte[] lastWords() {
        if (watched == null) {
            return new byte[0];
        }
        // Streaming fails a task as soon as its command has ended, with lines still on their way.
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (thread.getClass().getName().endsWith("MRErrorThread")) {
                try {
                    thread.join(1000);
                } catch (InterruptedException hurried) {
                    Thread.currentThread().interrupt();
                }
            }
        }
        return watched.kept();
    }

    @Override
    public void write(int oneByte) {
        write(new byte[] {(byte) oneByte}, 0, 1);
    }

    @Override
    public synchronized void write(byte[] bytes, int start, int length) {
        real.write(bytes, start, length);
        for (int i = start; i < start + length; i++) {
            ring[(int) (written++ % KEPT_BYTES)] = bytes[i];
        }
    }

    @Override
    public void flush() {
        real.flush();
    }

    private synchronized void forget() {
        written = 0;
    }

    private synchronized byte[] kept() {
        byte[] kept = new byte[(int) Math.min(written, KEPT_BYTES)];
        for (int i = 0; i < kept.length; i++) {
            kept[i] = ring[(int) ((written - kept.length + i) % KEPT_BYTES)];
        }
        return kept;
    }
}
