#include "api/state.hpp"
#include "opt/optimize.hpp"
#include "opt/trace.hpp"
#include "package/application.hpp"
#include "vespa/estimate.hpp"

namespace onnx2expr {
namespace {

/// Compiling keeps no trace, but the optimizer does the same on each run.
void add_rules(const Compilation& stages, Explanation& explanation) {
  opt::Trace trace;
  if (stages.options.model.optimize) opt::optimize(stages.lowered.program, *stages.engine, &trace);
  std::vector<Explanation::Rule>& rules = explanation.rules.emplace();
  for (const auto& [stage, name, count, saved] : trace.fired)
    rules.push_back({std::string(to_string(stage)), std::string(name), count, saved});
  explanation.caps = std::move(trace.caps);
}

}  // namespace

Explanation explain(const Compilation& stages, const RankProfile& profile) {
  const bool uses_fast_forest = profile.properties.contains(package::kFastForestProperty);
  std::vector<vespa::FunctionEstimate> estimates =
      vespa::estimate_functions(stages.function_values, *stages.engine, uses_fast_forest);
  Explanation result{.name = profile.name, .onnx_per_document = vespa::estimate_onnx(stages.lowered.program)};
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    result.functions.push_back(
        {.name = profile.functions[i].name,
         .nodes = profile.functions[i].nodes,
         .is_per_query = stages.engine->runs_per_document(stages.function_values[i]) < 1,
         .is_scored = profile.score.empty() || profile.functions[i].name == profile.score,
         .instructions = std::move(estimates[i].instructions),
         .nanoseconds = estimates[i].nanoseconds,
         .calls = std::move(estimates[i].calls)});
  }
  for (auto function = result.functions.rbegin(); function != result.functions.rend(); ++function) {
    if (!function->is_scored) continue;
    for (const std::size_t called : function->calls) result.functions[called].is_scored = true;
    (function->is_per_query ? result.per_query : result.per_document) += function->nanoseconds;
  }
  result.constant_count = std::ssize(profile.constants);
  for (const RankProfile::Constant& constant : profile.constants)
    result.constant_bytes += std::ssize(constant.value.bytes());
  return result;
}

Explanation Program::explain(const ExplainOptions& options) const {
  const Compilation& stages = state_->require_compilation("explain");
  const std::scoped_lock lock(state_->compilation_mutex);
  Explanation explanation = onnx2expr::explain(stages, state_->profile);
  if (options.rules) add_rules(stages, explanation);
  return explanation;
}

}  // namespace onnx2expr
