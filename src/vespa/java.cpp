#include <algorithm>

#include "ir/typical_sizes.hpp"
#include "vespa/target.hpp"

// Vespa's Java engine has no vector loops and no views. It makes each cell of each value through a general
// builder, so the cells decide the cost. The figures are nanoseconds; docs/performance.md has their method.
namespace onnx2expr::vespa {
namespace {

constexpr double kStep = 100;
constexpr double kArithmetic = 20;
constexpr double kVectorTerm = 6;
constexpr double kMatrixTerm = 32;
constexpr double kBatchedTerm = 120;
constexpr double kMovedCell = 36;
constexpr double kListedCell = 750;
constexpr double kGeneratedCell = 1500;

double cells_of(Expr value) { return ir::typical_cells(value); }

double cost_of_each_term(Expr contraction) {
  if (ir::meets_mapped(contraction) ||
      within(contraction[0].type().names(), contraction[1].type()) != contraction.names())
    return kBatchedTerm;
  return std::min(contraction[0].type().rank(), contraction[1].type().rank()) == 1 ? kVectorTerm
                                                                                   : kMatrixTerm;
}

/// It pairs each row of one side with each row of the other.
double cells_of_concat(Expr concat) {
  const auto rows = [&](Expr side) {
    return cells_of(side) / static_cast<double>(side.type().size_of(concat.name()));
  };
  return rows(concat[0]) * rows(concat[1]) * static_cast<double>(concat.type().size_of(concat.name()));
}

Instruction instruction_for(Expr value) {
  switch (value.kind()) {
    case Kind::Contraction: return {"ReduceJoin", cost_of_each_term(value) * cells_of(value[0] * value[1])};
    case Kind::Reduce: return {"Reduce", cells_of(value[0])};
    case Kind::Rename:
      return {"Rename", std::ranges::is_sorted(value.names()) ? 0 : kMovedCell * cells_of(value)};
    case Kind::Concat: return {"Concat", kMovedCell * cells_of_concat(value)};
    // It tests each cell of the source against a partial address.
    case Kind::Peek: return {"Slice", value.is_scalar() ? 0 : kMovedCell * cells_of(value[0])};
    case Kind::View:
    case Kind::Generate: return {"Generate", kGeneratedCell * cells_of(value)};
    case Kind::Literal: return {"DynamicTensor", kListedCell * cells_of(value)};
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
  /// Each cell is copied to or from a native buffer.
  double onnx_call_cost(int ports, double input_cells, double output_cells) const override {
    return 5000 + (2000.0 * ports) + (5 * input_cells) + (kArithmetic * output_cells);
  }
  double cellwise_cost(const Type& type) const override {
    return kStep + (kArithmetic * static_cast<double>(type.cell_count()));
  }
  std::optional<ScanCosts> scan_costs() const override { return std::nullopt; }
  bool choose_forms(Rewriter& rewriter) const override {
    return rewriter.sweep({{Stage::Legal, "spell_out", spell_out, kTakesMapped}});
  }
};

}  // namespace

std::shared_ptr<const Engine> java() { return std::make_shared<Java>(); }

}  // namespace onnx2expr::vespa
