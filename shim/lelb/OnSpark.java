package lelb;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.Serializable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapred.JobConf;

/** Starts the server in Spark's JVMs, so that Python reaches Hadoop's files there as it does on Hadoop. */
public final class OnSpark implements InvocationHandler, Serializable {
    private static final long serialVersionUID = 1;
    private final byte[] settings;

    private OnSpark(Configuration conf) {
        settings = WritableUtils.toByteArray(conf);
    }

    /** In the driver. Returns the server's address. */
    public static String serve(Configuration conf) throws IOException {
        return Server.start(new JobConf(conf));
    }

    /**
     * A function for zipPartitions. It gives the address of the executor's server, and then the second
     * partition's records. It is a proxy, so that the shim compiles without Spark.
     */
    public static Object addressFirst(Configuration conf) throws ClassNotFoundException {
        Class<?> function = Class.forName("org.apache.spark.api.java.function.FlatMapFunction2");
        return Proxy.newProxyInstance(function.getClassLoader(), new Class<?>[] {function}, new OnSpark(conf));
    }

    public Object invoke(Object proxy, Method method, Object[] args) throws Exception {
        if (method.getDeclaringClass() == Object.class) {
            return method.invoke(this, args);
        }
        Configuration conf = new Configuration(false);
        conf.readFields(new DataInputStream(new ByteArrayInputStream(settings)));
        final byte[] address = serve(conf).getBytes("UTF-8");
        final Iterator<?> records = (Iterator<?>) args[1];
        return new Iterator<Object>() {
            private boolean begun;

            public boolean hasNext() {
                return !begun || records.hasNext();
            }

            public Object next() {
                Object record = begun ? records.next() : address;
                begun = true;
                return record;
            }

            public void remove() {
                throw new UnsupportedOperationException();
            }
        };
    }
}
