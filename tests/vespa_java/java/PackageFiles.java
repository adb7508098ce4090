import com.yahoo.config.FileReference;
import com.yahoo.config.application.api.FileRegistry;
import com.yahoo.filedistribution.fileacquirer.FileAcquirer;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import net.jpountz.lz4.LZ4FrameInputStream;
import net.jpountz.lz4.LZ4FrameOutputStream;

/**
 * File distribution. Maven does not have the configuration server's FileDBRegistry, so this keeps its rules:
 * files and blobs share one set of names, and a name that was added before keeps its first content.
 * A reference names a folder of the store, which holds the one file.
 */
final class PackageFiles implements FileRegistry, FileAcquirer {
    private static final String COMPRESSED = ".lz4";

    private interface Writer {
        void write(Path file) throws IOException;
    }

    private final Path directory;
    private final Path deployedCopy;
    private final Path store;
    private final Map<String, FileReference> references = new HashMap<>();

    /** Deployment writes the constants of stateless models into its copy of the package. */
    PackageFiles(Path directory, Path deployedCopy, Path store) {
        this.directory = directory.toAbsolutePath();
        this.deployedCopy = deployedCopy.toAbsolutePath();
        this.store = store;
    }

    @Override
    public FileReference addFile(String relativePath) {
        Path source = (relativePath.startsWith("models.generated/") ? deployedCopy : directory).resolve(relativePath);
        if (Path.of(relativePath).isAbsolute()) {
            throw new IllegalArgumentException("A file's path must be relative: " + relativePath);
        }
        return add(relativePath, source.getFileName(), file -> Files.createSymbolicLink(file, source.toRealPath()));
    }

    @Override
    public FileReference addBlob(String name, ByteBuffer blob) {
        return add(name, Path.of(name).getFileName(), file -> {
            try (OutputStream plain = Files.newOutputStream(file);
                    OutputStream out = name.endsWith(COMPRESSED) ? new LZ4FrameOutputStream(plain) : plain) {
                Channels.newChannel(out).write(OffsetFeature.restore(blob.duplicate()));
            }
        });
    }

    @Override
    public FileReference addUri(String uri) {
        throw new IllegalArgumentException("The harness downloads nothing: " + uri);
    }

    @Override
    public synchronized List<Entry> export() {
        return references.entrySet().stream().map(entry -> new Entry(entry.getKey(), entry.getValue())).toList();
    }

    @Override
    public File waitFor(FileReference reference, long timeout, TimeUnit unit) {
        return file(reference).toFile();
    }

    @Override
    public void shutdown() {}

    Path file(FileReference reference) {
        return store.resolve(reference.value()).toFile().listFiles()[0].toPath();
    }

    byte[] bytes(FileReference reference) {
        Path file = file(reference);
        try (InputStream plain = Files.newInputStream(file);
                InputStream in = file.toString().endsWith(COMPRESSED) ? new LZ4FrameInputStream(plain) : plain) {
            return in.readAllBytes();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    String text(FileReference reference) {
        return new String(bytes(reference), StandardCharsets.UTF_8);
    }

    private synchronized FileReference add(String name, Path fileName, Writer writer) {
        if (!references.containsKey(name)) {
            String folder = "file" + references.size();
            try {
                writer.write(Files.createDirectories(store.resolve(folder)).resolve(fileName));
            } catch (IOException failure) {
                throw new IllegalArgumentException("Cannot distribute " + name, failure);
            }
            references.put(name, new FileReference(folder));
        }
        return references.get(name);
    }
}
