package lelb;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;

/**
 * One phase's pieces of work, splits or partitions, and which of them suit a host.
 *
 * <p>A spare is a piece with nothing in it. A task that lands on a host whose work is taken uses up a spare
 * and ends, which leaves another host's work to the task that is about to arrive there.
 */
final class Work {
    static final int SPARE = -1;
    /** Each offer costs a listing, and late in a job most are empty. */
    private static final int MOST_REPLICA_OFFERS = 16;

    private final List<String> hosts = new ArrayList<String>();
    private final List<String> racks;
    private final List<Integer> homes = new ArrayList<Integer>();
    private final Map<Integer, Offer> byHome = new LinkedHashMap<Integer, Offer>();
    private final List<int[]> holders = new ArrayList<int[]>();

    /** Pieces that have one home, the most urgent first. */
    static final class Offer {
        final int home;
        final List<Integer> pieces = new ArrayList<Integer>();

        Offer(int home) {
            this.home = home;
        }
    }

    Work(List<String> hosts, List<String> racks) {
        for (String host : hosts) {
            this.hosts.add(shortName(host));
        }
        this.racks = racks;
    }

    /** Adds the next piece. Hosts are given by number: where it is planned, and which others store it. */
    void add(int home, int... otherHolders) {
        offerIn(byHome, home).pieces.add(homes.size());
        homes.add(home);
        holders.add(otherHolders);
    }

    /** Puts each home's pieces in the given order. */
    void order(Comparator<Integer> urgentFirst) {
        for (Offer offer : byHome.values()) {
            Collections.sort(offer.pieces, urgentFirst);
        }
    }

    void fillWithSpares(int tasks) {
        while (homes.size() < tasks) {
            add(SPARE);
        }
    }

    int homeOf(int piece) {
        return homes.get(piece);
    }

    /** The best first: the host's own pieces, spares, what it has a replica of, its rack's, and the rest. */
    List<Offer> offersTo(String hostName, Random chance) {
        int host = hosts.indexOf(shortName(hostName));
        List<Offer> own = new ArrayList<Offer>();
        List<Offer> near = new ArrayList<Offer>();
        List<Offer> far = new ArrayList<Offer>();
        for (Offer offer : byHome.values()) {
            if (offer.home == SPARE) {
                own.add(offer);
            } else if (offer.home == host) {
                own.add(0, offer);
            } else if (host >= 0 && racks.get(offer.home).equals(racks.get(host))) {
                near.add(offer);
            } else {
                far.add(offer);
            }
        }
        List<Offer> replicas = replicasOn(host);
        Collections.shuffle(replicas, chance);
        Collections.shuffle(near, chance);
        Collections.shuffle(far, chance);
        List<Offer> offers = new LinkedList<Offer>(own);
        offers.addAll(replicas.subList(0, Math.min(replicas.size(), MOST_REPLICA_OFFERS)));
        offers.addAll(near);
        offers.addAll(far);
        return offers;
    }

    private List<Offer> replicasOn(int host) {
        Map<Integer, Offer> replicas = new LinkedHashMap<Integer, Offer>();
        for (int piece = 0; piece < homes.size(); piece++) {
            for (int holder : holders.get(piece)) {
                if (holder == host) {
                    offerIn(replicas, homes.get(piece)).pieces.add(piece);
                }
            }
        }
        return new ArrayList<Offer>(replicas.values());
    }

    private static Offer offerIn(Map<Integer, Offer> offers, int home) {
        if (!offers.containsKey(home)) {
            offers.put(home, new Offer(home));
        }
        return offers.get(home);
    }

    /** HDFS, the schedulers and the workers do not agree on whether a name has its domain. */
    private static String shortName(String host) {
        return host.matches("[0-9.]+") ? host : host.split("\\.")[0].toLowerCase(Locale.ROOT);
    }
}
