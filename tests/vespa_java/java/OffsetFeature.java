import com.yahoo.vespa.config.search.RankProfilesConfig;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

/**
 * The config model in pom.xml is older than the rank feature that reads an array in order, and takes it for a
 * number. So deployment sees a feature of the same type in its place, and all that follows sees the real one.
 */
final class OffsetFeature {
    static final String NAME = "tensorFromLabelsWithOffset";

    private static final Pattern REAL = Pattern.compile(NAME + "(\\(\\s*attribute\\([\\w.]+\\)[\\w,\\s]+)\\)");
    private static final Pattern DISGUISED =
            Pattern.compile("tensorFromStructs(\\(attribute\\([\\w.]+\\)[\\w, ]+), ?" + NAME + ", ?float\\)");
    private static final Pattern HAS_EXPRESSIONS = Pattern.compile(".*\\.(sd|profile|expression)");

    private OffsetFeature() {}

    /** Makes a copy of the package for deployment, and returns it. */
    static Path disguise(Path directory, Path copy) throws IOException {
        try (var paths = Files.walk(directory)) {
            for (Path path : paths.toList()) {
                Path target = copy.resolve(directory.relativize(path));
                if (Files.isRegularFile(path) && HAS_EXPRESSIONS.matcher(path.toString()).matches()) {
                    // This character set keeps any bytes.
                    String text = Files.readString(path, StandardCharsets.ISO_8859_1);
                    text = REAL.matcher(text).replaceAll("tensorFromStructs$1," + NAME + ",float)");
                    Files.writeString(target, text, StandardCharsets.ISO_8859_1);
                } else {
                    Files.copy(path, target);
                }
            }
        }
        return copy;
    }

    static RankProfilesConfig restore(RankProfilesConfig deployed) {
        var restored = new RankProfilesConfig.Builder();
        for (var profile : deployed.rankprofile()) {
            var fef = new RankProfilesConfig.Rankprofile.Fef.Builder();
            for (var property : profile.fef().property()) {
                fef.property(builder -> builder.name(restore(property.name())).value(restore(property.value())));
            }
            restored.rankprofile(new RankProfilesConfig.Rankprofile.Builder(profile).fef(fef));
        }
        return restored.build();
    }

    /** Deployment ships a long expression as a blob. */
    static ByteBuffer restore(ByteBuffer blob) {
        return StandardCharsets.ISO_8859_1.encode(restore(StandardCharsets.ISO_8859_1.decode(blob).toString()));
    }

    private static String restore(String text) {
        return DISGUISED.matcher(text).replaceAll(NAME + "$1)");
    }
}
