#include "onnx/partition/cut.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "ir/walk.hpp"
#include "onnx/load/file.hpp"
#include "onnx/partition/inlets.hpp"
#include "onnx/partition/runtime_kernels.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::partition {
namespace {

using ir::Expr;
using Value = Survey::Value;

/// Names a part. A part reads only earlier ones.
struct Group {
  enum class Runs : std::uint8_t { ForQuery, ForDocument, OnRequest };

  Runs runs = Runs::ForDocument;
  /// The most parts of its kind on a path to it.
  int level = 0;

  auto operator<=>(const Group&) const = default;
};

/// By node; empty for one that stays an expression.
std::vector<std::optional<Group>> groups_of(const Survey& survey, const NodeSet& chosen,
                                            const Wrapper& wrapper) {
  std::vector<Group> places;
  std::vector<std::optional<Group>> groups;
  for (const auto& [node, source, is_chosen] :
       std::views::zip(survey.nodes(), survey.graph().nodes, chosen)) {
    const bool is_in_part = node.is_live && (is_chosen || survey.lowered().opaque_nodes.contains(&source));
    Group place;
    if (node.when == ir::When::Query && wrapper.hits > 1) place.runs = Group::Runs::ForQuery;
    if (!node.is_ranked) place.runs = Group::Runs::OnRequest;
    for (const Value* read : node.reads) {
      if (!read->producer || places[*read->producer].runs != place.runs) continue;
      const bool leaves_part = groups[*read->producer] && !is_in_part;
      place.level = std::max(place.level, places[*read->producer].level + (leaves_part ? 1 : 0));
    }
    places.push_back(place);
    groups.push_back(is_in_part ? std::optional(place) : std::nullopt);
  }
  return groups;
}

double cells_of(const Piece::Values& values) {
  double cells = 0;
  for (const Value* value : values) {
    const bool is_dense = value->lowered != nullptr && variable_axis(value->output().shape) < 0;
    cells += is_dense ? static_cast<double>(cell_count(value->output().shape)) : 1;
  }
  return cells;
}

/// The value of type `wanted` whose cells start at `offset` in an output.
Expr read_from(Expr output, std::int64_t offset, const ir::Type& wanted) {
  ir::Pool& pool = output.pool();
  if (output.type().with_cell(wanted.cell()) == wanted) return ir::cell_cast(output, wanted.cell());
  Expr index = pool.number(static_cast<double>(offset));
  if (wanted.is_scalar()) return ir::peek(output, {{"d0", index}});
  std::int64_t stride = wanted.cell_count();
  for (const auto& [name, size] : wanted.dimensions()) {
    stride /= size;
    if (size > 1) index = index + (pool.index(name) * static_cast<double>(stride));
  }
  return ir::cell_cast(ir::view(wanted.with_cell(output.type().cell()), output, {&index, 1}), wanted.cell());
}

/// Each output of a part takes the place of that value's expression, wherever it is read. So the program is
/// right whatever is cut, and a reader whose expression goes back past the part only costs time.
class Cutter {
 public:
  Cutter(const Survey& survey, const NodeSet& chosen, const Wrapper& wrapper)
      : survey_(survey),
        wrapper_(wrapper),
        groups_(groups_of(survey, chosen, wrapper)),
        program_(survey.lowered().program) {
    // Of several values with one expression, the first is its source.
    std::unordered_set<Expr> known;
    for (const graph::LoweredValue& input : survey.lowered().inputs) {
      if (input.output.value) known.insert(input.output.value);
    }
    for (const graph::LoweredValue& lowered : survey.lowered().values) {
      const Value& value = survey.value(lowered.output.name);
      if (!value.is_portable || value.when == ir::When::Compiling ||
          !known.insert(lowered.output.value).second)
        continue;
      if (group_of(value)) sources_[lowered.output.value] = &value;
    }
  }

  ir::Program run() && {
    find_results(program_.results(), std::nullopt);
    // The arguments of a part may need further results of earlier ones.
    std::vector<std::pair<Group, Piece>> pieces;
    while (!results_.empty()) {
      const auto last = results_.extract(std::prev(results_.end()));
      const Group group = last.key();
      Piece piece(survey_, last.mapped(), [&](std::size_t node) { return groups_[node] == group; });
      std::vector<Expr> arguments;
      for (const Value* argument : piece.arguments) arguments.push_back(argument->output().value);
      find_results(arguments, group);
      pieces.emplace_back(group, std::move(piece));
    }
    std::vector<ir::Call> calls;
    for (const auto& [group, piece] : pieces | std::views::reverse) calls.push_back(call_for(piece));
    replace_results();
    program_.calls = std::move(calls);
    require_no_stand_in();
    return std::move(program_);
  }

 private:
  const std::optional<Group>& group_of(const Value& value) const { return groups_[value.producer.value()]; }

  /// Notes the values of parts that these expressions read. `reader` is the part that they feed.
  void find_results(std::span<const Expr> roots, std::optional<Group> reader) {
    const auto is_result = [&](Expr node) {
      const auto source = sources_.find(node);
      return source != sources_.end() && (!reader || group_of(*source->second) < reader);
    };
    for (const Expr node :
         ir::postorder(roots, [&](Expr node) { return node.uses_features() && !is_result(node); })) {
      if (!is_result(node)) continue;
      Piece::Values& results = results_[group_of(*sources_.at(node)).value()];
      if (!std::ranges::contains(results, sources_.at(node))) results.push_back(sources_.at(node));
    }
  }

