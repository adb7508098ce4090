import ai.vespa.modelintegration.evaluator.OnnxRuntime;
import ai.vespa.rankingexpression.importer.lightgbm.LightGBMImporter;
import ai.vespa.rankingexpression.importer.onnx.OnnxImporter;
import ai.vespa.rankingexpression.importer.vespa.VespaImporter;
import ai.vespa.rankingexpression.importer.xgboost.XGBoostImporter;
import com.yahoo.config.ConfigInstance;
import com.yahoo.config.application.api.ApplicationPackage;
import com.yahoo.config.application.api.DeployLogger;
import com.yahoo.config.model.NullConfigModelRegistry;
import com.yahoo.config.model.api.ValidationParameters;
import com.yahoo.config.model.application.provider.FilesApplicationPackage;
import com.yahoo.config.model.deploy.DeployState;
import com.yahoo.config.model.deploy.TestProperties;
import com.yahoo.schema.derived.RankProfileList;
import com.yahoo.vespa.config.search.RankProfilesConfig;
import com.yahoo.vespa.model.VespaModel;
import com.yahoo.vespa.model.application.validation.Validation;
import com.yahoo.vespa.model.search.DocumentDatabase;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.logging.Level;
import org.xml.sax.SAXException;

/** An application package after Vespa's config model has compiled and validated it. */
record Deployment(
        VespaModel model,
        Map<String, DocumentDatabase> schemas,
        List<DeployedProfile> profiles,
        PackageFiles files,
        OnnxRuntime onnx,
        List<String> warnings) {

    /** Vespa warns when its C++ validator is not installed, which says nothing about the package. */
    private static final String MISSING_BACKEND = "vespa-verify-ranksetup-bin";

    /** Vespa compiles its grammars anew for each check of XML, and most packages have the same XML files. */
    private static final Set<Map<Path, ByteBuffer>> VALID_XML = new HashSet<>();

    /** Throws what Vespa throws if it rejects the package. The directory is left as it was. */
    static Deployment of(Path directory, Path scratch, OnnxRuntime onnx) throws IOException, SAXException {
        List<String> warnings = new ArrayList<>();
        DeployLogger logger = (level, message) -> {
            if (level.intValue() >= Level.WARNING.intValue() && !message.contains(MISSING_BACKEND)) {
                warnings.add(message);
            }
        };

        Path disguised = OffsetFeature.disguise(directory, scratch.resolve("package"));
        FilesApplicationPackage application = FilesApplicationPackage.fromDir(disguised.toFile(), Map.of());
        application.validateFileExtensions();
        Map<Path, ByteBuffer> xml = xmlFilesIn(disguised);
        if (!VALID_XML.contains(xml)) {
            application.validateXML();
            VALID_XML.add(xml);
        }

        PackageFiles files = new PackageFiles(directory, disguised, scratch.resolve("files"));
        VespaModel model = build(application, files, logger);

        List<DeployedProfile> profiles = new ArrayList<>();
        Map<String, DocumentDatabase> schemas = new TreeMap<>();
        addProfiles("", model.rankProfileList(), files, profiles); // The stateless models.
        for (var cluster : model.getSearchClusters()) {
            for (var database : cluster.getDocumentDbs()) {
                String schema = database.getSchemaName();
                schemas.put(schema, database);
                addProfiles(schema, database.getDerivedConfiguration().getRankProfileList(), files, profiles);
            }
        }
        return new Deployment(model, schemas, profiles, files, onnx, warnings);
    }

    /** The config that one schema's content nodes, or the container's components for it, subscribe to. */
    <T extends ConfigInstance> T config(Class<T> type, String schema) {
        if (!schemas.containsKey(schema)) {
            throw new IllegalArgumentException("No content cluster has the schema " + schema);
        }
        T config = model.getConfig(type, schemas.get(schema).getConfigId());
        return config instanceof RankProfilesConfig deployed ? type.cast(OffsetFeature.restore(deployed)) : config;
    }

    /** The config of the first container cluster that takes queries. */
    <T extends ConfigInstance> T containerConfig(Class<T> type) {
        var cluster = model.getContainerClusters().values().stream()
                .filter(candidate -> candidate.getSearch() != null)
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("No container takes queries"));
        return model.getConfig(type, cluster.getConfigId());
    }

    /** The name is NAME or SCHEMA.NAME. */
    DeployedProfile profile(String name) {
        return profiles.stream()
                .filter(profile -> name.equals(profile.name()) || name.equals(profile.schemaName() + "." + profile.name()))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("No rank profile or model named " + name));
    }

    private static Map<Path, ByteBuffer> xmlFilesIn(Path directory) throws IOException {
        Map<Path, ByteBuffer> files = new TreeMap<>();
        try (var paths = Files.walk(directory)) {
            for (Path path : paths.filter(path -> path.toString().endsWith(".xml") && Files.isRegularFile(path)).toList()) {
                files.put(directory.relativize(path), ByteBuffer.wrap(Files.readAllBytes(path)));
            }
        }
        return files;
    }

    private static VespaModel build(ApplicationPackage application, PackageFiles files, DeployLogger logger)
            throws IOException, SAXException {
        ValidationParameters checks = new ValidationParameters();
        DeployState state = new DeployState.Builder()
                .applicationPackage(application)
                .fileRegistry(files)
                .deployLogger(logger)
                .modelImporters(List.of(
                        new VespaImporter(), new OnnxImporter(), new XGBoostImporter(), new LightGBMImporter()))
                .properties(new TestProperties())
                .build(checks);
        VespaModel model = new VespaModel(new NullConfigModelRegistry(), state);
        new Validation().validate(model, checks, state);
        return model;
    }

    private static void addProfiles(
            String schema, RankProfileList list, PackageFiles files, List<DeployedProfile> profiles) {
        var config = new RankProfilesConfig.Builder().rankprofile(list.getRankProfilesConfig()).build();
        for (var profile : OffsetFeature.restore(config).rankprofile()) {
            profiles.add(new DeployedProfile(schema, profile, list, files));
        }
    }
}
