package lelb;

import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.util.Comparator;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;

/**
 * Where the driver wants a job's work. Its file holds lists of fields: the hosts, their racks, each reducer's
 * host, each split's host, each split's length, each split's other holders, and then a list for each split.
 */
final class Layout implements Closeable {
    private static final String FILE = "lelb-layout";

    private final JobConf job;
    private final DataInputStream in;
    private final List<String> hosts;
    private final List<String> racks;
    private final long[] reducerHomes;
    private final long[] splitHomes;
    private final long[] lengths;
    private final Wire holders;

    private Layout(JobConf job, InputStream stream) throws IOException {
        this.job = job;
        in = new DataInputStream(new BufferedInputStream(stream));
        hosts = new Wire(in).texts();
        racks = new Wire(in).texts();
        reducerHomes = new Wire(in).numbers();
        splitHomes = new Wire(in).numbers();
        lengths = new Wire(in).numbers();
        holders = new Wire(in);
    }

    static Layout inClient(JobConf job) throws IOException {
        Path path = new Path(job.get("lelb.dir"), FILE);
        return new Layout(job, path.getFileSystem(job).open(path));
    }

    /** Tasks read the copy in their working directory, which a host fetches once for all of them. */
    static Layout inTask(JobConf job) throws IOException {
        return new Layout(job, new FileInputStream(FILE));
    }

    /** One for each split, and then the spares. */
    int maps() {
        return lengths.length + job.getInt("lelb.spare.maps", 0);
    }

    long lengthOf(int split) {
        return split < lengths.length ? lengths[split] : 0;
    }

    String[] hostsOf(int split) {
        return split < lengths.length ? new String[] {hosts.get((int) splitHomes[split])} : new String[0];
    }

    /** Path, start, end and ending for each piece; null for a spare. It can be asked once. */
    Wire piecesOf(int split) throws IOException {
        if (split >= lengths.length) {
            return null;
        }
        for (int before = 0; before < split; before++) {
            new Wire(in);
        }
        return new Wire(in);
    }

    int claimSplit(int task) throws IOException {
        Work work = new Work(hosts, racks);
        for (int split = 0; split < lengths.length; split++) {
            work.add((int) splitHomes[split], numbersIn(holders.text(split)));
        }
        // As Hadoop does, so that a large compressed file is not left for the last wave.
        work.order(new Comparator<Integer>() {
            public int compare(Integer one, Integer other) {
                return Long.signum(lengths[other] - lengths[one]);
            }
        });
        work.fillWithSpares(maps());
        return claim("maps", work, task);
    }

    int claimPartition(int task) throws IOException {
        Work work = new Work(hosts, racks);
        for (long home : reducerHomes) {
            work.add((int) home);
        }
        work.fillWithSpares(job.getNumReduceTasks());
        return claim("reducers", work, task);
    }

    public void close() throws IOException {
        in.close();
    }

    private int claim(String phase, Work work, int task) throws IOException {
        Board board = new HdfsBoard(new Path(job.get("lelb.dir"), "claims/" + phase), job);
        return new Claims(board, work).take(task, thisHost());
    }

    /** By the name that YARN knows it under, if it has told us. */
    static String thisHost() throws IOException {
        String host = System.getenv("NM_HOST");
        return host != null ? host : InetAddress.getLocalHost().getHostName();
    }

    private static int[] numbersIn(String text) {
        String[] words = text.isEmpty() ? new String[0] : text.split(" ");
        int[] numbers = new int[words.length];
        for (int i = 0; i < words.length; i++) {
            numbers[i] = Integer.parseInt(words[i]);
        }
        return numbers;
    }
}
