#include "api/estimates.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "package/application.hpp"
#include "tensor/fail.hpp"
#include "verify/parts.hpp"
#include "vespa/estimate.hpp"
#include "vespa/storing/cut.hpp"

namespace onnx2expr {
namespace {

using Function = Explanation::Function;

constexpr std::string_view kCallInstruction = "onnx()";

/// With no score, any output but a label may be the one that is ranked by.
bool is_ranked_by(const std::string& function, const RankProfile& profile) {
  if (!profile.score.empty()) return function == profile.score;
  const bool has_numbers =
      std::ranges::any_of(profile.outputs, is_floating, &RankProfile::Output::element_type);
  return std::ranges::any_of(profile.outputs, [&](const RankProfile::Output& output) {
    return output.function == function && (!has_numbers || is_floating(output.element_type));
  });
}

void add_call(const ir::Call& call, std::span<const ir::Expr> values, std::vector<Function>& functions) {
  const auto holders_of = [&](const std::vector<ir::Call::Port>& ports) {
    std::vector<std::size_t> positions;
    for (const ir::Call::Port& port : ports) {
      const auto holder = std::ranges::find(values, port.value);
      if (holder != values.end()) positions.push_back(holder - values.begin());
    }
    std::ranges::sort(positions);
    return positions;
  };
  const std::vector<std::size_t> results = holders_of(call.results);
  Function& first = functions.at(results.at(0));
  first.instructions = {std::string(kCallInstruction)};
  first.nanoseconds += call.nanoseconds;
  first.nodes = call.nodes;
  // A feature that feeds the call may also be all that a later function holds.
  for (const std::size_t argument : holders_of(call.arguments)) {
    if (argument < results.front()) first.calls.push_back(argument);
  }
  for (const std::size_t other : results | std::views::drop(1))
    functions[other].calls.push_back(results.front());
}

/// Ranking reads a stored field in place of the function that fills it.
void add_stored(const RankProfile& profile, Explanation& result) {
  std::vector<Function>& functions = result.functions;
  for (const RankProfile::Stored& field : profile.stored) {
    ir::Pool pool;
    const ir::Type type = field.type.starts_with("tensor") ? ir::parse_type(field.type) : ir::Type();
    result.stored_bytes += std::llround(vespa::bytes_of(pool.feature(field.field, type)));
    const auto filler = std::ranges::find(functions, field.expression, &Function::name);
    if (filler != functions.end()) filler->is_at_feed = true;
  }
  for (Function& function : functions)
    std::erase_if(function.calls, [&](std::size_t called) { return functions[called].is_at_feed; });
}

void add_feed_time(Explanation& result) {
  for (const Function& function : result.functions | std::views::reverse) {
    if (!function.is_at_feed) continue;
    result.at_feed += function.nanoseconds;
    for (const std::size_t called : function.calls)
      result.functions[called].is_at_feed = !result.functions[called].is_scored;
  }
}

void add_totals(std::span<const vespa::FunctionEstimate> estimates, Explanation& result) {
  for (const auto& [function, estimate] :
       std::views::zip(result.functions, estimates) | std::views::reverse) {
    if (!function.is_scored) continue;
    for (const std::size_t called : function.calls) {
      Function& other = result.functions[called];
      const bool is_shortcut = !other.is_per_query &&
                               (function.needs_padding || std::ranges::contains(estimate.shortcuts, called));
      other.needs_padding = is_shortcut && (other.needs_padding || !other.is_scored);
      other.is_scored = true;
    }
    if (!function.needs_padding)
      (function.is_per_query ? result.per_query : result.per_document) += function.nanoseconds;
  }
}

}  // namespace

Explanation estimate_profile(const RankProfile& profile, std::span<const ir::Expr> values,
                             std::span<const ir::Call> calls, const vespa::Engine& engine) {
  const auto property = profile.properties.find(package::kFastForestProperty);
  const bool uses_fast_forest = property != profile.properties.end() && property->second.contains("true");
  std::vector<vespa::FunctionEstimate> estimates =
      vespa::estimate_functions(values, engine, uses_fast_forest);
  Explanation result{.name = profile.name, .placement = profile.parts.empty() ? "" : profile.placement()};
  for (const auto& [function, value, estimate] : std::views::zip(profile.functions, values, estimates)) {
    result.functions.push_back({.name = function.name,
                                .nodes = function.nodes,
                                .is_per_query = engine.runs_per_document(value) < 1,
                                .is_scored = is_ranked_by(function.name, profile),
                                .instructions = std::move(estimate.instructions),
                                .nanoseconds = estimate.nanoseconds,
                                .calls = std::move(estimate.calls)});
  }
  for (const ir::Call& call : calls) add_call(call, values, result.functions);
  add_stored(profile, result);
  add_totals(estimates, result);
  add_feed_time(result);
  result.constant_count = std::ssize(profile.constants);
  for (const RankProfile::Constant& constant : profile.constants)
    result.constant_bytes += std::ssize(constant.value.bytes());
  return result;
}

bool is_call(const Function& function) {
  return std::ranges::contains(function.instructions, kCallInstruction);
}

partition::Wrapper wrapper_of(const vespa::Engine& engine, int hits) {
  return {.hits = engine.is_container() ? 1.0 : hits,
          .runs_for_each_output = engine.is_container(),
          .widens_cells = engine.is_container(),
          .step_cost = [&engine](ir::Expr value) { return engine.cost_of(value, opt::Pricing::BestOrder); },
          .call_cost = std::bind_front(&vespa::Engine::onnx_call_cost, &engine)};
}

double estimate_call(const ir::Call& call, const vespa::Engine& engine) try {
  load::Model model = load::load_bytes(*call.model);
  std::erase_if(model.graph.outputs, [&](const load::ValueInfo& output) {
    return !std::ranges::contains(call.results, output.name, &ir::Call::Port::name);
  });
  ModelOptions options;
  for (const auto& [input, value] : call.arguments) options.shapes[input] = value.type().shape();
  const graph::Lowered lowered = ops::lower_in_detail(model, options, {}, verify::describe);
  return partition::whole_cost({model.graph, lowered}, wrapper_of(engine, 1));
} catch (const Error& error) {
  fail(error.kind(), "cannot estimate {}: {}", call.results.front().value.name(), error.what());
}

std::string duration(double nanoseconds) {
  if (nanoseconds < 1e3) return text("{:.0f} ns", nanoseconds);
  if (nanoseconds < 1e6) return text("{:.1f} us", nanoseconds / 1e3);
  return nanoseconds < 1e9 ? text("{:.1f} ms", nanoseconds / 1e6) : text("{:.1f} s", nanoseconds / 1e9);
}

}  // namespace onnx2expr
