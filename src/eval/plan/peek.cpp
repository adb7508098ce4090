#include <algorithm>
#include <cmath>

#include "eval/kernels/gather.hpp"
#include "eval/plan/operations.hpp"
#include "eval/plan/schedule.hpp"
#include "ir/strides.hpp"

namespace onnx2expr::eval {
namespace {

/// An index, with the size and the stride of what it picks from.
struct Lookup {
  Value index;
  std::int64_t size = 1;
  std::int64_t stride = 0;
};

/// Constant indices that share axes. Other groups have other axes, so that each gets a small table.
struct Group {
  Axes axes;
  std::vector<Lookup> lookups;
};

/// An offset in the source for each position along a group's axes, or `kMissing`.
using Table = std::vector<std::int64_t>;

bool is_in_range(double index, std::int64_t size) { return index > -1 && index < static_cast<double>(size); }

void add_to_groups(std::vector<Group>& groups, const Lookup& lookup) {
  Group joined{lookup.index.order(), {lookup}};
  std::erase_if(groups, [&](const Group& group) {
    if (std::ranges::none_of(group.axes, [&](const Axis& axis) { return lookup.index.has(axis.id); })) {
      return false;
    }
    for (const Axis& axis : group.axes) {
      if (!contains(joined.axes, axis.id)) joined.axes.push_back(axis);
    }
    joined.lookups.insert(joined.lookups.end(), group.lookups.begin(), group.lookups.end());
    return true;
  });
  // A generate numbers its axes in their order.
  std::ranges::sort(joined.axes, {}, &Axis::id);
  groups.push_back(std::move(joined));
}

Table tabulate(Graph& graph, const Group& group) {
  std::vector<Value> indices;
  std::vector<NodeId> nodes;
  for (const Lookup& lookup : group.lookups) {
    indices.push_back(arrange(graph, convert(graph, lookup.index, ElementType::Double), group.axes));
    nodes.push_back(indices.back().node);
  }
  compute_constants(graph, nodes);
  Table table(static_cast<std::size_t>(cells_in(group.axes)));
  for (std::size_t each = 0; each < indices.size(); ++each) {
    const Lookup& lookup = group.lookups[each];
    const double* index = graph.node_of(indices[each]).stored->cells<double>().data() + indices[each].offset;
    for (std::int64_t& offset : table) {
      const bool is_present = offset != kMissing && is_in_range(*index, lookup.size);
      offset = is_present ? offset + static_cast<std::int64_t>(*index) * lookup.stride : kMissing;
      ++index;
    }
  }
  return table;
}

/// Loops that step through the table's offsets, outermost first; none if it has no such pattern. They have
/// the ids of the group's axes, and an axis may take several: `i % 4` is a loop of stride 0 around one of 1.
std::optional<Axes> loops_of(const Table& table, const Axes& axes) {
  if (std::ranges::find(table, kMissing) != table.end()) return std::nullopt;
  Shape shape;
  for (const Axis& axis : axes) shape.push_back(axis.size);
  const auto strides = ir::strides_in(table, shape);
  if (!strides) return std::nullopt;
  Axes loops;
  for (const auto& [axis, divisor, size, stride] : *strides) {
    if (shape[axis] % (divisor * size) != 0) return std::nullopt;
    loops.insert(std::ranges::find(loops, axes[axis].id, &Axis::id), {axes[axis].id, size, stride});
  }
  return loops;
}

/// The table as an index of stride 1. Moves the source to its lowest offset.
Lookup lookup_in(Graph& graph, const Table& table, const Axes& axes, Value& source) {
  std::int64_t lowest = 0;
  for (const std::int64_t offset : table) lowest = offset == kMissing ? lowest : std::min(lowest, offset);
  source.offset += lowest;
  Tensor cells(ElementType::Int32, {std::ssize(table)});
  std::ranges::transform(table, cells.mutable_cells<std::int32_t>().begin(), [&](std::int64_t offset) {
    return static_cast<std::int32_t>(offset == kMissing ? -1 : offset - lowest);
  });
  return {graph.stored(cells, axes), INT32_MAX, 1};
}

Value gather(Graph& graph, const Value& source, const std::vector<Lookup>& lookups) {
  std::vector<Value> inputs{source};
  GatherKernel::Spec spec{static_cast<std::int64_t>(byte_size(graph.type_of(source)))};
  Axes picked;
  for (const Lookup& lookup : lookups) {
    inputs.push_back(lookup.index);
    spec.indices.push_back({graph.type_of(lookup.index), lookup.size, lookup.stride});
    for (const Axis& axis : lookup.index.order()) {
      if (!contains(picked, axis.id)) picked.push_back(axis);
    }
  }
  // The source's other axes: a run of consecutive cells goes inside the indices' axes, and the rest outside.
  Axes order = source.order();
  std::erase_if(order, [&](const Axis& axis) { return contains(picked, axis.id); });
  Axes run;
  for (; !order.empty() && order.back().stride == spec.run_cells; order.pop_back()) {
    spec.run_cells *= order.back().size;
    run.insert(run.begin(), order.back());
  }
  order.insert(order.end(), picked.begin(), picked.end());
  std::ranges::stable_partition(order, [](const Axis& axis) { return axis.id == kDocuments; });

  spec.nest = Nest(inputs.size());
  std::vector<std::int64_t> strides(inputs.size());
  for (const Axis& axis : order) {
    std::ranges::transform(inputs, strides.begin(),
                           [&](const Value& input) { return input.stride(axis.id); });
    spec.nest.add(axis.size, strides);
  }
  order.insert(order.end(), run.begin(), run.end());
  return graph.computed(graph.type_of(source), configure<GatherKernel>(std::move(spec)), inputs, order);
}

/// Copies a source whose view needs several loops for some axes. `parts` maps each such loop to its axis.
Value copy_in_parts(Graph& graph, const Value& source, const std::vector<std::pair<Axis, AxisId>>& parts) {
  Axes whole;
  for (const Axis& axis : source.axes) {
    const auto is_this = [&](const auto& part) { return part.first.id == axis.id; };
    if (std::ranges::none_of(parts, is_this)) whole.push_back(axis);
  }
  for (const auto& [loop, id] : parts) {
    if (!contains(whole, id)) whole.push_back({id, 1});
    std::ranges::find(whole, id, &Axis::id)->size *= loop.size;
  }
  std::ranges::sort(whole, {}, &Axis::id);
  Axes order;
  for (const Axis& axis : whole) {
    const std::size_t before = order.size();
    for (const auto& [loop, id] : parts) {
      if (id == axis.id) order.push_back(loop);
    }
    if (order.size() == before) order.push_back(axis);
  }
  const Value copy = arrange(graph, source, order);
  return {copy.node, copy.offset, packed(whole)};
}

}  // namespace

Value peek(Graph& graph, Value source, std::span<const Pick> picks) {
  std::vector<Lookup> lookups;
  std::vector<Group> groups;
  for (const Pick& pick : picks) {
    const Lookup lookup{pick.index, pick.size, source.stride(pick.axis)};
    if (graph.node_of(pick.index).stage != Stage::Constant) {
      lookups.push_back(lookup);
    } else if (const auto number = graph.number_of(pick.index)) {
      if (!is_in_range(*number, pick.size)) return graph.number(0);
      source.offset += static_cast<std::int64_t>(*number) * lookup.stride;
    } else {
      add_to_groups(groups, lookup);
    }
  }
  for (const Pick& pick : picks) {
    std::erase_if(source.axes, [&](const Axis& axis) { return axis.id == pick.axis; });
  }

  struct Tabled {
    Table table;
    Axes axes;
    Axes loops;
  };
  std::vector<Tabled> split;
  for (const Group& group : groups) {
    Table table = tabulate(graph, group);
    const std::optional<Axes> loops = loops_of(table, group.axes);
    const auto is_in_source = [&](const Axis& axis) { return source.has(axis.id); };
    if (loops && loops->size() == group.axes.size()) {
      source.offset += table.front();
      for (const Axis& loop : *loops) source.step(loop);
    } else if (loops && std::ranges::none_of(group.axes, is_in_source)) {
      split.push_back({std::move(table), group.axes, *loops});
    } else {
      lookups.push_back(lookup_in(graph, table, group.axes, source));
    }
  }
  if (!lookups.empty()) {
    for (const Tabled& each : split) lookups.push_back(lookup_in(graph, each.table, each.axes, source));
    return gather(graph, source, lookups);
  }
  if (split.empty()) return source;

  std::vector<std::pair<Axis, AxisId>> parts;
  for (const Tabled& each : split) {
    source.offset += each.table.front();
    for (const Axis& loop : each.loops) {
      parts.emplace_back(Axis{graph.new_axis(), loop.size, loop.stride}, loop.id);
      source.step(parts.back().first);
    }
  }
  return copy_in_parts(graph, source, parts);
}

}  // namespace onnx2expr::eval
