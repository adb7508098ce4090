#include <algorithm>

#include "api/state.hpp"
#include "ir/typical_sizes.hpp"
#include "ir/walk.hpp"
#include "opt/optimize.hpp"
#include "opt/trace.hpp"
#include "package/application.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/estimate.hpp"

namespace onnx2expr {
namespace {

/// Compiling keeps no trace, but the optimizer does the same on each run.
void add_rules(const Compilation& stages, Explanation& explanation) {
  opt::Trace trace;
  ir::set_typical_lengths(*stages.optimized.pool, {});
  if (stages.options.model.optimize) opt::optimize(stages.lowered.program, *stages.engine, &trace);
  std::vector<Explanation::Rule>& rules = explanation.rules.emplace();
  for (const auto& [stage, name, count, saved] : trace.fired)
    rules.push_back({std::string(to_string(stage)), std::string(name), count, saved});
  explanation.caps = std::move(trace.caps);
}

/// `values` has the value of each of the profile's functions.
Explanation explain_functions(const RankProfile& profile, std::span<const ir::Expr> values,
                              const vespa::Engine& engine) {
  const auto property = profile.properties.find(package::kFastForestProperty);
  const bool uses_fast_forest = property != profile.properties.end() && property->second.contains("true");
  std::vector<vespa::FunctionEstimate> estimates =
      vespa::estimate_functions(values, engine, uses_fast_forest);
  Explanation result{.name = profile.name};
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    result.functions.push_back(
        {.name = profile.functions[i].name,
         .nodes = profile.functions[i].nodes,
         .is_per_query = engine.runs_per_document(values[i]) < 1,
         .is_scored = profile.score.empty() || profile.functions[i].name == profile.score,
         .instructions = std::move(estimates[i].instructions),
         .nanoseconds = estimates[i].nanoseconds,
         .calls = std::move(estimates[i].calls)});
  }
  for (auto function = result.functions.rbegin(); function != result.functions.rend(); ++function) {
    if (!function->is_scored) continue;
    const std::vector<std::size_t>& shortcuts = estimates[result.functions.rend() - function - 1].shortcuts;
    for (const std::size_t called : function->calls) {
      Explanation::Function& other = result.functions[called];
      const bool is_shortcut =
          !other.is_per_query && (function->needs_padding || std::ranges::contains(shortcuts, called));
      other.needs_padding = is_shortcut && (other.needs_padding || !other.is_scored);
      other.is_scored = true;
    }
    if (!function->needs_padding)
      (function->is_per_query ? result.per_query : result.per_document) += function->nanoseconds;
  }
  result.constant_count = std::ssize(profile.constants);
  for (const RankProfile::Constant& constant : profile.constants)
    result.constant_bytes += std::ssize(constant.value.bytes());
  return result;
}

/// By feature, from the names of inputs and axes.
std::map<std::string, double> typical_lengths(const RankProfile& profile,
                                              const std::map<std::string, std::int64_t>& lengths) {
  std::map<std::string, double> by_feature;
  for (const auto& [name, length] : lengths) {
    std::vector<std::string> known;
    for (const RankProfile::Input& input : profile.inputs) {
      if (!input.type.contains('{')) continue;
      known.push_back(input.onnx);
      if (input.length) known.push_back(input.length->name);
      if (name == input.onnx || name == known.back())
        by_feature[input.features.front()] = static_cast<double>(length);
    }
    if (!std::ranges::contains(known, name))
      fail(ErrorKind::BadOption, "--length names '{}', but the variable-length inputs and their axes are {}",
           name, names_to_choose(name, known));
    if (length < 0) fail(ErrorKind::BadOption, "--length {}={}: a length cannot be negative", name, length);
  }
  return by_feature;
}

/// From the text in a package, which its owner may have edited or written.
Explanation explain_written(RankProfile profile, const ir::Program& program) {
  std::map<std::string, std::vector<std::string>> nodes;
  for (RankProfile::Function& function : profile.functions) nodes[function.name] = std::move(function.nodes);
  profile.functions.clear();
  std::vector<ir::Expr> values;
  for (const auto& [name, value] : program.functions) {
    profile.functions.push_back({.name = name, .nodes = nodes[name]});
    values.push_back(value);
  }
  if (program.score) {
    const auto holder = std::ranges::find(values, program.score);
    profile.score = holder == values.end() ? text("{}-phase", to_string(profile.phase))
                                           : profile.functions[holder - values.begin()].name;
    if (holder == values.end()) {
      profile.functions.push_back({.name = profile.score});
      values.push_back(program.score);
    }
  }
  // A profile of the user's has no manifest to list them.
  if (profile.file.empty()) {
    for (const ir::Expr node : ir::postorder(values)) {
      if (node.is(ir::Kind::Constant)) profile.constants.push_back({.value = node.value()});
    }
  }
  const bool runs_in_java = profile.stateless || profile.phase == Phase::Global;
  return explain_functions(profile, vespa::as_recognized(values),
                           runs_in_java ? *vespa::java() : *vespa::content_node());
}

}  // namespace

Explanation explain(const Compilation& stages, const RankProfile& profile) {
  Explanation result = explain_functions(profile, stages.function_values, *stages.engine);
  result.onnx_per_document = vespa::estimate_onnx(stages.lowered.program);
  return result;
}

Explanation Program::explain(const ExplainOptions& options) const {
  if (options.rules) state_->require_compilation("list the rules that fired for");
  const std::scoped_lock lock(state_->compilation_mutex);
  const ir::Program& program =
      state_->compilation ? state_->compilation->optimized : state_->shipped().program;
  ir::set_typical_lengths(*program.pool, typical_lengths(state_->profile, options.lengths));
  if (!state_->compilation) return explain_written(state_->profile, state_->shipped().program);
  Explanation explanation = onnx2expr::explain(*state_->compilation, state_->profile);
  if (options.rules) add_rules(*state_->compilation, explanation);
  return explanation;
}

}  // namespace onnx2expr
