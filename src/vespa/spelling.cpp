#include "vespa/spelling.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_set>

#include "ir/definition.hpp"
#include "ir/facts.hpp"
#include "ir/forest.hpp"
#include "ir/rounding.hpp"
#include "opt/needs.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::vespa {
namespace {

/// Veltkamp's splitting: multiplying by this pushes the 29 bits that a float lacks off the end.
constexpr double kSplitter = 0x1p29 + 1;
constexpr double kSmallestNormal = 0x1p-126;
/// Doubles of this size are as far apart as subnormal floats.
constexpr double kSubnormalShifter = 0x1.8p-97;
constexpr double kFirstOverflow = 0x1p128 - 0x1p103;
constexpr double kToInfinity = 1e300;

/// Java keeps the cells of a mapped tensor as doubles, and rounds them only in a cast or for a dense result.
/// So a row would not equal the maximum of the rows.
bool computes_mapped_floats(Expr node) {
  constexpr std::array kMoves{Kind::If,   Kind::Rename, Kind::Concat,    Kind::CellCast,
                              Kind::Peek, Kind::Filter, Kind::CellOrder, Kind::Extreme};
  return !node.type().is_dense() && node.type().cell() == CellType::Float && !node.operands().empty() &&
         !node.is_truth() && !std::ranges::contains(kMoves, node.kind()) &&
         !(node.ends_in_lambda() && node.operands().back().is(Kind::Number));
}

class Legalizer {
 public:
  explicit Legalizer(const ir::Program& program) : program_(program) {}

  Expr image_of(Expr old, Expr node) {
    const Expr image = in_single_steps(old, node);
    if (!computes_mapped_floats(old) || !is_needed_exactly(old)) return image;
    return ir::cell_cast(ir::cell_cast(image, CellType::Double), CellType::Float);
  }

 private:
  Expr in_single_steps(Expr old, Expr node) {
    if (has_several_steps(node)) {
      const Expr defined = ir::definition(node);
      const auto is_part = [&](Expr part) { return !std::ranges::contains(node.operands(), part); };
      const auto step = [&](Expr part, Expr rebuilt) {
        return is_part(part) ? image_of(part, rebuilt) : part;
      };
      return ir::rebuild({&defined, 1}, is_part, step).at(defined);
    }
    std::vector<Expr> operands(std::from_range, node.operands());
    for (std::size_t i = 0; i < operands.size() && old.kind() == node.kind(); ++i) {
      if (must_round(old, i)) operands[i] = spelled(ir::round_to_float(operands[i]));
    }
    return spelled(ir::with_operands(node, operands));
  }

  bool is_needed_exactly(Expr node) {
    if (!needs_) needs_ = needs_of(Dataflow::of(program_));
    return (*needs_)[node] == Need::Exact;
  }

  bool must_round(Expr node, std::size_t position) {
    // FastForest reads floats. A rewrite may have kept a feature's value, but lost the proof that it is one.
    if (node.is(Kind::Forest)) return ir::is_float_valued(ir::forest_of(node).features[position]);
    // C++ rounds a scalar that meets float cells, and Java does not.
    const Expr scalar = node[position];
    const bool meets_floats = (node.is(Kind::Binary) || (node.is(Kind::Join) && position < 2)) &&
                              node.type().cell() == CellType::Float && scalar.is_scalar();
    if (!meets_floats || ir::is_float_valued(scalar)) return false;
    return scalar.is(Kind::Number) || is_needed_exactly(scalar);
  }

  /// Beside work on tensors, a tensor of one cell rounds faster than the formula would.
  Expr spelled(Expr node) {
    if (node.is(Kind::Rounding) && node.is_closed() && reads_tensors(node[0])) {
      node = ir::peek(ir::literal(Type(CellType::Float, {{"k", 1}}), node.operands()),
                      {{"k", node.pool().number(0)}});
    }
    return node;
  }

  bool reads_tensors(Expr scalar) {
    const auto descend = [&](Expr node) {
      return node.is_scalar() && !node.is(Kind::Forest) && !reads_tensors_.contains(node);
    };
    for (const Expr node : ir::postorder({&scalar, 1}, descend)) {
      const auto does = [&](Expr operand) { return reads_tensors_.at(operand); };
      if (!reads_tensors_.contains(node))
        reads_tensors_[node] =
            !node.is_scalar() || (!node.is(Kind::Forest) && std::ranges::any_of(node.operands(), does));
    }
    return reads_tensors_.at(scalar);
  }

  const ir::Program& program_;
  std::optional<std::unordered_map<Expr, Need>> needs_;
  std::unordered_map<Expr, bool> reads_tensors_;
};

}  // namespace

ir::Program legalized(ir::Program program) {
  Legalizer legalizer(program);
  const Images images = ir::rebuild(program.results(), {}, std::bind_front(&Legalizer::image_of, &legalizer));
  program.replace_values([&](Expr value) { return images.contains(value) ? images.at(value) : value; });
  // In the order of the ids, so that the names of values that have become one keep theirs.
  std::map<std::uint32_t, std::uint32_t> new_ids;
  for (const auto& [node, image] : images) new_ids[node.id()] = image.id();
  for (const auto& [id, names] : std::exchange(program.origins, {})) {
    if (new_ids.contains(id)) program.origins[new_ids.at(id)].append_range(names);
  }
  return program;
}

Expr in_primitives(Expr root, const NameOf& name_of) {
  const auto is_written = [&](Expr node) {
    return node.has_kind_from(Kind::Rounding) && (node == root || !name_of || name_of(node).empty());
  };
  const auto spell = [&](Expr old, Expr node) {
    if (!is_written(old)) return node;
    if (node.is(Kind::Rounding)) return rounding_formula(node[0]);
    if (!node.is_composite()) return node;
    return has_several_steps(node) ? in_primitives(ir::definition(node), name_of) : ir::definition(node);
  };
  return ir::rebuild({&root, 1}, is_written, spell).at(root);
}

Expr rounding_formula(Expr scalar) {
  const Expr magnitude = ir::unary(UnaryOp::Fabs, scalar);
  const Expr in_range = ir::binary(BinaryOp::Less, magnitude, kFirstOverflow);
  // Zero stays on the common path, so that sparse features cost no mispredicted branches.
  const Expr is_tiny = ir::binary(BinaryOp::Less, magnitude, kSmallestNormal);
  const Expr is_subnormal = is_tiny * ir::binary(BinaryOp::NotEqual, scalar, 0);
  const Expr subnormal = (scalar + kSubnormalShifter) - kSubnormalShifter;
  const Expr scaled = scalar * kSplitter;
  const Expr finite = ir::if_else(is_subnormal, subnormal, scaled - (scaled - scalar));
  return ir::if_else(in_range, finite, scalar * kToInfinity);
}

Expr as_rounding(Expr conditional) {
  if (!conditional.is(Kind::If) || !conditional.is_scalar() || !conditional[2].is(BinaryOp::Mul) ||
      !conditional[2][1].is_number(kToInfinity)) {
    return conditional;
  }
  // The printer copies a function's result for Java, with a factor of 1.
  const Expr copy = conditional[2][0];
  const Expr scalar = copy.is(BinaryOp::Mul) && copy[0].is_number(1) ? copy[1] : copy;
  const Expr plain = ir::replace_leaves(
      conditional, [&](Expr node) { return node.id() > copy.id(); },
      [&](Expr node) { return node == copy ? scalar : node; });
  return plain == rounding_formula(scalar) ? ir::round_to_float(scalar) : conditional;
}

}  // namespace onnx2expr::vespa
