#include "onnx/graph/lazy_graph.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/cell_reader.hpp"
#include "ir/walk.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/builder/wide.hpp"
#include "onnx/graph/context.hpp"
#include "onnx/graph/input_shapes.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

/// Shapes, axes and counters are folded at once, so that their ranges are exact and their chains stay short.
constexpr std::int64_t kMaxEagerCells = 1024;

bool has_known_cells(const Value& value) {
  return value.empty() || value.uniform() || value.expr().is(ir::Kind::Constant);
}

/// A short list that comes from `Shape`, cell by cell, so that the fixed sizes in it stay known.
Value with_sizes_apart(const Value& value) {
  if (has_variable_axis(value.shape()) || value.size() > limits::kRank || !is_held(value) ||
      !value.builder().axes().reads_only_lengths(value.expr())) {
    return value;
  }
  ir::CellReader reader = ir::CellReader::down_to_features();
  std::vector<Expr> cells;
  for (std::int64_t offset = 0; offset < value.size(); ++offset)
    cells.push_back(reader.cell(value.expr(), offset));
  const Value listed = value.builder().from_cells(value.type(), value.shape(), cells, value.range());
  return listed.is_constant() ? value.builder().constant(listed.constant()) : held(listed);
}

/// The value as a list of cells, if it is a small constant that is cheap to compute. What a node repeats or
/// generates stays an expression.
Value folded(const Value& value, const Values& inputs) {
  if (value.is_tensor() && !value.is_constant()) return with_fixed_sizes_known(with_sizes_apart(value));
  if (!value.is_tensor() || has_known_cells(value) || value.type() == ElementType::String) return value;
  if (is_floating(value.type()) && value.size() > 1) return value;
  std::int64_t cells_read = 0;
  for (const Value& input : inputs) {
    if (!input.is_tensor() || has_variable_axis(input.shape()) || input.size() > kMaxEagerCells ||
        !has_known_cells(input))
      return value;
    cells_read += input.size();
  }
  return value.size() > cells_read ? value
                                   : value.builder().constant(value.constant()).with_labels(value.labels());
}

/// The options that fix these inputs.
std::string pins_for(const std::vector<std::string>& inputs) {
  std::vector<std::string> pins;
  for (const std::string& input : inputs) pins.push_back(text("--pin '{}=...'", input));
  return first_few(pins, " ");
}

}  // namespace

std::string advice_to_pin_lengths(const Value& value, const ir::Program& program) {
  std::vector<Expr> lengths;
  for (const std::int64_t size : value.shape()) {
    if (value.builder().axes().is_selection(size)) lengths.push_back(value.builder().axes()[size].length);
  }
  const std::vector<std::string> inputs = inputs_behind(lengths, program);
  // Floating inputs are data, which nobody pins.
  const bool reads_data = std::ranges::any_of(program.inputs, [&](const ir::Input& input) {
    return is_floating(input.element_type) && std::ranges::contains(inputs, input.name);
  });
  if (reads_data || inputs.empty() || inputs.size() == program.inputs.size()) return "";
  return ". If the length never changes, give" + pins_for(inputs);
}

std::vector<std::string> inputs_behind(std::span<const Expr> expressions, const ir::Program& program) {
  const std::vector<Expr> nodes = ir::postorder(expressions, &Expr::uses_features);
  const std::unordered_set<Expr> read(nodes.begin(), nodes.end());
  std::vector<std::string> names;
  for (const ir::Input& input : program.inputs) {
    if (std::ranges::any_of(input.features, [&](Expr feature) { return read.contains(feature); }))
      names.push_back(input.name);
  }
  return names;
}

LazyGraph::LazyGraph(Workspace& workspace, const load::Graph& graph) : workspace_(workspace), graph_(graph) {
  for (const load::Node& node : graph.nodes) {
    for (const std::string& output : node.outputs) {
      if (!output.empty()) producers_.emplace(output, &node);
    }
  }
}

LazyGraph::LazyGraph(LazyGraph& parent, const load::Node& owner, const load::Graph& graph,
                     bool is_function_body)
    : LazyGraph(parent.workspace_, graph) {
  parent_ = &parent;
  function_call_ = parent.function_call_ == nullptr && is_function_body ? &owner : parent.function_call_;
  if (!is_function_body) workspace_.unrolled_nodes += std::ssize(graph.nodes) + 1;
  if (workspace_.unrolled_nodes > limits::kUnrolledNodes) {
    fail(ErrorKind::Limit, "unrolling goes past the limit of {} nodes. Give its loops fewer turns",
         limits::kUnrolledNodes);
  }
}

