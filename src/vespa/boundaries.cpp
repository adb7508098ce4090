#include "vespa/boundaries.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/forest.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "vespa/deployment.hpp"
#include "vespa/extent.hpp"
#include "vespa/names.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::BinaryOp;
using ir::Expr;
using ir::Kind;

/// A smaller tree is just a conditional, and gains nothing from names for its features.
constexpr int kSmallestTree = 4;
/// A few scalar operations written this often cost about as much as a function.
constexpr int kMostTrivialWrites = 3;
/// The size of `round_to_float`'s text.
constexpr int kRoundingTerms = 32;
constexpr int kRoundingNesting = 5;

/// Scalar work that is never cut: a tree, a forest, or a rounding to float.
struct Unit {
  /// What it reads, each as a name.
  std::vector<Expr> features;
  std::int64_t terms = 0;
  int nesting = 0;
};

Unit measure_trees(Expr root) {
  Unit trees;
  std::unordered_set<Expr> seen;
  std::vector<std::pair<Expr, int>> pending{{root, 1}};
  while (!pending.empty()) {
    const auto [node, depth] = pending.back();
    pending.pop_back();
    trees.nesting = std::max(trees.nesting, depth);
    ++trees.terms;
    if (node.is(Kind::If)) {
      const Expr feature = ir::as_split(node[0])->feature;
      if (seen.insert(feature).second) trees.features.push_back(feature);
      pending.emplace_back(node[2], depth + 1);
      pending.emplace_back(node[1], depth + 1);
    } else if (node.is(BinaryOp::Add)) {
      pending.emplace_back(node[1], depth + 1);
      pending.emplace_back(node[0], depth);
    }
  }
  return trees;
}

bool is_leaf(Expr node) {
  return node.operands().empty() && (!node.is(Kind::Feature) || is_feature_name(node.name()));
}

/// Vespa picks a matrix product only where it sees both the product and its sum.
bool is_sum_of_product(Expr node) { return node.is(ir::Aggregator::Sum) && node[0].is(BinaryOp::Mul); }

bool is_cheap_step(Expr node) {
  if (!node.is_scalar()) return false;
  if (node.is(Kind::Binary)) {
    const BinaryOp op = node.binary_op();
    return op == BinaryOp::Add || op == BinaryOp::Sub || op == BinaryOp::Mul || is_comparison(op);
  }
  return node.is(ir::UnaryOp::Neg) || node.is(ir::UnaryOp::IsNan) || node.is(Kind::If);
}

/// A few cheap scalar steps, on names and at most one value that would get a name instead.
bool is_trivial(Expr node) {
  constexpr int kMostSteps = 5;
  if (!is_cheap_step(node)) return false;
  int steps = 0;
  Expr other;
  for (std::vector<Expr> pending{node}; !pending.empty();) {
    const Expr next = pending.back();
    pending.pop_back();
    if (is_leaf(next) || next == other) continue;
    if (is_cheap_step(next)) {
      if (++steps > kMostSteps) return false;
      pending.append_range(next.operands());
    } else {
      if (other) return false;
      other = next;
    }
  }
  return true;
}

class Planner {
 public:
  Planner(const ir::Program& program, ContainerUse container)
      : program_(program), container_(container), uses_(program.pool->size()) {
    std::vector<Expr> roots;
    for (const ir::Output& output : program.outputs) roots.push_back(output.value);
    roots.push_back(program.score);
    for (const ir::Function& feature : program.match_features) roots.push_back(feature.value);
    std::erase(roots, Expr());

    for (const Expr root : roots) {
      use_of(root).writes = 1;
      use_of(root).is_required = true;
    }
    for (const ir::Function& function : program.functions) {
      if (function.value) use_of(function.value).is_wanted = true;
    }
    for (const ir::Forest& forest : ir::find_forests(roots)) {
      if (forest.has_float_numbers && std::ranges::all_of(forest.features, ir::is_float_valued)) {
        use_of(forest.root).is_required = true;
        use_of(forest.root).is_fast_forest = true;
        fast_forest_votes_ += forest.suits_fast_forest() ? forest.leaf_count : -forest.leaf_count;
      }
    }
    order_ = ir::postorder(roots);
  }

