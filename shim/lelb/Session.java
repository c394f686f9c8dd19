package lelb;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.VersionInfo;

/** One connection's requests. A reply is raw bytes, or fields that each end in NUL. */
final class Session {
    private final JobConf job;
    private final StringBuilder reply = new StringBuilder();
    private FSDataInputStream reading;
    private FSDataOutputStream writing;

    Session(JobConf job) {
        this.job = job;
    }

    byte[] answer(Wire request) throws Exception {
        String operation = request.text(0);
        reply.setLength(0);
        if (operation.equals("read")) {
            byte[] data = new byte[(int) request.number(2)];
            int length = Math.max(reading.read(request.number(1), data, 0, data.length), 0);
            return length == data.length ? data : Arrays.copyOf(data, length);
        } else if (operation.equals("write")) {
            writing.write(request.bytes(1));
        } else if (operation.equals("close")) {
            close();
        } else if (operation.equals("version")) {
            add(VersionInfo.getVersion());
        } else if (operation.equals("setting")) {
            add(job.get(request.text(1), ""));
        } else if (operation.equals("set")) {
            job.set(request.text(1), request.text(2));
        } else if (operation.equals("trackers")) {
            add(new Scheduler(job).trackers().toArray());
        } else if (operation.equals("nodes")) {
            add(new Scheduler(job).nodes().toArray());
        } else if (operation.equals("failures")) {
            add(new Scheduler(job).failures(request.text(1)).toArray());
        } else if (operation.equals("kill")) {
            new Scheduler(job).kill(request.text(1));
        } else {
            onPath(operation, new Path(request.text(1)), request);
        }
        return reply.toString().getBytes("UTF-8");
    }

    void close() throws IOException {
        FSDataOutputStream written = writing;
        writing = null;
        if (written != null) {
            written.close();
        }
        if (reading != null) {
            reading.close();
        }
    }

    private void onPath(String operation, Path path, Wire request) throws Exception {
        FileSystem files = path.getFileSystem(job);
        if (operation.equals("open")) {
            reading = files.open(path);
        } else if (operation.equals("create")) {
            writing = files.create(path, true, 1 << 17);
        } else if (operation.equals("stat")) {
            addEntries(files.exists(path) ? new FileStatus[] {files.getFileStatus(path)} : null, files);
        } else if (operation.equals("list")) {
            addEntries(files.listStatus(path), files);
        } else if (operation.equals("glob")) {
            addEntries(files.globStatus(path), files);
        } else if (operation.equals("qualify")) {
            add(path.makeQualified(files));
        } else if (operation.equals("mkdir")) {
            require(files.mkdirs(path), "cannot make " + path);
        } else if (operation.equals("resolve")) {
            add(resolved(path, files));
        } else if (operation.equals("encrypts")) {
            add(encrypts(path, files));
        } else if (operation.equals("mode")) {
            add(files.getFileStatus(path).getPermission().toShort());
        } else if (operation.equals("chmod")) {
            files.setPermission(path, new FsPermission((short) request.number(2)));
        } else if (operation.equals("rename")) {
            require(files.rename(path, new Path(request.text(2))), "cannot rename " + path);
        } else if (operation.equals("delete")) {
            require(files.delete(path, true) || !files.exists(path), "cannot remove " + path);
        } else {
            require(operation.equals("locate"), "unknown request " + operation);
            addBlocks(files.getFileStatus(path), files);
        }
    }

    /** The path on the file system that really holds it, which under ViewFs is another. */
    private static Object resolved(Path path, FileSystem files) throws Exception {
        try {
            return FileSystem.class.getMethod("resolvePath", Path.class).invoke(files, path);
        } catch (NoSuchMethodException beforeViewFs) {
            return path.makeQualified(files);
        }
    }

    /** A client need not have these settings: it learns them from the NameNode. */
    private static boolean encrypts(Path path, FileSystem files) throws Exception {
        boolean found = false;
        try {
            Object defaults = FileSystem.class.getMethod("getServerDefaults", Path.class).invoke(files, path);
            found = (Boolean) defaults.getClass().getMethod("getEncryptDataTransfer").invoke(defaults);
            Object keyServer = defaults.getClass().getMethod("getKeyProviderUri").invoke(defaults);
            return found || (keyServer != null && !keyServer.equals(""));
        } catch (NoSuchMethodException older) {
            return found;
        }
    }

    /** Each block's offset and length, the hosts that hold it whole, and their places in the network. */
    private void addBlocks(FileStatus file, FileSystem files) throws Exception {
        if (isErasureCoded(file)) {
            return; // each of a group's hosts has only a stripe, so no host is a better reader
        }
        for (BlockLocation block : files.getFileBlockLocations(file, 0, file.getLen())) {
            add(block.getOffset(), block.getLength());
            add(Arrays.toString(block.getHosts()), Arrays.toString(block.getTopologyPaths()));
        }
    }

    private static boolean isErasureCoded(FileStatus file) throws Exception {
        try {
            return (Boolean) FileStatus.class.getMethod("isErasureCoded").invoke(file);
        } catch (NoSuchMethodException beforeHadoop3) {
            return false;
        }
    }

    private void addEntries(FileStatus[] entries, FileSystem files) {
        for (FileStatus entry : entries == null ? new FileStatus[0] : entries) {
            add(entry.getPath().makeQualified(files), entry.isDir(), entry.getLen(), entry.getModificationTime());
        }
    }

    private void add(Object... fields) {
        for (Object field : fields) {
            reply.append(field).append('\0');
        }
    }

    private static void require(boolean done, String failure) throws IOException {
        if (!done) {
            throw new IOException(failure);
        }
    }
}
