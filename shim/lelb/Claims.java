package lelb;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;

/**
 * Gives each task of a phase one piece of its work, and each piece to one task, with no waiting.
 *
 * <p>A task first posts a wish for a piece that looks free, and then posts a claim on that piece. If the
 * claim is another task's, it posts its next wish. Wishes are numbered and belong to the task, so every
 * attempt of it (a retry, a speculative twin, one under a new application master) follows the same wishes
 * to the same claim, wherever it runs and whenever an earlier one died. There are as many pieces as tasks,
 * so one is always left for a task that has none.
 */
final class Claims {
    private final Board board;
    private final Work work;
    private final Random chance = new Random();

    Claims(Board board, Work work) {
        this.board = board;
        this.work = work;
    }

    /** Returns the number of the task's piece. */
    int take(int task, String host) throws IOException {
        String owner = Integer.toString(task);
        List<Work.Offer> offers = work.offersTo(host, chance);
        for (int turn = 0; ; turn++) {
            int piece = wish(task + "." + turn, offers, turn);
            if (board.post(topicOf(work.homeOf(piece)), Integer.toString(piece), owner).equals(owner)) {
                return piece;
            }
        }
    }

    private int wish(String name, List<Work.Offer> offers, int turn) throws IOException {
        String wish = board.read("wishes", name);
        if (wish == null) {
            List<Integer> free = bestFree(offers);
            if (free.isEmpty()) {
                // Then a twin of this attempt has just claimed the last piece.
                wish = board.read("wishes", name);
            } else {
                // Tasks that arrive together want the same piece. After each loss they spread out further.
                int choices = Math.min(free.size(), 1 << Math.min(2 * turn, 30));
                wish = board.post("wishes", name, free.get(chance.nextInt(choices)).toString());
            }
        }
        if (wish == null) {
            throw new IOException("the job has more tasks than pieces of work");
        }
        return Integer.parseInt(wish);
    }

    /** The free pieces of the first offer that has any. Those before it are dropped: claims are for good. */
    private List<Integer> bestFree(List<Work.Offer> offers) throws IOException {
        List<Integer> free = new ArrayList<Integer>();
        while (!offers.isEmpty()) {
            Set<String> taken = board.names(topicOf(offers.get(0).home));
            for (Integer piece : offers.get(0).pieces) {
                if (!taken.contains(piece.toString())) {
                    free.add(piece);
                }
            }
            if (!free.isEmpty()) {
                break;
            }
            offers.remove(0);
        }
        return free;
    }

    /** Claims are filed by their piece's home, so that a listing holds one host's work and not the job's. */
    private static String topicOf(int home) {
        return home == Work.SPARE ? "spares" : "host-" + home;
    }
}
