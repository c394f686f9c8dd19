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
 */
public final class Splits implements InputFormat<Text, Text> {
    public InputSplit[] getSplits(JobConf job, int hint) throws IOException {
        Path path = new Path(job.get("lelb.dir"), "splits");
        FSDataInputStream in = path.getFileSystem(job).open(path);
        try {
            InputSplit[] splits = new InputSplit[(int) new Wire(in).number(0)];
            for (int i = 0; i < splits.length; i++) {
                splits[i] = new Split();
                splits[i].readFields(in);
            }
            return splits;
        } finally {
            in.close();
        }
    }

    public RecordReader<Text, Text> getRecordReader(InputSplit split, JobConf job, Reporter reporter) {
        return new Reader(((Split) split).fields, job);
    }

    /** The fields are number, host and length, then path, start, end and ending for each piece. */
    public static final class Split implements InputSplit {
        private Wire fields;

        public long getLength() throws IOException {
            return fields.number(2);
        }

        public String[] getLocations() throws IOException {
            return new String[] {fields.text(1)};
        }

        public void readFields(DataInput in) throws IOException {
            fields = new Wire(in);
        }

        public void write(DataOutput out) throws IOException {
            out.writeInt(fields.size());
            for (int i = 0; i < fields.size(); i++) {
                out.writeInt(fields.bytes(i).length);
                out.write(fields.bytes(i));
            }
        }
    }

    private static final class Reader implements RecordReader<Text, Text> {
        private final Wire split;
        private final JobConf job;
        private final byte[] buffer = new byte[1 << 20];
        private int piece = -1;
        private FSDataInputStream in;
        private long left;
        private long sent;
        private boolean finishesLine;
        private boolean inLine;

        Reader(Wire split, JobConf job) {
            this.split = split;
            this.job = job;
        }

        public boolean next(Text key, Text value) throws IOException {
            if (piece < 0) {
                piece = 3;
                value.set(split.bytes(0));
            } else if (piece < split.size()) {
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
            return Math.min(1f, sent / (split.number(2) + 1f));
        }

        public void close() throws IOException {
            if (in != null) {
                in.close();
                in = null;
            }
        }
    }
}
