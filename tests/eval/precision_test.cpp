#include <array>
#include <catch2/catch_test_macros.hpp>
#include <random>

#include "ir/build.hpp"
#include "ir/rounding.hpp"
#include "support/harness.hpp"

namespace onnx2expr::testing {
namespace {

using namespace ir;

/// Graphs with shared parts over fractions, so that a step in the wrong precision shows. They have no long
/// sums, whose order is free.
class Fractions {
 public:
  Fractions(Harness& harness, unsigned seed) : random_(seed), pool_(harness.pool()) {
    for (const CellType cell : {CellType::Float, CellType::Double}) {
      Cells cells(kSize * harness.documents());
      for (double& value : cells) value = fraction();
      tensors_.push_back(harness.add_input(std::string(to_string(cell)), type(cell), cells));
      scalars_.push_back(cell_of(tensors_.back(), pool_.number(0)));
    }
    for (int step = 0; step < 12; ++step) {
      scalars_.push_back(new_scalar());
      tensors_.push_back(new_tensor());
    }
  }

  Expr result() { return concat(concat(tensors_.back(), pick(tensors_), "a"), pick(tensors_), "a"); }

 private:
  static constexpr std::int64_t kSize = 3;
  using Exprs = std::vector<Expr>;

  static Type type(CellType cell) { return {cell, {{"a", kSize}}}; }
  static Expr cell_of(Expr tensor, Expr index) { return peek(tensor, {{"a", index}}); }

  unsigned below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }
  double fraction() { return (1 + below(1000)) / 331.0; }
  Expr pick(const Exprs& from) { return from[below(from.size())]; }
  CellType any_cell() { return below(3) == 0 ? CellType::Double : CellType::Float; }

  Expr combine(Expr left, Expr right) {
    using enum BinaryOp;
    constexpr std::array kOps{Add, Sub, Mul, Div, Max, Min, Fmod};
    return binary(kOps[below(kOps.size())], left, below(4) == 0 ? pool_.number(fraction()) : right);
  }

  Expr formula(const Exprs& terms) {
    const Expr first = pick(terms);
    const Expr second = pick(terms);
    const Expr combined = combine(first, second);
    switch (below(5)) {
      case 0: return if_else(binary(BinaryOp::Less, first, pool_.number(fraction())), combined, second);
      case 1: return round_to_float(combined);
      case 2: return combine(combined, first);
      default: return combined;
    }
  }

  Expr new_scalar() {
    const Expr tensor = pick(tensors_);
    if (below(2) == 0) return formula(scalars_);
    return below(4) == 0 ? reduce(map(tensor, if_else(unary(UnaryOp::IsNan, pool_.parameter(0)),
                                                      pool_.number(0), pool_.parameter(0))),
                                  Aggregator::Max, {"a"})
                         : cell_of(tensor, pool_.number(below(kSize)));
  }

  Expr new_tensor() {
    const Expr tensor = pick(tensors_);
    const Expr other = pick(below(2) == 0 ? tensors_ : scalars_);
    const Expr scalar = pick(scalars_);
    const Type result = type(any_cell());
    const Expr cell = cell_of(tensor, pool_.index("a"));
    switch (below(7)) {
      case 0: return join(tensor, other, formula({pool_.parameter(0), pool_.parameter(1)}));
      case 1: return generate(result, formula({cell, scalar}));
      case 2: return generate(result, cell_of(tensor, (cell + 0x1p24) - 0x1p24));
      case 3: return literal(result, Exprs{scalar, pick(scalars_), scalars_.back()});
      case 4: return cell_cast(tensor, result.cell());
      default: return combine(tensor, other);
    }
  }

  std::mt19937 random_;
  Pool& pool_;
  Exprs scalars_;
  Exprs tensors_;
};

TEST_CASE("each step of a random graph has Vespa's precision") {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Harness harness(seed % 10 == 0 ? 7 : 1);
    const Expr expression = Fractions(harness, seed).result();
    CAPTURE(seed);
    CHECK(first_difference(harness.run(expression), harness.reference(expression)) == "");
  }
}

}  // namespace
}  // namespace onnx2expr::testing
