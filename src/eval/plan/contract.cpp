#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <tuple>

#include "eval/kernels/product.hpp"
#include "eval/plan/operations.hpp"

namespace onnx2expr::eval {
namespace {

/// Axes that one loop covers in both operands, and that loop's strides.
struct Run {
  Axes axes;
  std::int64_t size = 1;
  std::int64_t left = 0;
  std::int64_t right = 0;
};

/// The axes of either operand that pass the test, outermost first.
template <class Test>
std::vector<Run> runs_of(const Value& left, const Value& right, const Test& test) {
  Axes axes;
  for (const Value* operand : {&left, &right}) {
    for (const Axis& axis : operand->axes) {
      if (test(axis) && !contains(axes, axis.id)) axes.push_back(axis);
    }
  }
  std::ranges::sort(axes, std::ranges::greater(), [&](const Axis& axis) {
    return std::tuple(left.has(axis.id) && right.has(axis.id), std::abs(left.stride(axis.id)),
                      std::abs(right.stride(axis.id)), axis.id);
  });
  std::vector<Run> runs;
  for (const Axis& axis : axes) {
    const std::int64_t in_left = left.stride(axis.id);
    const std::int64_t in_right = right.stride(axis.id);
    const bool continues =
        !runs.empty() && runs.back().left == axis.size * in_left && runs.back().right == axis.size * in_right;
    Run& run = continues ? runs.back() : runs.emplace_back();
    run.axes.push_back(axis);
    run.size *= axis.size;
    run.left = in_left;
    run.right = in_right;
  }
  return runs;
}

/// Removes the run that passes the test and suits a kernel best; one of no axes if none passes. Among runs
/// that are long enough to fill its tiles, that is the one whose cells lie closest together.
template <class Test>
Run take_best(std::vector<Run>& runs, const Test& test) {
  constexpr std::int64_t kLongEnough = 16;
  const auto best = std::ranges::max_element(runs, {}, [&](const Run& run) {
    return std::pair(test(run) ? std::min(run.size, kLongEnough) : 0,
                     -std::abs(run.left) - std::abs(run.right));
  });
  if (best == runs.end() || !test(*best)) return {};
  Run run = std::move(*best);
  runs.erase(best);
  return run;
}

/// One way to compute the product. An operand with an order is first copied into it.
struct Method {
  ProductForm form = ProductForm::Dots;
  Value left;
  Value right;
  Axes left_order;
  Axes right_order;
  Run rows;
  Run columns;
  std::vector<Run> outer;
  double cycles = std::numeric_limits<double>::infinity();
};

class Contraction {
 public:
  Contraction(Graph& graph, const Value& left, const Value& right, const Axis& depth)
      : graph_(graph),
        depth_(depth),
        type_(graph.type_of(left)),
        stage_(std::max(graph.node_of(left).stage, graph.node_of(right).stage)),
        lanes_(product_routines(type_ == ElementType::Double).lanes) {
    consider({ProductForm::Dots, left, right, depth_last(left), depth_last(right)});
    for (const auto& [first, second] : {std::pair(&left, &right), std::pair(&right, &left)}) {
      consider({ProductForm::Matrix, *first, *second});
      consider({ProductForm::Lanes, *first, *second});
      consider({ProductForm::Matrix, *first, *second, {}, own_axes_last(*second, *first)});
    }
  }

  Value build() {
    Method& method = best_;
    Value left = method.left_order.empty() ? method.left : arrange(graph_, method.left, method.left_order);
    Value right =
        method.right_order.empty() ? method.right : arrange(graph_, method.right, method.right_order);
    std::ranges::stable_partition(method.outer,
                                  [](const Run& run) { return contains(run.axes, kDocuments); });
    Axes order;
    for (const Run& run : method.outer) order.insert(order.end(), run.axes.begin(), run.axes.end());
    order.insert(order.end(), method.rows.axes.begin(), method.rows.axes.end());
    order.insert(order.end(), method.columns.axes.begin(), method.columns.axes.end());
    const Value layout{.axes = packed(order)};

    const std::int64_t panel = panel_columns(right);
    if (panel != 0) right = cut_into_panels(right, panel);

    ProductKernel::Spec spec{type_ == ElementType::Double, method.form};
    spec.product = {.rows = method.rows.size,
                    .columns = method.columns.size,
                    .depth = depth_.size,
                    .left_row = method.rows.left,
                    .right_row = method.rows.right,
                    .output_row = method.columns.size,
                    .left_depth = left.stride(depth_.id),
                    .right_depth = right.stride(depth_.id)};
    for (const Run& run : method.outer) {
      for (const Axis& axis : run.axes) {
        spec.nest.add(axis.size, {left.stride(axis.id), right.stride(axis.id), layout.stride(axis.id)});
      }
    }
    spec.panel_columns = panel;
    return graph_.computed(type_, configure<ProductKernel>(std::move(spec)), std::array{left, right}, order);
  }

 private:
  Axes depth_last(const Value& value) const {
    if (value.stride(depth_.id) == 1) return {};
    Axes order = value.order();
    std::ranges::stable_partition(order, [&](const Axis& axis) { return axis.id != depth_.id; });
    return order;
  }

  Axes own_axes_last(const Value& value, const Value& other) const {
    Axes order = value.order();
    std::ranges::stable_sort(order, {}, [&](const Axis& axis) {
      if (axis.id == depth_.id) return 1;
      return other.has(axis.id) ? 0 : 2;
    });
    return order;
  }

  /// A copy costs nothing if it is made at an earlier stage.
  double copy_cycles(const Value& value, const Axes& order) const {
    if (order.empty() || graph_.node_of(value).stage < stage_) return 0;
    return 40 + 0.6 * static_cast<double>(cells_in(order));
  }

