import ai.vespa.searchlib.searchprotocol.protobuf.SearchProtocol;
import com.yahoo.component.ComponentId;
import com.yahoo.component.provider.ComponentRegistry;
import com.yahoo.container.QrSearchersConfig;
import com.yahoo.container.jdisc.HttpRequest;
import com.yahoo.data.access.helpers.MatchFeatureData;
import com.yahoo.document.Document;
import com.yahoo.prelude.query.TrueItem;
import com.yahoo.search.Query;
import com.yahoo.search.Result;
import com.yahoo.search.config.SchemaInfoConfig;
import com.yahoo.search.dispatch.LeanHit;
import com.yahoo.search.dispatch.rpc.ProtobufSerialization;
import com.yahoo.search.query.profile.compiled.CompiledQueryProfileRegistry;
import com.yahoo.search.query.profile.config.QueryProfilesConfig;
import com.yahoo.search.ranking.GlobalPhaseRanker;
import com.yahoo.search.ranking.RankProfilesEvaluator;
import com.yahoo.search.ranking.RankProfilesEvaluatorFactory;
import com.yahoo.search.result.FeatureData;
import com.yahoo.search.result.Hit;
import com.yahoo.search.schema.SchemaInfo;
import com.yahoo.tensor.Tensor;
import com.yahoo.tensor.serialization.TypedBinaryFormat;
import com.yahoo.vespa.config.search.RankProfilesConfig;
import com.yahoo.vespa.config.search.core.OnnxModelsConfig;
import com.yahoo.vespa.config.search.core.RankingConstantsConfig;
import com.yahoo.vespa.config.search.core.RankingExpressionsConfig;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;

/** A query's way through Vespa's container: its parser and query profiles, the request, and the global phase. */
final class Container {
    static final String MATCH_FEATURES = "matchfeatures";
    private static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();

    /** The hits that no phase drops, in the feed's order, and this thread's CPU time for the global phase. */
    record Reranked(List<Hit> hits, double nanoseconds) {}

    /** A content node's reply. Each call gives the global phase new hits, since a hit keeps what it has decoded. */
    interface Matches {
        Reranked rerank();
    }

    private final Deployment deployment;
    private final QrSearchersConfig searchers;
    private final SchemaInfo schemaInfo;
    private final CompiledQueryProfileRegistry queryProfiles;
    private final GlobalPhaseRanker globalPhase;

    /** Throws if the container would not start. */
    Container(Deployment deployment) {
        this.deployment = deployment;
        searchers = deployment.containerConfig(QrSearchersConfig.class);
        schemaInfo = new SchemaInfo(deployment.containerConfig(SchemaInfoConfig.class), searchers);
        queryProfiles = CompiledQueryProfileRegistry.fromConfig(deployment.containerConfig(QueryProfilesConfig.class));

        var evaluators = new ComponentRegistry<RankProfilesEvaluator>();
        deployment.profiles().stream()
                .filter(profile -> profile.properties().containsKey("vespa.rank.globalphase"))
                .map(DeployedProfile::schemaName)
                .distinct()
                .forEach(schema -> evaluators.register(
                        new ComponentId("ranking-expression-evaluator." + schema), evaluatorFor(schema)));
        globalPhase = new GlobalPhaseRanker(new RankProfilesEvaluatorFactory(evaluators));
    }

    /** The query matches every document, whatever its body says. */
    Query parse(String schema, String profile, String body) throws ReflectiveOperationException {
        Map<String, String> parameters = flatten(body);
        parameters.putAll(Map.of("model.restrict", schema, "ranking.profile", profile, "timeout", "3600s"));
        Query query = new Query.Builder()
                .setRequest(HttpRequest.createTestRequest("/search/", com.yahoo.jdisc.http.HttpRequest.Method.POST))
                .setRequestMap(parameters)
                .setQueryProfile(queryProfiles.findQueryProfile(parameters.get("queryProfile")))
                .setSchemaInfo(schemaInfo)
                .build();
        String fault = query.validate();
        if (fault != null) {
            throw new IllegalArgumentException(fault);
        }
        query.getModel().getQueryTree().setRoot(new TrueItem());
        query.prepare();
        return query;
    }

