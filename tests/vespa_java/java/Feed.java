import com.yahoo.document.Document;
import com.yahoo.document.DocumentId;
import com.yahoo.document.DocumentType;
import com.yahoo.document.DocumentTypeManager;
import com.yahoo.document.DocumentUpdate;
import com.yahoo.document.config.DocumentmanagerConfig;
import com.yahoo.document.json.JsonFeedReader;
import com.yahoo.document.serialization.DocumentDeserializerFactory;
import com.yahoo.document.serialization.DocumentSerializerFactory;
import com.yahoo.io.GrowableByteBuffer;
import com.yahoo.language.simple.SimpleLinguistics;
import com.yahoo.vespa.configdefinition.IlscriptsConfig;
import com.yahoo.vespa.indexinglanguage.FieldValuesFactory;
import com.yahoo.vespa.indexinglanguage.ScriptParserContext;
import com.yahoo.vespa.indexinglanguage.expressions.Expression;
import com.yahoo.vespa.indexinglanguage.expressions.OutputExpression;
import com.yahoo.vespa.indexinglanguage.expressions.ScriptExpression;
import com.yahoo.vespa.indexinglanguage.expressions.StatementExpression;
import com.yahoo.vespa.indexinglanguage.parser.IndexingInput;
import com.yahoo.vespa.indexinglanguage.parser.ParseException;
import com.yahoo.vespaxmlparser.FeedOperation;
import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The documents of a feed as content nodes get them: parsed, indexed and serialized by Vespa. */
final class Feed {
    private final Deployment deployment;
    private final DocumentTypeManager types;
    private final Map<String, ScriptExpression> scripts = new HashMap<>();
    private final Map<DocumentId, Document> documents = new LinkedHashMap<>();

    /** The text is a JSON array of puts and updates, or has one on each line. */
    Feed(Deployment deployment, String text) throws Exception {
        this.deployment = deployment;
        types = new DocumentTypeManager(deployment.containerConfig(DocumentmanagerConfig.class));
        String array = text.stripLeading().startsWith("[")
                ? text
                : text.lines().filter(line -> !line.isBlank()).collect(Collectors.joining(",", "[", "]"));
        var reader = new JsonFeedReader(new ByteArrayInputStream(array.getBytes(StandardCharsets.UTF_8)), types);
        for (var next = reader.read(); next.getType() != FeedOperation.Type.INVALID; next = reader.read()) {
            switch (next.getType()) {
                case DOCUMENT -> put(next.getDocumentPut().getDocument());
                case UPDATE -> update(next.getDocumentUpdate());
                default -> throw new IllegalArgumentException("The harness takes only puts and updates");
            }
        }
    }

    List<Document> documents() {
        return List.copyOf(documents.values());
    }

    List<Document> documentsOf(String schema) {
        return documents.values().stream().filter(document -> document.getId().getDocType().equals(schema)).toList();
    }

    /** Null if it was not fed. */
    Document document(DocumentId id) {
        return documents.get(id);
    }

    static byte[] serialize(Document document) {
        GrowableByteBuffer buffer = new GrowableByteBuffer();
        DocumentSerializerFactory.createHead(buffer).write(document);
        return Arrays.copyOf(buffer.array(), buffer.position());
    }

    /** Java rounds bfloat16 and int8 cells only when it writes them. */
    private Document afterTheWire(Document document) {
        return new Document(DocumentDeserializerFactory.createHead(types, GrowableByteBuffer.wrap(serialize(document))));
    }

    private void put(Document document) throws ParseException {
        Document indexed = scriptFor(document.getDataType()).execute(new FieldValuesFactory(), document);
        documents.put(document.getId(), afterTheWire(indexed));
    }

    private void update(DocumentUpdate update) throws ParseException {
        DocumentUpdate indexed = Expression.execute(scriptFor(update.getDocumentType()), update);
        Document document = documents.get(update.getId());
        indexed.applyTo(document);
        documents.put(update.getId(), afterTheWire(document));
    }

    private ScriptExpression scriptFor(DocumentType type) throws ParseException {
        if (!scripts.containsKey(type.getName())) {
            scripts.put(type.getName(), indexingScript(type));
        }
        return scripts.get(type.getName());
    }

    private ScriptExpression indexingScript(DocumentType type) throws ParseException {
        var parser = new ScriptParserContext(new SimpleLinguistics(), Map.of(), Map.of(), Map.of());
        List<StatementExpression> statements = new ArrayList<>();
        for (var script : deployment.config(IlscriptsConfig.class, type.getName()).ilscript()) {
            if (!script.doctype().equals(type.getName())) {
                continue;
            }
            for (String line : script.content()) {
                var statement = StatementExpression.newInstance(parser.setInputStream(new IndexingInput(line)));
                var outputs = new OutputExpression.OutputFieldNameExtractor();
                statement.select(outputs, outputs);
                outputs.getOutputFieldNames().stream()
                        .findFirst()
                        .ifPresent(field -> statement.setStatementOutput(type, type.getField(field)));
                statements.add(statement);
            }
        }
        ScriptExpression whole = new ScriptExpression(statements);
        whole.resolve(type);
        return whole;
    }
}
