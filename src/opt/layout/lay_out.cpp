#include <algorithm>

#include "ir/typical_sizes.hpp"
#include "ir/walk.hpp"
#include "opt/forms.hpp"
#include "opt/layout/order_hints.hpp"
#include "opt/layout/placed.hpp"
#include "opt/passes.hpp"

namespace onnx2expr::opt {

std::string name_in(const Names& frame, const std::string& name) {
  return ir::axis_name(static_cast<int>(std::ranges::find(frame, name) - frame.begin()),
                       static_cast<int>(frame.size()));
}

Expr Placed::within(const Names& frame) const {
  Names names;
  for (const std::string& name : order) names.push_back(name_in(frame, name));
  return ir::rename_all(value, names);
}

namespace {

Type type_in(const Names& frame, const Type& type) {
  ir::Dimensions dimensions = type.dimensions();
  for (auto& [name, size] : dimensions) name = name_in(frame, name);
  return {type.cell(), std::move(dimensions)};
}

/// Builds each value in every promising order, and keeps the cheapest.
class Layout {
 public:
  Layout(Dataflow& flow, const Target& target) : target_(target) {
    const std::vector<Expr> roots = flow.root_values();
    const std::vector<Expr> order = schedule(roots);
    hints_ = order_hints(roots, order);
    Images images;
    for (const Expr value : order) images[value] = (placed_[value] = place(value)).value;
    adopt(flow, order, images, [&](Expr root) { return as_written(root); });
  }

 private:
  Expr as_written(Expr value) const {
    return ir::rename_all(placed_.at(value).value, placed_.at(value).order);
  }

  Placed place(Expr value) {
    if (value.operands().empty()) return {value, value.type().names()};
    if (value.is(Kind::Rename)) return renamed(value);
    std::vector<Expr> known;
    for (const Expr input : inputs_of(value)) known.push_back(placed_.at(input).value);
    return cheapest(value, spellings(value), known);
  }

  Placed renamed(Expr value) const {
    Placed result = placed_.at(value[0]);
    for (std::string& name : result.order) name = value.names()[value[0].type().axis_of(name)];
    return result;
  }

  Placed cheapest(Expr value, const std::vector<Placed>& spellings, const std::vector<Expr>& known) {
    if (spellings.size() == 1) return spellings[0];
    const Hint& hint = hints_[value];
    const double penalty = hint.passes * target_.cellwise_cost(value.type().dense_part()) *
                           ir::typical_rows(value) * target_.runs_per_document(value);
    const auto cost = [&](const Placed& spelling) {
      const bool follows_hint =
          std::is_permutation(hint.first.begin(), hint.first.end(), spelling.order.begin());
      return target_.cost_above(spelling.value, known) + (follows_hint ? 0 : penalty);
    };
    std::vector<double> costs(spellings.size());
    std::ranges::transform(spellings, costs.begin(), cost);
    return spellings[std::ranges::min_element(costs) - costs.begin()];
  }

  std::vector<Placed> spellings(Expr value) {
    if (const auto view = value.is_scalar() ? std::nullopt : as_view(value)) return of_view(value, *view);
    if (value.is(Kind::Contraction))
      return product_spellings(placed_.at(value[0]), placed_.at(value[1]), value.names());
    if (value.is(Kind::Peek)) return of_peek(value);
    if (value.is(Kind::Reduce)) return of_reduce(value);
    if (!is_cellwise(value) && !value.is(Kind::Concat) && !value.is(Kind::If) && !value.is(Kind::Merge)) {
      std::vector<Expr> inputs = inputs_of(value);
      for (Expr& input : inputs) input = as_written(input);
      if (!value.is(Kind::Generate) || has_open_tensors(value))
        return {{with_inputs(value, inputs), value.type().names()}};
      return {of_generate(value)};
    }
    std::vector<Placed> results;
    for (const Names& frame : frames_for(value)) {
      std::vector<Expr> inputs = inputs_of(value);
      for (Expr& input : inputs) input = placed_.at(input).within(frame);
      const bool is_concat = value.is(Kind::Concat);
      results.push_back({is_concat ? ir::concat(inputs[0], inputs[1], name_in(frame, value.name()))
                                   : with_inputs(value, inputs),
                         frame});
    }
    return results;
  }

