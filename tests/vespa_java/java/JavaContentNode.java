import com.yahoo.document.Document;
import com.yahoo.io.GrowableByteBuffer;
import com.yahoo.searchlib.rankingexpression.RankingExpression;
import com.yahoo.searchlib.rankingexpression.Reference;
import com.yahoo.searchlib.rankingexpression.evaluation.Context;
import com.yahoo.searchlib.rankingexpression.evaluation.DoubleValue;
import com.yahoo.searchlib.rankingexpression.evaluation.TensorValue;
import com.yahoo.searchlib.rankingexpression.evaluation.Value;
import com.yahoo.tensor.Tensor;
import com.yahoo.tensor.TensorType;
import com.yahoo.tensor.serialization.JsonFormat;
import com.yahoo.tensor.serialization.TypedBinaryFormat;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * Stands in for a content node where there is no C++ build of Vespa: Vespa's Java evaluator runs the deployed
 * rank properties, on rank features that are written here.
 */
record JavaContentNode(Deployment deployment) implements ContentNode {
    private static final String FIRST_PHASE = "vespa.rank.firstphase";
    private static final String SECOND_PHASE = "vespa.rank.secondphase";

    /** Only Vespa's C++ code knows which features exist, and their types. */
    @Override
    public void verifyRankSetup() {}

    @Override
    public List<Scores> rank(Request request, Feed feed) {
        var program = new RankProgram(deployment, request, new Attributes(deployment, feed));
        List<Scores> scores = new ArrayList<>();
        for (Document document : feed.documentsOf(request.schema())) {
            scores.add(program.new Features(document).scores());
        }
        return scores;
    }

    private static final class RankProgram {
        private static final Pattern FEATURE = Pattern.compile("(\\w+)(?:\\((.*)\\))?(?:\\.(\\w+))?");
        /** What C's strtod reads and Java's parser does not. */
        private static final Pattern SPECIAL_NUMBER = Pattern.compile("(?i)([+-]?)(?:(inf|infinity)|nan)");
        private static final Pattern NUMBER = Pattern.compile("[+-]?(\\d+\\.?\\d*|\\.\\d+)([eE][+-]?\\d+)?");

        private final Request request;
        private final Attributes attributes;
        private final DeployedProfile profile;
        private final Map<String, String> properties;
        private final OnnxFeature onnx;
        private final Map<String, RankingExpression> expressions = new HashMap<>();
        private final Map<String, Tensor> constants = new HashMap<>();

        RankProgram(Deployment deployment, Request request, Attributes attributes) {
            this.request = request;
            this.attributes = attributes;
            profile = deployment.profile(request.schema() + "." + request.profile());
            properties = profile.properties();
            onnx = new OnnxFeature(profile, deployment.onnx());
        }

        private List<String> valuesOf(String property) {
            return properties.getOrDefault(property, "").lines().toList();
        }

        private Tensor query(String name) {
            TensorType type = TensorType.fromSpec(properties.getOrDefault("vespa.type.query." + name, "tensor()"));
            byte[] sent = request.properties().get(name);
            String declared = properties.getOrDefault("query(" + name + ")", properties.get("$" + name));
            if (type.rank() == 0) {
                return Tensor.from(number(sent != null ? text(sent) : declared != null ? declared : "0"));
            }
            if (sent == null) {
                return declared != null ? rounded(Tensor.from(declared)) : Tensor.Builder.of(type).build();
            }
            Tensor tensor = decode(sent);
            if (!tensor.type().equals(type)) {
                throw new IllegalArgumentException("query(" + name + ") is a " + tensor.type() + ", not a " + type);
            }
            return tensor;
        }

        private Tensor constant(String name) {
            String literal = properties.get("constant(" + name + ").value");
            if (literal != null) {
                return rounded(Tensor.from(properties.get("constant(" + name + ").type"), literal));
            }
            var constant = profile.constants().constant().stream()
                    .filter(candidate -> candidate.name().equals(name))
                    .findFirst()
                    .orElseThrow(() -> new IllegalArgumentException("No constant named " + name));
            byte[] bytes = profile.files().bytes(constant.fileref());
            return profile.files().file(constant.fileref()).toString().endsWith(".tbf")
                    ? decode(bytes)
                    : rounded(JsonFormat.decode(TensorType.fromSpec(constant.type()), bytes));
        }

