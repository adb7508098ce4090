#include "vespa/content_node/cost.hpp"

#include <algorithm>
#include <cmath>
#include "ir/typical_sizes.hpp"

#include "ir/definition.hpp"
#include "opt/view.hpp"

namespace onnx2expr::vespa {
namespace {

constexpr double kDispatch = 8;
constexpr double kScalarStep = 4;
constexpr double kRetype = 4;
constexpr double kSlice = 64;
constexpr double kCall = 1.15;
constexpr double kComparison = 1.6;
constexpr double kCopy = 0.048;

double width(const Type& type) { return type.cell() == CellType::Double ? 2 : 1; }

/// For each cell, of an operator that Vespa calls through a pointer.
double call_cost(Expr node) {
  if (node.is(Kind::Unary)) {
    switch (node.unary_op()) {
      case UnaryOp::Neg:
      case UnaryOp::Not:
      case UnaryOp::Ceil:
      case UnaryOp::Fabs:
      case UnaryOp::Floor:
      case UnaryOp::IsNan:
      case UnaryOp::Relu:
      case UnaryOp::Sqrt: return kCall;
      case UnaryOp::Exp:
      case UnaryOp::Log: return 2.8;
      case UnaryOp::Sigmoid: return 3.7;
      case UnaryOp::Elu: return 5.5;
      case UnaryOp::Erf: return 5;
      default: return 9;
    }
  }
  if (node.is(BinaryOp::Pow) || node.is(BinaryOp::Fmod) || node.is(BinaryOp::Atan2)) return 6;
  return node.is(BinaryOp::Max) || node.is(BinaryOp::Min) ? kCall : kComparison;
}

/// Of a lambda or a generate's body as machine code.
double compiled_cost(Expr body) {
  double cost = 1.5;
  // A lambda that falls back on a built-in function does so for only some of its cells.
  if (body.is(Kind::If) && body[2].is(Kind::Unary) && body[2][0].is(Kind::Parameter)) {
    cost += call_cost(body[2]) / 3;
    body = body[1];
  }
  for (const Expr node : ir::postorder({&body, 1})) {
    if (node.is(Kind::If)) cost += 0.4;
    if ((node.is(Kind::Unary) || node.is(Kind::Binary)) && call_cost(node) > kComparison)
      cost += call_cost(node);
  }
  return cost;
}

double cost_for_each_cell(Expr value) {
  if (value.is(Kind::Map) || value.is(Kind::Join)) return compiled_cost(value.operands().back());
  if (value.is(Kind::CellCast)) return 0.08;
  const bool is_square = value.is(BinaryOp::Pow) && (value[1].is_number(2) || value[1].is_number(3));
  if (is_square || value.is(BinaryOp::Add) || value.is(BinaryOp::Sub) || value.is(BinaryOp::Mul))
    return kCopy * width(value.type());
  return value.is(BinaryOp::Div) ? 0.075 * width(value.type()) : call_cost(value);
}

/// The cells of the trailing dimensions on which `is_inner` holds.
double inner_run(const Type& type, const auto& is_inner) {
  double run = 1;
  for (auto dimension = type.dimensions().rbegin(); dimension != type.dimensions().rend(); ++dimension) {
    if (dimension->size > 1 && !is_inner(dimension->name)) break;
    run *= static_cast<double>(dimension->size);
  }
  return run;
}

/// A join's nested loops: neighbouring dimensions that the same sides have are one.
int loop_count(const Type& type, const Type& left, const Type& right) {
  std::vector<std::pair<bool, bool>> sides;
  for (const auto& [name, size] : type.dimensions()) {
    if (size > 1) sides.emplace_back(left.has(name), right.has(name));
  }
  return static_cast<int>(std::ranges::unique(sides).begin() - sides.begin());
}

Instruction join_instruction(Expr value) {
  const Type& type = value.type();
  const double each = cost_for_each_cell(value);
  const bool is_left_larger = value[0].type().cell_count() >= value[1].type().cell_count();
  const Type& large = value[is_left_larger ? 0 : 1].type();
  const Type& small = value[is_left_larger ? 1 : 0].type();
  if (small.is_scalar()) return {"JoinWithNumber", kDispatch + (each * cells(type))};
  if (small.cell_count() == 1 && value.is(BinaryOp::Mul) && !value[1].uses_features())
    return {"ReplaceType", kRetype};

  const std::string& last = type.dimensions().back().name;
  const double run = inner_run(type, [&](const std::string& name) {
    return large.has(name) == large.has(last) && small.has(name) == small.has(last);
  });
  const double vectorized = kDispatch + (each * cells(type)) + (0.8 * cells(type) / run);
  const bool has_two_levels =
      cells(type) == run * (small.has(last) ? cells(type) / cells(small) : cells(small));
  if (cells(large) == cells(type) && has_two_levels) return {"MixedSimpleJoin", vectorized};
  if (cells(large) * cells(small) == cells(type) && (run == cells(large) || run == cells(small)))
    return {"DenseSimpleExpand", vectorized};
  // The general loop is vectorized only where both sides move together, and up to three levels deep.
  const bool is_vectorized = large.has(last) && small.has(last) && loop_count(type, large, small) <= 3;
  return {"Join", vectorized + 6 + ((is_vectorized ? 0.02 : 0.3) * cells(type))};
}

Instruction reduce_instruction(Expr value) {
  const Type& input = value[0].type();
  if (value.is_scalar()) return {"Reduce", kDispatch + (0.28 * cells(input))};
  if (cells(input) == cells(value.type())) return {"ReplaceType", kRetype};
  const double run = inner_run(input, [&](const std::string& name) { return value.type().has(name); });
  if (run == 1 || value.is(Aggregator::Avg))
    return {"DenseSingleReduce",
            kDispatch + (0.12 * width(input) * cells(input)) + (1.5 * cells(value.type()))};
  return {"DenseSingleReduce", kDispatch + (cells(input) * ((kCopy * width(input)) + (0.9 / run)))};
}

Instruction concat_instruction(Expr value) {
  const Type& type = value.type();
  const double run = inner_run(type, [&](const std::string& name) { return name >= value.name(); });
  const bool is_two_blocks =
      run == cells(type) && cells(value[0].type()) + cells(value[1].type()) == cells(type);
  if (is_two_blocks) return {"Concat", kDispatch + (kCopy * width(type) * cells(type))};
  return {"Concat", 55 + (0.06 * width(type) * cells(type)) + (2 * cells(type) / run)};
}

Instruction rename_instruction(Expr value) {
  const auto walk = walk_of(*as_view(value));
  if (walk && walk->is_contiguous()) return {"ReplaceType", kRetype};
  const Loop inner = walk ? walk->loops.back() : Loop{2, 2};
  return {"Rename", 18 + (cells(value.type()) *
                          ((inner.stride == 1 ? 0.05 : 0.17) + (0.9 / static_cast<double>(inner.size))))};
}

Instruction view_instruction(Expr value) {
  const auto walk = walk_of(*as_view(value));
  if (!walk || !walk->is_contiguous()) return {"DenseLambdaPeek", kDispatch + (0.28 * cells(value.type()))};
  return {cells(value.type()) == cells(value[0].type()) ? "ReplaceType" : "DenseCellRange", kRetype};
}

Instruction generate_instruction(Expr value) {
  const double count = cells(value.type());
  double steps = 0;
  bool has_tensors = false;
  for (const Expr node : ir::postorder(value.operands(), [](Expr node) { return !node.is_closed(); })) {
    has_tensors |= !node.is_scalar();
    if (!node.is_closed()) steps += node.is_scalar() ? kScalarStep : kDispatch + ir::typical_cells(node);
  }
  return {"Lambda", 24 + (count * (has_tensors ? 8 + steps : compiled_cost(value[0])))};
}

Instruction instruction_for(Expr value) {
  if (value.is(Kind::Rounding)) return {"DenseTensorCreate", kDispatch + kScalarStep};
  if (value.is(Kind::Reduce)) return reduce_instruction(value);
  if (value.is(Kind::If)) return {"If", kScalarStep};
  if (value.is(Kind::Peek)) {
    return value.is_scalar() ? Instruction{"DenseTensorPeek", kScalarStep + 1}
                             : Instruction{"Peek", kSlice + (0.07 * cells(value.type()))};
  }
  if (value.is_scalar())
    return {value.is(Kind::Binary) ? "Join" : "Map", kScalarStep + cost_for_each_cell(value)};
  const double count = cells(value.type());
  switch (value.kind()) {
    case Kind::Binary:
    case Kind::Join: return join_instruction(value);
    case Kind::Rename: return rename_instruction(value);
    case Kind::Concat: return concat_instruction(value);
    case Kind::View: return view_instruction(value);
    case Kind::Generate: return generate_instruction(value);
    case Kind::Literal: return {"DenseTensorCreate", kDispatch + (2 * count)};
    case Kind::CellOrder: return {"CellOrder", kDispatch + (5.8 * count * std::log2(count))};
    default:
      return {value.is(Kind::CellCast) ? "CellCast" : "Map", kDispatch + (cost_for_each_cell(value) * count)};
  }
}

}  // namespace

Instructions instructions_for(Expr value) {
  // A fill is built once, when the profile loads. The cost of a forest is that of its function.
  if (inputs_of(value).empty() || value.is(Kind::Forest)) return {};
  if (ir::meets_mapped(value))
    return mapped_instructions(value, is_cellwise(value) ? cost_for_each_cell(value) : kCopy);
  if (!value.is(Kind::Contraction)) return {instruction_for(value)};
  if (const auto product = product_instruction(value)) return {*product};
  const Expr sum = ir::definition(value);
  return {instruction_for(sum[0]), instruction_for(sum)};
}

double cellwise_cost(const Type& type) { return kDispatch + (kCopy * width(type) * cells(type)); }

double row_lookup_cost(std::int64_t lookups, const Type& row) {
  const auto count = static_cast<double>(lookups);
  if (row.is_scalar()) return count * 14;
  return count * (kSlice + kDispatch + (cells(row) * kCopy * width(row) * (1 + std::log2(count))));
}

bool is_squared_distance(Expr value) {
  if (!value.is(Aggregator::Sum) || !value.is_scalar() || !value[0].is(Kind::Map)) return false;
  const Expr difference = value[0][0];
  const Expr body = value[0][1];
  return body.is(BinaryOp::Mul) && body[0].is(Kind::Parameter) && body[0] == body[1] &&
         difference.is(BinaryOp::Sub) && difference.type().is_dense() &&
         difference[0].type() == difference[1].type();
}

double squared_distance_cost(const Type& vector) { return 13 + (0.05 * width(vector) * cells(vector)); }

double onnx_call_cost(int ports, double cells) {
  // The cells are not copied, but a caller's cache has not seen them.
  return 650 + (150.0 * ports) + (0.02 * cells);
}

}  // namespace onnx2expr::vespa
