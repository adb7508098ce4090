#include <algorithm>
#include <unordered_map>

#include "vespa/content_node/cost.hpp"
#include "vespa/content_node/rules.hpp"
#include "vespa/deployment.hpp"

namespace onnx2expr::vespa {
namespace {

using enum Stage;

/// More than an operation takes, and more than an activation takes as arithmetic.
constexpr int kStepsPerValue = 4;
constexpr int kStepsPerActivation = 50;
constexpr int kFunctionsPerActivation = 3;

bool is_activation(Expr value) {
  return has_several_steps(value) || value.is(UnaryOp::Tanh) || value.is(UnaryOp::Sigmoid) ||
         value.is(UnaryOp::Erf) || value.is(UnaryOp::Elu);
}

/// The vectorized forms take more steps, and a very deep model fits Vespa's limits only without them.
bool has_room_for_long_forms(const Dataflow& flow, ContainerUse container) {
  std::unordered_map<Expr, int> steps;
  std::unordered_map<Expr, int> uses;
  int most_steps = 0;
  int functions = 0;
  for (const Expr value : schedule(flow.root_values())) {
    if (!value.uses_features()) continue;
    int below = 0;
    for (const Expr input : inputs_of(value)) {
      below = std::max(below, steps[input]);
      if (input.uses_features() && ++uses[input] == (value.is(Kind::View) ? 1 : 2)) ++functions;
    }
    steps[value] = below + (is_activation(value) ? kStepsPerActivation : kStepsPerValue);
    most_steps = std::max(most_steps, steps[value]);
    if (is_activation(value)) functions += kFunctionsPerActivation;
  }
  if (container != ContainerUse::None) return most_steps <= deployment::kPathSteps;
  return most_steps <= deployment::kPathStepsToStage ||
         functions + (most_steps / deployment::kNestingToCut) <= deployment::kStagedFunctions;
}

class ContentNode final : public Engine {
 public:
  ContentNode(int hits, ContainerUse container) : Engine(hits), container_(container) {}

  Instructions instructions_for(Expr value) const override { return vespa::instructions_for(value); }
  bool compiles_scalars() const override { return true; }
  bool is_container() const override { return false; }
  double onnx_call_cost(int ports, double input_cells, double output_cells) const override {
    return vespa::onnx_call_cost(ports, input_cells + output_cells);
  }

  double cost_of(Expr value, Pricing pricing) const override {
    if (ir::meets_mapped(value))
      return pricing == Pricing::BestOrder ? best_mapped_cost(value) : Engine::cost_of(value, pricing);
    if (pricing == Pricing::BestOrder && value.is(Kind::Contraction)) return best_product_cost(value);
    const double cost = Engine::cost_of(value, pricing);
    if (pricing == Pricing::AsWritten) return cost;
    if (value.is(BinaryOp::Max) || value.is(BinaryOp::Min))
      return std::min(cost, 4 * cellwise_cost(value.type()));
    // These read names, so a computed source becomes a function.
    return value.is(Kind::Generate) || value.is(Kind::View) ? cost + kFunctionCost : cost;
  }

  double cellwise_cost(const Type& type) const override { return vespa::cellwise_cost(type); }
  std::optional<ScanCosts> scan_costs() const override {
    return ScanCosts{
        .derived_feature = kFunctionCost + 6, .reached_node = 0.3, .category_feature = 30, .walked_level = 5};
  }

  void choose_lengths(Rewriter& rewriter) const override {
    rewriter.run({Placement, "pad_query_rows", pad_query_rows, false});
  }

  bool choose_forms(Rewriter& rewriter) const override {
    bool has_changed = false;
    if (has_room_for_long_forms(rewriter.flow(), container_)) {
      has_changed |= rewriter.sweep({{Legal, "vectorize_lambdas", vectorize_lambdas}});
      has_changed |= rewriter.sweep({{Legal, "approximate_softmax", approximate_softmax},
                                     {Legal, "approximate_gelu", approximate_gelu},
                                     {Legal, "spell_out", spell_out}});
      has_changed |= rewriter.sweep({{Legal, "approximate_activations", approximate_activations}});
    }
    return rewriter.sweep(
               {{Legal, "spell_out", spell_out, kTakesMapped}, {Legal, "gather_rows", gather_rows}}) ||
           has_changed;
  }

  void choose_ordered_forms(Rewriter& rewriter) const override {
    std::vector<Rule> rules{{Legal, "narrow_products", narrow_products},
                            {Legal, "sum_by_product", sum_by_product},
                            {Legal, "pad_by_index", pad_by_index},
                            {Legal, "spell_rows", spell_rows, kTakesMapped}};
    if (has_room_for_long_forms(rewriter.flow(), container_))
      rules.push_back({Legal, "vectorize_extremes", vectorize_extremes});
    rewriter.sweep(rules);
  }

 private:
  /// A product is fastest with its summed dimensions last.
  double best_mapped_cost(Expr value) const {
    if (!value.is(Kind::Contraction)) return Engine::cost_of(value, Pricing::AsWritten);
    Names summed;
    for (const std::string& name : value.names()) summed.push_back("~" + name);
    const auto last = [&](Expr factor) {
      ir::Renaming renaming;
      for (const std::string& name : within(value.names(), factor.type()))
        renaming.emplace_back(name, "~" + name);
      return ir::rename(factor, renaming);
    };
    return Engine::cost_of(ir::contraction(last(value[0]), last(value[1]), summed), Pricing::AsWritten);
  }

  ContainerUse container_;
};

}  // namespace

std::shared_ptr<const Engine> content_node(int hits, ContainerUse container) {
  return std::make_shared<ContentNode>(hits, container);
}

}  // namespace onnx2expr::vespa
