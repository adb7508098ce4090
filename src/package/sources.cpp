#include "package/sources.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include "app/rank_features.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "ir/words.hpp"
#include "package/bindings.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::package {
namespace {

using app::Leaf;
using Input = RankProfile::Input;
using Source = RankProfile::Source;

bool fits_float(const Input& input) {
  if (!is_integer(input.element_type) || byte_size(input.element_type) < 4) return true;
  return input.lowest && input.highest && std::fabs(*input.lowest) <= ir::kLargestWholeFloat &&
         std::fabs(*input.highest) <= ir::kLargestWholeFloat;
}

/// The field's or the query input's type as a schema writes it; empty for any other value.
std::string written_type(const Leaf* leaf) {
  if (leaf == nullptr || leaf->kind == Leaf::Kind::Supplied) return "";
  if (leaf->kind == Leaf::Kind::Query) return leaf->input.type;
  return leaf->output == Leaf::Output::Value ? leaf->field.value_type() : "long";
}

void require_fit(const Input& input, const std::string& feature, ir::Expr value, const Leaf* leaf) {
  const bool reads_labels = input.length && input.length->reads_labels;
  if (reads_labels && to_string(value.type()) == input.type) return;
  const std::string written = written_type(leaf);
  const bool needs_string = input.element_type == ElementType::String;
  const bool is_string = written == "string" || written == "uri";
  if (to_string(value.type()) != input.type || (!written.empty() && is_string != needs_string)) {
    fail(ErrorKind::BadOption,
         "input {:?} reads {} as {}, but the application declares it as {}. Change the declaration, or bind "
         "the input to another feature with --input",
         input.onnx, feature, needs_string ? "a string" : input.type,
         written.empty() ? to_string(value.type()) : written);
  }
  if (written == "float" && !fits_float(input)) {
    fail(ErrorKind::BadOption,
         "input {:?} is {}, but {} is a float, which would round values above 16777216. Declare it as long",
         input.onnx, to_string(input.element_type), feature);
  }
}

/// The leaves that the values compare with a string.
std::unordered_set<const Leaf*> compared_with_text(std::span<const ir::Expr> values,
                                                   const app::Resolver& resolver) {
  std::unordered_set<const Leaf*> leaves;
  for (const ir::Expr node : ir::postorder(values)) {
    if (std::ranges::none_of(node.operands(), [](ir::Expr operand) { return operand.is(ir::Kind::String); }))
      continue;
    for (const ir::Expr operand : node.operands()) leaves.insert(resolver.leaf(operand));
  }
  return leaves;
}

bool is_containers_own(const Leaf* leaf) {
  const std::string_view call = leaf->node.name();
  const app::RankFeature* feature = app::rank_feature_named(call.substr(0, call.find('(')));
  return feature != nullptr && feature->earliest_phase == Phase::Global && feature->name != "secondPhase";
}

/// With `fast-search`, an attribute keeps the hash index of its labels, which each lookup would otherwise
/// build.
bool wants_fast_search(const std::string& type) {
  return type.starts_with("tensor") && type.contains('{') && !type.contains('[');
}

void require_room_in(const app::Field& declared, const Source& wanted) {
  const bool has_type =
      declared.type == wanted.type ||
      (declared.type.starts_with("tensor") && to_string(ir::parse_type(declared.type)) == wanted.type);
  if (has_type && declared.is_attribute && declared.is_fed &&
      (wanted.distance_metric.empty() || declared.distance_metric == wanted.distance_metric))
    return;
  fail(ErrorKind::BadOption,
       "{}: field '{}' cannot hold the stored work. Declare it so, inside the document:\n{}",
       declared.span.where(), wanted.name, field_text(wanted, "    "));
}

class Finder {
 public:
  Finder(RankProfile& profile, const Application& application, bool ranks)
      : profile_(profile), application_(application), ranks_(ranks) {}

  SpecialFeatures find() {
    // Without a phase of its own, the functions are for a phase of the user's, which may be the second.
    app::Scope scope = application_.scope(ranks_ ? profile_.phase : std::max(profile_.phase, Phase::Second));
    for (const Input& input : profile_.inputs) {
      for (const std::string& feature : input.features)
        declare_source(feature, input.type, input.element_type, scope);
    }
    app::Resolver resolver(pool_, std::move(scope));
    std::vector<ir::Expr> values;
    SpecialFeatures special;
    for (const Input& input : profile_.inputs) {
      for (const std::string& feature : input.features) {
        const ir::Expr value = value_of(input, feature, resolver);
        if (!value && !application_.inherited.onnx_models.empty()) special.of_models.insert(feature);
        if (!value) continue;
        require_fit(input, feature, value, resolver.leaf(value));
        values.push_back(value);
        if (std::ranges::any_of(resolver.leaves({&value, 1}), is_containers_own))
          special.of_container.insert(feature);
      }
    }
    add_sources(values, resolver);
    for (const RankProfile::Stored& field : profile_.stored) add_stored_field(field);
    if (!application_.schema_file.empty()) require_declared_fields();
    note_what_is_missing();
    return special;
  }

