package lelb;

import java.io.IOException;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.ClusterStatus;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.JobID;
import org.apache.hadoop.mapred.RunningJob;
import org.apache.hadoop.mapred.TaskCompletionEvent;

/** The driver's questions to the JobTracker or to YARN. Each answer is a list of fields. */
final class Scheduler {
    private final JobConf job;

    Scheduler(JobConf job) {
        this.job = job;
    }

    /** The map slots, the reduce slots, and then each tracker's name. */
    List<Object> trackers() throws IOException {
        ClusterStatus status = new JobClient(job).getClusterStatus(true);
        List<Object> fields = new ArrayList<Object>();
        fields.add(status.getMaxMapTasks());
        fields.add(status.getMaxReduceTasks());
        fields.addAll(status.getActiveTrackerNames());
        return fields;
    }

    /** Each node's host, rack and megabytes. By reflection, since 0.20 has no YARN. */
    List<Object> nodes() throws Exception {
        Class<?> type = Class.forName("org.apache.hadoop.yarn.client.api.YarnClient");
        Class<?> state = Class.forName("org.apache.hadoop.yarn.api.records.NodeState");
        Object running = Array.newInstance(state, 1);
        Array.set(running, 0, state.getField("RUNNING").get(null));
        Object client = type.getMethod("createYarnClient").invoke(null);
        type.getMethod("init", Configuration.class).invoke(client, job);
        call(client, "start");
        List<Object> fields = new ArrayList<Object>();
        for (Object node : (Iterable<?>) type.getMethod("getNodeReports", running.getClass()).invoke(client, running)) {
            fields.add(call(call(node, "getNodeId"), "getHost"));
            fields.add(call(node, "getRackName"));
            fields.add(call(call(node, "getCapability"), "getMemory"));
        }
        call(client, "stop");
        return fields;
    }

    void kill(String id) throws IOException {
        new JobClient(job).getJob(JobID.forName(id)).killJob();
    }

    /** Each attempt that was its task's last chance, and what Hadoop says of it. 0.20's Streaming client prints neither. */
    List<Object> failures(String id) throws IOException {
        RunningJob running = new JobClient(job).getJob(JobID.forName(id));
        List<Object> fields = new ArrayList<Object>();
        int seen = 0;
        for (TaskCompletionEvent[] events; (events = running.getTaskCompletionEvents(seen)).length > 0; ) {
            seen += events.length;
            for (TaskCompletionEvent event : events) {
                if (event.getTaskStatus().name().equals("TIPFAILED")) {
                    String[] said = running.getTaskDiagnostics(event.getTaskAttemptId());
                    fields.add(event.getTaskAttemptId());
                    fields.add(said == null || said.length == 0 ? "" : said[0]);
                }
            }
        }
        return fields;
    }

    private static Object call(Object target, String method) throws Exception {
        return target.getClass().getMethod(method).invoke(target);
    }
}