  ir::Images rebuilt(std::span<const Expr> roots) {
    ir::Images images = ir::rebuild(
        roots, [&](Expr node) { return node.uses_features() && !outputs_.contains(node); },
        [&](Expr old, Expr node) { return outputs_.contains(old) ? outputs_.at(old) : node; });
    for (const auto& [old, image] : images) {
      if (!outputs_.contains(old)) kept_.emplace(old.id(), image);
    }
    return images;
  }

  ir::Call call_for(const Piece& piece) {
    const bool has_one_output = wrapper_.runs_for_each_output && piece.results.size() > 1;
    const std::vector<Inlet> inlets = inlets_for(piece.arguments, survey_, wrapper_);
    const load::Graph graph = graph_of(piece, inlets, survey_, has_one_output);
    ir::Call call{.model = std::make_shared<const std::string>(load::serialize(graph))};
    bool uses_document = false;
    for (const auto& [port, inlet] : std::views::zip(graph.inputs, inlets)) {
      call.arguments.emplace_back(port.name, rebuilt({&inlet.tensor, 1}).at(inlet.tensor));
      uses_document |= call.arguments.back().value.uses_document();
    }
    for (const load::ValueInfo& port : graph.outputs) {
      Shape shape;
      for (const load::DeclaredSize& size : port.shape.value()) shape.push_back(size.size.value());
      const auto cell = port.element_type == ElementType::Double ? ir::CellType::Double : ir::CellType::Float;
      // Another cut of the same model may have a part of this number too.
      const std::string name = text("onnx(part{}).{}", program_.pool->size(), port.name);
      call.results.emplace_back(
          port.name, program_.pool->feature(name, ir::Type::positional(cell, shape), uses_document));
    }
    std::int64_t offset = 0;
    for (const auto [position, result] : std::views::enumerate(piece.results)) {
      const Expr plain = result->output().value;
      outputs_[plain] = read_from(call.results[has_one_output ? 0 : position].value, offset, plain.type());
      if (has_one_output) offset += plain.type().cell_count();
    }
    call.nanoseconds = wrapper_.call_cost(static_cast<int>(graph.inputs.size() + graph.outputs.size()),
                                          cells_of(piece.arguments), cells_of(piece.results));
    // Casts at the edges, and further steps of stable forms.
    const auto is_work = [](const load::Node& node) { return node.op_type != "Identity"; };
    const auto further = std::ranges::count_if(graph.nodes, is_work) - std::ssize(piece.nodes);
    call.nanoseconds += kNodeCost * static_cast<double>(std::max<std::ptrdiff_t>(further, 0));
    for (const std::size_t position : piece.nodes) {
      call.nanoseconds += survey_.nodes()[position].nanoseconds;
      if (!survey_.nodes()[position].reads.empty())
        call.nodes.push_back(survey_.graph().nodes[position].name);
    }
    return call;
  }

  void replace_results() {
    const ir::Images images = rebuilt(program_.results());
    std::erase_if(program_.functions,
                  [&](const ir::Function& function) { return !kept_.contains(function.value.id()); });
    program_.replace_values(
        [&](Expr value) { return images.contains(value) ? images.at(value) : kept_.at(value.id()); });
    for (auto& [id, nodes] : std::exchange(program_.origins, {})) {
      if (kept_.contains(id)) program_.origins[kept_.at(id).id()].append_range(nodes);
    }
  }

  void require_no_stand_in() const {
    if (survey_.lowered().opaque_nodes.empty()) return;
    const std::unordered_set<Expr> read(std::from_range,
                                        ir::postorder(program_.results(), &Expr::uses_features));
    for (const graph::LoweredValue& value : survey_.lowered().values) {
      const Expr stand_in = value.output.value;
      if (stand_in && survey_.lowered().opaque_nodes.contains(value.node) && read.contains(stand_in))
        fail(ErrorKind::Unsupported, "it cannot hand over '{}', an output of node '{}'", value.output.name,
             value.node->name);
    }
  }

  const Survey& survey_;
  const Wrapper& wrapper_;
  std::vector<std::optional<Group>> groups_;
  ir::Program program_;
  /// By expression: the values that a part can give.
  std::unordered_map<Expr, const Value*> sources_;
  std::map<Group, Piece::Values> results_;
  /// What takes the place of each result's expression.
  ir::Images outputs_;
  /// By the id of a plain node that stays an expression: what it has become.
  std::unordered_map<std::uint32_t, Expr> kept_;
};

}  // namespace

ir::Program cut(const Survey& survey, const NodeSet& chosen, const Wrapper& wrapper) {
  return Cutter(survey, chosen, wrapper).run();
}

double whole_cost(const Survey& survey, const Wrapper& wrapper) {
  Piece::Values inputs;
  for (const ir::Input& input : survey.lowered().program.inputs) inputs.push_back(&survey.value(input.name));
  const Piece::Values& outputs = survey.ranked_values();
  double total = wrapper.call_cost(static_cast<int>(inputs.size() + outputs.size()), cells_of(inputs),
                                   cells_of(outputs));
  for (const Survey::Node& node : survey.nodes()) total += node.is_ranked ? node.nanoseconds : 0;
  return total;
}

}  // namespace onnx2expr::partition