    /** Runs the phases of the content node. */
    Matches match(Query query, String schema, ContentNode node, Feed feed) throws Exception {
        ContentNode.Request request = requestFor(query, schema);
        Matcher matcher = new Matcher(deployment.profile(schema + "." + request.profile()).properties());
        List<Document> documents = feed.documentsOf(schema);
        List<ContentNode.Scores> scores = node.rank(request, feed);
        Map<Integer, Double> relevances = matcher.relevances(scores);
        return () -> {
            Result result = new Result(query);
            List<Hit> hits = new ArrayList<>();
            relevances.forEach((index, relevance) -> {
                Hit hit = toHit(documents.get(index), relevance, scores.get(index).matchFeatures());
                hits.add(hit);
                result.hits().add(hit);
            });
            long start = CLOCK.getCurrentThreadCpuTime();
            globalPhase.rerankHits(query, result, schema);
            double nanoseconds = CLOCK.getCurrentThreadCpuTime() - start;
            hits.retainAll(result.hits().asList());
            return new Reranked(hits, nanoseconds);
        };
    }

    private RankProfilesEvaluator evaluatorFor(String schema) {
        return new RankProfilesEvaluator(
                deployment.config(RankProfilesConfig.class, schema),
                deployment.config(RankingConstantsConfig.class, schema),
                deployment.config(RankingExpressionsConfig.class, schema),
                deployment.config(OnnxModelsConfig.class, schema),
                deployment.files(),
                deployment.onnx());
    }

    private static Hit toHit(Document document, double relevance, Map<String, Tensor> matchFeatures) {
        LeanHit received = new LeanHit(document.getId().getGlobalId(), OptionalInt.empty(), 0, 0, relevance);
        Hit hit = new Hit(document.getId().toString(), received.getRelevance());
        if (!matchFeatures.isEmpty()) {
            var values = new MatchFeatureData(List.copyOf(matchFeatures.keySet())).addHit();
            int index = 0;
            for (Tensor value : matchFeatures.values()) {
                if (value.type().rank() == 0) {
                    values.set(index++, value.asDouble());
                } else {
                    values.set(index++, TypedBinaryFormat.encode(value));
                }
            }
            hit.setField(MATCH_FEATURES, new FeatureData(values));
        }
        return hit;
    }

    /** Vespa keeps this parser to its package. */
    @SuppressWarnings("unchecked")
    private static Map<String, String> flatten(String body) throws ReflectiveOperationException {
        Class<?> parser = Class.forName("com.yahoo.search.handler.Json2SingleLevelMap");
        var create = parser.getDeclaredConstructor(InputStream.class);
        var parse = parser.getDeclaredMethod("parse");
        create.setAccessible(true);
        parse.setAccessible(true);
        InputStream stream = new ByteArrayInputStream(body.getBytes(StandardCharsets.UTF_8));
        return (Map<String, String>) parse.invoke(create.newInstance(stream));
    }

    /** And this serializer. */
    private ContentNode.Request requestFor(Query query, String schema) throws ReflectiveOperationException {
        var convert = ProtobufSerialization.class.getDeclaredMethod(
                "convertFromQuery", Query.class, int.class, String.class, double.class, double.class,
                QrSearchersConfig.class);
        convert.setAccessible(true);
        var sent = (SearchProtocol.SearchRequest) convert.invoke(null, query, query.getHits(), "node", 1, 1, searchers);
        return new ContentNode.Request(
                schema,
                sent.getRankProfile(),
                merge(sent.getRankPropertiesList(), sent.getTensorRankPropertiesList()),
                merge(sent.getFeatureOverridesList(), sent.getTensorFeatureOverridesList()));
    }

    /** Rank features read only the first value of a property. */
    private static Map<String, byte[]> merge(
            List<SearchProtocol.StringProperty> texts, List<SearchProtocol.TensorProperty> tensors) {
        Map<String, byte[]> properties = new HashMap<>();
        texts.forEach(text -> properties.putIfAbsent(text.getName(), text.getValuesBytes(0).toByteArray()));
        tensors.forEach(tensor -> properties.putIfAbsent(tensor.getName(), tensor.getValue().toByteArray()));
        return properties;
    }
}