 private:
  /// Empty where the type is the user's word, which the application cannot confirm.
  ir::Expr value_of(const Input& input, const std::string& feature, app::Resolver& resolver) {
    const bool may_be_defined_later = !application_.files || !ranks_ || !application_.unseen_parents.empty();
    if (input.type != "double" && may_be_defined_later && is_undefined_name(feature, application_)) {
      undefined_.insert(feature);
      return {};
    }
    const ir::Expr value = resolve_binding(resolver, input.onnx, feature, true);
    if (!value && !application_.files) unchecked_.push_back(feature);
    return value;
  }

  void add_sources(std::span<const ir::Expr> values, const app::Resolver& resolver) {
    std::vector<const Leaf*> leaves = resolver.leaves(values);
    std::unordered_set<const Leaf*> seen(leaves.begin(), leaves.end());
    for (std::size_t next = 0; next < leaves.size(); ++next) {
      for (const ir::Expr operand : leaves[next]->operands) {
        if (seen.insert(resolver.leaf(operand)).second) leaves.push_back(resolver.leaf(operand));
      }
    }
    // A count tells least of a field's type, so it goes last.
    std::ranges::sort(leaves, {}, [](const Leaf* leaf) {
      return std::pair(leaf->output == Leaf::Output::Count, leaf->node.id());
    });
    const std::unordered_set<const Leaf*> texts = compared_with_text(values, resolver);
    for (const Leaf* leaf : leaves) {
      if (leaf->kind == Leaf::Kind::Query) add_query_input(*leaf, texts.contains(leaf));
      if (leaf->kind == Leaf::Kind::Attribute) add_field(leaf->field, *leaf);
      for (const app::Field& field : leaf->fields) add_field(field, *leaf);
    }
  }

  /// The container fails on a value for an input that both a query profile type and a rank profile declare as
  /// a number, and on text for one that is declared as a number.
  void add_query_input(const Leaf& leaf, bool is_compared_with_text) {
    const std::string type = is_compared_with_text && !leaf.is_declared ? "string" : leaf.input.type;
    if (type == "string" && ranks_ && profile_.phase == Phase::Global)
      fail(ErrorKind::BadOption,
           "{} is a string, and Vespa fails each query whose global phase reads one. Send a number, or use "
           "--phase second",
           leaf.node.name());
    const bool is_inherited = application_.inherited.inputs.contains(leaf.input.name);
    if (!is_inherited && !leaf.is_declared && !ir::is_identifier(leaf.input.name))
      fail(ErrorKind::BadOption, "{} is no name that a profile can declare: use letters, digits and '_'",
           leaf.node.name());
    // A number needs no declaration, which would replace that of a parent which we cannot read.
    const bool may_be_inherited = !application_.unseen_parents.empty() && type == "double";
    profile_.query_inputs.push_back({.name = leaf.input.name,
                                     .type = type,
                                     .is_declared = is_inherited || may_be_inherited || leaf.is_declared});
  }

  void add_field(const app::Field& field, const Leaf& reader) {
    // Indexing computes some fields, and an imported one is fed with its parent document.
    if (!field.is_fed) return;
    const bool is_declared = field.span.file != nullptr;
    if (field.type.empty()) {
      untyped_fields_.emplace(field.name, reader.node.name());
      return;
    }
    const auto [earlier, is_new] = fields_.emplace(field.name, field);
    if (!is_new) {
      const app::Field& chosen = earlier->second;
      const bool counts =
          reader.output == Leaf::Output::Count && chosen.collection() != app::Collection::Single;
      if (is_declared || counts ||
          (chosen.collection() == field.collection() && chosen.is_index == field.is_index))
        return;
      fail(ErrorKind::BadOption,
           "{} reads field '{}' as another kind than an earlier feature does. Declare the field in a schema "
           "of your own, and compile into that with --schema",
           reader.node.name(), field.name);
    }
    if (!is_declared && (!ir::is_identifier(field.name) || ir::is_reserved_field_name(field.name) ||
                         !lower_case_fields_.insert(lower_case(field.name)).second)) {
      fail(ErrorKind::BadOption,
           "Vespa takes no field named '{}': the name is reserved, has a dot, or differs from another only "
           "by case. "
           "Bind the input to another attribute with --input",
           field.name);
    }
    profile_.fields.push_back({field.name, field.type, field.is_index && !field.is_attribute, is_declared,
                               wants_fast_search(field.type)});
  }

