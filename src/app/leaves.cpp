#include "app/leaves.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "app/constants/constants.hpp"
#include "app/statements.hpp"
#include "ir/walk.hpp"
#include "ir/words.hpp"
#include "tensor/context.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::app {
namespace {

using ir::Expr;
using Output = Leaf::Output;

constexpr auto kNumberTypes =
    std::to_array<std::string_view>({"bool", "byte", "double", "float", "float16", "int", "long"});

bool holds_numbers(const Field& field) { return std::ranges::contains(kNumberTypes, field.value_type()); }

/// A number and a string are both scalars.
ir::Type vespa_type(const std::string& written, std::string_view of) {
  if (!written.starts_with("tensor")) return {};
  return in_context([&] { return text("{} has the type {}", of, written); },
                    [&] { return ir::parse_type(written); });
}

Output output_named(const std::string& name) {
  const std::vector<std::string> names{"value", "weight", "contains", "count"};
  const auto found = std::ranges::find(names, name.empty() ? "value" : name);
  if (found == names.end())
    fail(ErrorKind::BadExpression, "attribute has no output '{}'; it has {}", name,
         names_to_choose(name, names));
  return static_cast<Output>(found - names.begin());
}

std::string suggested_type(const Leaf& leaf) {
  if (leaf.output == Output::Weight || leaf.output == Output::Contains) return "weightedset<string>";
  if (leaf.key.empty()) return leaf.output == Output::Count ? "array<double>" : "double";
  return parse_all<unsigned>(leaf.key) ? "array<double>" : "weightedset<string>";
}

/// What Vespa gives for every document, where the form does not suit the field.
std::optional<double> fixed_value(const Leaf& leaf) {
  const Collection collection = leaf.field.collection();
  const bool has_key = !leaf.key.empty();
  bool is_useful = false;
  switch (leaf.output) {
    case Output::Value: is_useful = has_key || collection == Collection::Single; break;
    case Output::Count:
      if (collection == Collection::Single) return 1;
      is_useful = !has_key;
      break;
    default: is_useful = has_key && collection == Collection::WeightedSet;
  }
  return is_useful ? std::nullopt : std::optional(0.0);
}

std::string forms_for(const Field& field) {
  switch (field.collection()) {
    case Collection::Array: return text("attribute({0},POSITION) or attribute({0}).count", field.name);
    case Collection::WeightedSet:
      return text("attribute({0},KEY).weight, attribute({0},KEY).contains or attribute({0}).count",
                  field.name);
    default: return text("attribute({})", field.name);
  }
}

void require_attribute(const Field& field, const Call& call) {
  if (field.is_attribute) return;
  fail(ErrorKind::BadExpression,
       "{} needs an attribute, but field '{}' in {} is not an attribute. Add `attribute` to its indexing "
       "statement",
       call.text(), field.name, field.span.where());
}

}  // namespace

std::string Call::text() const {
  std::string result = name;
  for (const std::string& argument : arguments)
    result.append(&argument == arguments.data() ? "(" : ",").append(argument);
  if (!arguments.empty()) result += ')';
  return output.empty() ? result : result + "." + output;
}

Leaves::Leaves(ir::Pool& pool, const Scope& scope)
    : pool_(pool),
      scope_(scope),
      schema_(scope.application != nullptr ? &scope.application->schema(scope.schema) : nullptr) {}

const Field* Leaves::field_named(const std::string& name) const {
  if (schema_ != nullptr && schema_->fields.contains(name)) return &schema_->fields.at(name);
  if (scope_.more_fields.contains(name)) return &scope_.more_fields.at(name);
  if (!ir::is_identifier(name.substr(0, name.find('.'))))
    fail(ErrorKind::BadExpression, "expected the name of a field, not {:?}", name);
  return nullptr;
}

