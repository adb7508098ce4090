#include "onnx/graph/lower.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/walk.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/numerals.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/builder/wide.hpp"
#include "onnx/graph/batch.hpp"
#include "onnx/graph/bindings.hpp"
#include "onnx/graph/score.hpp"
#include "onnx/graph/stand_ins.hpp"
#include "onnx/graph/variable/masks.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

ir::Output as_output(const std::string& name, const Value& value) {
  return {name, value.type(), value.shape(), has_variable_axis(value.shape()) ? Expr() : value.expr(),
          value.labels()};
}

/// One lowering of a model, for given input shapes.
class Lowering {
 public:
  Lowering(const load::Graph& graph, const ModelOptions& options, const Registry& registry,
           RowSources sources = {})
      : graph_(graph),
        options_(options),
        workspace_(result_.program, registry),
        operations_(workspace_, graph),
        sources_(std::move(sources)),
        rows_(sources_, workspace_) {}

  Lowered run(const InputShapes& shapes, const ir::Declarations& declared = {},
              const Describe& describe = {}) && {
    bind_inputs(graph_, options_, shapes, declared, rows_, operations_);
    if (describe) opaque_reads_ = lower_past_obstacles(graph_, shapes, describe, operations_, result_);
    add_outputs();
    add_match_features();
    if (!failures_.empty()) throw workspace_.obstacles.report(workspace_.obstacles.combine(failures_));
    check_input_values(workspace_, program().results());
    if (!sources_.rows.empty()) realize_rows();
    add_score();
    add_functions(roots());
    add_details(shapes);
    return std::move(result_);
  }

 private:
  ir::Program& program() { return result_.program; }

  std::vector<Expr> roots() {
    std::vector<Expr> all = program().results();
    all.append_range(opaque_reads_);
    return all;
  }

  /// The value, if it can leave the model as a Vespa tensor.
  Outcome demand_result(const std::string& name) {
    const Outcome& outcome = operations_.demand(name);
    if (outcome.failure) return outcome;
    const Value& value = outcome.value;
    std::string problem;
    if (!value.is_tensor()) {
      problem =
          "is not a tensor, and Vespa has no sequences or optionals. End the model with a tensor, for "
          "instance by ConcatFromSequence";
    } else if (has_selection(value)) {
      problem =
          "has a length that depends on the data, and Vespa's tensors have fixed sizes. End the model with a "
          "sum or a maximum along that axis" +
          advice_to_pin_lengths(value, program());
    } else if (is_numerals(value)) {
      problem =
          "is the text of an integer, which an expression can compare but not return. Remove that output";
    } else if (has_variable_axis(value.shape())) {
      problem =
          "has a length that varies, and a document has one score. End the model with a sum or a maximum "
          "along that axis, or choose another output with --score";
    } else if (value.type() == ElementType::String && value.labels().empty() && !value.empty()) {
      problem =
          "holds strings from an input, which an expression can compare but not return. Remove that output";
    } else if (value.wide() != nullptr && !has_digits(value)) {
      problem =
          "holds 64-bit integers that may be past 2^53, and an earlier node has rounded them. Cast it to "
          "double, "
          "or keep the integers smaller with Clip or Mod";
    }
    if (problem.empty()) return outcome;
    return {.failure =
                workspace_.obstacles.add(ErrorKind::Unsupported, text("output '{}' {}", name, problem))};
  }

  ir::Output finished(const std::string& name, const Value& value) {
    ir::Output output = as_output(name, value);
    if (value.empty() || value.type() == ElementType::String) return output;
    // Vespa's cast to bfloat16 cuts where ONNX rounds.
    if (value.type() == ElementType::BFloat16)
      output.value = cast(retype(value, ElementType::Float), value.type()).expr();
    output.value = ir::cell_cast(output.value, vespa_cells(value.type()));
    return output;
  }

  void add_outputs() {
    const std::string* scored = options_.score.empty() ? nullptr : &scored_output(options_.score, graph_);
    std::vector<std::string> left_out;
    std::vector<Failure> reasons;
    for (const load::ValueInfo& declared : graph_.outputs) {
      const auto [value, failure] = demand_result(declared.name);
      if (!failure) {
        program().outputs.push_back(finished(declared.name, value));
      } else if (scored == nullptr || *scored == declared.name) {
        failures_.push_back(*failure);
      } else {
        left_out.push_back(declared.name);
        reasons.push_back(*failure);
      }
    }
    if (left_out.empty()) return;
    const bool is_one = left_out.size() == 1;
    workspace_.notes.push_back(
        text("output{} {} {} left out: {}", is_one ? "" : "s", quoted_names(left_out), is_one ? "is" : "are",
             workspace_.obstacles.report(workspace_.obstacles.combine(reasons)).what()));
  }

