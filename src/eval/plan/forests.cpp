#include "eval/plan/forests.hpp"

#include <algorithm>

#include "eval/plan/operations.hpp"

namespace onnx2expr::eval {
namespace {

class ForestStep final : public Kernel {
 public:
  ForestStep(const PlannedForest& forest, std::int64_t documents)
      : forest_(forest.kernel), documents_(documents) {
    constexpr double kUsualCycles = 2000;
    cycles_ = kUsualCycles * static_cast<double>(documents);
    scratch_bytes_ = forest_->scratch_bytes(documents);
  }

  void run(const Buffers& buffers, Window /*all*/) const override {
    forest_->run(as<double>(buffers.inputs[0]), documents_, as<double>(buffers.output), buffers.scratch);
  }

 private:
  std::shared_ptr<const ForestKernel> forest_;
  std::int64_t documents_;
};

}  // namespace

const PlannedForest* Forests::at(ir::Expr node) {
  const bool may_be = node.is(ir::BinaryOp::Add) || node.is(ir::Kind::If);
  if (!may_be || !node.is_scalar() || !node.is_closed() || !node.uses_features()) return nullptr;
  if (const auto known = forests_.find(node); known != forests_.end()) return &known->second;

  // Partial sums are searched once, or a long sum would be searched again at each of its terms.
  std::int64_t leaves = 0;
  std::vector<ir::Expr> searched;
  std::vector<ir::Expr> terms{node};
  while (!terms.empty()) {
    const ir::Expr term = terms.back();
    terms.pop_back();
    if (term.is(ir::Kind::If) && recognizer_.is_tree(term)) leaves += recognizer_.leaf_count(term);
    if (term.is(ir::BinaryOp::Add) && plain_sums_.insert(term).second) {
      searched.push_back(term);
      terms.insert(terms.end(), {term[0], term[1]});
    }
  }
  std::optional<PlannedForest> forest = leaves >= kLeastForestLeaves ? plan_forest(node) : std::nullopt;
  if (!forest) return nullptr;
  for (const ir::Expr sum : searched) plain_sums_.erase(sum);
  return &forests_.emplace(node, std::move(*forest)).first->second;
}

Value run_forest(Graph& graph, const PlannedForest& forest, const Value& features, AxisId along) {
  const auto documents = std::ranges::find(features.axes, kDocuments, &Axis::id);
  const Axis block = documents == features.axes.end() ? Axis() : *documents;
  const Value rows = arrange(graph, features, {{along, std::ssize(forest.features)}, block});
  const Value doubles = convert(graph, rows, ElementType::Double);
  return graph.computed(ElementType::Double, std::make_shared<ForestStep>(forest, block.size),
                        std::span(&doubles, 1), {block});
}

}  // namespace onnx2expr::eval
