import com.yahoo.config.ConfigInstance;
import com.yahoo.document.config.DocumenttypesConfig;
import com.yahoo.tensor.Tensor;
import com.yahoo.tensor.serialization.TypedBinaryFormat;
import com.yahoo.io.GrowableByteBuffer;
import com.yahoo.vespa.config.search.AttributesConfig;
import com.yahoo.vespa.config.search.ImportedFieldsConfig;
import com.yahoo.vespa.config.search.IndexschemaConfig;
import com.yahoo.vespa.config.search.RankProfilesConfig;
import com.yahoo.vespa.config.search.core.OnnxModelsConfig;
import com.yahoo.vespa.config.search.core.RankingConstantsConfig;
import com.yahoo.vespa.config.search.core.RankingExpressionsConfig;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Hands a deployment's config to tools/vespa/content_node, whose main.cpp describes the files. */
final class NativeContentNode implements ContentNode {
    private static final List<Class<? extends ConfigInstance>> SCHEMA_CONFIGS = List.of(
            AttributesConfig.class,
            ImportedFieldsConfig.class,
            IndexschemaConfig.class,
            OnnxModelsConfig.class,
            RankProfilesConfig.class,
            RankingConstantsConfig.class,
            RankingExpressionsConfig.class);

    private final String program;
    private final Path folder;

    NativeContentNode(String program, Deployment deployment, Path folder) throws IOException {
        this.program = program;
        this.folder = folder;
        Path schemas = Files.createDirectory(folder.resolve("schemas"));
        write(deployment.model().getConfig(DocumenttypesConfig.class, ""), folder);
        for (String schema : deployment.schemas().keySet()) {
            Path configs = Files.createDirectory(schemas.resolve(schema));
            for (var type : SCHEMA_CONFIGS) {
                write(deployment.config(type, schema), configs);
            }
        }
    }

    @Override
    public void verifyRankSetup() throws IOException, InterruptedException {
        run("verify");
    }

    @Override
    public List<Scores> rank(Request request, Feed feed) throws IOException, InterruptedException {
        try (var out = new DataOutputStream(Files.newOutputStream(folder.resolve("request")))) {
            write(request.schema(), out);
            write(request.profile(), out);
            write(request.properties(), out);
            write(request.overrides(), out);
            for (var document : feed.documents()) {
                write(Feed.serialize(document), out);
            }
        }
        run("rank");
        var in = new DataInputStream(new ByteArrayInputStream(Files.readAllBytes(folder.resolve("reply"))));
        List<Scores> scores = new ArrayList<>();
        while (in.available() > 0) {
            double firstPhase = in.readDouble();
            Double secondPhase = in.readBoolean() ? in.readDouble() : null;
            Map<String, Tensor> features = new LinkedHashMap<>();
            for (int left = in.readInt(); left > 0; left--) {
                String name = new String(read(in), StandardCharsets.UTF_8);
                features.put(name, TypedBinaryFormat.decode(Optional.empty(), GrowableByteBuffer.wrap(read(in))));
            }
            scores.add(new Scores(firstPhase, secondPhase, features));
        }
        return scores;
    }

    private void run(String command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(program, command, folder.toString()).redirectErrorStream(true).start();
        String messages = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        if (process.waitFor() != 0) {
            throw new IllegalArgumentException("content node, status " + process.exitValue() + ": " + messages);
        }
    }

    private static void write(ConfigInstance config, Path folder) throws IOException {
        String name = ConfigInstance.getDefName(config.getClass());
        Files.write(folder.resolve(name + ".cfg"), ConfigInstance.serialize(config));
    }

    private static void write(Map<String, byte[]> properties, DataOutputStream out) throws IOException {
        out.writeInt(properties.size());
        for (var property : properties.entrySet()) {
            write(property.getKey(), out);
            write(property.getValue(), out);
        }
    }

    private static void write(String text, DataOutputStream out) throws IOException {
        write(text.getBytes(StandardCharsets.UTF_8), out);
    }

    private static void write(byte[] bytes, DataOutputStream out) throws IOException {
        out.writeInt(bytes.length);
        out.write(bytes);
    }

    private static byte[] read(DataInputStream in) throws IOException {
        return in.readNBytes(in.readInt());
    }
}
