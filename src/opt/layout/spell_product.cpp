#include <algorithm>
#include <array>

#include "opt/forms.hpp"
#include "opt/layout/placed.hpp"

namespace onnx2expr::opt {
namespace {

Names among(const Names& names, const Names& others, bool wanted) {
  Names kept = names;
  std::erase_if(kept, [&](const std::string& name) { return std::ranges::contains(others, name) != wanted; });
  return kept;
}

std::int64_t size_in(const Placed& placed, const std::string& name) {
  const auto axis = std::ranges::find(placed.order, name) - placed.order.begin();
  return placed.value.type().dimensions()[axis].size;
}

/// Multiplies and sums with the dimensions in the order of `frame`.
Placed in_frame(const Placed& left, const Placed& right, const Names& summed, const Names& frame) {
  Names names;
  for (const std::string& name : summed) names.push_back(name_in(frame, name));
  const Expr first = left.within(frame);
  return {sum_product(first, right.within(frame), names), among(frame, summed, false)};
}

/// A run of dimensions that BLAS takes for one. It goes by the name of the first.
using Group = Names;

Placed flattened(const Placed& factor, const Names& frame, std::span<const Group> groups) {
  Placed flat;
  Shape shape;
  for (const Group& group : groups) {
    if (group.empty() || !std::ranges::contains(factor.order, group[0])) continue;
    flat.order.push_back(group[0]);
    shape.push_back(1);
    for (const std::string& name : group) shape.back() *= size_in(factor, name);
  }
  flat.value = reshape(factor.within(frame), Type::positional(factor.value.type().cell(), shape));
  return flat;
}

Placed as_matrices(const Placed& left, const Placed& right, std::span<const Group> groups,
                   const Group& summed) {
  Names frame;
  Names flat_frame;
  for (const Group& group : groups) {
    frame.append_range(group);
    if (!group.empty()) flat_frame.push_back(group[0]);
  }
  const Placed flat_left = flattened(left, frame, groups);
  Placed product = in_frame(flat_left, flattened(right, frame, groups), {summed[0]}, flat_frame);
  product.order = among(frame, summed, false);
  Shape shape;
  for (const std::string& name : product.order)
    shape.push_back(size_in(std::ranges::contains(left.order, name) ? left : right, name));
  product.value = reshape(product.value, Type::positional(product.value.type().cell(), shape));
  return product;
}

}  // namespace

std::vector<Placed> product_spellings(const Placed& left, const Placed& right, const Names& summed) {
  std::vector<Placed> spellings{
      in_frame(left, right, summed, united(left.order, right.order)),
      in_frame(left, right, summed, united(right.order, left.order)),
      in_frame(left, right, summed, united(among(left.order, right.order, false), right.order)),
      in_frame(left, right, summed, united(among(right.order, left.order, false), left.order))};
  const Names shared = among(left.order, right.order, true);
  if (!left.value.type().is_dense() || !right.value.type().is_dense()) {
    for (const Names& all : {united(left.order, right.order), united(right.order, left.order)})
      spellings.push_back(in_frame(left, right, summed, united(among(all, summed, false), all)));
    return spellings;
  }
  if (!among(summed, shared, false).empty()) return spellings;

  // BLAS wants the batch first, then rows, columns and the summed dimension in any order.
  const Placed& leader = right.value.when_known() > left.value.when_known() ? right : left;
  const Group inner = among(leader.order, summed, true);
  std::vector<Group> groups;
  for (const std::string& name : among(among(leader.order, shared, true), summed, false))
    groups.push_back({name});
  std::array<Group, 3> last{inner, among(left.order, shared, false), among(right.order, shared, false)};
  std::ranges::sort(last);
  do {
    std::vector<Group> all = groups;
    all.append_range(last);
    spellings.push_back(as_matrices(left, right, all, inner));
  } while (std::ranges::next_permutation(last).found);
  return spellings;
}

}  // namespace onnx2expr::opt
