package lelb;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.UndeclaredThrowableException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.security.MessageDigest;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.GenericOptionsParser;

/** Serves Hadoop to one Python process over loopback, so that no file operation costs a new JVM. */
public final class Server implements Runnable {
    private static final String TOKEN = UUID.randomUUID().toString();
    private static final Executor THREADS = lastingThreads();
    private static ServerSocket listener;
    private static volatile JobConf job;

    private Server() {}

    /** The driver's tool. It ends with its standard input. */
    public static void main(String[] args) throws IOException {
        Configuration conf = new JobConf();
        new GenericOptionsParser(conf, args);
        System.out.println("lelb.files=" + start(new JobConf(conf)));
        while (System.in.read() >= 0) {}
        System.exit(0);
    }

    /** Returns the port and the token. A JVM that runs several tasks keeps one server. */
    static synchronized String start(JobConf conf) throws IOException {
        job = conf;
        if (listener == null) {
            listener = new ServerSocket(0, 128, InetAddress.getByName("127.0.0.1"));
            THREADS.execute(new Server());
        }
        return listener.getLocalPort() + ":" + TOKEN;
    }

    /** Each thread takes one connection, and leaves a successor to wait for the next. */
    public void run() {
        try {
            Socket socket = listener.accept();
            THREADS.execute(new Server());
            Session session = new Session(job);
            try {
                serve(socket, session);
            } finally {
                socket.close();
                session.close();
            }
        } catch (IOException closed) {
            // Python has hung up.
        }
    }

    private static void serve(Socket socket, Session session) throws IOException {
        socket.setTcpNoDelay(true);
        DataInputStream in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
        DataOutputStream out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
        byte[] token = new byte[TOKEN.length()];
        in.readFully(token);
        // Other users of this machine can reach loopback too.
        while (MessageDigest.isEqual(token, TOKEN.getBytes("UTF-8"))) {
            Wire request = new Wire(in);
            byte[] reply;
            try {
                reply = session.answer(request);
                out.writeBoolean(true);
            } catch (Exception error) {
                reply = describe(error).getBytes("UTF-8");
                out.writeBoolean(false);
            }
            out.writeInt(reply.length);
            out.write(reply);
            out.flush();
        }
    }

    private static String describe(Throwable error) {
        boolean wrapper = error instanceof InvocationTargetException || error instanceof UndeclaredThrowableException;
        if ((wrapper || error.getMessage() == null) && error.getCause() != null) {
            return describe(error.getCause());
        }
        return error.getMessage() == null ? error.toString() : error.getMessage();
    }

    /** Threads are used again and never end: some file systems, such as DAOS, keep state for each for good. */
    private static Executor lastingThreads() {
        ThreadFactory daemons = new ThreadFactory() {
            public Thread newThread(Runnable work) {
                Thread thread = new Thread(work, "lelb-files");
                thread.setDaemon(true);
                return thread;
            }
        };
        return new ThreadPoolExecutor(
                0, Integer.MAX_VALUE, Long.MAX_VALUE, TimeUnit.NANOSECONDS, new SynchronousQueue<Runnable>(), daemons);
    }
}
