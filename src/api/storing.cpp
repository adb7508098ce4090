#include "api/storing.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "api/estimates.hpp"
#include "ir/storable.hpp"
#include "opt/optimize.hpp"
#include "opt/stage/vectors.hpp"
#include "package/storable.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/storing/fields.hpp"

namespace onnx2expr {
namespace {

using ir::Expr;

/// Estimates err, and a stored program must not be the slower one.
constexpr double kLeastGain = 1.25;
constexpr double kGainToSuggest = 2;

bool runs_in_container(const ProfileOptions& options) {
  return options.stateless || options.phase == Phase::Global;
}

std::vector<Expr> features_of(std::span<const ir::Input> inputs) {
  return {std::from_range, inputs | std::views::transform(&ir::Input::features) | std::views::join};
}

std::vector<ir::Input> inputs_named(const std::vector<std::string>& names,
                                    const std::vector<ir::Input>& inputs) {
  std::vector<ir::Input> named;
  for (const std::string& name : names) {
    const auto input = std::ranges::find(inputs, name, &ir::Input::name);
    if (input == inputs.end()) {
      fail(ErrorKind::BadOption, "--store names the input {:?}, but the model's inputs are {}", name,
           names_to_choose(name, {std::from_range, inputs | std::views::transform(&ir::Input::name)}));
    }
    named.push_back(*input);
  }
  return named;
}

}  // namespace

Storer::Storer(const ir::Program& lowered, const CompileOptions& options, const vespa::Engine& engine)
    : options_(options), engine_(engine) {
  const ModelOptions& model = options.model;
  if (model.retrieve && model.store.empty())
    fail(ErrorKind::BadOption,
         "--retrieve searches a stored vector; name the document's inputs with --store");
  if (model.store.empty()) return;
  if (runs_in_container(options.profile))
    fail(ErrorKind::BadOption,
         "--store needs the first or the second phase, since only content nodes hold the fields");
  const std::vector<ir::Input> inputs = inputs_named(model.store, lowered.inputs);
  const auto obstacles = package::obstacles_to_storing(inputs, options.profile, options.package);
  for (const ir::Input& input : inputs) {
    const std::size_t before = features_.size();
    features_.append_range(input.features |
                           std::views::filter([&](Expr feature) { return !obstacles.contains(feature); }));
    if (features_.size() == before)
      fail(ErrorKind::BadOption, "input {:?} cannot be stored: {}", input.name,
           obstacles.at(input.features.front()));
  }
}

ir::Program Storer::for_storing(ir::Program plain) const {
  plain.storable = features_;
  return options_.model.optimize ? opt::optimize(std::move(plain), engine_) : plain;
}

std::expected<ir::Program, std::string> Storer::stored(const ir::Program& plain,
                                                       const ir::Program& optimized) const {
  if (features_.empty()) return optimized;
  const std::string& model = options_.profile.name;
  if (options_.model.retrieve) {
    ir::Program canonical = opt::in_canonical_form(plain, engine_);
    const auto vectors = [&] {
      const ir::FeedTime feed_time(canonical, features_);
      return opt::vectors_behind(canonical);
    }();
    if (!vectors) return std::unexpected(vectors.error());
    ir::Program program = options_.model.optimize ? std::move(canonical) : plain;
    program.retrieval = *vectors;
    program = for_storing(std::move(program));
    vespa::Cut cut = vespa::choose_cut(program, features_, engine_);
    if (vespa::Cut none = vespa::choose_cut(program, {}, engine_); cut.price() * kLeastGain > none.price())
      cut = std::move(none);
    return vespa::with_stored_fields(std::move(program), cut, model);
  }
  ir::Program best = optimized;
  double least = vespa::choose_cut(optimized, {}, engine_).price() / kLeastGain;
  for (const ir::Program& program : {optimized, for_storing(plain)}) {
    const vespa::Cut cut = vespa::choose_cut(program, features_, engine_);
    if (cut.values.empty() || cut.price() >= least) continue;
    least = cut.price();
    best = vespa::with_stored_fields(program, cut, model);
  }
  return best;
}

std::vector<std::string> Storer::notes(const ir::Program& optimized, const RankProfile& profile) const {
  if (features_.empty()) return suggestion(optimized);
  if (profile.stored.empty())
    return {
        "nothing is stored, since that would save less time than it takes to read the fields and to check "
        "them"};
  return {
      "`onnx2expr feed` adds the stored fields to your documents. One without them gets the same score, the "
      "slower way"};
}

std::vector<std::string> Storer::suggestion(const ir::Program& optimized) const {
  if (!options_.suggests_storing || !options_.model.optimize || runs_in_container(options_.profile))
    return {};
  std::vector<Expr> features = features_of(optimized.inputs);
  // A score of the fed fields alone is more often one whose query is not bound yet.
  const auto is_field = [](Expr feature) { return feature.name().starts_with("attribute("); };
  if (std::ranges::all_of(features, is_field)) return {};
  std::erase_if(features, std::not_fn(&Expr::uses_document));
  const double now = vespa::choose_cut(optimized, {}, engine_).nanoseconds;
  const auto gains = [&](const vespa::Cut& cut) {
    return !cut.values.empty() && cut.nanoseconds * kGainToSuggest <= now;
  };
  // Asking the application takes longer than a cut does.
  if (!gains(vespa::choose_cut(optimized, features, engine_))) return {};
  const auto obstacles = package::obstacles_to_storing(optimized.inputs, options_.profile, options_.package);
  std::erase_if(features, [&](Expr feature) { return obstacles.contains(feature); });
  const vespa::Cut cut = vespa::choose_cut(optimized, features, engine_);
  if (!gains(cut)) return {};

  const std::unordered_set<Expr> sources(std::from_range, cut.sources);
  std::string options;
  for (const ir::Input& input : optimized.inputs) {
    if (std::ranges::any_of(input.features, [&](Expr feature) { return sources.contains(feature); }))
      options += text(" --store {:?}", input.name);
  }
  return {
      text("with{:.200}, work moves to feed time: a document would take about {} in place of {}, and store "
           "{:.0f} bytes more",
           options, duration(cut.nanoseconds), duration(now), cut.bytes)};
}

}  // namespace onnx2expr
