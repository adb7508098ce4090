#include "vespa/boundaries/boundaries.hpp"

#include <algorithm>
#include <bit>

#include "ir/categories.hpp"
#include "ir/definition.hpp"
#include "ir/facts.hpp"
#include "ir/forest.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "vespa/boundaries/extent.hpp"
#include "vespa/boundaries/worthwhile.hpp"
#include "vespa/deployment.hpp"
#include "vespa/names.hpp"
#include "vespa/print.hpp"
#include "vespa/spelling.hpp"

namespace onnx2expr::vespa {
namespace {

/// A few scalar operations written this often cost about as much as a function.
constexpr int kMostTrivialWrites = 3;

bool is_leaf(Expr node) {
  return node.operands().empty() && (!node.is(Kind::Feature) || is_feature_name(node.name()));
}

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

/// A short sum of weighted matches with categories, which machine code computes in less time than a call.
bool is_few_matches(Expr node) {
  constexpr int kMostMatches = 8;
  int matches = 0;
  for (std::vector<Expr> pending{node}; !pending.empty();) {
    Expr next = pending.back();
    pending.pop_back();
    if (next.is(BinaryOp::Add) && std::ssize(pending) < kMostMatches) {
      pending.append_range(next.operands());
      continue;
    }
    if (next.is(BinaryOp::Mul) && next[1].is(Kind::Number)) next = next[0];
    if (!next.is(BinaryOp::Equal) || !next[1].is_known() || ++matches > kMostMatches) return false;
  }
  return node.is_scalar();
}

class Planner {
 public:
  Planner(const ir::Program& program, ContainerUse container)
      : program_(program), container_(container), uses_(program.pool->size()) {
    const std::vector<Expr> roots = program.results();
    for (const Expr root : roots) {
      use_of(root).writes = 1;
      use_of(root).is_required = true;
    }
    for (const ir::Function& function : program.functions) {
      if (function.value) use_of(function.value).is_wanted = true;
    }
    if (program.functions.empty() && container != ContainerUse::Evaluates) {
      for (const Expr value : worthwhile_functions(roots)) use_of(value).is_wanted = true;
    }
    order_ = ir::postorder(roots);
    for (const ir::Call& call : program.calls) {
      for (const ir::Call::Port& result : call.results) calls_[result.value] = &call;
    }
  }

  Boundaries plan() {
    std::for_each(order_.rbegin(), order_.rend(), [&](Expr node) { count_uses(node); });

    // Where one function for each wanted value would be too deep, merge ever larger ones.
    std::int64_t least_terms = 0;
    Extent longest = cut(least_terms, false);
    while (!fits(longest, container_) && least_terms <= deployment::kTermsToCut) {
      least_terms = std::max<std::int64_t>(4, least_terms * 2);
      longest = cut(least_terms, false);
    }
    if (!fits(longest, container_) && container_ == ContainerUse::None && calls_.empty())
      longest = cut(least_terms, true);
    require_fit(longest, container_);
    return collect();
  }

 private:
  struct Use {
    /// How often the node would be written out.
    std::uint8_t writes = 0;
    bool is_required : 1 = false;
    bool is_shared : 1 = false;
    /// It is better off as a function, but does without where the chain would be too deep.
    bool is_wanted : 1 = false;
    /// A step of a test in a tree, which must run only where a document's path leads.
    bool is_in_tree : 1 = false;
    bool is_function : 1 = false;
    bool ends_stage : 1 = false;
    bool follows_stage : 1 = false;
    bool has_two_texts : 1 = false;
  };

  Use& use_of(Expr node) { return uses_[node.id()]; }

  static bool may_cut(Expr node) { return node.is_closed() && !is_leaf(node); }

  bool is_worth_sharing(Expr node) {
    const int writes = use_of(node).writes;
    if (writes < 2 || node.is_fill() || use_of(node).is_in_tree) return false;
    if (container_ != ContainerUse::Evaluates && is_few_matches(node)) return false;
    return writes > kMostTrivialWrites || !is_trivial(node);
  }