  Boundaries plan() {
    std::for_each(order_.rbegin(), order_.rend(), [&](Expr node) { count_uses(node); });
    std::erase_if(order_, [&](Expr node) { return use_of(node).writes == 0; });

    // Where one function for each wanted value would be too deep, merge ever larger ones.
    std::int64_t least_terms = 0;
    Extent longest = cut(least_terms, false);
    while (!fits(longest, container_) && least_terms <= deployment::kTermsToCut) {
      least_terms = std::max<std::int64_t>(4, least_terms * 2);
      longest = cut(least_terms, false);
    }
    if (!fits(longest, container_) && container_ == ContainerUse::None) longest = cut(least_terms, true);
    require_fit(longest, container_);
    return collect();
  }

 private:
  struct Use {
    /// How often the node would be written out; 0 inside a Unit.
    std::uint8_t writes = 0;
    bool is_required : 1 = false;
    bool is_shared : 1 = false;
    /// The program asks for a function, and does without where the chain would be too deep.
    bool is_wanted : 1 = false;
    bool is_fast_forest : 1 = false;
    bool is_summed : 1 = false;
    bool has_other_use : 1 = false;
    bool is_function : 1 = false;
    bool ends_stage : 1 = false;
    bool follows_stage : 1 = false;
    bool has_two_texts : 1 = false;
  };

  Use& use_of(Expr node) { return uses_[node.id()]; }

  std::span<const Expr> parts_of(Expr node) const {
    const auto unit = units_.find(node);
    return unit == units_.end() ? node.operands() : unit->second.features;
  }

  static bool may_cut(Expr node) { return node.is_closed() && !is_leaf(node); }
  bool is_only_summed(Expr node) { return use_of(node).is_summed && !use_of(node).has_other_use; }

  bool is_worth_sharing(Expr node) {
    const int writes = use_of(node).writes;
    if (writes < 2 || node.is_fill() || is_only_summed(node)) return false;
    return writes > kMostTrivialWrites || !is_trivial(node);
  }

  /// It touches no cells, so it is cheaper to write again than to call. Its operand has been decided.
  bool is_relabelled_name(Expr node) {
    return node.is(Kind::Rename) && std::ranges::is_sorted(node.names()) &&
           use_of(node).writes <= kMostTrivialWrites && (is_leaf(node[0]) || use_of(node[0]).is_function);
  }

  /// Every user of the node has been counted before it.
  void count_uses(Expr node) {
    Use& use = use_of(node);
    if (use.writes == 0) return;
    use.is_required |= may_cut(node) && node.is(Kind::Feature);
    use.is_shared = may_cut(node) && is_worth_sharing(node);
    if (!is_only_summed(node)) require_memory_for(node);

    if (use.is_fast_forest || (recognizer_.is_tree(node) && recognizer_.leaf_count(node) >= kSmallestTree)) {
      units_.emplace(node, measure_trees(node));
    } else if (const Expr value = node.is_closed() ? ir::unrounded(node) : Expr()) {
      units_.emplace(node, Unit{.features = {value}, .terms = kRoundingTerms, .nesting = kRoundingNesting});
    }
    const bool is_unit = units_.contains(node);
    const bool runs_for_each_cell = node.is(Kind::Generate) || !node.free_indices().empty();
    const int writes = use.is_required || use.is_shared ? 1 : use.writes;
    for (const Expr part : parts_of(node)) {
      Use& part_use = use_of(part);
      part_use.writes = static_cast<std::uint8_t>(std::min(part_use.writes + writes, kMostTrivialWrites + 1));
      part_use.is_summed |= is_sum_of_product(node);
      part_use.has_other_use |= !is_sum_of_product(node);
      const bool is_hoisted = part_use.is_wanted && node.uses_document() && !part.uses_document();
      if (part.is_closed() && (is_unit || runs_for_each_cell || is_hoisted)) part_use.is_required = true;
    }
  }

  static void require_memory_for(Expr node) {
    if (node.type().cell_count() <= limits::kCells) return;
    fail(ErrorKind::Limit,
         "Vespa would have to hold a {} of {} cells, and the limit is {}; use smaller sizes",
         to_string(node.type()), node.type().cell_count(), limits::kCells);
  }

