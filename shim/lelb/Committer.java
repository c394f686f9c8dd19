package lelb;

import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileOutputCommitter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobConfigurable;
import org.apache.hadoop.mapred.TaskAttemptContext;

/**
 * The first and the last hook in a task. At the start it serves Hadoop's files to the task's Python, and on
 * 0.20 announces where a reducer runs. After a failure it leaves the task's stderr for the driver.
 *
 * <p>It calls no method of a TaskAttemptContext, which is a class in 0.20 and an interface since.
 */
public final class Committer extends FileOutputCommitter implements JobConfigurable {
    /** Streaming makes an environment variable of every property, and Linux refuses one of 128 KiB. */
    private static final int LONGEST_INPUT_LIST = 20000;

    private JobConf job;
    private String attempt;

    public void configure(JobConf job) {
        this.job = job;
        attempt = job.get("mapred.task.id");
        if (attempt == null) {
            return;
        }
        Stderr.watch();
        String inputs = job.get("mapred.input.dir", "");
        if (inputs.length() > LONGEST_INPUT_LIST) {
            job.set("mapred.input.dir", inputs.substring(0, LONGEST_INPUT_LIST));
        }
        if (job.getBoolean("lelb.serve", false)) {
            try {
                job.set("lelb.files", Server.start(job));
            } catch (IOException error) {
                throw new IllegalStateException(error);
            }
        }
        String[] id = attempt.split("_");
        if (id[3].equals("r") && job.getBoolean("lelb.announce", false)) {
            announce(Integer.parseInt(id[4]) + "@" + id[5]);
        }
    }

    /** Hadoop calls this in the JVM of a task that has failed, and again elsewhere. */
    @Override
    public void abortTask(TaskAttemptContext context) throws IOException {
        byte[] printed = Stderr.lastWords();
        try {
            Path directory = new Path(job.get("lelb.dir"), "stderr");
            FileSystem files = directory.getFileSystem(job);
            if (printed.length > 0 && files.exists(directory)) {
                OutputStream out = files.create(new Path(directory, attempt), false);
                out.write(printed);
                out.close();
            }
        } catch (IOException error) {
            // It is still in the task's log.
            error.printStackTrace();
        }
        super.abortTask(context);
    }

    private void announce(String reducer) {
        try {
            Path directory = new Path(job.get("lelb.dir"), "announced");
            FileSystem files = directory.getFileSystem(job);
            if (files.exists(directory)) {
                files.mkdirs(new Path(directory, reducer + "@" + Layout.thisHost()));
            }
        } catch (IOException error) {
            // A missing announcement costs locality and nothing else.
            error.printStackTrace();
        }
    }
}
