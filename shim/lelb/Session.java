package lelb;

import java.io.IOException;
import java.lang.reflect.Array;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.mapred.ClusterStatus;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobID;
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
        } else if (operation.equals("trackers")) {
            ClusterStatus status = new JobClient(job).getClusterStatus(true);
            add(status.getMaxMapTasks(), status.getMaxReduceTasks());
            add(status.getActiveTrackerNames().toArray());
        } else if (operation.equals("nodes")) {
            addYarnNodes();
        } else if (operation.equals("kill")) {
            new JobClient(job).getJob(JobID.forName(request.text(1))).killJob();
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

    private void onPath(String operation, Path path, Wire request) throws IOException {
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
        } else if (operation.equals("hide")) {
            files.setPermission(path, new FsPermission((short) 0700));
        } else if (operation.equals("rename")) {
            require(files.rename(path, new Path(request.text(2))), "cannot rename " + path);
        } else if (operation.equals("delete")) {
            require(files.delete(path, true) || !files.exists(path), "cannot remove " + path);
        } else {
            require(operation.equals("locate"), "unknown request " + operation);
            FileStatus file = files.getFileStatus(path);
            for (BlockLocation block : files.getFileBlockLocations(file, 0, file.getLen())) {
                add(block.getOffset(), block.getLength(), Arrays.toString(block.getHosts()));
            }
        }
    }

    private void addEntries(FileStatus[] entries, FileSystem files) {
        for (FileStatus entry : entries == null ? new FileStatus[0] : entries) {
            add(entry.getPath().makeQualified(files), entry.isDir(), entry.getLen(), entry.getModificationTime());
        }
    }

    /** Each node's host and free megabytes. By reflection, since 0.20 has no YARN to compile against. */
    private void addYarnNodes() throws Exception {
        Class<?> type = Class.forName("org.apache.hadoop.yarn.client.api.YarnClient");
        Class<?> state = Class.forName("org.apache.hadoop.yarn.api.records.NodeState");
        Object running = Array.newInstance(state, 1);
        Array.set(running, 0, state.getField("RUNNING").get(null));
        Object client = type.getMethod("createYarnClient").invoke(null);
        type.getMethod("init", Configuration.class).invoke(client, job);
        call(client, "start");
        for (Object node : (Iterable<?>) type.getMethod("getNodeReports", running.getClass()).invoke(client, running)) {
            Object used = call(node, "getUsed");
            int taken = used == null ? 0 : (Integer) call(used, "getMemory");
            add(call(call(node, "getNodeId"), "getHost"), (Integer) call(call(node, "getCapability"), "getMemory") - taken);
        }
        call(client, "stop");
    }

    private static Object call(Object target, String method) throws Exception {
        return target.getClass().getMethod(method).invoke(target);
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
