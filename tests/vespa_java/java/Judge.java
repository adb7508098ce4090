import ai.vespa.models.evaluation.FunctionEvaluator;
import ai.vespa.models.evaluation.Model;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.yahoo.tensor.IndexedTensor;
import com.yahoo.tensor.Tensor;
import com.yahoo.tensor.TensorType;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.logging.LogManager;

/** Answers each line of standard input, a Request, with a line that holds an Answer. See judge.proto. */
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

    record Request(String directory, String profile, List<String> functions, List<Values> documents) {}

    static final class Answer {
        public String error = "";
        public List<String> warnings = List.of();
        public Map<String, String> properties = Map.of();
        public final List<Values> results = new ArrayList<>();
    }

    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] arguments) throws IOException {
        LogManager.getLogManager().reset();
        PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err); // Nothing that Vespa prints may pass for an answer.

        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            answers.println(JSON.writeValueAsString(judge(JSON.readValue(line, Request.class))));
        }
        System.exit(0); // Vespa leaves threads behind.
    }

    private static Answer judge(Request request) {
        Answer answer = new Answer();
        String stage = "deployment";
        try {
            Deployment deployment = Deployment.of(Path.of(request.directory()));
            answer.warnings = deployment.warnings();
            DeployedProfile profile = deployment.profile(request.profile());
            answer.properties = profile.properties();
            if (!request.documents().isEmpty()) {
                stage = "evaluation";
                Model model = profile.load();
                for (var document : request.documents()) {
                    answer.results.add(evaluate(model, request.functions(), document));
                }
            }
        } catch (Exception | StackOverflowError failure) {
            answer.error = stage + causes(failure);
        }
        return answer;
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
