package lelb;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.InputFormat;
import org.apache.hadoop.mapred.InputSplit;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.RecordReader;
import org.apache.hadoop.mapred.Reporter;

/**
 * The driver's splits, read as frames of raw bytes. The first frame is the split's number, and an
 * empty frame ends each piece. The key is the frame's length, so no byte needs an escape.
 *
 * <p>Hadoop's split is only a ticket, which asks for a host. The map that gets it claims a real split.
 */
public final class Splits implements InputFormat<Text, Text> {
    public InputSplit[] getSplits(JobConf job, int hint) throws IOException {
        Layout layout = Layout.inClient(job);
        try {
            InputSplit[] tickets = new InputSplit[layout.maps()];
            for (int i = 0; i < tickets.length; i++) {
                tickets[i] = new Ticket(i, layout.lengthOf(i), layout.hostsOf(i));
            }
            return tickets;
        } finally {
            layout.close();
        }
    }

    public RecordReader<Text, Text> getRecordReader(InputSplit ticket, JobConf job, Reporter reporter)
            throws IOException {
        int task = ((Ticket) ticket).number;
        Layout layout = Layout.inTask(job);
        try {
            int split = job.getBoolean("lelb.claim.splits", false) ? layout.claimSplit(task) : task;
            return new Reader(split, layout.lengthOf(split), layout.piecesOf(split), job);
        } finally {
            layout.close();
        }
    }

    /** Only its number reaches the task. */
    public static final class Ticket implements InputSplit {
        private int number;
        private long length;
        private String[] hosts = new String[0];

        public Ticket() {}

        Ticket(int number, long length, String[] hosts) {
            this.number = number;
            this.length = length;
            this.hosts = hosts;
        }

        public long getLength() {
            return length;
        }

        public String[] getLocations() {
            return hosts;
        }

        public void readFields(DataInput in) throws IOException {
            number = in.readInt();
        }

        public void write(DataOutput out) throws IOException {
            out.writeInt(number);
        }
    }

    private static final class Reader implements RecordReader<Text, Text> {
        private final int number;
        private final long size;
        private final Wire split;
        private final JobConf job;
        private final byte[] buffer = new byte[1 << 20];
        private int piece = -1;
        private FSDataInputStream in;
        private long left;
        private long sent;
        private boolean finishesLine;
        private boolean inLine;

        Reader(int number, long size, Wire split, JobConf job) {
            this.number = number;
            this.size = size;
            this.split = split;
            this.job = job;
        }

        public boolean next(Text key, Text value) throws IOException {
            if (piece < 0) {
                piece = 0;
                value.set(Integer.toString(number));
            } else if (split != null && piece < split.size()) {
                value.set(buffer, 0, read());
                if (value.getLength() == 0) {
                    close();
                    piece += 4;
                }
            } else {
                return false;
            }
            key.set(Integer.toString(100000000 + value.getLength()).substring(1));
            return true;
        }

        /** The piece's range, and then the rest of a line that began in it. */
        private int read() throws IOException {
            if (in == null) {
                Path path = new Path(split.text(piece));
                in = path.getFileSystem(job).open(path, 1 << 17);
                in.seek(split.number(piece + 1));
                left = split.number(piece + 2) - split.number(piece + 1);
                finishesLine = split.text(piece + 3).equals("line");
                inLine = false;
            }
            if (left > 0) {
                int length = (int) Math.min(left, buffer.length);
                in.readFully(buffer, 0, length);
                left -= length;
                sent += length;
                finishesLine |= split.text(piece + 3).equals("next line") && lineEnd(length) > 0;
                inLine = finishesLine && buffer[length - 1] != '\n';
                return length;
            }
            int length = inLine ? Math.max(in.read(buffer, 0, 1 << 15), 0) : 0;
            int end = lineEnd(length);
            inLine = end == 0;
            return inLine ? length : end;
        }

        private int lineEnd(int length) {
            for (int i = 0; i < length; i++) {
                if (buffer[i] == '\n') {
                    return i + 1;
                }
            }
            return 0;
        }

        public Text createKey() {
            return new Text();
        }

        public Text createValue() {
            return new Text();
        }

        public long getPos() {
            return sent;
        }

        public float getProgress() throws IOException {
            return Math.min(1f, sent / (size + 1f));
        }

        public void close() throws IOException {
            if (in != null) {
                in.close();
                in = null;
            }
        }
    }
}
