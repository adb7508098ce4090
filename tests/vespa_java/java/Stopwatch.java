import java.util.Arrays;
import java.util.List;

/** Times global phases, which take turns so that they share the machine's moods. */
final class Stopwatch {
    private static final double TURN_NANOSECONDS = 40e6;
    private static final int LEAST_ROUNDS = 8;
    private static final int MOST_ROUNDS = 100;
    /** The JIT compiler is taken to be done after this many rounds in which no side has gained. */
    private static final int CALM_ROUNDS = 5;
    private static final double GAIN = 0.97;

    private Stopwatch() {}

    /** The shortest run of each, in nanoseconds. */
    static double[] bestTimes(List<Container.Matches> sides) {
        double[] best = new double[sides.size()];
        Arrays.fill(best, Double.POSITIVE_INFINITY);
        int lastGain = 0;
        for (int round = 0; round < MOST_ROUNDS && (round < LEAST_ROUNDS || round <= lastGain + CALM_ROUNDS); round++) {
            for (int side = 0; side < best.length; side++) {
                double time = bestOfTurn(sides.get(side));
                if (time < GAIN * best[side]) {
                    lastGain = round;
                }
                best[side] = Math.min(best[side], time);
            }
        }
        return best;
    }

    private static double bestOfTurn(Container.Matches side) {
        double best = Double.POSITIVE_INFINITY;
        for (double spent = 0; spent < TURN_NANOSECONDS; ) {
            double time = side.rerank().nanoseconds();
            best = Math.min(best, time);
            spent += time;
        }
        return best;
    }
}