        private static double number(String text) {
            var special = SPECIAL_NUMBER.matcher(text);
            if (special.matches()) {
                return Double.parseDouble(special.group(1) + (special.group(2) != null ? "Infinity" : "NaN"));
            }
            if (text.isEmpty()) {
                return 0;
            }
            return NUMBER.matcher(text).matches()
                    ? Double.parseDouble(text)
                    : Attributes.hash(text.startsWith("'") ? text.substring(1) : text);
        }

        private static String text(byte[] bytes) {
            return new String(bytes, StandardCharsets.UTF_8);
        }

        private static Tensor decode(byte[] bytes) {
            return TypedBinaryFormat.decode(Optional.empty(), GrowableByteBuffer.wrap(bytes));
        }

        /** Java rounds bfloat16 and int8 cells only when it writes them. */
        private static Tensor rounded(Tensor tensor) {
            boolean isRounded = tensor.type().valueType().isEqualOrLargerThan(TensorType.Value.FLOAT);
            return isRounded ? tensor : decode(TypedBinaryFormat.encode(tensor));
        }

        /** The rank features of one document, each computed once. */
        final class Features extends Context {
            private final Document document;
            private final Map<String, Value> values = new HashMap<>();

            Features(Document document) {
                this.document = document;
            }

            Scores scores() {
                List<String> renames = valuesOf("vespa.feature.rename"); // Each name is followed by its new one.
                Map<String, Tensor> matchFeatures = new LinkedHashMap<>();
                for (String feature : valuesOf("vespa.match.feature")) {
                    int rename = renames.indexOf(feature);
                    matchFeatures.put(rename % 2 == 0 ? renames.get(rename + 1) : feature, getTensor(feature));
                }
                Double secondPhase = properties.containsKey(SECOND_PHASE) ? get("secondPhase").asDouble() : null;
                return new Scores(get("firstPhase").asDouble(), secondPhase, matchFeatures);
            }

            @Override
            public Value get(String feature) {
                if (!values.containsKey(feature)) {
                    Tensor value = compute(feature);
                    boolean isNumber = value.type().rank() == 0;
                    values.put(feature, (isNumber ? new DoubleValue(value.asDouble()) : new TensorValue(value)).freeze());
                }
                return values.get(feature);
            }

            @Override
            public TensorType getType(Reference reference) {
                return get(reference.toString()).type();
            }

            @Override
            public String resolveBinding(String argument) {
                return null;
            }

            private Tensor compute(String feature) {
                if (request.overrides().containsKey(feature)) {
                    return Tensor.from(number(text(request.overrides().get(feature))));
                }
                var parts = FEATURE.matcher(feature);
                String name = parts.matches() ? parts.group(1) : "";
                String argument = parts.matches() ? parts.group(2) : null;
                return switch (name) {
                    case "firstPhase" -> getTensor(properties.getOrDefault(FIRST_PHASE, "nativeRank"));
                    case "secondPhase" -> getTensor(properties.get(SECOND_PHASE));
                    case "rankingExpression" -> evaluate(properties.get(feature + ".rankingScript"));
                    case "value" -> Tensor.from(number(argument));
                    case "constant" -> constants.computeIfAbsent(argument, RankProgram.this::constant);
                    case "onnx", "onnxModel" -> onnx.evaluate(argument, parts.group(3), this::getTensor);
                    case "query" -> query(argument);
                    case "attribute" -> attributes.feature(document, arguments(argument), parts.group(3));
                    case "tensorFromLabels", "tensorFromWeightedSet", OffsetFeature.NAME -> sparse(name, arguments(argument));
                    case "bm25", "nativeRank" -> Tensor.from(0); // The query has no terms.
                    default -> throw new IllegalArgumentException("The harness's Java has no feature " + feature);
                };
            }

            private Tensor sparse(String feature, List<String> arguments) {
                var source = FEATURE.matcher(arguments.get(0));
                if (!source.matches() || !source.group(1).equals("attribute")) {
                    throw new IllegalArgumentException("The harness's Java has " + feature + " only of attributes");
                }
                String field = source.group(2);
                if (feature.equals(OffsetFeature.NAME)) {
                    return attributes.positions(document, field, arguments.get(1), arguments.get(2));
                }
                return attributes.sparse(document, field, arguments.size() > 1 ? arguments.get(1) : field);
            }

            private Tensor evaluate(String script) {
                return expressions.computeIfAbsent(script, RankingExpression::from).evaluate(this).asTensor();
            }

            private static List<String> arguments(String list) {
                return Pattern.compile(",").splitAsStream(list).map(part -> part.strip().replace("\"", "")).toList();
            }
        }
    }
}