  void add_stored_field(const RankProfile::Stored& stored) {
    Source field{.name = stored.field,
                 .type = stored.type,
                 .wants_fast_search = wants_fast_search(stored.type),
                 .is_stored = true};
    if (profile_.retrieval && profile_.retrieval->field == field.name)
      field.distance_metric = profile_.retrieval->metric;
    if (fields_.contains(field.name))
      fail(ErrorKind::BadOption,
           "the model reads the field '{}', which --store would fill; choose another --name", field.name);
    if (!application_.schema_file.empty()) {
      const std::map<std::string, app::Field>& fields =
          application_.files->schema(application_.schema).fields;
      field.is_declared = fields.contains(field.name);
      if (field.is_declared) require_room_in(fields.at(field.name), field);
    }
    profile_.fields.push_back(std::move(field));
  }

  void require_declared_fields() const {
    std::string fields;
    for (const Source& field : profile_.fields) {
      if (!field.is_declared) fields += "\n" + field_text(field, "    ");
    }
    if (fields.empty()) return;
    const auto lacking = std::ranges::find(profile_.fields, false, &Source::is_declared);
    if (lacking->is_stored) {
      fail(ErrorKind::BadOption, "{} lacks fields for the stored work. Add these to the document:{}",
           application_.schema_file, fields);
    }
    const std::string& first = lacking->name;
    const auto known = std::ranges::to<std::vector>(
        std::views::keys(application_.files->schema(application_.schema).fields));
    const std::string advice = did_you_mean(first, known);
    fail(ErrorKind::BadOption,
         "{} lacks fields that the model reads. Bind its inputs to others with --input, or add these to the "
         "document:{}{}",
         application_.schema_file, fields,
         advice.empty() ? "" : text("\nOr '{}' is misspelt{}", first, advice));
  }

  void note_what_is_missing() {
    if (!unchecked_.empty()) {
      profile_.notes.push_back(
          text("Only your application declares the tensors in {}, so the profile declares none of them. "
               "With -o DIR --schema NAME, they are checked.",
               quoted_names(unchecked_)));
    }
    for (const auto& [field, feature] : untyped_fields_) {
      if (fields_.contains(field)) continue;
      if (application_.is_in_sight) {
        fail(ErrorKind::BadOption,
             "{} reads the field '{}', which is not declared, and does not tell its type. Declare it in a "
             "schema of "
             "your own, and compile into that with --schema",
             feature, field);
      }
      undefined_.insert(text("the field of {}", feature));
    }
    if (!application_.unseen_parents.empty()) return;
    for (const std::string& feature : undefined_) {
      profile_.notes.push_back(text(
          "The profile uses {}, which it does not define. Define it in the schema or in a profile given to "
          "--inherits before you deploy.",
          feature));
    }
  }

  RankProfile& profile_;
  const Application& application_;
  bool ranks_;
  ir::Pool pool_;
  std::map<std::string, app::Field> fields_;
  /// Each with a feature that needs it, and does not tell its type.
  std::map<std::string, std::string> untyped_fields_;
  std::set<std::string> lower_case_fields_;
  std::set<std::string> undefined_;
  std::vector<std::string> unchecked_;
};

}  // namespace

SpecialFeatures find_sources(RankProfile& profile, const Application& application, bool ranks) {
  return Finder(profile, application, ranks).find();
}

std::string field_text(const Source& field, std::string_view indent) {
  std::string indexing =
      field.is_index ? text("index | summary\n{}    index: enable-bm25", indent) : "attribute";
  if (!field.distance_metric.empty())
    indexing += text(" | index\n{0}    attribute {{\n{0}        distance-metric: {1}\n{0}    }}", indent,
                     field.distance_metric);
  if (field.wants_fast_search) indexing += text("\n{}    attribute: fast-search", indent);
  return text("{0}field {1} type {2} {{\n{0}    indexing: {3}\n{0}}}", indent, field.name, field.type,
              indexing);
}

}  // namespace onnx2expr::package
