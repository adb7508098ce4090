#include "io/data/query.hpp"

#include <array>

#include "io/data/mapped_values.hpp"
#include "io/data/readers.hpp"
#include "io/data/tensor_values.hpp"
#include "ir/query_text.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

constexpr std::array<std::string_view, 4> kFeaturePrefixes{"input.", "ranking.features.", "rankfeature.",
                                                           "featureoverride."};
constexpr std::array<std::string_view, 2> kPropertyPrefixes{"ranking.properties.", "rankproperty."};

/// The query input that a parameter such as "input.query(q)" sets, or the feature that it overrides; empty if
/// it does neither.
std::string feature_set_by(const std::string& parameter) {
  const auto after = [&](const auto& prefixes) {
    for (const std::string_view prefix : prefixes) {
      if (lower_case(parameter).starts_with(prefix)) return parameter.substr(prefix.size());
    }
    return std::string();
  };
  const std::string property = after(kPropertyPrefixes);
  std::string name = property.empty() ? after(kFeaturePrefixes) : property;
  if (name.starts_with("query(")) return name;
  if (name.starts_with('$')) return text("query({})", name.substr(1));
  if (parameter.starts_with("query("))
    fail(ErrorKind::BadData, "Vespa does not read '{0:.100}' in a query; write 'input.{0:.100}'", parameter);
  if (!property.empty()) return text("query({})", property);
  if (name.starts_with("rankingExpression("))
    fail(ErrorKind::BadData, "it overrides the function {:.100}, which only Vespa can do; remove that", name);
  return name;
}

void collect(Json object, const std::string& prefix, std::map<std::string, std::string>& texts) {
  for (const auto [key, value] : simdjson::dom::object(object)) {
    const std::string parameter = prefix + std::string(key);
    const std::string feature = feature_set_by(parameter);
    if (feature.empty()) {
      if (value.is_object()) collect(value, parameter + ".", texts);
      continue;
    }
    const std::string written =
        value.is_string() ? std::string(std::string_view(value)) : simdjson::minify(value);
    if (texts.emplace(feature, written).first->second != written)
      fail(ErrorKind::BadData, "it gives {} two different values; remove one", feature);
  }
}

/// As in Vespa, text that is no literal may be JSON.
Tensor mapped_in(const std::string& written, const ir::Type& type) {
  try {
    return mapped_in_literal(type, written);
  } catch (const Error&) {
    simdjson::dom::parser parser;
    Json json;
    if (parser.parse(written).get(json) != simdjson::SUCCESS) throw;
    return mapped_in_json(type, json);
  }
}

Tensor tensor_in(const std::string& written, const ir::Type& type) {
  if (written.starts_with("embed("))
    fail(ErrorKind::BadData, "only Vespa can run its embedder; give the values with --query NAME=@FILE.npy");
  if (!type.is_dense()) return Tensor::from_tensors({mapped_in(written, type)});
  Tensor cells(cells_for(type), type.shape());
  const TensorReader reader(type, type.cell_count());
  // Hexadecimal digits may pass for a number, and a literal is no JSON.
  simdjson::dom::parser parser;
  Json json;
  if (parser.parse(written).get(json) == simdjson::SUCCESS && (json.is_array() || json.is_object()) &&
      trimmed(written) != "{}") {
    reader.store(json, cells, 0);
  } else {
    reader.store_literal(written, cells, 0);
  }
  return cells;
}

double number_in(const std::string& written, const app::Leaf& leaf) {
  const bool takes_text = !leaf.is_declared || leaf.input.type == "string";
  if (leaf.kind == app::Leaf::Kind::Query && takes_text) return ir::value_in_query(written);
  if (const std::optional<double> number = ir::number_in_java(written)) return *number;
  fail(ErrorKind::BadData, "it is a double, so Vespa takes only a number, and not '{:.40}'", written);
}

}  // namespace

QueryBody::QueryBody(const DataOptions& options)
    : path_(options.query_body.empty() ? options.query_file : "the query") {
  if (!options.has_query_body()) return;
  in_context(path_, [&] {
    if (options.query_body.empty()) open_data_file(path_);
    simdjson::dom::parser parser;
    const Json body =
        options.query_body.empty() ? parse_file(parser, path_) : checked(parser.parse(options.query_body));
    if (!body.is_object()) refuse_json("an object of query parameters", body);
    collect(body, "", texts_);
    if (const auto name = member(body, "queryProfile"); name && name->is_string())
      query_profile_ = std::string_view(*name);
  });
}

Tensor QueryBody::value(const app::Leaf& leaf, bool keeps_text) const {
  const std::string& written = texts_.at(leaf.node.name());
  return in_context(text("{}: {}", path_, leaf.node.name()), [&] {
    if (!leaf.node.is_scalar()) return tensor_in(written, leaf.node.type());
    if (keeps_text && leaf.kind == app::Leaf::Kind::Query) return Tensor::from_strings({}, {written});
    return Tensor::from_doubles(ElementType::Double, {}, {number_in(written, leaf)});
  });
}

Tensor QueryBody::default_of(const app::Leaf& leaf, bool keeps_text) const {
  if (query_profile_ != "default") {
    fail(ErrorKind::BadData,
         "{} names the query profile '{:.100}', which may set {}; give its value with --query", path_,
         query_profile_, leaf.node.name());
  }
  const ir::Expr value = leaf.default_value;
  if (keeps_text) {
    // In a query, the empty text is 0, and an apostrophe keeps a string from being read as a number.
    if (!value) return Tensor::from_strings({}, {""});
    if (!value.is(ir::Kind::String)) return Tensor::from_strings({}, {text("{}", value.number())});
    const bool needs_mark = ir::value_in_query(value.name()) != value.number();
    return Tensor::from_strings({}, {(needs_mark ? "'" : "") + value.name()});
  }
  const ir::Type& type = leaf.node.type();
  if (!value) return zeros_of(type);
  const Tensor given = eval::evaluate(value);
  const Tensor cells = given.cast(cells_for(type));
  return type.is_dense() ? cells : Tensor::from_tensors({cells.labelled_as(given)});
}

}  // namespace onnx2expr::io
