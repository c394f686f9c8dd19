package lelb;

import java.io.IOException;
import java.util.Set;

/** Notes that all of a job's tasks can see. Each is written once, and never changed or removed. */
interface Board {
    /** Writes a note unless it exists, in one atomic step. Returns what the note says now. */
    String post(String topic, String name, String text) throws IOException;

    /** Returns null for a note that does not exist. */
    String read(String topic, String name) throws IOException;

    Set<String> names(String topic) throws IOException;
}
