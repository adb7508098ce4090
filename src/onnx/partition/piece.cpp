#include "onnx/partition/piece.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "eval/evaluator.hpp"
#include "ir/facts.hpp"
#include "onnx/partition/stable_forms.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::partition {
namespace {

using load::GraphDraft;
using load::Name;

/// For a model that has only the operators of other domains.
constexpr int kUsualOpset = 13;

/// ONNX Runtime computes the other constants when it loads the part, and knows which of them to keep small.
bool is_folded(const Survey::Value& value, const Survey& survey) {
  if (value.when != ir::When::Compiling || value.lowered == nullptr || !value.is_portable) return false;
  const Survey::Node& node = survey.nodes()[value.producer.value()];
  return !node.reads.empty() || !node.obstacle.empty() || value.lowered->node->op_type == "DequantizeLinear";
}

[[noreturn]] void refuse_input(const std::string& name, const Survey::Value& input) {
  const bool is_string = input.element_type == ElementType::String;
  fail(ErrorKind::Unsupported, "it would have to read input '{}', which {}", name,
       is_string ? "holds strings" : "is no tensor of a fixed shape");
}

int opset_of(const load::Graph& graph) {
  int opset = 0;
  for (const load::Node& node : graph.nodes) opset = std::max(opset, node.domain.empty() ? node.opset : 0);
  return opset == 0 ? kUsualOpset : std::min(opset, kNewestOpset);
}

Tensor constant_named(const Name& name, const Survey& survey) {
  if (const auto pin = survey.lowered().fixed_inputs.find(name); pin != survey.lowered().fixed_inputs.end())
    return pin->second;
  const auto initializer = survey.graph().initializers.find(name);
  if (initializer == survey.graph().initializers.end()) {
    const ir::Output& output = survey.value(name).output();
    return eval::evaluate(output.value).reshaped(output.shape).cast(widened(output.element_type));
  }
  if (const auto* tensor = std::get_if<Tensor>(&initializer->second)) return *tensor;
  fail(ErrorKind::Unsupported, "it would have to hold '{}', whose type is {}", name,
       std::get<load::UnsupportedTensor>(initializer->second).type_name);
}

/// An ONNX value as one side of a part's edge has it.
struct Side {
  Name name;
  ElementType type;
  Shape shape;

  load::ValueInfo declaration() const { return load::declaration_of(name, type, shape); }
};

/// Adds the steps that are needed.
void convert(const Side& from, const Side& to, GraphDraft& draft) {
  Name value = from.name;
  if (from.type != to.type) value = draft.cast(value, to.type);
  if (from.shape != to.shape) value = draft.reshape(value, to.shape);
  if (value == from.name) draft.apply("Identity", {value});
  draft.name_last(to.name);
}

Side inner_side(const Survey::Value& value) {
  return {value.output().name, widened(value.output().element_type), value.output().shape};
}

Side port_named(const Name& name, const ir::Type& type) {
  return {name, ir::element_type(decay(type.cell())), type.shape()};
}

void add_input(const Inlet& inlet, const Name& name, GraphDraft& draft) {
  const Side port = port_named(name, inlet.tensor.type());
  draft.graph().inputs.push_back(port.declaration());
  if (inlet.values.size() == 1) return convert(port, inner_side(*inlet.values.front()), draft);
  const Name row = port.shape.size() == 1 ? name : draft.reshape(name, {cell_count(port.shape)});
  std::int64_t next = 0;
  for (const Survey::Value* value : inlet.values) {
    const Side inner = inner_side(*value);
    Tensor positions(ElementType::Int64, inner.shape);
    for (std::int64_t& position : positions.mutable_cells<std::int64_t>()) position = next++;
    convert({draft.apply("Gather", {row, draft.constant(positions)}), port.type, inner.shape}, inner, draft);
  }
}

void drop_unread_constants(load::Graph& graph) {
  std::unordered_set<Name> read;
  for (const load::Node& node : graph.nodes) read.insert_range(node.reads());
  std::erase_if(graph.initializers, [&](const auto& constant) { return !read.contains(constant.first); });
}

void add_joined_output(const Piece& piece, const Name& name, GraphDraft& draft) {
  const auto has_doubles = [](const Survey::Value* result) {
    return port_type(*result).cell() == ir::CellType::Double;
  };
  const ElementType type =
      std::ranges::any_of(piece.results, has_doubles) ? ElementType::Double : ElementType::Float;
  std::vector<Name> rows;
  std::int64_t cells = 0;
  for (const Survey::Value* result : piece.results) {
    const Side row{rows.emplace_back(draft.fresh_name()), type, {cell_count(result->output().shape)}};
    convert(inner_side(*result), row, draft);
    cells += row.shape.front();
  }
  draft.apply("Concat", rows, {{"axis", std::int64_t{0}}});
  draft.name_last(name);
  draft.graph().outputs.push_back(load::declaration_of(name, type, {cells}));
}

}  // namespace

