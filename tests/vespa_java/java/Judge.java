import ai.vespa.modelintegration.evaluator.EmbeddedOnnxRuntime;
import ai.vespa.models.evaluation.FunctionEvaluator;
import ai.vespa.models.evaluation.Model;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.yahoo.search.Query;
import com.yahoo.search.result.FeatureData;
import com.yahoo.tensor.IndexedTensor;
import com.yahoo.tensor.Tensor;
import com.yahoo.tensor.TensorType;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.logging.LogManager;

/**
 * Answers each line of standard input, a Request, with a line that holds an Answer. See judge.proto.
 * With arguments, it answers the one request that they state.
 */
public final class Judge {

    record Value(String type, double[] cells) {
        static Value of(Tensor tensor) {
            if (tensor.type().rank() == 0) {
                return new Value("double", new double[] {tensor.asDouble()});
            }
            IndexedTensor dense = (IndexedTensor) tensor;
            double[] cells = new double[(int) dense.size()];
            for (int i = 0; i < cells.length; i++) {
                cells[i] = dense.get(i);
            }
            return new Value(tensor.type().toString(), cells);
        }

        Tensor toTensor() {
            if (type.equals("double")) {
                return Tensor.from(cells[0]);
            }
            var builder = (IndexedTensor.BoundBuilder) Tensor.Builder.of(TensorType.fromSpec(type));
            for (int i = 0; i < cells.length; i++) {
                builder.cellByDirectIndex(i, cells[i]);
            }
            return builder.build();
        }
    }

    record Values(Map<String, Value> byName) {}

    record Search(String schema, String profile, String query) {}

    record Hit(String id, double relevance, Map<String, Value> matchFeatures) {}

    static final class Result {
        public String error = "";
        public final List<Hit> hits = new ArrayList<>();
        public double nanoseconds;
        private Container.Matches matches;
    }

    record Request(
            String directory,
            String profile,
            List<String> functions,
            List<Values> documents,
            String feed,
            List<Search> searches,
            boolean timed) {}

    static final class Answer {
        public String error = "";
        public List<String> warnings = List.of();
        public Map<String, String> properties = Map.of();
        public final List<Values> results = new ArrayList<>();
        public final List<Result> searchResults = new ArrayList<>();
    }

    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String USAGE = """
            usage: tools/dev java deploy APP [PROFILE]
                   tools/dev java search APP SCHEMA PROFILE FEED [QUERY]""";

    public static void main(String[] arguments) throws IOException {
        LogManager.getLogManager().reset();
        PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err); // Nothing that Vespa prints may pass for an answer.