  /// A value's own name, or else the outputs of the node with that name.
  std::vector<std::string> values_named(const std::string& name) const {
    if (!name.empty() && operations_.defines(name)) return {name};
    const auto node = std::ranges::find(graph_.nodes, name, &load::Node::name);
    if (node == graph_.nodes.end()) {
      std::vector<std::string> known = names_of(graph_.inputs);
      for (const auto& [initializer, value] : graph_.initializers) known.push_back(initializer);
      for (const load::Node& other : graph_.nodes) known.append_range(other.outputs);
      for (const load::Node& other : graph_.nodes) known.push_back(other.name);
      fail(ErrorKind::BadOption,
           "--match-feature names '{}', but the model has no such node or value (`onnx2expr explain -O0` "
           "lists them){}",
           name, did_you_mean(name, known));
    }
    std::vector<std::string> outputs = node->outputs;
    std::erase(outputs, "");
    return outputs;
  }

  void add_match_features() {
    for (const std::string& asked : options_.match_features) {
      for (const std::string& name : values_named(asked)) {
        const auto [value, failure] = demand_result(name);
        if (failure) {
          failures_.push_back(*failure);
          continue;
        }
        if (value.empty())
          fail(ErrorKind::BadOption, "--match-feature names '{}', which has no cells", asked);
        result_.match_features.push_back(finished(name, value));
        program().match_features.push_back({name, result_.match_features.back().value});
      }
    }
  }

  void realize_rows() {
    images_ = rows_.realize(roots());
    for (Expr& read : opaque_reads_) read = realized(read);
    program().replace_values(std::bind_front(&Lowering::realized, this));
    for (ir::Output& feature : result_.match_features) feature.value = realized(feature.value);
    for (Trace& trace : workspace_.traces) trace.expression = realized(trace.expression);
    std::erase_if(workspace_.traces, [](const Trace& trace) { return !trace.expression; });
    for (const auto& [name, mask] : sources_.masks) {
      Shape shape = mask.shape;
      shape[mask.axis] = workspace_.builder.axes().first_of_same(shape[mask.axis]);
      const auto input = std::ranges::find(graph_.inputs, name, &load::ValueInfo::name);
      result_.masks.push_back({name, input->element_type.value_or(ElementType::Bool), shape,
                               sources_.rows.at(mask.rows).length.padded_size, mask.for_row,
                               1 - mask.for_row});
    }
  }

  /// Empty for a value that no result reads, or that has gone into a table.
  Expr realized(Expr value) const {
    if (sources_.rows.empty() || !value || !value.uses_features()) return value;
    return images_.contains(value) ? images_.at(value) : Expr();
  }

  void add_score() {
    const std::vector<ir::Output>& outputs = program().outputs;
    const std::string& score = options_.score;
    result_.score_cell =
        score.empty() ? implied_score(outputs) : chosen_score(score, scored_output(score, graph_), outputs);
    if (result_.score_cell) {
      program().score = cell_of(outputs[result_.score_cell->output], result_.score_cell->offset);
    } else {
      result_.score_choices = score_choices(outputs);
    }
  }

  /// A product under a sum is never held in memory.
  void check_size(Expr node) const {
    if (node.type().dense_cell_count() <= limits::kCells || node.is(ir::BinaryOp::Mul)) return;
    const auto trace = std::ranges::find_if(
        workspace_.traces, [&](const Trace& other) { return other.expression.id() >= node.id(); });
    fail(ErrorKind::Limit,
         "{} needs a tensor of shape {}, which is past the limit of {} cells. Give the model smaller sizes",
         trace == workspace_.traces.end() ? "the model" : text("node '{}'", trace->node),
         to_string(node.type().dense_part().shape()), limits::kCells);
  }

  void add_functions(std::span<const Expr> roots) {
    std::vector<bool> is_live(program().pool->size());
    for (const Expr node : ir::postorder(roots)) {
      check_size(node);
      is_live[node.id()] = true;
    }
    for (const auto& [node, output, expression] : workspace_.traces) {
      if (!is_live[expression.id()] || expression.operands().empty()) continue;
      if (expression.type().dense_cell_count() > limits::kCells) {
        fail(ErrorKind::Limit,
             "node '{}' gives a tensor that is past the limit of {} cells. Give the model smaller sizes",
             node, limits::kCells);
      }
      std::vector<std::string>& origins = program().origins[expression.id()];
      if (origins.empty()) program().functions.push_back({output, expression});
      if (origins.empty() || origins.back() != node) origins.push_back(node);
    }
  }