const Outcome& LazyGraph::demand(const std::string& name) {
  if (const auto known = outcomes_.find(name); known != outcomes_.end()) return known->second;
  const auto producer = producers_.find(name);
  if (producer == producers_.end()) return demand_leaf(name);
  lower_with_dependencies(*producer->second);
  return outcomes_.at(name);
}

const Outcome& LazyGraph::demand_leaf(const std::string& name) {
  const auto initializer = graph_.initializers.find(name);
  if (initializer == graph_.initializers.end()) {
    if (parent_ == nullptr) invalid("nothing defines the value '{}'", name);
    return parent_->demand(name);
  }
  if (const auto* tensor = std::get_if<Tensor>(&initializer->second))
    return outcomes_[name] = {workspace_.builder.constant(*tensor)};
  const std::string message = text(
      "initializer '{}' has type {}, which Vespa has no cells for. Export the model with 8-bit integer or "
      "wider weights",
      name, std::get<load::UnsupportedTensor>(initializer->second).type_name);
  return outcomes_[name] = {.failure = workspace_.obstacles.add(ErrorKind::Unsupported, message)};
}

Value LazyGraph::value(const std::string& name) {
  const Outcome& outcome = demand(name);
  if (outcome.failure) throw Failure(*outcome.failure);
  return outcome.value;
}

const Value* LazyGraph::lowered(const std::string& name) const {
  const auto known = outcomes_.find(name);
  return known != outcomes_.end() && known->second.value.is_tensor() ? &known->second.value : nullptr;
}

Values LazyGraph::run(const Values& arguments) {
  check(arguments.size() == graph_.inputs.size(), "its subgraph must take {} inputs, but takes {}",
        arguments.size(), graph_.inputs.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) bind(graph_.inputs[i].name, {arguments[i]});
  Values results;
  std::vector<Failure> failures;
  for (const load::ValueInfo& output : graph_.outputs) {
    const Outcome outcome = output.name.empty() ? Outcome() : demand(output.name);
    results.push_back(outcome.value);
    if (outcome.failure) failures.push_back(*outcome.failure);
  }
  if (!failures.empty()) throw workspace_.obstacles.combine(failures);
  return results;
}

// What subgraphs capture is lowered here too, so that the call stack follows their nesting and never a chain.
void LazyGraph::lower_with_dependencies(const load::Node& root) {
  struct Frame {
    const load::Node* node;
    std::vector<std::string> needs;
    std::size_t next = 0;
  };
  std::vector<Frame> stack{{&root, root.reads()}};
  while (!stack.empty()) {
    Frame& frame = stack.back();
    if (frame.next == frame.needs.size()) {
      lower(*frame.node);
      stack.pop_back();
      continue;
    }
    const std::string& name = frame.needs[frame.next++];
    const auto producer = producers_.find(name);
    if (producer != producers_.end() && !outcomes_.contains(name))
      stack.push_back({producer->second, producer->second->reads()});
  }
}

void LazyGraph::lower(const load::Node& node) {
  Obstacles& obstacles = workspace_.obstacles;
  std::vector<Failure> causes;
  for (const std::string& input : node.inputs) {
    if (input.empty()) continue;
    if (const std::optional<Failure> cause = demand(input).failure) causes.push_back(*cause);
  }
  const auto fault = [&](ErrorKind kind, std::string_view message) {
    return obstacles.add(kind, text("{}: {}", describe(node), message), causes);
  };
  const Operator* entry = workspace_.registry.find(node.domain, node.op_type);
  Failure failure;
  try {
    if (entry == nullptr) {
      failure = fault(ErrorKind::Unsupported,
                      "this operator is not known. Export the model with the operators that `onnx2expr ops` "
                      "lists, or run it with onnx()");
    } else if (!entry->lower) {
      failure = fault(ErrorKind::Unsupported, entry->note);
    } else if (!causes.empty()) {
      failure = obstacles.combine(causes);
    } else {
      record(node, apply(*entry, node));
      return;
    }
  } catch (const Failure& inner) {
    failure = inner;
  } catch (const NotConstant& needed) {
    failure = fault(ErrorKind::Unsupported, advice_to_pin(node, needed.expression));
  } catch (const Error& error) {
    // Going on would only run into the limit again.
    if (error.kind() == ErrorKind::Limit)
      fail(ErrorKind::Limit, "{}{}", parent_ == nullptr ? describe(node) + ": " : "", error.what());
    std::string advice = advice_to_mask(node);
    if (advice.empty() && error.kind() != ErrorKind::BadModel) advice = advice_to_pad(node);
    failure = fault(error.kind() == ErrorKind::Unsupported || !advice.empty() ? ErrorKind::Unsupported
                                                                              : ErrorKind::BadModel,
                    error.what() + advice);
  }
  workspace_.builder.take_notes();
  for (const std::string& output : node.outputs) outcomes_[output] = {.failure = failure};
}