  /// It touches no cells, so it is cheaper to write again than to call. Its operand has been decided.
  bool is_relabelled_name(Expr node) {
    return node.is(Kind::Rename) && keeps_order(node) && use_of(node).writes <= kMostTrivialWrites &&
           (is_leaf(node[0]) || use_of(node[0]).is_function);
  }

  void keep_in_tree(Expr test, std::span<const Expr> scales) {
    const auto is_step = [&](Expr node) { return !std::ranges::contains(scales, node); };
    for (const Expr node : ir::postorder({&test, 1}, is_step)) {
      if (is_step(node)) {
        use_of(node).is_in_tree = true;
        use_of(node).is_wanted = false;
      } else {
        use_of(node).is_required = true;
      }
    }
  }

  /// Every user of the node has been counted before it.
  void count_uses(Expr node) {
    Use& use = use_of(node);
    use.is_required |= may_cut(node) && (node.is(Kind::Feature) || node.is(Kind::Forest));
    use.is_shared = may_cut(node) && is_worth_sharing(node);
    require_memory_for(node);

    // A lambda holds all of its own text.
    if (node.uses_parameter()) return;
    // These write an operand again and again, or would compute it for each cell.
    const bool needs_names = node.is(Kind::Forest) || node.is(Kind::Rounding) || node.is(Kind::Generate) ||
                             node.is(Kind::View) || !node.free_indices().empty();
    const int writes = use.is_required || use.is_shared ? 1 : use.writes;
    for (const Expr part : node.operands()) {
      Use& part_use = use_of(part);
      part_use.writes = static_cast<std::uint8_t>(std::min(part_use.writes + writes, kMostTrivialWrites + 1));
      const std::vector<Expr> scales =
          node.is(Kind::Forest) ? ir::scales_of_bit_test(part) : std::vector<Expr>();
      if (!scales.empty()) {
        keep_in_tree(part, scales);
      } else if (part.is_closed() && (needs_names || is_hoisted(part, node))) {
        part_use.is_required = true;
      }
    }
  }

  /// Vespa runs a function of the query alone once for each query. A fill is built when the profile loads.
  bool is_hoisted(Expr part, Expr reader) {
    if (!reader.uses_document() || part.uses_document()) return false;
    return program_.functions.empty() ? !inputs_of(part).empty() : use_of(part).is_wanted;
  }

  static void require_memory_for(Expr node) {
    if (node.type().dense_cell_count() <= limits::kCells) return;
    fail(ErrorKind::Limit,
         "Vespa would have to hold a {} of {} cells, and the limit is {}; use smaller sizes",
         to_string(node.type()), node.type().dense_cell_count(), limits::kCells);
  }

  /// Vespa resolves an argument's function, the model, and the function that reads its output.
  static Extent extent_of(const ir::Call& call, const std::vector<Extent>& extents) {
    constexpr int kFeatures = 3;
    Extent extent{.terms = 1};
    for (const ir::Call::Port& argument : call.arguments) {
      const Extent& part = extents[argument.value.id()];
      extent.function_depth = std::max(extent.function_depth, part.function_depth + kFeatures);
      extent.path_steps =
          std::max(extent.path_steps, part.path_steps + (kFeatures * deployment::kStepsPerFunction));
    }
    return extent;
  }