  void add_details(const InputShapes& shapes) {
    result_.fixed_inputs = shapes.pins;
    std::unordered_set<std::string_view> said;
    for (const std::string& note : workspace_.notes) {
      if (said.insert(note).second) result_.notes.push_back(note);
    }
    for (const load::ValueInfo& input : graph_.inputs) add_value(nullptr, input.name, result_.inputs);
    for (const load::Node& node : graph_.nodes) {
      for (const std::string& name : node.outputs) add_value(&node, name, result_.values);
    }
  }

  void add_value(const load::Node* node, const std::string& name, std::vector<LoweredValue>& values) const {
    const Value* value = operations_.lowered(name);
    if (value == nullptr) return;
    ir::Output& output = values.emplace_back(node, as_output(name, *value), is_held(*value)).output;
    output.value = realized(output.value);
  }

  const load::Graph& graph_;
  const ModelOptions& options_;
  Lowered result_;
  Workspace workspace_;
  LazyGraph operations_;
  RowSources sources_;
  RowInputs rows_;
  ir::Images images_;
  std::vector<Expr> opaque_reads_;
  std::vector<Failure> failures_;
};

bool has_batch_axis(const load::Graph& graph, const Registry& registry, const Lowered& one_row,
                    const std::set<std::string>& inputs) {
  if (is_plainly_row_wise(graph, one_row, inputs)) return true;
  // Bindings describe one row, and say nothing about mixing.
  ModelOptions probe;
  InputShapes shapes{.pins = one_row.fixed_inputs};
  for (const ir::Input& input : one_row.program.inputs) {
    shapes.shapes[input.name] = input.shape;
    if (inputs.contains(input.name)) shapes.shapes[input.name][0] = 2;
  }
  if (one_row.score_cell && one_row.program.outputs.size() < graph.outputs.size()) {
    probe.score = one_row.program.outputs[one_row.score_cell->output].name + ":0";
  }
  std::optional<Lowered> two_rows;
  try {
    two_rows = Lowering(graph, probe, registry).run(shapes);
  } catch (const Error& error) {
    // A model that is invalid for two rows was exported for one.
    return error.kind() == ErrorKind::BadModel;
  }
  return keeps_rows_apart(one_row.program, two_rows->program, inputs);
}

/// The options have the shapes of the sources.
Lowered lower_with(const load::Model& model, const ModelOptions& options, const Registry& registry,
                   const Describe& describe, const ir::Declarations& declared, const RowSources& sources) {
  const InputShapes shapes = resolve_shapes(model.graph, options);
  std::set<std::string> inputs;
  std::set<std::string> size_options;
  for (const auto& [input, option] : shapes.assumed_batches) {
    inputs.insert(input);
    size_options.insert(option);
  }
  const std::string advice = first_few({size_options.begin(), size_options.end()}, " ");
  Lowered lowered;
  try {
    lowered = Lowering(model.graph, options, registry, sources).run(shapes, declared, describe);
  } catch (const Error& error) {
    if (inputs.empty() || error.kind() != ErrorKind::BadModel) throw;
    fail(error.kind(), "{}\nAn open leading dimension was taken as 1. If it is no batch axis, give{}",
         error.what(), advice);
  }
  // Nothing is known of how an opaque node mixes cells. Like onnx(), it gets one row.
  if (!lowered.opaque_nodes.empty()) return lowered;
  if (!inputs.empty() && !sources.rows.empty()) {
    // Trying two rows needs fixed sizes.
    std::int64_t length = 2;
    for (const ir::Input& input : lowered.program.inputs)
      length = std::max(length, input.length ? input.length->shortest : 0);
    lower_with(model, with_shapes_of(sources, options, length), registry, {}, {}, {});
  } else if (!inputs.empty() && !has_batch_axis(model.graph, registry, lowered, inputs)) {
    fail(ErrorKind::BadOption,
         "the leading dimension of input '{}'{} has no size, and is no batch axis, since the model mixes "
         "cells along it. Give{}",
         *inputs.begin(), inputs.size() > 1 ? " or of another input" : "", advice);
  }
  return lowered;
}

}  // namespace

Lowered lower(const load::Model& model, const ModelOptions& options, const Registry& registry,
              const ir::Declarations& declared, const Describe& describe) {
  RowSources sources = row_sources(model.graph, options, declared);
  const auto with_fixed_sizes = [&](const ModelOptions& fixed) {
    return lower_with(model, fixed, registry, describe, {}, {}).program;
  };
  const std::vector<std::string> notes = find_masks(model.graph, options, with_fixed_sizes, sources);
  ModelOptions settled = options;
  settle_padding(sources, settled);
  Lowered lowered = lower_with(model, settled, registry, describe, declared, sources);
  lowered.notes.insert_range(lowered.notes.begin(), notes);
  return lowered;
}

}  // namespace onnx2expr::graph
