#include "package/sources.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "ir/rounding.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::package {
namespace {

using Input = RankProfile::Input;
using Source = RankProfile::Source;

/// Features whose first parameter is an index field.
constexpr auto kTextFeatures = std::to_array<std::string_view>(
    {"averageFieldLength", "bm25", "elementCompleteness", "elementSimilarity", "fieldLength", "fieldMatch",
     "fieldTermMatch", "matchCount", "matches", "nativeFieldMatch", "nativeProximity", "nativeRank",
     "termDistance", "textSimilarity"});
/// Features whose first parameter is a numeric attribute.
constexpr auto kAttributeFeatures = std::to_array<std::string_view>({"age", "attribute", "freshness"});
/// Features that need a field which we cannot declare, since its type is not in their name.
constexpr auto kOtherFieldFeatures = std::to_array<std::string_view>(
    {"attributeMatch", "closeness", "closest", "distance", "dotProduct", "itemRawScore", "nativeDotProduct",
     "rawScore", "tensorFromLabels", "tensorFromWeightedSet"});

/// Every value of the input fits a field of this type.
std::string field_type_for(ElementType type) {
  switch (type) {
    case ElementType::String: return "string";
    case ElementType::Bool: return "bool";
    case ElementType::Double: return "double";
    default: return is_floating(type) ? "float" : "long";
  }
}

bool is_same_type(const std::string& declared, const std::string& needed) {
  if (ir::is_identifier(declared)) return needed == "double";
  // Mapped dimensions and collections are no dense type.
  return declared.starts_with("tensor") && !declared.contains('{') && !declared.contains("[]") &&
         to_string(ir::parse_type(declared)) == needed;
}

bool fits_float(const Input& input) {
  if (!is_integer(input.element_type) || byte_size(input.element_type) < 4) return true;
  return input.lowest && input.highest && std::fabs(*input.lowest) <= ir::kLargestWholeFloat &&
         std::fabs(*input.highest) <= ir::kLargestWholeFloat;
}

class Finder {
 public:
  Finder(RankProfile& profile, const Application& application)
      : profile_(profile), application_(application) {}

  void find() {
    // Whole features first: they say more about a type than a mention in an expression does.
    for (const bool wants_whole : {true, false}) {
      for (const Input& input : profile_.inputs) {
        for (const std::string& feature : input.features) {
          const bool is_whole =
              vespa::is_feature_name(feature) && !feature.contains('.') && !feature.contains(',');
          if (is_whole == wants_whole) add_sources_of(input, feature, is_whole);
        }
      }
    }
    note_what_is_missing();
  }

 private:
  void add_sources_of(const Input& input, const std::string& feature, bool is_whole) {
    const std::vector<vespa::Mention> mentions = vespa::mentions_in(feature);
    for (const vespa::Mention& mention : is_whole ? std::span(mentions).first(1) : std::span(mentions)) {
      const std::string& name = mention.argument;
      const Input* whole_input = is_whole ? &input : nullptr;
      if (is_whole && !mention.is_call) check_function(feature, input);
      if (!ir::is_identifier(name)) continue;
      if (mention.word == "query") {
        add_query_input(name, whole_input);
      } else if (mention.word == "constant") {
        check_constant(name, whole_input);
      } else if (std::ranges::contains(kAttributeFeatures, mention.word)) {
        add_attribute(name, mention.word == "attribute" ? whole_input : nullptr);
      } else if (std::ranges::contains(kTextFeatures, mention.word)) {
        add_field({.name = name, .type = "string", .is_index = true});
      } else if (std::ranges::contains(kOtherFieldFeatures, mention.word) &&
                 application_.schema_file.empty()) {
        undefined_.insert(text("the field of {}", feature));
      }
    }
  }

  /// `declared` is as a schema writes it.
  static void require_fit(const Input& input, const std::string& feature, const std::string& declared) {
    const bool needs_string = input.element_type == ElementType::String;
    const bool is_string = declared == "string" || declared == "uri";
    if (!is_same_type(declared, input.type) || is_string != needs_string) {
      fail(
          ErrorKind::BadOption,
          "input {:?} reads {} as {}, but the application declares it as {}. Change the declaration, or bind "
          "the input to another feature with --input",
          input.onnx, feature, needs_string ? "a string" : input.type, declared);
    }
    if (declared == "float" && !fits_float(input)) {
      fail(ErrorKind::BadOption,
           "input {:?} is {}, but {} is a float, which would round values above 16777216. Declare it as long",
           input.onnx, to_string(input.element_type), feature);
    }
  }