Expr Leaves::attribute(const Call& call) {
  if (call.arguments.empty() || call.arguments.size() > 2)
    fail(ErrorKind::BadExpression, "attribute takes a field, and perhaps a position or a key");
  const std::string name = unquoted(call.arguments[0]);
  const Field* declared = field_named(name);
  Leaf leaf{.kind = Leaf::Kind::Attribute,
            .is_declared = declared != nullptr && declared->span.file,
            .key = call.arguments.size() > 1 ? unquoted(call.arguments[1]) : "",
            .output = output_named(call.output)};
  leaf.field = declared != nullptr ? *declared
                                   : Field{.name = name, .type = suggested_type(leaf), .is_attribute = true};
  const Field& field = leaf.field;
  require_attribute(field, call);
  const bool is_tensor = field.type.starts_with("tensor");
  if (!is_tensor && !holds_numbers(field) && !field.holds_strings() && field.value_type() != "raw")
    fail(ErrorKind::BadExpression, "{} cannot read a field of type {}", call.text(), field.type);

  const std::optional<double> fixed = fixed_value(leaf);
  const bool ignores_key = field.collection() == Collection::Single && !leaf.key.empty();
  const bool has_no_outputs = is_tensor || field.type == "bool";
  if ((fixed || ignores_key) && (!scope_.wants_values || (fixed && has_no_outputs))) {
    fail(ErrorKind::BadExpression, "{} does not suit the field's type, {}. Read it as {}", call.text(),
         field.type, forms_for(field));
  }
  if (fixed) return pool_.number(*fixed);
  if (ignores_key) leaf.key.clear();
  leaf.node = pool_.feature(call.text(), vespa_type(field.type, call.text()), true);
  return add(std::move(leaf));
}

Expr Leaves::query(const Call& call) {
  if (call.arguments.size() != 1 || (!call.output.empty() && call.output != "out"))
    fail(ErrorKind::BadExpression, "query takes the name of one input, and has no outputs");
  const std::string name = unquoted(call.arguments[0]);
  const std::string feature = text("query({})", name);
  const Profile& profile = scope_.profile;
  static const QueryProfiles kNone;
  const QueryProfiles& others = scope_.application != nullptr ? scope_.application->query_profiles() : kNone;

  Leaf leaf{.kind = Leaf::Kind::Query, .input = {.name = name, .type = "double"}};
  if (others.inputs.contains(name)) leaf.input = others.inputs.at(name);
  if (profile.inputs.contains(name)) leaf.input = profile.inputs.at(name);
  leaf.is_declared = leaf.input.span.file != nullptr;
  const ir::Type type = vespa_type(leaf.input.type, feature);
  leaf.node = pool_.feature(feature, type, false);

  std::string fallback = leaf.input.literal;
  for (const std::string& key : {feature, "$" + name}) {
    if (fallback.empty() && profile.rank_properties.contains(key)) fallback = profile.rank_properties.at(key);
  }
  if (others.defaults.contains(name)) fallback = others.defaults.at(name);
  if (scope_.wants_values && !fallback.empty())
    leaf.default_value =
        in_context("the default of " + feature, [&] { return literal(leaf.input.type, fallback); });
  return add(std::move(leaf));
}

Expr Leaves::literal(const std::string& type, const std::string& cells) const {
  if (type.starts_with("tensor") && !ir::parse_type(type).is_scalar())
    return vespa::parse(pool_, cells.starts_with("tensor") ? cells : text("{}:{}", type, cells));
  const std::optional<double> number =
      parse_all<double>(cells.ends_with('L') ? cells.substr(0, cells.size() - 1) : cells);
  return number ? pool_.number(*number) : pool_.string(cells);
}

Expr Leaves::constant(const Value& declared) {
  const std::string feature = text("constant({})", declared.name);
  const ir::Type type = vespa_type(declared.type, feature);
  const bool is_wanted = scope_.wants_values || type.is_scalar();
  if (!is_wanted || (declared.file.empty() && declared.literal.empty()))
    return supplied(feature, type, {}, false);
  if (declared.file.empty())
    return in_context(feature, [&] { return literal(declared.type, declared.literal); });
  return in_context(declared.file, [&] {
    if (type.dense_cell_count() > limits::kCells)
      fail(ErrorKind::Limit, "{} is past the limit of {} cells", declared.type, limits::kCells);
    const ConstantFormat format = format_of_file(declared.file);
    return pool_.constant(type,
                          decode_constant(type, scope_.application->read_constant(declared.file), format));
  });
}