  /// The orders that keep an input's own, with what it lacks before or after.
  std::vector<Names> frames_for(Expr value) {
    std::vector<Names> frames;
    const auto add = [&](const Names& frame) {
      if (!std::ranges::contains(frames, frame)) frames.push_back(frame);
    };
    const Names all = value.type().names();
    for (const Expr input : inputs_of(value)) {
      if (input.is_scalar() || (value.uses_features() && !input.uses_features() && value.type().rank() == 1))
        continue;
      const Names& own = placed_.at(input).order;
      add(united(outside(all, input.type()), own));
      add(united(own, all));
    }
    if (frames.empty() || inputs_of(value).size() > 1)
      add(united(hints_[value].first, frames.empty() ? all : frames[0]));
    return frames;
  }

  std::vector<Placed> of_reduce(Expr value) const {
    const Placed& input = placed_.at(value[0]);
    Names names;
    for (const std::string& name : value.names()) names.push_back(name_in(input.order, name));
    const Expr cells = input.within(input.order);
    std::vector<Placed> results{
        {ir::reduce(cells, value.aggregator(), names), within(input.order, value.type())}};
    // Vespa vectorizes a reduction only if its result is a tensor.
    if (value.is_scalar() && cells.type().is_dense() &&
        (value.is(Aggregator::Max) || value.is(Aggregator::Min))) {
      const Expr one = ir::fill(value.pool(), Type(CellType::Float, {{"A", 1}}), 1);
      results.push_back(
          {ir::peek(ir::reduce(cells * one, value.aggregator(), names), {{"A", value.pool().number(0)}}),
           {}});
    }
    return results;
  }

  Expr peek_in(const Names& frame, Expr peek, std::span<const Expr> indices) const {
    ir::Address address;
    for (const std::string& name : peek.names())
      address.emplace_back(name_in(frame, name), indices[address.size()]);
    return ir::peek(placed_.at(peek[0]).within(frame), std::move(address));
  }

  std::vector<Placed> of_peek(Expr value) const {
    std::vector<Expr> indices;
    for (const Expr index : value.operands().subspan(1)) indices.push_back(placed_.at(index).value);
    const Placed& source = placed_.at(value[0]);
    // A table that is read row by row keeps each row together.
    const bool has_own_order = value[0].uses_features() || value.is_scalar();
    const Names frame = has_own_order ? source.order : united(value.names(), source.order);
    return {{peek_in(frame, value, indices), within(frame, value.type())}};
  }

  /// Any order costs the same for a body that runs once for each cell.
  Placed of_generate(Expr value) {
    const Names frame = united(hints_[value].first, value.type().names());
    const Expr body = rebuild_body(value[0], [&](Expr node, std::span<const Expr> operands) {
      if (node.is_closed()) return placed_.at(node).value;
      if (node.is(Kind::Index)) return node.pool().index(name_in(frame, node.name()));
      return node.is(Kind::Peek) ? peek_in(placed_.at(node[0]).order, node, operands.subspan(1))
                                 : ir::with_operands(node, operands);
    });
    const Type type = type_in(frame, value.type());
    // Filling by a multiplication is vectorized, and a generate's body is not.
    const bool is_run_time_fill = body.is_closed() && body.uses_features() && type.cell() <= CellType::Float;
    return {is_run_time_fill ? ir::fill(value.pool(), type, 1) * body : ir::generate(type, body), frame};
  }

  std::vector<Placed> of_view(Expr value, const View& view) {
    const Placed& source = placed_.at(view.source);
    std::vector<Expr> indices;
    for (const std::string& name : source.order)
      indices.push_back(view.indices[view.source.type().axis_of(name)]);
    const Names natural = order_of_reading(indices, view.type);
    std::vector<Names> frames{natural};
    if (const Names hinted = united(hints_[value].first, natural); hinted != natural)
      frames.push_back(hinted);

    std::vector<Placed> results;
    for (const Names& frame : frames) {
      ir::Address renaming;
      for (const std::string& name : frame)
        renaming.emplace_back(name, value.pool().index(name_in(frame, name)));
      View placed{source.value, type_in(frame, view.type), indices};
      for (Expr& index : placed.indices) index = ir::substitute_indices(index, renaming);
      if (!value.uses_features()) return {{as_node(placed), frame}};
      for (const Expr spelling : view_spellings(placed)) results.push_back({spelling, frame});
    }
    return results;
  }

  const Target& target_;
  std::unordered_map<Expr, Hint> hints_;
  std::unordered_map<Expr, Placed> placed_;
};

}  // namespace

void lay_out(Dataflow& flow, const Target& target) { const Layout layout(flow, target); }

}  // namespace onnx2expr::opt