  void add_query_input(const std::string& name, const Input* input) {
    Source source{.name = name, .type = input != nullptr ? input->type : "double"};
    if (input != nullptr && input->element_type == ElementType::String) source.type = "string";
    const std::string feature = text("query({})", name);
    if (const auto found = application_.inherited_types.find(feature);
        found != application_.inherited_types.end()) {
      if (input != nullptr) require_fit(*input, feature, found->second);
      source = {.name = name, .type = found->second, .is_declared = true};
    }
    if (seen_.insert(feature).second) profile_.query_inputs.push_back(source);
  }

  void check_function(const std::string& name, const Input& input) {
    const auto found = application_.inherited_types.find(name);
    if (found != application_.inherited_types.end()) {
      if (input.element_type != ElementType::String) require_fit(input, name, found->second);
      return;
    }
    // A scalar's name may as well be that of a built-in feature.
    if (input.type == "double") return;
    if (!application_.names.contains(name)) undefined_.insert(name);
    profile_.notes.push_back(
        text("Function {0} is taken to be a {1}. If it has another type, give that as in "
             "--input 'INPUT={0}:tensor<float>(x[384])'.",
             name, input.type));
  }

  void check_constant(const std::string& name, const Input* input) {
    const std::string feature = text("constant({})", name);
    const auto found = application_.inherited_types.find(feature);
    if (found == application_.inherited_types.end()) {
      undefined_.insert(feature);
    } else if (input != nullptr) {
      require_fit(*input, feature, found->second);
    }
  }

  void add_attribute(const std::string& name, const Input* input) {
    const auto found = application_.fields.find(name);
    if (found != application_.fields.end() && !found->second.is_attribute) {
      fail(ErrorKind::BadOption,
           "the model reads attribute({0}), but field '{0}' in {1} is not an attribute. Add `attribute` to "
           "its indexing statement",
           name, application_.schema_file);
    }
    if (input == nullptr) return add_field({.name = name, .type = "double"});
    if (found != application_.fields.end() && !found->second.type.empty())
      require_fit(*input, text("attribute({})", name), found->second.type);
    add_field(
        {.name = name, .type = input->type == "double" ? field_type_for(input->element_type) : input->type});
  }

  void add_field(Source field) {
    if (!seen_.insert(field.name).second) return;
    if (const auto found = application_.fields.find(field.name); found != application_.fields.end()) {
      // An imported field is fed with its parent document.
      if (found->second.type.empty()) return;
      field.type = found->second.type;
      field.is_declared = true;
    } else if (ir::is_reserved_field_name(field.name) ||
               !lower_case_fields_.insert(lower_case(field.name)).second) {
      fail(ErrorKind::BadOption,
           "Vespa takes no field named '{}': the name is reserved, or differs from another only by case. "
           "Bind the input to another attribute with --input",
           field.name);
    }
    profile_.fields.push_back(std::move(field));
  }

  void note_what_is_missing() {
    std::string fields;
    for (const Source& field : profile_.fields) {
      if (!field.is_declared) fields += "\n" + field_text(field, "    ");
    }
    if (!fields.empty() && !application_.schema_file.empty()) {
      profile_.notes.push_back(
          text("{} lacks fields that the model reads. Add them to its document before you deploy:{}",
               application_.schema_file, fields));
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
  std::set<std::string> seen_;
  std::set<std::string> lower_case_fields_;
  std::set<std::string> undefined_;
};

}  // namespace

void find_sources(RankProfile& profile, const Application& application) {
  Finder(profile, application).find();
}

std::string field_text(const Source& field, std::string_view indent) {
  const std::string indexing =
      field.is_index ? text("index | summary\n{}    index: enable-bm25", indent) : "attribute";
  return text("{0}field {1} type {2} {{\n{0}    indexing: {3}\n{0}}}", indent, field.name, field.type,
              indexing);
}

}  // namespace onnx2expr::package
