package lelb;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Scanner;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Tries the claims on a board in memory, for tests/backends/test_claims.py and the simulation. It is not in the jar.
 *
 * <p>Arguments: the attempts that run at once, and the chance of a death before or after each call. Lines on
 * stdin: "host NAME RACK", "piece HOME HOLDER...", "spares COUNT" and "attempt TASK HOST". An attempt that
 * dies is tried again on a random host. It prints "TASK PIECE" for each attempt, and then the calls made.
 */
public final class Trial implements Board {
    private final Map<String, Map<String, String>> topics = new ConcurrentHashMap<>();
    private final AtomicLong calls = new AtomicLong();
    private final Random chance = new Random(1);
    private final double mortality;

    private Trial(double mortality) {
        this.mortality = mortality;
    }

    public static void main(String[] args) throws Exception {
        Trial board = new Trial(Double.parseDouble(args[1]));
        List<String[]> lines = new ArrayList<>();
        for (Scanner in = new Scanner(System.in); in.hasNextLine(); ) {
            lines.add(in.nextLine().split(" "));
        }
        List<String> hosts = new ArrayList<>();
        List<String> racks = new ArrayList<>();
        for (String[] line : only("host", lines)) {
            hosts.add(line[0]);
            racks.add(line[1]);
        }
        Work work = new Work(hosts, racks);
        for (String[] line : only("piece", lines)) {
            work.add(Integer.parseInt(line[0]), Arrays.stream(line).skip(1).mapToInt(Integer::parseInt).toArray());
        }
        work.fillWithSpares(only("piece", lines).size() + Integer.parseInt(only("spares", lines).get(0)[0]));
        ExecutorService containers = Executors.newFixedThreadPool(Integer.parseInt(args[0]));
        for (String[] line : only("attempt", lines)) {
            containers.execute(() -> System.out.println(line[0] + " " + board.run(work, line, hosts)));
        }
        containers.shutdown();
        containers.awaitTermination(10, TimeUnit.MINUTES);
        System.out.println(board.calls);
    }

    private String run(Work work, String[] attempt, List<String> hosts) {
        for (String host = attempt[1]; ; host = hosts.get(chance.nextInt(hosts.size()))) {
            try {
                return Integer.toString(new Claims(this, work).take(Integer.parseInt(attempt[0]), host));
            } catch (Death death) {
                continue;
            } catch (IOException refused) {
                return "refused";
            }
        }
    }

    public String post(String topic, String name, String text) {
        String earlier = notesOn(topic).putIfAbsent(name, text);
        mayDie();
        return earlier == null ? text : earlier;
    }

    public String read(String topic, String name) {
        return notesOn(topic).get(name);
    }

    public Set<String> names(String topic) {
        return new HashSet<>(notesOn(topic).keySet());
    }

    private Map<String, String> notesOn(String topic) {
        mayDie();
        calls.incrementAndGet();
        return topics.computeIfAbsent(topic, unused -> new ConcurrentHashMap<>());
    }

    private void mayDie() {
        if (mortality > 0) {
            LockSupport.parkNanos(chance.nextInt(200000)); // lets another attempt in
            if (chance.nextDouble() < mortality) {
                throw new Death();
            }
        }
    }

    private static List<String[]> only(String kind, List<String[]> lines) {
        List<String[]> found = new ArrayList<>();
        for (String[] line : lines) {
            if (line[0].equals(kind)) {
                found.add(Arrays.copyOfRange(line, 1, line.length));
            }
        }
        return found;
    }

    private static final class Death extends RuntimeException {}
}
