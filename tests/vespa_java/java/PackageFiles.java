import com.yahoo.config.FileReference;
import com.yahoo.config.model.application.provider.MockFileRegistry;
import com.yahoo.filedistribution.fileacquirer.FileAcquirer;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Stands in for Vespa's file distribution: constants stay in the package, and long expressions in memory. */
final class PackageFiles extends MockFileRegistry implements FileAcquirer {
    private final Path directory;
    private final Map<String, String> blobs = new HashMap<>();

    PackageFiles(Path directory) {
        this.directory = directory;
    }

    @Override
    public synchronized FileReference addFile(String relativePath) {
        if (!Files.exists(directory.resolve(relativePath))) {
            throw new IllegalArgumentException("The package has no file " + relativePath);
        }
        return new FileReference(relativePath);
    }

    @Override
    public synchronized FileReference addBlob(String name, ByteBuffer blob) {
        blobs.put(name, StandardCharsets.UTF_8.decode(blob.duplicate()).toString());
        return new FileReference(name);
    }

    synchronized String blob(FileReference reference) {
        return blobs.get(reference.value());
    }

    @Override
    public File waitFor(FileReference reference, long timeout, TimeUnit unit) {
        return directory.resolve(reference.value()).toFile();
    }

    @Override
    public void shutdown() {}
}
