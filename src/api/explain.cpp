#include <algorithm>

#include "api/estimates.hpp"
#include "api/state.hpp"
#include "ir/typical_sizes.hpp"
#include "ir/walk.hpp"
#include "opt/optimize.hpp"
#include "opt/trace.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/estimate.hpp"

namespace onnx2expr {
namespace {

/// Compiling keeps no trace, but the optimizer does the same on each run.
void add_rules(const Compilation& stages, Explanation& explanation) {
  opt::Trace trace;
  ir::set_typical_lengths(*stages.optimized.pool, {});
  if (stages.options.model.optimize) opt::optimize(stages.placed, *stages.engine, &trace);
  std::vector<Explanation::Rule>& rules = explanation.rules.emplace();
  for (const auto& [stage, name, count, saved] : trace.fired)
    rules.push_back({std::string(to_string(stage)), std::string(name), count, saved});
  explanation.caps = std::move(trace.caps);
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
  const std::shared_ptr<const vespa::Engine> engine = runs_in_java ? vespa::java() : vespa::content_node();
  const std::vector<ir::Expr> recognized = vespa::as_recognized(values);
  std::vector<ir::Call> calls = program.calls;
  for (ir::Call& call : calls) {
    if (call.nanoseconds == 0) call.nanoseconds = estimate_call(call, *engine);
    for (ir::Call::Port& argument : call.arguments) {
      const auto holder = std::ranges::find(values, argument.value);
      if (holder != values.end()) argument.value = recognized[holder - values.begin()];
    }
  }
  return estimate_profile(profile, recognized, calls, *engine);
}

Explanation explain_compiled(const RankProfile& profile, const Compilation& stages) {
  Explanation result = estimate_profile(profile, stages.function_values, stages.calls, *stages.engine);
  result.onnx_per_document =
      partition::whole_cost({stages.model->graph, stages.lowered}, wrapper_of(*stages.engine, 1));
  return result;
}

}  // namespace

Explanation Program::explain(const ExplainOptions& options) const {
  if (options.rules) state_->require_compilation("list the rules that fired for");
  const std::scoped_lock lock(state_->compilation_mutex);
  const ir::Program& program =
      state_->compilation ? state_->compilation->optimized : state_->shipped().program;
  ir::set_typical_lengths(*program.pool, typical_lengths(state_->profile, options.lengths));
  if (!state_->compilation) return explain_written(state_->profile, state_->shipped().written);
  Explanation explanation = explain_compiled(state_->profile, *state_->compilation);
  if (options.rules) add_rules(*state_->compilation, explanation);
  return explanation;
}

}  // namespace onnx2expr