  /// `extents` has those of the operands, by id.
  Extent extent_of(Expr node, const std::vector<Extent>& extents) {
    if (node.is(Kind::Feature) && calls_.contains(node)) return extent_of(*calls_.at(node), extents);
    if (node.operands().empty()) return {.terms = 1};
    if (node.is(Kind::Rounding)) return extent_of(rounding_formula(node[0]), extents);
    if (node.is_composite() && !node.is(Kind::Forest)) return extent_of(ir::definition(node), extents);
    const ir::Forest* forest = node.is(Kind::Forest) ? &ir::forest_of(node) : nullptr;
    Extent extent{.terms = forest != nullptr ? 2 * forest->leaf_count : 1,
                  .is_for_cpp = is_faster_for_cpp(node)};
    for (std::size_t position = 0; position < node.operands().size(); ++position) {
      const Expr operand = node[position];
      // Any other is a part of a spelling.
      const bool is_measured = operand.id() < extents.size() && extents[operand.id()].terms > 0;
      const Extent part = is_measured ? extents[operand.id()] : extent_of(operand, extents);
      const bool is_inline = !is_measured || !use_of(operand).is_function;
      int levels = 1;
      int steps = steps_to(node, is_inline ? operand : Expr(), container_);
      if (forest != nullptr) levels = steps = forest->depth + 1 + std::bit_width(forest->trees.size() - 1);
      if (position == 0 && is_inline && continues_sum(node)) levels = steps = 0;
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
    extent.tensor_nesting += static_cast<int>(forest == nullptr && is_tensor_function(node));
    return extent;
  }

  /// Marks the functions, and gives the largest extent of any, with the terms of all.
  Extent cut(std::int64_t least_wanted_terms, bool in_stages) {
    std::vector<Extent> extents(uses_.size());
    Extent largest;
    for (const Expr node : order_) {
      Use& use = use_of(node);
      Extent extent = extent_of(node, extents);
      const bool is_wanted = use.is_wanted && extent.terms >= least_wanted_terms;
      const bool is_shared = use.is_shared && !is_relabelled_name(node);
      use.is_function = may_cut(node) && (use.is_required || is_wanted || is_shared || is_full(extent));
      if (use.is_function) {
        // A conditional at the top of a scalar function is written as `(if(..) * 1)`.
        if (node.is_scalar() &&
            (node.is(Kind::If) || node.is_operator() || node.is(Kind::Rounding) || node.is(Kind::Forest)))
          extent.path_steps += 2;
        use.has_two_texts = extent.is_for_cpp && container_ != ContainerUse::Evaluates;
        extent.path_steps += static_cast<int>(use.has_two_texts);
        extent = called(extent, largest);
        use.follows_stage = extent.follows_stage;
        use.ends_stage = in_stages && node.type().is_dense() &&
                         (extent.function_depth >= deployment::kStageDepth ||
                          extent.path_steps >= deployment::kStageSteps);
        if (use.ends_stage) extent = {.terms = 1, .follows_stage = true};
      }
      extents[node.id()] = extent;
    }
    return largest;
  }

  Boundaries collect() {
    Boundaries boundaries;
    std::int64_t fast_forest_votes = 0;
    constexpr std::uint32_t kNone = ~std::uint32_t{0};
    std::vector<std::uint32_t> owners(uses_.size(), kNone);
    for (const Expr node : order_) {
      const Use use = use_of(node);
      if (node.is(Kind::Constant) && use.writes > 0) boundaries.constants.push_back({node, use.is_required});
      if (!use.is_function) continue;
      owners[node.id()] = static_cast<std::uint32_t>(boundaries.functions.size());
      Boundary& function = boundaries.functions.emplace_back(node);
      function.ends_stage = use.ends_stage;
      function.follows_stage = use.follows_stage;
      function.has_two_texts = use.has_two_texts;
      if (!is_fast_forest(node)) continue;
      const ir::Forest& forest = ir::forest_of(node);
      fast_forest_votes += forest.suits_fast_forest() ? forest.leaf_count : -forest.leaf_count;
    }
    boundaries.wants_fast_forest = fast_forest_votes > 0;
    // A node that several functions write out belongs to the first of them.
    std::for_each(order_.rbegin(), order_.rend(), [&](Expr node) {
      for (const Expr part : node.operands()) {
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
  /// By the features that they give.
  std::unordered_map<Expr, const ir::Call*> calls_;
};

}  // namespace

bool is_fast_forest(Expr value) {
  return value.is(Kind::Forest) && ir::forest_of(value).trees.size() > 1 &&
         ir::forest_of(value).has_float_numbers && std::ranges::all_of(value.operands(), ir::is_float_valued);
}

Boundaries choose_boundaries(const ir::Program& program, ContainerUse container) {
  return Planner(program, container).plan();
}

}  // namespace onnx2expr::vespa
