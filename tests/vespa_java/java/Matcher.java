import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Stands in for a content node's match loop, which makes one relevance of the scores of the phases. */
record Matcher(Map<String, String> properties) {

    /** By the document's index, without those that a limit drops. */
    Map<Integer, Double> relevances(List<ContentNode.Scores> documents) {
        int rerankCount = Integer.parseInt(properties.getOrDefault("vespa.hitcollector.heapsize", "100"));
        Map<Integer, Double> relevances = new TreeMap<>();
        for (int index = 0; index < documents.size(); index++) {
            ContentNode.Scores scores = documents.get(index);
            double first = Double.isFinite(scores.firstPhase()) ? scores.firstPhase() : Double.NEGATIVE_INFINITY;
            if (!passes(first, "vespa.hitcollector.rankscoredroplimit")) {
                continue;
            }
            if (scores.secondPhase() == null) {
                relevances.put(index, first);
            } else if (documents.size() > rerankCount) {
                throw new IllegalArgumentException("The harness takes no more documents than the second phase reranks");
            } else if (passes(scores.secondPhase(), "vespa.hitcollector.secondphase.rankscoredroplimit")) {
                relevances.put(index, scores.secondPhase());
            }
        }
        return relevances;
    }

    private boolean passes(double score, String limit) {
        return !properties.containsKey(limit) || score > Double.parseDouble(properties.get(limit));
    }
}