  double product_cycles(const Method& method) const {
    const auto rows = static_cast<double>(method.rows.size);
    if (method.form == ProductForm::Dots) {
      const double per_vector = method.rows.size < 4 ? 3 : 1;
      return 20 + rows * (5 + per_vector * static_cast<double>(divide_up(depth_.size, lanes_)));
    }
    // Two multiplications start in each cycle, if there are eight sums to work on.
    const auto vectors = static_cast<double>(divide_up(method.columns.size, lanes_));
    const double sums = std::min(8.0, std::min(rows, 6.0) * vectors);
    const double loads = method.form == ProductForm::Lanes || rows < 4 ? 0.2 : 0;
    return 30 + rows * vectors * (1 + static_cast<double>(depth_.size) * (4 / sums + loads));
  }

  void consider(Method method) {
    const auto as_copied = [](const Value& value, const Axes& order) {
      return order.empty() ? value : Value{.axes = packed(order)};
    };
    method.outer =
        runs_of(as_copied(method.left, method.left_order), as_copied(method.right, method.right_order),
                [&](const Axis& axis) { return axis.id != depth_.id; });
    if (method.form != ProductForm::Dots) {
      const std::int64_t left_stride = method.form == ProductForm::Lanes ? 1 : 0;
      method.columns =
          take_best(method.outer, [&](const Run& run) { return run.right == 1 && run.left == left_stride; });
      if (method.columns.size == 1) return;
    }
    method.rows = take_best(
        method.outer, [&](const Run& run) { return method.form == ProductForm::Dots || run.right == 0; });
    method.cycles = product_cycles(method);
    for (const Run& run : method.outer) method.cycles *= static_cast<double>(run.size);
    method.cycles +=
        copy_cycles(method.left, method.left_order) + copy_cycles(method.right, method.right_order);
    if (method.cycles < best_.cycles) best_ = std::move(method);
  }

  /// Weights that many products read are laid out as the kernel reads them: one panel after another.
  std::int64_t panel_columns(const Value& right) const {
    const std::int64_t width = (best_.rows.size < 4 ? 8 : 2) * lanes_;
    constexpr std::int64_t kCellsInFirstCache = 4096;
    const bool pays = best_.form == ProductForm::Matrix && graph_.node_of(right).stage == Stage::Constant &&
                      stage_ != Stage::Constant && best_.columns.size * depth_.size > kCellsInFirstCache;
    return pays && best_.columns.size > width ? width : 0;
  }

  Value cut_into_panels(Value right, std::int64_t width) {
    const std::int64_t columns = best_.columns.size;
    std::erase_if(right.axes, [&](const Axis& axis) { return contains(best_.columns.axes, axis.id); });
    Axes order = right.order();
    std::erase_if(order, [&](const Axis& axis) { return axis.id == depth_.id; });
    const Axis within{graph_.new_axis(), width, 1};
    const Axis panels{graph_.new_axis(), divide_up(columns, width), 1};
    order.insert(order.end(), {panels, depth_, within});
    right.step(within);

    // Weights that several products share are packed once.
    std::vector<std::int64_t> key{INT64_MIN, right.node, right.offset, columns};
    for (const Axis& axis : order) key.insert(key.end(), {axis.size, right.stride(axis.id)});
    const auto [known, is_new] = graph_.derived().try_emplace(std::move(key));
    if (is_new) {
      std::vector<Piece> pieces{{right, columns / width}};
      pieces.front().value.step({panels.id, columns / width, width});
      right.offset += columns - width;
      if (columns % width != 0) pieces.push_back({right});
      known->second = concatenate_in_order(graph_, pieces, panels.id, order).node;
    }
    return {known->second, 0, packed(order)};
  }

  Graph& graph_;
  Axis depth_;
  ElementType type_;
  Stage stage_;
  std::int64_t lanes_;
  Method best_;
};

/// Makes the axes, in their order, one axis with the first one's id. Copies the value if need be.
Value merge_axes(Graph& graph, Value value, const Axes& axes) {
  const auto is_merged = [&](const Axis& axis) { return contains(axes, axis.id); };
  const auto has_gap = [&](const Axis& outer, const Axis& inner) {
    return value.stride(outer.id) != inner.size * value.stride(inner.id);
  };
  if (std::ranges::adjacent_find(axes, has_gap) != axes.end()) {
    Axes order = value.order();
    std::erase_if(order, is_merged);
    order.insert(order.end(), axes.begin(), axes.end());
    value = arrange(graph, value, order);
  }
  const Axis merged{axes.front().id, cells_in(axes), value.stride(axes.back().id)};
  std::erase_if(value.axes, is_merged);
  value.step(merged);
  return value;
}

}  // namespace

Value contract(Graph& graph, Value left, Value right, const Axes& axes) {
  // The operand that changes more often decides the order of the terms, so that it is not the one copied.
  if (graph.node_of(right).stage > graph.node_of(left).stage) std::swap(left, right);
  Axes shared = left.order();
  std::erase_if(shared, [&](const Axis& axis) { return !contains(axes, axis.id) || !right.has(axis.id); });
  Axes rest = axes;
  std::erase_if(rest, [&](const Axis& axis) { return contains(shared, axis.id); });
  const Value sums =
      shared.empty() ? cellwise(graph, ir::BinaryOp::Mul, graph.type_of(left), std::array{left, right})
                     : Contraction(graph, merge_axes(graph, left, shared), merge_axes(graph, right, shared),
                                   {shared.front().id, cells_in(shared)})
                           .build();
  return reduce(graph, sums, ir::Aggregator::Sum, rest);
}

}  // namespace onnx2expr::eval
