import java.io.*;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;

/** Writes FILE.read for each FILE, with the lines that a job's maps would get from it. */
public class ReadLines {
  public static void main(String[] files) throws IOException {
    for (String file : files) {
      JobConf job = new JobConf();
      FileInputFormat.setInputPaths(job, new Path(file));
      TextInputFormat format = new TextInputFormat();
      format.configure(job);
      Text line = new Text();
      PrintStream read = new PrintStream(new BufferedOutputStream(new FileOutputStream(file + ".read")));
      for (InputSplit split : format.getSplits(job, 3)) {
        RecordReader<LongWritable, Text> reader = format.getRecordReader(split, job, Reporter.NULL);
        while (reader.next(new LongWritable(), line)) {
          read.print(line + "\n");
        }
      }
      read.close();
    }
  }
}
