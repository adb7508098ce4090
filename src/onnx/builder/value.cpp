#include "onnx/builder/value.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "eval/evaluator.hpp"
#include "ir/walk.hpp"
#include "onnx/builder/builder.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/numerals.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/value_state.hpp"
#include "onnx/builder/wide.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::graph {

ir::CellType cell_type(ElementType type, const Range& range) {
  const bool needs_double =
      is_floating(type) ? type == ElementType::Double : range.magnitude() > kExactInFloat;
  return needs_double ? ir::CellType::Double : ir::CellType::Float;
}

std::optional<double> uniform_number(Expr expression) {
  const Expr cell = expression.is(ir::Kind::Generate) ? expression[0] : expression;
  return cell.is(ir::Kind::Number) ? std::optional(cell.number()) : std::nullopt;
}

const Value::State& Value::tensor_state() const {
  if (!state_) invalid("expected a tensor, but found no value");
  if (state_->items) invalid("expected a tensor, but found a sequence");
  return *state_;
}

Builder& Value::builder() const { return *(is_sequence() ? *state_ : tensor_state()).builder; }
Expr Value::compact() const { return tensor_state().expression; }

Expr Value::expr() const {
  if (empty() || !has_variable_axis(shape())) return compact();
  const ir::Type all = ir::Type::positional(cell_type(type(), range()), shape());
  const Expr cells = spread(*this, axes_between(0, rank()));
  const ir::Type units = all.without(cells.type().names());
  return units.is_scalar() ? cells : cells * ir::fill(cells.pool(), units, 1);
}

Value Value::with_expr(ElementType type, Expr expression, const Range& range) const {
  return builder().wrap(type, shape(), expression, range);
}

std::int64_t Value::size(std::int64_t axis) const {
  const std::int64_t size = shape()[this->axis(axis)];
  if (is_variable(size))
    unsupported("it needs a fixed size along axis {} of {}", this->axis(axis), to_string(shape()));
  return size;
}

ElementType Value::type() const { return tensor_state().type; }
const Shape& Value::shape() const { return tensor_state().shape; }
int Value::axis(std::int64_t axis) const { return normalize_axis(axis, rank()); }
const Range& Value::range() const { return tensor_state().range; }
const std::vector<std::string>& Value::labels() const { return tensor_state().labels; }

Value Value::within(double low, double high) const {
  if (empty()) return *this;
  return with_expr(type(), compact(),
                   Range::between(std::max(low, range().low), std::min(high, range().high)));
}

bool Value::is_constant() const {
  return empty() || (!compact().uses_features() && !has_variable_axis(shape()));
}

const Tensor& Value::constant() const {
  const State& state = tensor_state();
  if (state.cells) return *state.cells;
  if (!is_constant()) throw NotConstant{expr()};
  if (empty()) return state.cells.emplace(type(), shape());
  for (const Expr node : ir::postorder({&state.expression, 1})) {
    if (node.type().cell_count() <= limits::kCells) continue;
    fail(ErrorKind::Limit,
         "a constant of shape {} is past the limit of {} cells. Give the model smaller sizes",
         to_string(node.type().shape()), limits::kCells);
  }
  if (!is_held(*this)) return state.cells.emplace(cells_of(digits_of(*this), type()));
  const std::optional<double> number = uniform();
  const Tensor cells = number && size() == 1 ? Tensor::from_doubles(ElementType::Double, {}, {*number})
                                             : eval::evaluate(expr());
  if (type() != ElementType::String) return state.cells.emplace(cells.cast(type()).reshaped(shape()));
  if (is_numerals(*this)) refuse_numerals();
  if (labels().empty()) unsupported("the text of a computed string is not known; make it an initializer");
  std::vector<std::string> strings;
  for (const std::int64_t position : cells.to_int64s()) strings.push_back(labels().at(position));
  return state.cells.emplace(Tensor::from_strings(shape(), std::move(strings)));
}

std::optional<double> Value::uniform() const {
  // Integers that differ can have one double.
  const auto varies = [](const Value& digit) { return !digit.uniform(); };
  const std::optional<Digits>& digits = wide() != nullptr && !wide()->is_held ? wide()->digits : std::nullopt;
  if (empty() || (digits && std::ranges::any_of(*digits, varies))) return std::nullopt;
  return uniform_number(compact());
}

const Wide* Value::wide() const { return tensor_state().wide.get(); }

Value Value::with_wide(std::shared_ptr<const Wide> wide) const {
  if (wide.get() == this->wide()) return *this;
  auto state = std::make_shared<State>(tensor_state());
  state->wide = std::move(wide);
  return Value(std::move(state));
}

Value Value::with_labels(std::vector<std::string> labels) const {
  if (labels == this->labels()) return *this;
  auto state = std::make_shared<State>(tensor_state());
  state->labels = std::move(labels);
  return Value(std::move(state));
}

bool Value::is_sequence() const { return state_ && state_->items; }

const Values& Value::items() const {
  if (!state_ || !state_->items)
    invalid("expected a sequence, but found {}", state_ ? "a tensor" : "no value");
  return *state_->items;
}

int normalize_axis(std::int64_t axis, int rank) {
  check(axis >= -rank && axis < rank, "axis {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Integers normalize_axes(const Integers& axes, int rank) {
  check(std::ssize(axes) <= limits::kRank, "expected at most {} axes, but found {}", limits::kRank,
        axes.size());
  Integers positions;
  for (const std::int64_t axis : axes) {
    const int position = normalize_axis(axis, rank);
    if (std::ranges::contains(positions, position))
      invalid("the axes {} name axis {} twice", to_string(axes), position);
    positions.push_back(position);
  }
  return positions;
}

Integers axes_between(int first, int end) {
  Integers axes(std::max(end - first, 0));
  std::ranges::iota(axes, first);
  return axes;
}

}  // namespace onnx2expr::graph
