#include "app/rank_features.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "ir/scanner.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"

namespace onnx2expr::app {
namespace {

using Arguments = std::span<const std::string>;
using ir::CellType;

ir::Type mapped(CellType cell, Arguments names) {
  ir::Dimensions dimensions;
  for (const std::string& name : names) dimensions.push_back({name, ir::Dimension::kMapped});
  return {cell, dimensions};
}

CellType cell_named(const std::string& name) { return ir::Scanner(name).cell_type(); }

ir::Type by_term(Arguments /*arguments*/, const std::string& /*field*/) {
  return ir::parse_type("tensor<float>(term{})");
}
ir::Type by_label(Arguments /*arguments*/, const std::string& /*field*/) {
  return ir::parse_type("tensor<float>(label{})");
}

ir::Type closest(Arguments /*arguments*/, const std::string& field) {
  const ir::Type type = field.starts_with("tensor") ? ir::parse_type(field).mapped_part() : ir::Type();
  if (type.is_scalar())
    fail(ErrorKind::BadExpression, "closest needs a tensor attribute with a mapped dimension");
  return type;
}

ir::Type elementwise(Arguments arguments, const std::string& /*field*/) {
  return mapped(arguments.size() > 2 ? cell_named(arguments[2]) : CellType::Double, arguments.subspan(1, 1));
}

/// The dimension is named for the source, unless a name follows.
ir::Type from_labels(Arguments arguments, const std::string& /*field*/) {
  if (arguments.size() > 1) return mapped(CellType::Double, arguments.subspan(1));
  const vespa::Reference source = vespa::reference_in(arguments[0]).value_or(vespa::Reference());
  return mapped(CellType::Double, std::vector<std::string>(source.arguments.begin(), source.arguments.end()));
}

ir::Type with_offsets(Arguments arguments, const std::string& /*field*/) {
  return mapped(CellType::Float, arguments.subspan(1));
}

/// The source, the keys, the value and the cell type.
ir::Type from_structs(Arguments arguments, const std::string& /*field*/) {
  return mapped(cell_named(arguments.back()), arguments.subspan(1, arguments.size() - 3));
}

constexpr bool kPerQuery = true;

constexpr auto kFeatures = std::to_array<RankFeature>({
    {"age", "numeric"},
    {"attributeMatch", "attribute",
     "completeness queryCompleteness fieldCompleteness normalizedWeight normalizedWeightedWeight weight "
     "significance importance matches totalWeight averageWeight maxWeight"},
    {"averageFieldLength", "index", "out", kPerQuery},
    {"bm25", "index | word word", "score"},
    {.name = "bm25_for_labels", .forms = "index", .outputs = "score", .type = by_label},
    {"closeness", "'field' attribute | 'label' word | word", "out logscale"},
    {.name = "closest", .forms = "attribute | attribute word", .type = closest},
    {"debugAttributeWait", "numeric number"},
    {"debugWait", "number number"},
    {"distance", "'field' attribute | 'label' word | word", "out index latitude longitude km"},
    {"distanceToPath", "word", "distance traveled product"},
    {"dotProduct", "attribute word", "scalar"},
    {"elementCompleteness", "index", "completeness fieldCompleteness queryCompleteness elementWeight"},
    {"elementSimilarity", "index", "*"},
    {.name = "elementwise", .forms = "feature word | feature word word", .outputs = "*", .type = elementwise},
    {"euclideanDistance", "attribute word", "distance"},
    {"fieldInfo", " | word", "indexCnt attrCnt type filter search hit len first last cnt"},
    {"fieldLength", "single-index"},
    {"fieldMatch", "single-index",
     "score proximity completeness queryCompleteness fieldCompleteness orderness relatedness earliness "
     "longestSequenceRatio segmentProximity unweightedProximity absoluteProximity occurrence "
     "absoluteOccurrence "
     "weightedOccurrence weightedAbsoluteOccurrence significantOccurrence weight significance importance "
     "segments "
     "matches outOfOrder gaps gapLength longestSequence head tail segmentDistance degradedMatches"},
    {"fieldTermMatch", "index number", "firstPosition lastPosition occurrences weight exactness"},
    {.name = "firstPhase", .outputs = "score", .earliest_phase = Phase::Second},
    {.name = "firstPhaseMax", .outputs = "score", .earliest_phase = Phase::Second},
    {.name = "firstPhaseRank", .outputs = "score", .earliest_phase = Phase::Second},
    {"flowCompleteness", "index",
     "completeness fieldCompleteness queryCompleteness elementWeight weight flow"},
    {"foreach", "word word word word word", "value"},
    {"freshness", "numeric", "out logscale"},
    {"globalSequence"},
    {"great_circle_distance", "'field' attribute | word", "km latitude longitude"},
    {"itemRawScore", "word"},
    {"jaroWinklerDistance", "single-index"},
    {"lightgbm", "word", ""},
    {"match", "", "*"},
    {"matchCount", "field"},
    {"matches", "field | field number"},
    {"nativeAttributeMatch", "attribute...", "score"},
    {"nativeDotProduct", " | field"},
    {"nativeFieldMatch", "field...", "score"},
    {"nativeProximity", "field...", "score"},
    {"nativeRank", "field...", "score"},
    {.name = "normalize_linear", .forms = "feature", .outputs = "", .earliest_phase = Phase::Global},
    {"now", "", "out", kPerQuery},
    {"num_docs_indexed", "", "out", kPerQuery},
    {"proximity", "index number number", "out posA posB"},
    {"queryCompleteness", "index | index number | index number number", "hit miss"},
    {"queryTermCount", "", "out", kPerQuery},
    {.name = "queryTermDocumentFrequency", .forms = "index", .is_per_query = true, .type = by_term},
    {"random", " | word", "out match"},
    {"randomNormal", " | number number | number number word"},
    {"randomNormalStable", " | number number | number number word"},
    {"rawScore", "field"},
    {.name = "reciprocal_rank",
     .forms = "feature | feature number",
     .outputs = "",
     .earliest_phase = Phase::Global},
    {.name = "reciprocal_rank_fusion",
     .forms = "feature feature feature...",
     .outputs = "",
     .earliest_phase = Phase::Global},
    {.name = "relevanceScore", .outputs = "", .earliest_phase = Phase::Global},
    {"reverseProximity", "index number number", "out posA posB"},
    {.name = "secondPhase", .outputs = "score", .earliest_phase = Phase::Global},
    {"subqueries", "field", "lsb msb"},
    {"tensorFromLabels", "labels | labels word", "tensor", kPerQuery, Phase::First, from_labels},
    {"tensorFromLabelsWithOffset", "labels word word", "tensor", kPerQuery, Phase::First, with_offsets},
    {.name = "tensorFromStructs",
     .forms = "word word word word word...",
     .outputs = "tensor",
     .type = from_structs},
    {"tensorFromWeightedSet", "weights | weights word", "tensor", kPerQuery, Phase::First, from_labels},
    {"term", "number", "connectedness significance weight", kPerQuery},
    {"termDistance", "index number number", "forward forwardTermPosition reverse reverseTermPosition"},
    {"termEditDistance", "single-index", "out del ins sub"},
    {"termFieldMd", "field", "score terms match termsmatched firstweight occurrences maxTermWeight"},
    {"termInfo", "number", "queryidx", kPerQuery},
    {"textSimilarity", "single-index", "score proximity order queryCoverage fieldCoverage"},
    {"value", "number number...", "*", kPerQuery},
    {"xgboost", "word", ""},
});

/// In the order of Role.
constexpr auto kRoles =
    std::to_array<std::string_view>({"word", "number", "field", "index", "single-index", "attribute",
                                     "numeric", "labels", "weights", "feature"});

std::vector<std::string> words_of(std::string_view list) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(list, ' ')) {
    if (!word.empty()) words.emplace_back(std::string_view(word));
  }
  return words;
}

