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

/// Adds the steps that are needed, and calls their result `name`.
void convert(Name value, const load::ValueInfo& from, const load::ValueInfo& to, const Shape& shape,
             GraphDraft& draft) {
  const std::size_t steps = draft.graph().nodes.size();
  if (from.element_type != to.element_type) value = draft.cast(value, to.element_type.value());
  if (from.shape.value().size() != shape.size()) value = draft.reshape(value, shape);
  if (draft.graph().nodes.size() == steps) draft.apply("Identity", {value});
  draft.name_last(to.name);
}

load::ValueInfo inner_side(const Survey::Value& value) {
  return load::declaration_of(value.output().name, widened(value.output().element_type),
                              value.output().shape);
}

load::ValueInfo port_named(const Name& name, const ir::Type& type) {
  return load::declaration_of(name, ir::element_type(type.cell()), type.shape());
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
    const Shape row{cell_count(result->output().shape)};
    const load::ValueInfo flat = load::declaration_of(rows.emplace_back(draft.fresh_name()), type, row);
    convert(result->output().name, inner_side(*result), flat, row, draft);
    cells += row.front();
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

load::Graph graph_of(const Piece& piece, const Survey& survey, bool has_one_output) {
  const load::Graph& source = survey.graph();
  GraphDraft draft(load::unused_stem(source, "part: "), opset_of(source));
  load::Graph& graph = draft.graph();
  const std::string input_stem = load::unused_stem(source, "in");
  for (const Survey::Value* argument : piece.arguments) {
    const load::ValueInfo& port = graph.inputs.emplace_back(
        port_named(input_stem + std::to_string(graph.inputs.size()), port_type(*argument)));
    convert(port.name, port, inner_side(*argument), argument->output().shape, draft);
  }
  for (const Name& name : piece.constants) graph.initializers[name] = widened(constant_named(name, survey));
  for (const std::size_t node : piece.nodes) add_stable_form(source.nodes[node], survey, draft);
  drop_unread_constants(graph);

  const std::string output_stem = load::unused_stem(source, "out");
  if (has_one_output) {
    add_joined_output(piece, output_stem + "0", draft);
    return std::move(graph);
  }
  for (const Survey::Value* result : piece.results) {
    const ir::Type type = port_type(*result);
    const load::ValueInfo& port =
        graph.outputs.emplace_back(port_named(output_stem + std::to_string(graph.outputs.size()), type));
    convert(result->output().name, inner_side(*result), port, type.shape(), draft);
  }
  return std::move(graph);
}

}  // namespace onnx2expr::partition
