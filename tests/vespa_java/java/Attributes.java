import com.yahoo.document.Document;
import com.yahoo.document.datatypes.Array;
import com.yahoo.document.datatypes.BoolFieldValue;
import com.yahoo.document.datatypes.FieldValue;
import com.yahoo.document.datatypes.NumericFieldValue;
import com.yahoo.document.datatypes.ReferenceFieldValue;
import com.yahoo.document.datatypes.TensorFieldValue;
import com.yahoo.document.datatypes.WeightedSet;
import com.yahoo.searchlib.rankingexpression.evaluation.StringValue;
import com.yahoo.tensor.Tensor;
import com.yahoo.tensor.TensorType;
import com.yahoo.vespa.config.search.AttributesConfig;
import com.yahoo.vespa.config.search.AttributesConfig.Attribute;
import com.yahoo.vespa.config.search.ImportedFieldsConfig;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The attributes of JavaContentNode, and the rank features that read them. */
final class Attributes {
    /** An attribute marks a missing integer by its type's lowest value. */
    private static final List<Number> UNSET_INTEGERS = List.of(Byte.MIN_VALUE, Integer.MIN_VALUE, Long.MIN_VALUE);

    private final Deployment deployment;
    private final Feed feed;
    private final Map<String, AttributesConfig> declarations = new HashMap<>();
    private final Map<String, ImportedFieldsConfig> imports = new HashMap<>();

    Attributes(Deployment deployment, Feed feed) {
        this.deployment = deployment;
        this.feed = feed;
    }

    static double hash(String text) {
        return new StringValue('"' + text.replace("\\", "\\\\").replace("\"", "\\\"") + '"').asDouble();
    }

    /** attribute(field) or attribute(field,key), with the output after the dot or null. */
    Tensor feature(Document document, List<String> arguments, String output) {
        Attribute attribute = declaration(document, arguments.get(0));
        FieldValue value = value(document, attribute.name());
        if (attribute.datatype() == Attribute.Datatype.TENSOR) {
            Tensor unset = Tensor.Builder.of(TensorType.fromSpec(attribute.tensortype())).build();
            return value == null ? unset : ((TensorFieldValue) value).getTensor().orElse(unset);
        }
        Outputs outputs = outputs(attribute, value, arguments.size() > 1 ? arguments.get(1) : null);
        return Tensor.from(switch (output == null ? "value" : output) {
            case "value" -> outputs.value();
            case "weight" -> outputs.weight();
            case "contains" -> outputs.contains();
            case "count" -> outputs.count();
            default -> throw new IllegalArgumentException("An attribute has no output " + output);
        });
    }

    /** A cell for each element: its weight in a weighted set, and otherwise 1. */
    Tensor sparse(Document document, String field, String dimension) {
        Map<String, Integer> weights = new LinkedHashMap<>();
        FieldValue value = value(document, declaration(document, field).name());
        if (value instanceof WeightedSet<?> set) {
            set.forEach((key, weight) -> weights.put(key.toString(), weight));
        } else if (value instanceof Array<?> array) {
            array.forEach(element -> weights.put(element.toString(), 1));
        } else if (value != null && !value.toString().isEmpty() && !Double.isNaN(number(value))) {
            weights.put(value.toString(), 1);
        }
        var builder = Tensor.Builder.of(new TensorType.Builder().mapped(dimension).build());
        weights.forEach((label, weight) -> builder.cell().label(dimension, label).value((double) weight));
        return builder.build();
    }

    /** A 1 for each element of an array, at its label and its position. */
    Tensor positions(Document document, String field, String labels, String positions) {
        var type = new TensorType.Builder(TensorType.Value.FLOAT).mapped(labels).mapped(positions).build();
        var builder = Tensor.Builder.of(type);
        if (value(document, declaration(document, field).name()) instanceof Array<?> array) {
            for (int i = 0; i < array.size(); i++) {
                builder.cell().label(labels, array.get(i).toString()).label(positions, Integer.toString(i)).value(1.0);
            }
        }
        return builder.build();
    }

    private record Outputs(double value, double weight, double contains, double count) {}

    private static Outputs outputs(Attribute attribute, FieldValue value, String key) {
        if (attribute.collectiontype() == Attribute.Collectiontype.SINGLE) {
            return new Outputs(value != null ? number(value) : unset(attribute), 0, 0, 1);
        }
        if (value instanceof Array<?> array) {
            if (key == null) {
                return new Outputs(0, 0, 0, array.size());
            }
            int index = Integer.parseInt(key);
            return new Outputs(index < array.size() ? number(array.get(index)) : 0, 0, 0, 0);
        }
        if (value instanceof WeightedSet<?> set) {
            if (key == null) {
                return new Outputs(0, 0, 0, set.size());
            }
            for (var entry : set.entrySet()) {
                if (entry.getKey().toString().equals(key)) {
                    return new Outputs(number(entry.getKey()), entry.getValue(), 1, 0);
                }
            }
        }
        return new Outputs(0, 0, 0, 0);
    }

    private static double unset(Attribute attribute) {
        return switch (attribute.datatype()) {
            case BOOL -> 0;
            case STRING -> hash("");
            default -> Double.NaN;
        };
    }

    private static double number(FieldValue value) {
        if (value instanceof BoolFieldValue flag) {
            return flag.getBoolean() ? 1 : 0;
        }
        if (value instanceof NumericFieldValue numeric) {
            return UNSET_INTEGERS.contains(numeric.getNumber()) ? Double.NaN : numeric.getNumber().doubleValue();
        }
        return hash(value.toString());
    }

    private Attribute declaration(Document document, String field) {
        return declarations
                .computeIfAbsent(document.getId().getDocType(), schema -> deployment.config(AttributesConfig.class, schema))
                .attribute().stream()
                .filter(attribute -> attribute.name().equals(field))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("No attribute named " + field));
    }

    /** Null if it is unset. An imported field is read from the parent. */
    private FieldValue value(Document document, String field) {
        var imported = imports.computeIfAbsent(
                document.getId().getDocType(), schema -> deployment.config(ImportedFieldsConfig.class, schema));
        for (var source : imported.attribute()) {
            if (source.name().equals(field)) {
                var reference = (ReferenceFieldValue) document.getFieldValue(source.referencefield());
                Document parent = reference == null ? null : reference.getDocumentId().map(feed::document).orElse(null);
                return parent == null ? null : value(parent, source.targetfield());
            }
        }
        if (document.getField(field) == null) {
            throw new IllegalArgumentException("The harness's Java has no attributes of structs: " + field);
        }
        return document.getFieldValue(field);
    }
}
