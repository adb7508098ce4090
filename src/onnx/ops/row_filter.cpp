#include "onnx/ops/row_filter.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "onnx/builder/selections.hpp"

namespace onnx2expr::ops {
namespace {

using Names = std::set<std::string>;

/// On a vector of counters, each of these gives what it would for each counter alone.
constexpr auto kCellwise = std::to_array<std::string_view>(
    {"Add", "And", "Cast", "CastLike", "Equal", "Gather", "Greater", "GreaterOrEqual", "Identity", "Less",
     "LessOrEqual", "Not", "Or", "Sub", "Where"});

const load::Node* producer_of(const load::Graph& graph, const std::string& value, std::string_view op_type) {
  const auto node = std::ranges::find_if(
      graph.nodes, [&](const load::Node& own) { return std::ranges::contains(own.outputs, value); });
  return node != graph.nodes.end() && node->op_type == op_type ? &*node : nullptr;
}

/// Whether the If adds the counter to the list, or else leaves the list as it is.
bool appends(const load::Node& choice, const std::string& list, const std::string& counter) {
  const auto last_of = [&](std::string_view name, std::string_view op_type) {
    const auto branch = choice.attribute<std::shared_ptr<const load::Graph>>(name);
    const load::Node* last = branch && branch->outputs.size() == 1
                                 ? producer_of(*branch, branch->outputs[0].name, op_type)
                                 : nullptr;
    return std::pair(branch,
                     last != nullptr && !last->inputs.empty() && last->inputs[0] == list ? last : nullptr);
  };
  const auto [taken, concat] = last_of("then_branch", "Concat");
  if (concat == nullptr || concat->inputs.size() != 2 || last_of("else_branch", "Identity").second == nullptr)
    return false;
  const load::Node* added = producer_of(*taken, concat->inputs[1], "Reshape");
  return added != nullptr && !added->inputs.empty() && added->inputs[0] == counter;
}

/// The values that are computed from the cells of these.
Names dependents_of(const load::Graph& graph, Names names) {
  for (const load::Node& node : graph.nodes) {
    std::vector<std::string> reads = node.reads();
    if (node.op_type == "CastLike") reads.resize(1);
    if (std::ranges::any_of(reads, [&](const std::string& name) { return names.contains(name); }))
      names.insert_range(node.outputs);
  }
  return names;
}

/// The nodes that lead to the value.
std::vector<const load::Node*> nodes_behind(const load::Graph& graph, const std::string& value) {
  std::vector<const load::Node*> nodes;
  Names needed{value};
  for (const load::Node& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); }))
      continue;
    nodes.push_back(&node);
    needed.insert_range(node.reads());
  }
  return nodes;
}

/// Whether the node takes a vector wherever it reads one of the `counted` values.
bool is_cellwise(const load::Node& node, const Names& counted) {
  if (node.outputs.empty() || !counted.contains(node.outputs[0])) return true;
  if (node.op_type == "Gather" && counted.contains(node.inputs[0])) return false;
  return node.domain.empty() && std::ranges::contains(kCellwise, node.op_type);
}

bool has_cellwise_branches(const load::Node& choice, const Names& counted) {
  return choice.outputs.size() == 1 &&
         std::ranges::all_of(choice.subgraphs(), [&](const load::Graph* branch) {
           const Names own = dependents_of(*branch, counted);
           return std::ranges::all_of(branch->nodes,
                                      [&](const load::Node& node) { return is_cellwise(node, own); });
         });
}

/// Adds nodes that run both branches of an If, and choose for each cell.
void add_as_where(load::Graph& graph, const load::Node& choice) {
  load::Node where{.name = choice.name,
                   .op_type = "Where",
                   .opset = choice.opset,
                   .inputs = choice.inputs,
                   .outputs = choice.outputs};
  for (const int is_taken : {1, 0}) {
    load::Node& branch = graph.nodes.emplace_back(choice);
    branch.inputs = {text("{}::condition {}", choice.name, is_taken)};
    branch.outputs = {text("{}::branch {}", choice.name, is_taken)};
    graph.initializers[branch.inputs[0]] = Tensor::from_int64s(ElementType::Bool, {}, {is_taken});
    where.inputs.push_back(branch.outputs[0]);
  }
  graph.nodes.push_back(where);
}

/// The part of a body that gives one value, for a vector of counters. Empty if there is none.
std::optional<load::Graph> for_all_counters(const load::Graph& body, const std::string& value,
                                            const Names& counted) {
  load::Graph part{.inputs = body.inputs, .outputs = {{.name = value}}, .initializers = body.initializers};
  for (const load::Node* node : std::views::reverse(nodes_behind(body, value))) {
    if (is_cellwise(*node, counted)) {
      part.nodes.push_back(*node);
    } else if (node->op_type == "If" && has_cellwise_branches(*node, counted)) {
      add_as_where(part, *node);
    } else {
      return std::nullopt;
    }
  }
  return part;
}

/// The positions of the two carried values among a Loop's inputs. The body gives each one place earlier.
struct Carried {
  int counter;
  int list;
};

