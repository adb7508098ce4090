#include "opt/masks/rows.hpp"

#include <algorithm>
#include <utility>

#include "opt/forms.hpp"

namespace onnx2expr::opt {
namespace {

using Cut = std::function<Expr(const Rows&)>;

constexpr std::size_t kMostValues = 256;

Type resized(const Rows& rows, std::int64_t count) {
  ir::Dimensions dimensions = rows.value.type().dimensions();
  dimensions[rows.value.type().axis_of(rows.dimension)].size = count;
  return {rows.value.type().cell(), std::move(dimensions)};
}

/// The source of a view or a peek, cut along the one dimension that the row's index picks from.
Expr cut_source(const Rows& rows, Expr source, const Names& names, std::span<const Expr> indices,
                const Cut& cut) {
  const Expr own = source.pool().index(rows.dimension);
  if (!source.type().is_dense() || std::ranges::count(indices, own) != 1) return {};
  const Rows read{source, names[std::ranges::find(indices, own) - indices.begin()]};
  return read.count() == rows.count() ? cut(read) : Expr();
}

Expr view_with_rows(const Rows& rows, std::int64_t count, const Cut& cut) {
  const Expr view = rows.value;
  const std::span<const Expr> indices = view.operands().subspan(1);
  const auto readers = std::ranges::count_if(
      indices, [&](Expr index) { return std::ranges::contains(index.free_indices(), rows.dimension); });
  if (readers > 1) return {};
  const Expr source =
      readers == 0 ? view[0] : cut_source(rows, view[0], view[0].type().names(), indices, cut);
  return source ? ir::view(resized(rows, count), source, indices) : Expr();
}

Expr generate_with_rows(const Rows& rows, std::int64_t count, const Cut& cut) {
  const Expr own = rows.value.pool().index(rows.dimension);
  if (rows.value[0] == own || has_open_tensors(rows.value)) return {};
  bool uses_position = false;
  const Expr body = rebuild_body(rows.value[0], [&](Expr node, std::span<const Expr> given) {
    if (node.is_closed()) return node;
    std::vector<Expr> operands(std::from_range, given);
    if (std::ranges::contains(given, own)) {
      const Expr source =
          node.is(Kind::Peek) ? cut_source(rows, node[0], node.names(), given.subspan(1), cut) : Expr();
      uses_position |= !source;
      if (source) operands[0] = source;
    }
    return ir::with_operands(node, operands);
  });
  return uses_position ? Expr() : ir::generate(resized(rows, count), body);
}

bool keeps_rows_apart(const Rows& rows) {
  const Expr value = rows.value;
  if (value.is(Kind::Concat)) return value.name() != rows.dimension;
  return is_cellwise(value) || value.is(Kind::Reduce) || value.is(Kind::Extreme) ||
         value.is(Kind::Contraction) || value.is(Kind::Softmax) || value.is(Kind::Peek);
}

}  // namespace

std::int64_t Rows::count() const {
  if (value.type().has(dimension)) return value.type().size_of(dimension);
  return value[value[0].type().has(dimension) ? 0 : 1].type().size_of(dimension);
}

Expr with_rows(const Rows& rows, std::int64_t count, const Cut& cut) {
  const Expr value = rows.value;
  if (value.is(Kind::Generate)) return generate_with_rows(rows, count, cut);
  std::vector<Expr> inputs = inputs_of(value);
  if (!std::ranges::all_of(inputs, [](Expr input) { return input.type().is_dense(); })) return {};
  if (value.is(Kind::View)) return view_with_rows(rows, count, cut);
  if (value.is(Kind::Rename)) {
    const auto axis = std::ranges::find(value.names(), rows.dimension) - value.names().begin();
    return ir::rename_all(cut({value[0], value[0].type().names()[axis]}), value.names());
  }
  if (!keeps_rows_apart(rows)) return {};
  for (Expr& input : inputs) {
    if (input.type().has(rows.dimension)) input = cut({input, rows.dimension});
  }
  return with_inputs(value, inputs);
}

RowGraph row_graph(const Rows& top) {
  RowGraph graph;
  for (std::vector<Rows> pending{top}; !pending.empty();) {
    const Rows rows = std::move(pending.back());
    pending.pop_back();
    if (graph.contains(rows)) continue;
    if (graph.size() == kMostValues) return {};
    auto& entry = graph[rows];
    std::vector<Rows> inputs;
    const auto note = [&](const Rows& input) { return inputs.emplace_back(input).value; };
    if (feature_behind(rows.value) || !with_rows(rows, rows.count(), note)) continue;
    pending.append_range(inputs);
    entry = std::move(inputs);
  }
  return graph;
}

Expr feature_behind(Expr value) {
  const auto keeps_cells = [](Expr step) {
    const bool may_keep = step.is(Aggregator::Sum) || step.is(Kind::Peek) || step.is(Kind::View);
    return may_keep && step[0].type().is_dense() && step[0].type().cell_count() == step.type().cell_count();
  };
  while (keeps_cells(value)) value = value[0];
  return value.is(Kind::Feature) ? value : Expr();
}

std::vector<Expr> parts_between(const Rows& rows, std::int64_t begin, std::int64_t end) {
  std::vector<Expr> parts;
  for (std::vector<std::pair<Expr, std::int64_t>> pending{{rows.value, 0}}; !pending.empty();) {
    const auto [part, start] = pending.back();
    pending.pop_back();
    const std::int64_t size = part.type().size_of(rows.dimension);
    const std::int64_t first = std::max(begin, start);
    const std::int64_t count = std::min(end, start + size) - first;
    if (count == size) {
      parts.push_back(part);
    } else if (count > 0 && part.is(Kind::Concat) && part.name() == rows.dimension) {
      pending.emplace_back(part[1], start + part[0].type().size_of(rows.dimension));
      pending.emplace_back(part[0], start);
    } else if (count > 0) {
      parts.push_back(slice(part, rows.dimension, first - start, count));
    }
  }
  return parts;
}

Expr first_rows(const Rows& rows, std::int64_t count) {
  const Type type = resized(rows, count);
  const Expr joined = concat_all(parts_between(rows, 0, count), rows.dimension);
  return broadcast(ir::cell_cast(joined, type.cell()), type);
}

}  // namespace onnx2expr::opt
