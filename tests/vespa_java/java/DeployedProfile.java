import ai.vespa.modelintegration.evaluator.OnnxRuntime;
import ai.vespa.models.evaluation.Model;
import ai.vespa.models.evaluation.RankProfilesConfigImporter;
import com.yahoo.schema.derived.RankProfileList;
import com.yahoo.vespa.config.search.RankProfilesConfig;
import com.yahoo.vespa.config.search.core.OnnxModelsConfig;
import com.yahoo.vespa.config.search.core.RankingConstantsConfig;
import com.yahoo.vespa.config.search.core.RankingExpressionsConfig;
import java.util.Map;
import java.util.TreeMap;

/** One rank profile or stateless model, in the form that deployment hands to the serving nodes. */
record DeployedProfile(
        String schemaName, RankProfilesConfig.Rankprofile config, RankProfileList schema, PackageFiles files) {

    private static final String BY_REFERENCE = ".expressionName";
    private static final String INLINE = ".rankingScript";

    String name() {
        return config.name();
    }

    /** The rank properties, with each expression that ships as a file put back in line. */
    Map<String, String> properties() {
        Map<String, String> properties = new TreeMap<>();
        for (var property : config.fef().property()) {
            String key = property.name();
            if (key.endsWith(BY_REFERENCE)) {
                String function = key.substring(0, key.length() - BY_REFERENCE.length());
                properties.put(function + INLINE, longExpression(property.value()));
            } else {
                properties.merge(key, property.value(), (earlier, later) -> earlier + "\n" + later);
            }
        }
        return properties;
    }

    /** Loads the profile as a container does for the global phase and for stateless evaluation. */
    Model load(OnnxRuntime onnx) {
        var importer = new RankProfilesConfigImporter(files, onnx);
        var profile = new RankProfilesConfig.Rankprofile.Builder(config);
        return importer.importFrom(
                        new RankProfilesConfig.Builder().rankprofile(profile).build(),
                        constants(),
                        expressions(),
                        onnxModels())
                .get(name());
    }

    RankingConstantsConfig constants() {
        return new RankingConstantsConfig.Builder().constant(schema.getConstantsConfig()).build();
    }

    OnnxModelsConfig onnxModels() {
        return new OnnxModelsConfig.Builder().model(schema.getOnnxConfig()).build();
    }

    private RankingExpressionsConfig expressions() {
        return new RankingExpressionsConfig.Builder().expression(schema.getExpressionsConfig()).build();
    }

    private String longExpression(String name) {
        return expressions().expression().stream()
                .filter(expression -> expression.name().equals(name))
                .map(expression -> files.text(expression.fileref()))
                .findFirst()
                .orElseThrow();
    }
}
