package lelb;

import java.io.IOException;
import java.net.InetAddress;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.FileOutputCommitter;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobConfigurable;

/**
 * The earliest hook in a task. It serves Hadoop's files to the task's Python, and announces where a
 * reducer runs. It cannot use setupTask, whose argument is a class in 0.20 and an interface in 3.x.
 */
public final class Committer extends FileOutputCommitter implements JobConfigurable {
    public void configure(JobConf job) {
        String attempt = job.get("mapred.task.id");
        if (attempt == null) {
            return;
        }
        try {
            job.set("lelb.files", Server.start(job));
            String[] id = attempt.split("_");
            if (id[3].equals("r")) {
                announce(job, Integer.parseInt(id[4]) + "@" + id[5]);
            }
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    private static void announce(JobConf job, String reducer) {
        try {
            Path directory = new Path(job.get("lelb.dir"), "announced");
            FileSystem files = directory.getFileSystem(job);
            if (files.exists(directory)) {
                files.mkdirs(new Path(directory, reducer + "@" + InetAddress.getLocalHost().getHostName()));
            }
        } catch (IOException error) {
            // A missing announcement costs locality and nothing else.
            error.printStackTrace();
        }
    }
}
