import com.yahoo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Runs the rank programs of a deployment. */
interface ContentNode {

    /** What the container sends. A value is a text in UTF-8, or a tensor in Vespa's binary form. */
    record Request(String schema, String profile, Map<String, byte[]> properties, Map<String, byte[]> overrides) {}

    /** The second phase is null if the profile has none. Match features go by the names that hits show. */
    record Scores(double firstPhase, Double secondPhase, Map<String, Tensor> matchFeatures) {}

    /** Vespa's C++ code if `tools/dev vespa` has named the program that links to it, and otherwise Java. */
    static ContentNode of(Deployment deployment, Path scratch) throws IOException {
        String program = System.getenv("ONNX2EXPR_CONTENT_NODE");
        return program == null ? new JavaContentNode(deployment) : new NativeContentNode(program, deployment, scratch);
    }

    /** Throws if a profile cannot be set up. */
    void verifyRankSetup() throws Exception;

    /** One for each document of the request's schema, in the feed's order. */
    List<Scores> rank(Request request, Feed feed) throws Exception;
}
