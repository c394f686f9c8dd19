package lelb;

import java.io.IOException;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.task.reduce.Shuffle;

/** Hadoop's own shuffle, told to fetch the partition that the reducer has claimed. For Hadoop 2.3 and later. */
public final class ClaimingShuffle<K, V> extends Shuffle<K, V> {
    @Override
    @SuppressWarnings({"unchecked", "rawtypes"})
    public void init(ShuffleConsumerPlugin.Context given) {
        // The shuffle takes the partition's number from the attempt's id, which it casts to the old API's class.
        TaskAttemptID own = TaskAttemptID.downgrade(given.getReduceId());
        TaskAttemptID claimed = new TaskAttemptID(
                own.getJobID().getJtIdentifier(), own.getJobID().getId(), TaskType.REDUCE, claim(given), own.getId());
        super.init(new ShuffleConsumerPlugin.Context(
                claimed, given.getJobConf(), given.getLocalFS(), given.getUmbilical(), given.getLocalDirAllocator(),
                given.getReporter(), given.getCodec(), given.getCombinerClass(), given.getCombineCollector(),
                given.getSpilledRecordsCounter(), given.getReduceCombineInputCounter(),
                given.getShuffledMapsCounter(), given.getReduceShuffleBytes(), given.getFailedShuffleCounter(),
                given.getMergedMapOutputsCounter(), given.getStatus(), given.getCopyPhase(), given.getMergePhase(),
                given.getReduceTask(), given.getMapOutputFile(), given.getLocalMapFiles()));
    }

    private static int claim(ShuffleConsumerPlugin.Context<?, ?> context) {
        try {
            Layout layout = Layout.inTask(context.getJobConf());
            try {
                return layout.claimPartition(context.getReduceId().getTaskID().getId());
            } finally {
                layout.close();
            }
        } catch (IOException error) {
            throw new IllegalStateException("the reducer cannot claim a partition: " + error.getMessage(), error);
        }
    }
}
