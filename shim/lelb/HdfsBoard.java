package lelb;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.HashSet;
import java.util.Set;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * A board of empty directories, TOPIC/NAME/TEXT. They have no blocks, so no worker's death can lose one.
 * A note is drafted elsewhere and moved into its topic, which HDFS refuses if the name is taken.
 */
final class HdfsBoard implements Board {
    private final FileSystem files;
    private final Path root;

    HdfsBoard(Path root, Configuration conf) throws IOException {
        this.files = root.getFileSystem(conf);
        this.root = root;
        // Or else a task that outlives its job would make the job's directory again.
        if (!files.exists(root)) {
            throw new FileNotFoundException(root + " is gone");
        }
    }

    public String post(String topic, String name, String text) throws IOException {
        Path draft = new Path(root, "drafts/" + UUID.randomUUID() + "/" + name);
        Path directory = new Path(root, topic);
        if (!files.mkdirs(new Path(draft, text)) || !files.mkdirs(directory)) {
            throw new IOException("cannot write to " + root);
        }
        String standing = files.rename(draft, directory) ? text : read(topic, name);
        if (standing == null) {
            throw new IOException("cannot rename " + draft);
        }
        return standing;
    }

    public String read(String topic, String name) throws IOException {
        Set<String> texts = names(topic + "/" + name);
        return texts.isEmpty() ? null : texts.iterator().next();
    }

    public Set<String> names(String topic) throws IOException {
        Set<String> names = new HashSet<String>();
        FileStatus[] entries;
        try {
            entries = files.listStatus(new Path(root, topic));
        } catch (FileNotFoundException missing) {
            entries = null; // which is what 0.20 answers
        }
        for (FileStatus entry : entries == null ? new FileStatus[0] : entries) {
            names.add(entry.getPath().getName());
        }
        return names;
    }
}