/// A Loop of the right form, with the values in its body.
class Filter {
 public:
  Filter(const Context& op, Carried carried, const std::string& condition)
      : op_(op),
        body_(op.graph("body")),
        carried_(carried),
        condition_(condition),
        start_(op.input(carried.counter)) {
    const auto input = [&](std::size_t position) { return body_.inputs[position].name; };
    counted_ = dependents_of(body_, {input(carried.counter)});
    changing_ = dependents_of(body_, {input(0), input(1), input(carried.list)});
  }

  /// An integer that is the same in every turn; absent if the value is not.
  Value fixed(const std::string& name) const {
    const Value value = counted_.contains(name) ? Value() : at(name, start_);
    return value && value.rank() == 0 && is_integer(value.type()) ? value : Value();
  }

  /// The counters that pass the condition; absent if they cannot be had at once.
  Value passing(const Value& end) const {
    const Value counters = candidates(end);
    if (!counters) return {};
    const Value all = slots_of(counters);
    const std::size_t certain = op_.build().requirements().size();
    const Value is_picked = at(condition_, all);
    op_.build().doubt_requirements(certain);
    if (!is_picked || is_picked.shape() != all.shape()) return {};
    return compress(counters, with_shape(is_picked, counters.shape()), 0);
  }

 private:
  Value at(const std::string& name, const Value& counters) const {
    const auto part = changing_.contains(name) ? std::nullopt : for_all_counters(body_, name, counted_);
    Values arguments{start_, op_.input(1), op_.input(2), op_.input(3)};
    arguments[carried_.counter] = counters;
    return part ? op_.run(*part, arguments)[0] : Value();
  }

  /// The size of an axis that each turn reads at the counter, and that the counter therefore stays within.
  std::optional<std::int64_t> size_read() const {
    for (const load::Node* node : nodes_behind(body_, condition_)) {
      if (node->op_type != "Gather" || node->inputs[1] != body_.inputs[carried_.counter].name) continue;
      const Value data = counted_.contains(node->inputs[0]) ? Value() : at(node->inputs[0], start_);
      if (data && data.rank() == 1) return data.shape()[0];
    }
    return std::nullopt;
  }

  /// Each value that the counter takes.
  Value candidates(const Value& end) const {
    Builder& build = op_.build();
    if (build.axes().reads_only_lengths(end.expr()) && !end.is_constant()) {
      const std::int64_t size = sizes_in(end)[0];
      return start_.uniform() == 0.0 && is_variable(size) ? build.iota(size) : Value();
    }
    const std::optional<std::int64_t> size = size_read();
    if (!size || is_variable(*size)) return {};
    const auto most = static_cast<double>(*size);
    build.hint(start_, 0, most);
    build.hint(end, 0, most);
    // An index may count from the end.
    const double first = std::clamp(start_.range().low, -most, most);
    const double last = std::clamp(end.range().high, first, most);
    if (first == last) return {};
    const Value all =
        build.constant((build.iota(static_cast<std::int64_t>(last - first)) + first).constant());
    return compress(all, logical_and(all >= start_, all < end), 0);
  }

  const Context& op_;
  const load::Graph& body_;
  Carried carried_;
  const std::string& condition_;
  Value start_;
  /// What depends on the counter, and what on the body's other inputs.
  Names counted_;
  Names changing_;
};

Values filtered_with(const Context& op, Carried carried) {
  const load::Graph& body = op.graph("body");
  const std::string& counter = body.inputs[carried.counter].name;
  const std::string& next = body.outputs[carried.counter - 1].name;
  const load::Node* test = producer_of(body, body.outputs[0].name, "Less");
  const load::Node* step = producer_of(body, next, "Add");
  const load::Node* choice = producer_of(body, body.outputs[carried.list - 1].name, "If");
  if (test == nullptr || step == nullptr || choice == nullptr || test->inputs.size() != 2 ||
      step->inputs.size() != 2 || choice->inputs.size() != 1 || test->inputs[0] != next ||
      step->inputs[0] != counter || !appends(*choice, body.inputs[carried.list].name, counter)) {
    return {};
  }
  const Value start = op.input(carried.counter);
  const Value goes_on = op.input(1);
  if (start.rank() > 0 || start.type() != ElementType::Int64 || op.input(carried.list).shape() != Shape{0} ||
      goes_on.rank() > 0)
    return {};
  const Filter filter(op, carried, choice->inputs[0]);
  const Value end = filter.fixed(test->inputs[1]);
  const Value stride = filter.fixed(step->inputs[1]);
  if (!end || !stride || stride.uniform() != 1.0 || goes_on.expr() != (start < end).expr()) return {};
  const Value positions = filter.passing(end);
  if (!positions) return {};
  Values outputs{maximum(start, end), positions};
  if (carried.list < carried.counter) std::ranges::reverse(outputs);
  return outputs;
}

}  // namespace

Values filtered_positions(const Context& op) {
  const load::Graph& body = op.graph("body");
  if (op.input_count() != 4 || op.has_input(0) || !op.has_input(1) || body.inputs.size() != 4 ||
      body.outputs.size() != 3)
    return {};
  // Their order differs from one export to the next.
  const Values outputs = filtered_with(op, {.counter = 2, .list = 3});
  return outputs.empty() ? filtered_with(op, {.counter = 3, .list = 2}) : outputs;
}

}  // namespace onnx2expr::ops
