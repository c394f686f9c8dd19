package lelb;

import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Partitioner;

/** A map has bound the plan already, and starts every line with five digits for the reducer. */
public final class Route implements Partitioner<Text, Text> {
    public void configure(JobConf job) {}

    public int getPartition(Text key, Text value, int reducers) {
        return Integer.parseInt(key.toString().substring(0, 5)) % reducers;
    }
}