        if (arguments.length > 0) {
            System.exit(runCommand(List.of(arguments), answers));
        }
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            answers.println(JSON.writeValueAsString(judge(JSON.readValue(line, Request.class))));
        }
        System.exit(0); // Vespa leaves threads behind.
    }

    /** The status is 1 if Vespa refuses anything. */
    private static int runCommand(List<String> arguments, PrintStream out) throws IOException {
        Request request = requestIn(arguments);
        if (request == null) {
            System.err.println(USAGE);
            return 2;
        }
        Answer answer = judge(request);
        out.println(JSON.writerWithDefaultPrettyPrinter().writeValueAsString(answer));
        return answer.error.isEmpty() && answer.searchResults.stream().allMatch(result -> result.error.isEmpty()) ? 0 : 1;
    }

    private static Request requestIn(List<String> arguments) throws IOException {
        int count = arguments.size();
        if (arguments.get(0).equals("deploy") && (count == 2 || count == 3)) {
            String profile = count == 3 ? arguments.get(2) : "";
            return new Request(arguments.get(1), profile, List.of(), List.of(), "", List.of(), false);
        }
        if (arguments.get(0).equals("search") && (count == 5 || count == 6)) {
            String feed = Files.readString(Path.of(arguments.get(4)));
            String query = count == 6 ? Files.readString(Path.of(arguments.get(5))) : "{}";
            var search = new Search(arguments.get(2), arguments.get(3), query);
            return new Request(arguments.get(1), "", List.of(), List.of(), feed, List.of(search), false);
        }
        return null;
    }

    private static Answer judge(Request request) throws IOException {
        Answer answer = new Answer();
        Path scratch = Files.createTempDirectory("judge");
        var onnx = EmbeddedOnnxRuntime.createTestInstance();
        String stage = "deployment";
        try {
            Deployment deployment = Deployment.of(Path.of(request.directory()), scratch, onnx);
            answer.warnings = deployment.warnings();
            ContentNode node = ContentNode.of(deployment, scratch);
            node.verifyRankSetup();
            if (!request.profile().isEmpty()) {
                answer.properties = deployment.profile(request.profile()).properties();
            }
            if (!request.documents().isEmpty()) {
                stage = "evaluation";
                Model model = deployment.profile(request.profile()).load(onnx);
                for (var document : request.documents()) {
                    answer.results.add(evaluate(model, request.functions(), document));
                }
            }
            if (!request.searches().isEmpty()) {
                stage = "container";
                Container container = new Container(deployment);
                stage = "feed";
                Feed feed = new Feed(deployment, request.feed());
                for (var search : request.searches()) {
                    answer.searchResults.add(search(container, node, feed, search));
                }
                if (request.timed()) {
                    time(answer.searchResults.stream().filter(result -> !result.hits.isEmpty()).toList());
                }
            }
        } catch (Exception | StackOverflowError failure) {
            answer.error = stage + causes(failure);
        } finally {
            onnx.deconstruct();
            remove(scratch);
        }
        return answer;
    }

    private static Result search(Container container, ContentNode node, Feed feed, Search search) {
        Result result = new Result();
        String stage = "query";
        try {
            Query query = container.parse(search.schema(), search.profile(), search.query());
            stage = "ranking";
            result.matches = container.match(query, search.schema(), node, feed);
            for (var hit : result.matches.rerank().hits()) {
                result.hits.add(new Hit(hit.getId().toString(), hit.getRelevance().getScore(), denseMatchFeatures(hit)));
            }
        } catch (Exception | StackOverflowError failure) {
            result.error = stage + causes(failure);
        }
        return result;
    }

    private static void time(List<Result> results) {
        double[] best = Stopwatch.bestTimes(results.stream().map(result -> result.matches).toList());
        for (int i = 0; i < best.length; i++) {
            results.get(i).nanoseconds = best[i] / results.get(i).hits.size();
        }
    }

    private static Map<String, Value> denseMatchFeatures(com.yahoo.search.result.Hit hit) {
        Map<String, Value> values = new LinkedHashMap<>();
        if (hit.getField(Container.MATCH_FEATURES) instanceof FeatureData features) {
            for (String name : features.featureNames()) {
                if (features.getTensor(name) instanceof IndexedTensor dense) {
                    values.put(name, Value.of(dense));
                }
            }
        }
        return values;
    }

    /** Follows no link, since those lead into the package. */
    private static void remove(Path folder) throws IOException {
        try (var paths = Files.walk(folder)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }

    private static String causes(Throwable failure) {
        StringBuilder text = new StringBuilder();
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            text.append(": ").append(cause.getMessage() != null ? cause.getMessage() : placeOf(cause));
        }
        return text.toString();
    }

    private static String placeOf(Throwable failure) {
        return failure + " at " + Arrays.stream(failure.getStackTrace()).limit(12).toList();
    }

    private static Values evaluate(Model model, List<String> functions, Values document) {
        Map<String, Value> values = new LinkedHashMap<>();
        for (String function : functions) {
            FunctionEvaluator evaluator = model.evaluatorOf(function);
            document.byName().forEach((feature, value) -> {
                if (evaluator.function().getArgumentType(feature) != null) {
                    evaluator.bind(feature, value.toTensor());
                }
            });
            values.put(function, Value.of(evaluator.evaluate()));
        }
        return new Values(values);
    }
}