Values LazyGraph::apply(const Operator& entry, const load::Node& node) {
  Context context(*this, node);
  Values inputs;
  std::vector<std::optional<ElementType>> types(node.inputs.size());
  for (int position = 0; position < context.input_count(); ++position) {
    if (!context.has_input(position)) continue;
    const Value& input = inputs.emplace_back(context.optional_input(position));
    if (input.is_tensor()) types[position] = input.type();
  }
  // A function body is libonnx's own, and its call has been checked.
  if (function_call_ == nullptr) load::check_signature(node, types);

  Values outputs = entry.lower(context);
  for (int position = static_cast<int>(outputs.size()); position < context.output_count(); ++position) {
    check(!context.has_output(position), "it has {} outputs here, but the node names {}", outputs.size(),
          context.output_count());
  }
  outputs.resize(node.outputs.size());
  for (Value& output : outputs) output = folded(output, inputs);
  return outputs;
}

void LazyGraph::record(const load::Node& node, const Values& outputs) {
  for (const std::string& note : workspace_.builder.take_notes())
    workspace_.notes.push_back(text("{}: {}", describe(node), note));
  for (std::size_t position = 0; position < outputs.size(); ++position) {
    const std::string& name = node.outputs[position];
    const Value& value = outputs[position];
    if (name.empty()) continue;
    outcomes_[name] = {value};
    if (function_call_ == nullptr && value.is_tensor() && !value.empty())
      workspace_.traces.push_back({node.name, name, value.compact()});
  }
}

std::string LazyGraph::describe(const load::Node& node) const {
  const load::Node& own = function_call_ != nullptr ? *function_call_ : node;
  return text("node '{}' ({}{}{})", own.name, own.domain, own.domain.empty() ? "" : ".", own.op_type);
}

std::string LazyGraph::advice_to_pad(const load::Node& node) const {
  VariableAxes& axes = workspace_.builder.axes();
  for (const std::string& input : node.inputs) {
    const Value* value = lowered(input);
    if (value == nullptr || value->is_constant() || has_selection(*value)) continue;
    const int axis = variable_axis(value->shape());
    if (axis < 0 && !axes.reads_only_lengths(value->expr())) continue;
    return text(". Give '{}' a fixed size with --dim or --shape, and the rows are padded to that",
                axes[axis < 0 ? kVariableSize : value->shape()[axis]].name);
  }
  return "";
}

std::string LazyGraph::advice_to_mask(const load::Node& node) const {
  for (const std::string& input : node.inputs) {
    const Value* value = lowered(input);
    if (value == nullptr || !has_selection(*value)) continue;
    return text(
        ". The length of '{}' depends on the data. Keep its size fixed in the model, and leave cells out "
        "with a mask (Where){}",
        input, advice_to_pin_lengths(*value, workspace_.program));
  }
  return "";
}

std::string LazyGraph::advice_to_pin(const load::Node& node, Expr needed) const {
  if (workspace_.builder.axes().reads_only_lengths(needed))
    return "it needs a number at compile time, but gets a length that varies" + advice_to_pad(node);
  std::string subject = "a value that decides its shape";
  for (const std::string& input : node.inputs) {
    const Value* value = lowered(input);
    if (function_call_ == nullptr && value != nullptr && value->compact() == needed)
      subject = text("its input '{}'", input);
  }
  const std::vector<std::string> inputs = inputs_behind({&needed, 1}, workspace_.program);
  return text("{} must be known at compile time, but comes from the model's input{} {}. {}", subject,
              inputs.size() == 1 ? "" : "s", quoted_names(inputs),
              inputs.empty() ? "Export the model with a fixed value there"
                             : "If it never changes, give" + pins_for(inputs));
}

}  // namespace onnx2expr::graph
