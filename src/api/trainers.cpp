#include "api/trainers.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "api/memory.hpp"
#include "app/rank_features.hpp"
#include "onnx/load/file.hpp"
#include "onnx/load/trainers/graph.hpp"
#include "onnx/load/trainers/predictor.hpp"
#include "onnx/load/trainers/readers.hpp"
#include "onnx/load/trainers/vespa_import.hpp"
#include "package/application.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace {

/// "bm25(title)", "match.totalWeight" and "nativeRank" are. "age" and "now" are more likely to be fields.
bool names_rank_feature(const std::string& name) try {
  if (name.contains('(')) return true;
  const app::RankFeature* feature = app::rank_feature_named(name.substr(0, name.find('.')));
  if (feature == nullptr || name == lower_case(name)) return false;
  feature->roles_of({});
  return true;
} catch (const Error&) {
  return false;  // It needs arguments.
}

/// A column such as "length(cm)" may as well be a rank feature that is newer than our table, so it is asked
/// about.
void require_known_call(const std::string& name) {
  const std::string word = name.substr(0, name.find_first_of("(."));
  constexpr std::array<std::string_view, 4> kSources{"attribute", "query", "constant", "rankingExpression"};
  if (std::ranges::contains(kSources, word) || app::rank_feature_named(word) != nullptr) return;
  fail(ErrorKind::BadOption,
       "the feature {0:?} is named like a call, but is no rank feature. Say what feeds it, as in --input "
       "'{0}=attribute(FIELD)'",
       name);
}

std::map<std::string, Binding> own_bindings(const std::vector<load::ValueInfo>& inputs,
                                            const CompileOptions& options) {
  const ModelOptions& model = options.model;
  std::map<std::string, Binding> bindings;
  for (const std::string& name : inputs | std::views::transform(&load::ValueInfo::name)) {
    if (options.profile.stateless || model.inputs.contains(name) || model.features.contains(name) ||
        model.pins.contains(name))
      continue;
    const bool is_as_vespa = model.trainer.prediction == Prediction::AsVespa;
    if (!is_as_vespa && !names_rank_feature(name)) continue;
    if (!is_as_vespa && options.profile.inherits.empty()) require_known_call(name);
    bindings[name].feature = name;
  }
  return bindings;
}

bool is_string(app::Resolver& resolver, const std::string& feature) try {
  const app::Leaf* leaf = resolver.leaf(resolver.expression(feature));
  return leaf != nullptr && leaf->is_declared &&
         (leaf->field.type == "string" || leaf->input.type == "string");
} catch (const Error&) {
  return false;  // Typing the bindings reports it.
}

/// The positions of the features that the user's application holds as strings.
std::vector<std::size_t> string_features(const trainers::Predictor& predictor, const CompileOptions& options,
                                         std::map<std::string, Binding> bindings) {
  if (!options.package || options.profile.stateless || predictor.reads_matrix) return {};
  const package::Application application =
      package::read_application(options.profile, *options.package, package::profile_name(options.profile));
  if (application.schema_file.empty()) return {};
  bindings.insert_range(options.model.inputs);
  ir::Pool pool;
  app::Resolver resolver(pool, application.scope(std::max(options.profile.phase, Phase::Second)));
  std::vector<std::size_t> positions;
  for (const auto& [position, feature] : predictor.booster.features | std::views::enumerate) {
    const auto bound = bindings.find(feature.name);
    if (is_string(resolver,
                  bound != bindings.end() ? bound->second.feature : text("attribute({})", feature.name)))
      positions.push_back(position);
  }
  return positions;
}

}  // namespace

Prepared prepare(const std::shared_ptr<const load::Model>& model, Recall& recall, CompileOptions& options) {
  if (!model->booster) {
    if (options.model.trainer != TrainerOptions()) {
      fail(ErrorKind::BadOption,
           "--raw, --as-vespa, --objective, --base-score, --missing and --categorical are only for the files "
           "of LightGBM and XGBoost, and this is ONNX");
    }
    recall.fill_inputs(model->graph, options);
    return {model};
  }
  trainers::Predictor predictor =
      trainers::predictor_for(*model->booster, options.model.trainer, model->path);
  const load::Graph inputs{.inputs = trainers::inputs_of(predictor)};
  recall.fill_inputs(inputs, options);
  const std::map<std::string, Binding> bindings = own_bindings(inputs.inputs, options);
  trainers::spell_categories(predictor.booster, string_features(predictor, options, bindings));
  trainers::require_quoted_as_strings(predictor);

  load::Model as_onnx = load::load_bytes(load::serialize(trainers::graph_of(predictor)));
  as_onnx.path = model->path;
  as_onnx.booster = model->booster;
  return {std::make_shared<const load::Model>(std::move(as_onnx)), bindings, std::move(predictor.notes)};
}

std::map<std::string, Tensor> category_values(std::string_view model, const TrainerOptions& options) {
  return within_memory("the model", [&] {
    std::map<std::string, Tensor> by_feature;
    const trainers::Predictor predictor = trainers::predictor_for(trainers::read_booster(model), options, "");
    for (const trainers::Feature& feature : predictor.booster.features) {
      if (feature.vocabulary) by_feature.emplace(feature.name, feature.vocabulary->keys);
    }
    return by_feature;
  });
}

VespaImport vespa_import(const std::string& model_path) {
  return within_memory(model_path, [&] {
    const load::Model model = load::load_any_file(model_path);
    return in_context(model_path, [&] {
      if (!model.booster)
        fail(ErrorKind::BadModel, "expected a model of LightGBM or XGBoost, but found ONNX");
      const trainers::Predictor predictor =
          trainers::predictor_for(*model.booster, {.prediction = Prediction::AsVespa}, model_path);
      return VespaImport{
          {std::from_range, predictor.booster.features | std::views::transform(&trainers::Feature::name)},
          trainers::departures_in_vespa(*model.booster)};
    });
  });
}

}  // namespace onnx2expr