  Extent extent_of(Expr node, const std::vector<Extent>& extents) {
    if (node.operands().empty()) return {.terms = 1};
    const auto unit = units_.find(node);
    const bool is_unit = unit != units_.end();
    Extent extent{.terms = is_unit ? unit->second.terms : 1, .is_for_cpp = is_faster_for_cpp(node)};
    const std::span<const Expr> parts = parts_of(node);
    for (std::size_t position = 0; position < parts.size(); ++position) {
      const Extent& part = extents[parts[position].id()];
      const bool is_inline = !use_of(parts[position]).is_function;
      int levels = is_unit ? unit->second.nesting : 1;
      int steps =
          is_unit ? unit->second.nesting : steps_to(node, is_inline ? parts[position] : Expr(), container_);
      if (position == 0 && is_inline && !is_unit && continues_sum(node)) levels = steps = 0;
      const bool is_index = node.is(Kind::Peek) && position > 0;
      extent.terms = std::min(extent.terms + part.terms, deployment::kTerms + 1);
      extent.nesting = std::max(extent.nesting, part.nesting + levels);
      extent.path_steps = std::max(extent.path_steps, part.path_steps + steps);
      extent.tensor_nesting = std::max(extent.tensor_nesting, part.tensor_nesting);
      extent.braces = std::max(extent.braces, part.braces + static_cast<int>(is_index));
      extent.function_depth = std::max(extent.function_depth, part.function_depth);
      extent.follows_stage |= part.follows_stage;
      extent.is_for_cpp |= part.is_for_cpp;
    }
    extent.tensor_nesting += static_cast<int>(is_tensor_function(node));
    return extent;
  }

  /// Marks the functions, and gives the largest extent of any, with the terms of all.
  Extent cut(std::int64_t least_wanted_terms, bool in_stages) {
    std::vector<Extent> extents(uses_.size());
    Extent largest;
    for (const Expr node : order_) {
      Use& use = use_of(node);
      Extent extent = extent_of(node, extents);
      const bool is_wanted = use.is_wanted && extent.terms >= least_wanted_terms &&
                             (least_wanted_terms == 0 || !is_only_summed(node));
      const bool is_shared = use.is_shared && !is_relabelled_name(node);
      use.is_function = may_cut(node) && (use.is_required || is_wanted || is_shared ||
                                          (is_full(extent) && !is_only_summed(node)));
      if (use.is_function) {
        // A conditional at the top of a scalar function is written as `(if(..) * 1)`.
        if (node.is_scalar() && (node.is(Kind::If) || node.is_operator())) extent.path_steps += 2;
        use.has_two_texts = extent.is_for_cpp && container_ != ContainerUse::Evaluates;
        extent.path_steps += static_cast<int>(use.has_two_texts);
        extent = called(extent, largest);
        use.follows_stage = extent.follows_stage;
        use.ends_stage = in_stages && (extent.function_depth >= deployment::kStageDepth ||
                                       extent.path_steps >= deployment::kStageSteps);
        if (use.ends_stage) extent = {.terms = 1, .follows_stage = true};
      }
      extents[node.id()] = extent;
    }
    return largest;
  }

  Boundaries collect() {
    Boundaries boundaries{.wants_fast_forest = fast_forest_votes_ > 0};
    constexpr std::uint32_t kNone = ~std::uint32_t{0};
    std::vector<std::uint32_t> owners(uses_.size(), kNone);
    for (const Expr node : order_) {
      const Use use = use_of(node);
      if (node.is(Kind::Constant)) boundaries.constants.push_back({node, use.is_required});
      if (!use.is_function) continue;
      owners[node.id()] = static_cast<std::uint32_t>(boundaries.functions.size());
      Boundary& function = boundaries.functions.emplace_back(node);
      function.ends_stage = use.ends_stage;
      function.follows_stage = use.follows_stage;
      function.has_two_texts = use.has_two_texts;
      if (use.is_fast_forest) function.forest_features = units_.at(node).features;
    }
    // A node that several functions write out belongs to the first of them.
    std::for_each(order_.rbegin(), order_.rend(), [&](Expr node) {
      for (const Expr part : parts_of(node)) {
        if (!use_of(part).is_function) owners[part.id()] = std::min(owners[part.id()], owners[node.id()]);
      }
    });
    for (const auto& [id, names] : program_.origins) {
      if (owners[id] == kNone) continue;
      std::vector<std::string>& nodes = boundaries.functions[owners[id]].nodes;
      nodes.insert(nodes.end(), names.begin(), names.end());
    }
    return boundaries;
  }

  const ir::Program& program_;
  ContainerUse container_;
  /// By id.
  std::vector<Use> uses_;
  std::vector<Expr> order_;
  ir::ForestRecognizer recognizer_;
  std::unordered_map<Expr, Unit> units_;
  std::int64_t fast_forest_votes_ = 0;
};

}  // namespace

Boundaries choose_boundaries(const ir::Program& program, ContainerUse container) {
  return Planner(program, container).plan();
}

}  // namespace onnx2expr::vespa
