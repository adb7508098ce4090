#include <algorithm>
#include <ranges>

#include "ir/walk.hpp"
#include "opt/forms.hpp"
#include "opt/index_formula.hpp"
#include "opt/passes.hpp"
#include "tensor/cells.hpp"

namespace onnx2expr::opt {
namespace {

struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool operator==(const Span&) const = default;
};

/// The positions wanted along each dimension of a value, by name.
using Box = std::map<std::string, Span>;

/// The whole type, less what `limits` says about its dimensions.
Box box_of(const Type& type, const Box& limits = {}) {
  Box box;
  // A mapped value is always whole.
  for (const auto& [name, size] : type.is_dense() ? type.dimensions() : ir::Dimensions())
    box[name] = limits.contains(name) ? limits.at(name) : Span{0, size};
  return box;
}

Type type_of(const Box& box, CellType cell) {
  ir::Dimensions dimensions;
  for (const auto& [name, span] : box) dimensions.push_back({name, span.end - span.begin});
  return {cell, std::move(dimensions)};
}

Expr shifted(Expr index, std::int64_t distance) {
  return distance == 0 ? index : index + static_cast<double>(distance);
}

/// The part `wanted` of a value that holds the part `held`.
Expr part_of(Expr value, const Box& held, const Box& wanted) {
  if (held == wanted) return value;
  std::vector<Expr> indices;
  for (const auto& [name, span] : wanted)
    indices.push_back(shifted(value.pool().index(name), span.begin - held.at(name).begin));
  return ir::view(type_of(wanted, value.type().cell()), value, indices);
}

/// Gives the part of an input that a value needs. The first walk only notes these, and the second builds
/// them.
using Fetch = std::function<Expr(Expr input, const Box& part)>;
/// Gives a cropped input that holds at least the part, with the part that it does hold.
using Reach = std::function<std::pair<Expr, Box>(Expr input, const Box& part)>;

/// Crops a source to what the address reads at the positions of `domain`, and to `part` along its other
/// dimensions. Moves the address to suit.
std::pair<Expr, Box> reach_by(Expr source, ir::Address& address, const Type& domain, Box part,
                              const Reach& reach) {
  part = box_of(source.type(), part);
  for (const auto& [name, index] : address) {
    const auto table = tabulate(index, domain);
    if (!table || !table->is_within(part[name].end)) continue;
    const auto [lowest, highest] = std::ranges::minmax(table->values);
    part[name] = {lowest, highest + 1};
  }
  auto [cropped, held] = reach(source, part);
  for (auto& [name, index] : address) index = shifted(index, -held.extract(name).mapped().begin);
  return {cropped, held};
}

Expr cropped_peek(Expr peek, std::span<const Expr> indices, const Type& domain, const Box& part,
                  const Reach& reach) {
  ir::Address address = ir::address_of(peek.names(), indices);
  const auto [source, held] = reach_by(peek[0], address, domain, part, reach);
  return part_of(ir::peek(source, std::move(address)), held, box_of(peek.type(), part));
}

Expr cropped_view(Expr view, const Box& box, const Reach& reach) {
  const Type type = type_of(box, view.type().cell());
  ir::Address shifts;
  for (const auto& [name, span] : box)
    shifts.emplace_back(name, shifted(view.pool().index(name), span.begin));
  ir::Address address = ir::address_of(view[0].type().names(), view.operands().subspan(1));
  for (auto& [name, index] : address) index = ir::substitute_indices(index, shifts);
  const Expr source = reach_by(view[0], address, type, {}, reach).first;
  return ir::view(type, source, std::vector(std::from_range, address | std::views::values));
}

Expr cropped_generate(Expr value, const Box& box, const Fetch& fetch, const Reach& reach) {
  const Type type = type_of(box, value.type().cell());
  return ir::generate(type, rebuild_body(value[0], [&](Expr node, std::span<const Expr> operands) {
                        // A tensor is fetched by the peeks that read it.
                        if (node.is_closed()) return node.is_scalar() ? fetch(node, {}) : node;
                        if (node.is(Kind::Index)) return shifted(node, box.at(node.name()).begin);
                        if (!node.is(Kind::Peek)) return ir::with_operands(node, operands);
                        return cropped_peek(node, operands.subspan(1), type, {}, reach);
                      }));
}

Expr cropped_concat(Expr value, const Box& box, const Fetch& fetch) {
  const std::string& name = value.name();
  const std::int64_t seam = value[0].type().size_of(name);
  const auto side = [&](Expr input, std::int64_t offset) {
    Box part = box;
    part[name] = {std::max<std::int64_t>(box.at(name).begin - offset, 0),
                  std::min(box.at(name).end - offset, input.type().size_of(name))};
    return fetch(input, box_of(input.type(), part));
  };
  const Type type = type_of(box, value.type().cell());
  if (box.at(name).end <= seam) return broadcast(side(value[0], 0), type);
  if (box.at(name).begin >= seam) return broadcast(side(value[1], seam), type);
  const Expr left = side(value[0], 0);
  return ir::concat(left, side(value[1], seam), name);
}

Expr cropped_literal(Expr value, const Box& box, const Fetch& fetch) {
  std::vector<Expr> cells;
  const std::vector<std::int64_t> strides = strides_of(value.type().shape());
  for (std::int64_t cell = 0; cell < value.type().cell_count(); ++cell) {
    const bool is_wanted = std::ranges::all_of(box, [&](const auto& entry) {
      const std::int64_t position =
          cell / strides[value.type().axis_of(entry.first)] % value.type().size_of(entry.first);
      return position >= entry.second.begin && position < entry.second.end;
    });
    if (is_wanted) cells.push_back(fetch(value[cell], {}));
  }
  return ir::literal(type_of(box, value.type().cell()), cells);
}

/// Whether a part of the value can be had for less than the whole.
bool is_divisible(Expr value) {
  if (value.is(Kind::Generate)) return !has_open_tensors(value);
  return !value.operands().empty() && !value.is(Kind::CellOrder) && !ir::meets_mapped(value);
}

Expr cropped(Expr value, const Box& box, const Reach& reach) {
  const Fetch fetch = [&](Expr input, const Box& part) {
    const auto [source, held] = reach(input, part);
    return part_of(source, held, part);
  };
  if (ir::meets_mapped(value)) {
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = fetch(input, box_of(input.type()));
    return with_inputs(value, inputs);
  }
  if (value.is(Kind::Generate) && is_divisible(value)) return cropped_generate(value, box, fetch, reach);
  if (value.is(Kind::View)) return cropped_view(value, box, reach);
  if (value.is(Kind::Concat)) return cropped_concat(value, box, fetch);
  if (value.is(Kind::Literal)) return cropped_literal(value, box, fetch);
  std::vector<Expr> inputs = inputs_of(value);
  if (value.is(Kind::Peek)) {
    for (Expr& index : std::span(inputs).subspan(1)) index = fetch(index, {});
    return cropped_peek(value, std::span(inputs).subspan(1), {}, box, reach);
  }
  Box limits = is_divisible(value) ? box : Box();
  if (value.is(Kind::Rename)) {
    limits.clear();
    for (std::size_t axis = 0; axis < value.names().size(); ++axis) {
      limits[value[0].type().dimensions()[axis].name] = box.at(value.names()[axis]);
    }
  }
  if (value.is(Kind::Softmax))
    std::erase_if(limits,
                  [&](const auto& limit) { return std::ranges::contains(value.names(), limit.first); });
  for (Expr& input : inputs) input = fetch(input, box_of(input.type(), limits));
  const Expr result = with_inputs(value, inputs);
  return value.is(Kind::Softmax) ? part_of(result, box_of(value.type(), limits), box) : result;
}

}  // namespace

void crop(Dataflow& flow, const Target& /*target*/) {
  const std::vector<Expr> roots = flow.root_values();
  const std::vector<Expr> order = schedule(roots);
  std::unordered_map<Expr, Box> boxes;
  const Reach note = [&](Expr input, const Box& part) {
    Box& box = boxes.try_emplace(input, is_divisible(input) ? part : box_of(input.type())).first->second;
    for (auto& [name, span] : box)
      span = {std::min(span.begin, part.at(name).begin), std::max(span.end, part.at(name).end)};
    return std::pair(input, box_of(input.type()));
  };
  for (const Expr root : roots) note(root, box_of(root.type()));
  for (auto value = order.rbegin(); value != order.rend(); ++value) {
    if (boxes.contains(*value)) cropped(*value, Box(boxes.at(*value)), note);
  }

  Images images;
  const Reach build = [&](Expr input, const Box&) { return std::pair(images.at(input), boxes.at(input)); };
  for (const Expr value : order) {
    if (boxes.contains(value)) images[value] = cropped(value, boxes.at(value), build);
  }
  adopt(flow, order, images, [&](Expr root) { return images.at(root); });
}

}  // namespace onnx2expr::opt
