#include "onnx/builder/variable_axes.hpp"

#include <algorithm>

#include "ir/walk.hpp"
#include "onnx/builder/checks.hpp"

namespace onnx2expr::graph {

std::int64_t VariableAxes::add(ir::Pool& pool) {
  const std::int64_t size = kVariableSize - std::ssize(axes_);
  const auto stand_in = [&](std::string_view what, const Shape& shape) {
    return pool.feature(text("#{}{}", what, axes_.size()), ir::Type::positional(ir::CellType::Float, shape));
  };
  axes_.push_back({.length = stand_in("length", {}),
                   .ones = stand_in("ones", {size}),
                   .positions = stand_in("positions", {size}),
                   .same_as = size});
  return size;
}

std::vector<std::int64_t> VariableAxes::sizes() const {
  std::vector<std::int64_t> sizes(std::ranges::count(axes_, 0, &VariableAxis::parent));
  std::ranges::generate(sizes, [next = kVariableSize]() mutable { return next--; });
  return sizes;
}

bool VariableAxes::has_selection(const Shape& shape) {
  return std::ranges::any_of(shape, [&](std::int64_t size) { return is_selection(size); });
}

std::int64_t VariableAxes::add_selection(VariableAxis selection, ir::Expr mask_source, ir::Expr length) {
  const std::int64_t size = selection.same_as = kVariableSize - std::ssize(axes_);
  if (!selection.is_open) by_mask_source_[mask_source].push_back(size);
  by_length_.try_emplace(length, size);
  axes_.push_back(std::move(selection));
  return size;
}

std::vector<std::int64_t> VariableAxes::selections_from(ir::Expr mask_source) const {
  const auto found = by_mask_source_.find(mask_source);
  return found == by_mask_source_.end() ? std::vector<std::int64_t>() : found->second;
}

std::optional<std::int64_t> VariableAxes::selection_of_length(ir::Expr length) const {
  const auto found = by_length_.find(length);
  return found == by_length_.end() ? std::nullopt : std::optional(found->second);
}

bool VariableAxes::meet(std::int64_t first, std::int64_t second) {
  if (first != second && first != 1 && second != 1 && (is_selection(first) || is_selection(second)))
    unsupported("a length that depends on the data meets another size");
  if (!is_variable(first) || !is_variable(second) || is_selection(first) || is_selection(second))
    return first == second;
  const auto [later, earlier] = std::minmax({first_of_same(first), first_of_same(second)});
  (*this)[later].same_as = earlier;
  return true;
}

std::int64_t VariableAxes::first_of_same(std::int64_t size) {
  while ((*this)[size].same_as != size) size = (*this)[size].same_as;
  return size;
}

void VariableAxes::require_rows(std::int64_t size, std::int64_t count) {
  (*this)[size].shortest = std::max((*this)[size].shortest, count);
}

bool VariableAxes::reads_only_lengths(ir::Expr value) const {
  if (axes_.empty() || axes_[0].parent != 0 || value.uses_mapped()) return false;
  const auto is_other = [&](ir::Expr node) {
    const auto has_length = [&](const VariableAxis& axis) { return axis.parent == 0 && axis.length == node; };
    return node.is(ir::Kind::Feature) && std::ranges::none_of(axes_, has_length);
  };
  return std::ranges::none_of(ir::postorder({&value, 1}, &ir::Expr::uses_features), is_other);
}

}  // namespace onnx2expr::graph
