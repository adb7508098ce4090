#include <algorithm>

#include "vespa/target.hpp"

// Vespa's Java engine has no vector loops and no views. It makes each cell of each value through a general
// builder, so the cells decide the cost. The figures are nanoseconds; docs/performance.md has their method.
namespace onnx2expr::vespa {
namespace {

constexpr double kStep = 100;
constexpr double kArithmetic = 10;
constexpr double kMultiplication = 2;
constexpr double kGeneralTerm = 60;
constexpr double kMovedCell = 60;
constexpr double kGeneratedCell = 300;

double cells_of(Expr value) { return static_cast<double>(value.type().cell_count()); }

/// It has loops of its own for vectors and matrices that share one dimension.
bool has_own_loop(Expr contraction) {
  const auto is_small = [](Expr factor) { return factor.type().rank() <= 2; };
  return is_matrix_product(contraction) && contraction.names().size() == 1 &&
         std::ranges::all_of(contraction.operands(), is_small) &&
         within(contraction[0].type().names(), contraction[1].type()).size() == 1;
}

Instruction instruction_for(Expr value) {
  switch (value.kind()) {
    case Kind::Contraction: {
      const auto terms = static_cast<double>(ir::terms_type(value).cell_count());
      return {"ReduceJoin", terms * (has_own_loop(value) ? kMultiplication : kGeneralTerm)};
    }
    case Kind::Reduce: return {"Reduce", kMovedCell * cells_of(value[0])};
    case Kind::Rename:
      return {"Rename", std::ranges::is_sorted(value.names()) ? 0 : kMovedCell * cells_of(value)};
    case Kind::Concat: return {"Concat", kMovedCell * cells_of(value)};
    // It tests each cell of the source against a partial address.
    case Kind::Peek: return {"Slice", value.is_scalar() ? 0 : kMovedCell * cells_of(value[0])};
    case Kind::View:
    case Kind::Generate: return {"Generate", kGeneratedCell * cells_of(value)};
    case Kind::Literal: return {"DynamicTensor", kMovedCell * cells_of(value)};
    default: return {value.operands().size() > 1 ? "Join" : "Map", kArithmetic * cells_of(value)};
  }
}

/// It computes all functions anew for each hit, those of the query too.
class Java final : public Engine {
 public:
  Java() : Engine(1) {}

  Instructions instructions_for(Expr value) const override {
    if (value.operands().empty()) return {};
    const auto [name, nanoseconds] = instruction_for(value);
    return {{name, nanoseconds + (value.is_scalar() ? 0 : kStep)}};
  }
  bool compiles_scalars() const override { return false; }
  double cellwise_cost(const Type& type) const override {
    return kStep + (kArithmetic * static_cast<double>(type.cell_count()));
  }
  std::optional<ScanCosts> scan_costs() const override { return std::nullopt; }
  bool choose_forms(Rewriter& rewriter) const override {
    return rewriter.sweep({{Stage::Legal, "spell_out", spell_out}});
  }
};

}  // namespace

std::shared_ptr<const Engine> java() { return std::make_shared<Java>(); }

}  // namespace onnx2expr::vespa
