import ai.vespa.modelintegration.evaluator.OnnxEvaluator;
import ai.vespa.modelintegration.evaluator.OnnxEvaluatorOptions;
import ai.vespa.modelintegration.evaluator.OnnxRuntime;
import com.yahoo.tensor.Tensor;
import com.yahoo.tensor.TensorType;
import com.yahoo.vespa.config.search.core.OnnxModelsConfig;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;

/** The rank feature onnx() for the stand-in of a content node: its wiring is written here, and Vespa's Java runs it. */
final class OnnxFeature {
    private final DeployedProfile profile;
    private final OnnxRuntime runtime;
    private final Map<String, OnnxModelsConfig.Model> models = new HashMap<>();
    private final Map<String, OnnxEvaluator> evaluators = new HashMap<>();

    OnnxFeature(DeployedProfile profile, OnnxRuntime runtime) {
        this.profile = profile;
        this.runtime = runtime;
        profile.onnxModels().model().forEach(model -> models.put(model.name(), model));
    }

    /** Deployment has named the output in each use. */
    Tensor evaluate(String name, String output, Function<String, Tensor> features) {
        OnnxModelsConfig.Model model = models.get(name);
        if (model == null) {
            throw new IllegalArgumentException("No ONNX model named " + name);
        }
        OnnxEvaluator evaluator = evaluators.computeIfAbsent(name, unused -> load(model));
        Map<String, Tensor> inputs = new HashMap<>();
        for (var input : model.input()) {
            Tensor value = features.apply(input.source());
            if (!fits(value.type(), evaluator.getInputs().get(input.name()).type())) {
                throw new IllegalArgumentException(
                        "A content node cannot feed a " + value.type() + " to the input " + input.name() + " of " + name);
            }
            inputs.put(input.name(), value);
        }
        var wanted = model.output().stream().filter(candidate -> candidate.as().equals(output)).findFirst();
        return evaluator.evaluate(inputs, wanted.orElseThrow().name());
    }

    private OnnxEvaluator load(OnnxModelsConfig.Model model) {
        var oneThread = new OnnxEvaluatorOptions.Builder().setIntraOpThreads(1).build();
        return runtime.evaluatorOf(profile.files().file(model.fileref()).toString(), oneThread);
    }

    /** A content node takes a dense tensor that is no scalar. It looks at the sizes, and not at names or cell types. */
    private static boolean fits(TensorType given, TensorType wanted) {
        if (given.rank() == 0 || given.rank() != wanted.rank() || !given.hasOnlyIndexedBoundDimensions()) {
            return false;
        }
        for (int axis = 0; axis < given.rank(); axis++) {
            var size = wanted.dimensions().get(axis).size();
            if (size.isPresent() && !size.equals(given.dimensions().get(axis).size())) {
                return false;
            }
        }
        return true;
    }
}