std::optional<std::vector<Role>> fit(std::string_view form, Arguments arguments) {
  constexpr std::string_view kRepeats = "...";
  std::vector<std::string> words = words_of(form);
  if (!words.empty() && words.back().ends_with(kRepeats)) {
    const std::string repeated = words.back().substr(0, words.back().size() - kRepeats.size());
    words.pop_back();
    words.resize(std::max(words.size(), arguments.size()), repeated);
  }
  if (words.size() != arguments.size()) return std::nullopt;
  std::vector<Role> roles;
  for (const auto [word, argument] : std::views::zip(words, arguments)) {
    const bool is_quoted = word.starts_with('\'');
    if (is_quoted ? word != text("'{}'", argument) : word == "number" && !parse_all<double>(argument))
      return std::nullopt;
    roles.push_back(is_quoted ? Role::Word
                              : static_cast<Role>(std::ranges::find(kRoles, word) - kRoles.begin()));
  }
  return roles;
}

}  // namespace

std::vector<Role> RankFeature::roles_of(Arguments arguments) const {
  std::string choices;
  // The space lets an empty text be one form.
  for (const std::string all = text("{} ", forms); const auto form : std::views::split(all, '|')) {
    if (const auto roles = fit(std::string_view(form), arguments)) return *roles;
    std::string list;
    for (const std::string& word : words_of(std::string_view(form)))
      list += (list.empty() ? "" : ", ") + word;
    choices += text("{}{}({})", choices.empty() ? "" : " or ", name, list);
  }
  fail(ErrorKind::BadExpression, "the rank feature {} is written {}", name, choices);
}

void RankFeature::require_output(std::string_view output) const {
  const std::vector<std::string> known = words_of(outputs);
  if (output.empty() || outputs == "*" || std::ranges::contains(known, output)) return;
  fail(ErrorKind::BadExpression, "{} has no output '{}'; it has {}", name, output,
       names_to_choose(output, known));
}

const RankFeature* rank_feature_named(std::string_view name) {
  const auto* const found = std::ranges::find(kFeatures, name, &RankFeature::name);
  return found == kFeatures.end() ? nullptr : found;
}

std::vector<std::string> rank_feature_names() {
  std::vector<std::string> names;
  for (const RankFeature& feature : kFeatures) names.emplace_back(feature.name);
  return names;
}

}  // namespace onnx2expr::app