/// A field that is not declared gets a type that suits the role, or none if the role does not tell.
Field Leaves::field_for(Role role, const std::string& name, const Call& call) const {
  const bool needs_index = role == Role::Index || role == Role::SingleIndex;
  const Field* field = field_named(name);
  if (field == nullptr) {
    if (needs_index || role == Role::Field) return {.name = name, .type = "string", .is_index = true};
    const std::map<Role, std::string> types{{Role::Attribute, ""},
                                            {Role::Numeric, "double"},
                                            {Role::Labels, "array<string>"},
                                            {Role::Weights, "weightedset<string>"}};
    return {.name = name, .type = types.at(role), .is_attribute = true};
  }
  if (!field->is_index && (needs_index || (role == Role::Field && !field->is_attribute))) {
    fail(ErrorKind::BadExpression,
         "{} needs an index, but field '{}' has none. Declare it with `indexing: index`", call.text(), name);
  }
  if (!needs_index && role != Role::Field) require_attribute(*field, call);
  const bool is_weighted_set = field->collection() == Collection::WeightedSet;
  if ((role == Role::SingleIndex && field->collection() != Collection::Single) ||
      (role == Role::Numeric && !holds_numbers(*field)) || (role == Role::Weights && !is_weighted_set) ||
      (role == Role::Labels && is_weighted_set)) {
    fail(ErrorKind::BadExpression, "{} cannot read field '{}', whose type is {}", call.text(), name,
         field->type);
  }
  return *field;
}

Expr Leaves::rank_feature(const RankFeature& feature, const Call& call, std::span<const Expr> operands) {
  feature.require_output(call.output);
  std::vector<Field> fields;
  bool has_labels = false;
  for (std::size_t position = 0; const Role role : feature.roles_of(call.arguments)) {
    const std::string argument = unquoted(call.arguments[position++]);
    if (role == Role::Labels || role == Role::Weights) {
      const std::optional<vespa::Reference> source = vespa::reference_in(argument);
      if (!source || source->arguments.size() != 1 ||
          (source->name != "attribute" && source->name != "query"))
        fail(ErrorKind::BadExpression, "{} reads attribute(..) or query(..), not {}", call.name, argument);
      has_labels = source->name == "attribute";
      if (has_labels) fields.push_back(field_for(role, std::string(source->arguments[0]), call));
    } else if (role != Role::Word && role != Role::Number && role != Role::Feature) {
      fields.push_back(field_for(role, argument, call));
    }
  }
  const ir::Type type = feature.type == nullptr
                            ? ir::Type()
                            : feature.type(call.arguments, fields.empty() ? "" : fields.front().type);
  const bool uses_document =
      !feature.is_per_query || std::ranges::any_of(call.arguments, [](const std::string& argument) {
        return argument.starts_with("attribute");
      });
  const Expr node = supplied(call.text(), type, operands, uses_document, fields);
  if (has_labels && (holds_numbers(fields.front()) || fields.front().holds_strings())) {
    Leaf& leaf = leaves_.at(node);
    leaf.field = fields.front();
    leaf.label_dimension = call.arguments.size() > 1 ? unquoted(call.arguments[1]) : leaf.field.name;
  }
  return node;
}

Expr Leaves::supplied(const std::string& name, const ir::Type& type, std::span<const Expr> operands,
                      bool uses_document, std::vector<Field> fields) {
  uses_document |= std::ranges::any_of(operands, &Expr::uses_document);
  Leaf leaf{
      .node = pool_.feature(name, type, uses_document), .is_declared = true, .fields = std::move(fields)};
  for (const Leaf* operand : under(operands)) {
    if (operand->node != leaf.node) leaf.operands.push_back(operand->node);
  }
  return add(std::move(leaf));
}

Expr Leaves::unseen(const std::string& name, bool uses_document) {
  return add({.node = pool_.feature(name, {}, uses_document)});
}

Expr Leaves::add(Leaf leaf) {
  const Expr node = leaf.node;
  leaves_.emplace(node, std::move(leaf));
  return node;
}

const Leaf* Leaves::find(Expr node) const {
  const auto found = leaves_.find(node);
  return found == leaves_.end() ? nullptr : &found->second;
}

std::vector<const Leaf*> Leaves::under(std::span<const Expr> roots) const {
  std::vector<const Leaf*> found;
  for (const Expr node : ir::postorder(roots, &Expr::uses_features)) {
    if (const Leaf* leaf = node.is(ir::Kind::Feature) ? find(node) : nullptr) found.push_back(leaf);
  }
  return found;
}

}  // namespace onnx2expr::app