Piece::Piece(const Survey& survey, Values results, const std::function<bool(std::size_t)>& is_member)
    : results(std::move(results)) {
  std::vector<Name> pending;
  for (const Survey::Value* result : this->results) pending.push_back(result->output().name);
  std::unordered_set<Name> seen{""};
  while (!pending.empty()) {
    const Name name = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(name).second) continue;
    const Survey::Value& value = survey.value(name);
    const bool is_constant = value.when == ir::When::Compiling;
    if (is_constant && (!value.producer || is_folded(value, survey))) {
      constants.insert(name);
    } else if (!is_constant && value.is_portable && !(value.producer && is_member(*value.producer))) {
      arguments.push_back(&value);
    } else if (!value.producer) {
      refuse_input(name, value);
    } else if (nodes.insert(*value.producer).second) {
      const load::Node& node = survey.graph().nodes[*value.producer];
      if (const std::string& obstacle = survey.nodes()[*value.producer].obstacle; !obstacle.empty())
        fail(ErrorKind::Unsupported, "it would have to run node '{}' ({}), and {}", node.name, node.op_type,
             obstacle);
      pending.append_range(node.reads() | std::views::reverse);
    }
  }
  // A node that is in the part for one of its outputs gives the others too.
  const auto is_own = [&](const Survey::Value* value) {
    return value->producer && nodes.contains(*value->producer);
  };
  std::erase_if(arguments, is_own);
  std::erase_if(constants, [&](const Name& name) { return is_own(&survey.value(name)); });
}

ir::Type port_type(const Survey::Value& value) {
  const ir::Output& output = value.output();
  const bool fits_floats = is_floating(output.element_type) ? output.element_type != ElementType::Double
                                                            : ir::is_float_valued(output.value);
  return ir::Type::positional(fits_floats ? ir::CellType::Float : ir::CellType::Double,
                              output.shape.empty() ? Shape{1} : output.shape);
}

load::Graph graph_of(const Piece& piece, std::span<const Inlet> inlets, const Survey& survey,
                     bool has_one_output) {
  const load::Graph& source = survey.graph();
  GraphDraft draft(load::unused_stem(source, "part: "), opset_of(source));
  load::Graph& graph = draft.graph();
  const std::string input_stem = load::unused_stem(source, "in");
  for (const Inlet& inlet : inlets) add_input(inlet, input_stem + std::to_string(graph.inputs.size()), draft);
  for (const Name& name : piece.constants) graph.initializers[name] = widened(constant_named(name, survey));
  for (const std::size_t node : piece.nodes) add_stable_form(source.nodes[node], survey, draft);
  drop_unread_constants(graph);

  const std::string output_stem = load::unused_stem(source, "out");
  if (has_one_output) {
    add_joined_output(piece, output_stem + "0", draft);
    return std::move(graph);
  }
  for (const Survey::Value* result : piece.results) {
    const Side port = port_named(output_stem + std::to_string(graph.outputs.size()), port_type(*result));
    graph.outputs.push_back(port.declaration());
    convert(inner_side(*result), port, draft);
  }
  return std::move(graph);
}

}  // namespace onnx2expr::partition
