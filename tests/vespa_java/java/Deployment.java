import ai.vespa.rankingexpression.importer.vespa.VespaImporter;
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
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.logging.Level;
import org.xml.sax.SAXException;

/** An application package after Vespa's config model has compiled and validated it. */
record Deployment(List<DeployedProfile> profiles, List<String> warnings) {

    /** Vespa warns when its C++ validator is not installed, which says nothing about the package. */
    private static final String MISSING_BACKEND = "vespa-verify-ranksetup-bin";

    /** Throws what Vespa throws if it rejects the package. The directory is left as it was. */
    static Deployment of(Path directory) throws IOException, SAXException {
        List<String> warnings = new ArrayList<>();
        DeployLogger logger = (level, message) -> {
            if (level.intValue() >= Level.WARNING.intValue() && !message.contains(MISSING_BACKEND)) {
                warnings.add(message);
            }
        };

        FilesApplicationPackage application = FilesApplicationPackage.fromDir(directory.toFile(), Map.of());
        application.validateFileExtensions();
        application.validateXML();

        PackageFiles files = new PackageFiles(directory);
        VespaModel model = build(application, files, logger);

        List<DeployedProfile> profiles = new ArrayList<>();
        addProfiles(model.rankProfileList(), files, profiles); // The stateless models.
        for (var cluster : model.getSearchClusters()) {
            for (var database : cluster.getDocumentDbs()) {
                addProfiles(database.getDerivedConfiguration().getRankProfileList(), files, profiles);
            }
        }
        return new Deployment(profiles, warnings);
    }

    DeployedProfile profile(String name) {
        return profiles.stream()
                .filter(profile -> profile.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("No rank profile or model named " + name));
    }

    private static VespaModel build(ApplicationPackage application, PackageFiles files, DeployLogger logger)
            throws IOException, SAXException {
        ValidationParameters checks = new ValidationParameters();
        DeployState state = new DeployState.Builder()
                .applicationPackage(application)
                .fileRegistry(files)
                .deployLogger(logger)
                .modelImporters(List.of(new VespaImporter()))
                .properties(new TestProperties())
                .build(checks);
        VespaModel model = new VespaModel(new NullConfigModelRegistry(), state);
        new Validation().validate(model, checks, state);
        return model;
    }

    private static void addProfiles(RankProfileList list, PackageFiles files, List<DeployedProfile> profiles) {
        var config = new RankProfilesConfig.Builder().rankprofile(list.getRankProfilesConfig()).build();
        for (var profile : config.rankprofile()) {
            profiles.add(new DeployedProfile(profile, list, files));
        }
    }
}
