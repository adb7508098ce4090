#include "onnx/builder/builder.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "onnx/builder/checks.hpp"
#include "onnx/builder/selections.hpp"
#include "onnx/builder/value_state.hpp"
#include "onnx/builder/wide.hpp"
#include "tensor/cells.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::graph {
namespace {

/// Larger floating constants are weights, whose range nothing needs.
constexpr std::int64_t kMaxScannedFloats = 4096;

Range range_of_cells(const Tensor& tensor) {
  const bool needs_range = is_integer(tensor.element_type()) && byte_size(tensor.element_type()) >= 4;
  return needs_range || tensor.size() <= kMaxScannedFloats ? Range::of_cells(tensor) : Range{};
}

Range narrowed(const Range& range, ElementType type) {
  const Range all = Range::of(type);
  return {std::clamp(range.low, all.low, all.high), std::clamp(range.high, all.low, all.high),
          range.maybe_nan && all.maybe_nan};
}

}  // namespace

bool has_no_cells(const Shape& shape) {
  if (std::ssize(shape) > limits::kRank) {
    fail(ErrorKind::Limit,
         "a tensor of rank {} is past the limit of {} axes. Export the model with fewer axes", shape.size(),
         limits::kRank);
  }
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0 && !is_variable(size); })) {
    invalid("a shape cannot have a negative size, but found {}", to_string(shape));
  }
  return has_variable_axis(shape) ? std::ranges::contains(shape, 0) : cell_count(shape) == 0;
}

std::shared_ptr<Value::State> Builder::make(ElementType type, Shape shape, Expr expression,
                                            const Range& range) {
  if (++value_count_ > limits::kOperations) {
    fail(ErrorKind::Limit,
         "the model unrolls to more than the limit of {} operations. Give it fewer steps, rows or layers",
         limits::kOperations);
  }
  auto state =
      std::make_shared<Value::State>(this, type, std::move(shape), expression, narrowed(range, type));
  if (!expression) return state;
  if (std::optional<double> number = uniform_number(expression)) {
    if (is_floating(type) && type != ElementType::Double) number = static_cast<float>(*number);
    if (is_integer(type) && *number == 0) number = 0;  // An integer has no negative zero.
    state->range = Range::exactly(*number);
    const Shape filled = has_variable_axis(state->shape) ? Shape() : state->shape;
    state->expression = ir::fill(pool_, ir::Type::positional(cell_type(type, state->range), filled), *number);
  } else {
    state->expression = ir::cell_cast(expression, cell_type(type, state->range));
  }
  return state;
}

Value Builder::constant(const Tensor& tensor) {
  const ElementType type = tensor.element_type();
  if (has_no_cells(tensor.shape())) return full(type, tensor.shape(), 0);
  if (type == ElementType::String) return strings(tensor);
  const bool is_fill = is_uniform(tensor);
  const Range range = is_fill ? Range{} : narrowed(range_of_cells(tensor), type);
  const Expr expression =
      is_fill ? pool_.number(tensor.at(0))
              : pool_.constant(ir::Type::positional(cell_type(type, range), tensor.shape()), tensor);
  const auto state = make(type, tensor.shape(), expression, range);
  state->cells = tensor;
  return with_exact_cells(Value(state), tensor);
}

Value Builder::strings(const Tensor& tensor) {
  std::vector<std::string> labels;
  std::map<std::string_view, std::int64_t> known;
  Integers positions;
  for (const std::string& cell : tensor.cells<std::string>()) {
    const auto [entry, is_new] = known.try_emplace(cell, std::ssize(labels));
    if (is_new) labels.push_back(cell);
    positions.push_back(entry->second);
  }
  const Value numbers = constant(Tensor::from_int64s(ElementType::Int64, tensor.shape(), positions));
  const auto state = make(ElementType::String, tensor.shape(), numbers.expr(), numbers.range());
  state->labels = std::move(labels);
  state->cells = tensor;
  return Value(state);
}

Value Builder::constant(ElementType type, Shape shape, const std::vector<double>& cells) {
  return constant(Tensor::from_doubles(type, std::move(shape), cells));
}

Value Builder::zero(ElementType type) {
  return type == ElementType::String ? constant(Tensor::from_strings({}, {""})) : scalar(type, 0);
}

Value Builder::integers(const Integers& cells) {
  return constant(Tensor::from_int64s(ElementType::Int64, {std::ssize(cells)}, cells));
}

Value Builder::full(ElementType type, Shape shape, double number) {
  const Expr cell = has_no_cells(shape) ? Expr() : pool_.number(number);
  const Value value(make(type, std::move(shape), cell, Range::between(0, 0)));
  return is_held(value) ? value : held(value);
}

Value Builder::iota(std::int64_t count) {
  if (axes_.is_selection(count)) return positions_in(*this, count);
  if (is_variable(count))
    return wrap(ElementType::Int64, {count}, axes_[count].positions, Range::between(0, kLongestAxis - 1));
  return generate(
      ElementType::Int64, {count}, [](const Indices& index) { return index[0]; },
      Range::between(0, static_cast<double>(count - 1)));
}

Value Builder::generate(ElementType type, Shape shape, const std::function<Expr(const Indices&)>& cell,
                        const Range& range, bool is_in_range) {
  if (has_no_cells(shape)) return full(type, std::move(shape), 0);
  const ir::Type result = ir::Type::positional(cell_type(type, narrowed(range, type)), shape);
  Indices indices;
  for (const ir::Dimension& dimension : result.dimensions()) {
    indices.push_back(dimension.size == 1 ? pool_.number(0) : pool_.index(dimension.name));
  }
  const Expr body = cell(indices);
  const bool is_view = is_in_range && body.is(ir::Kind::Peek) && body[0].type().cell() == result.cell() &&
                       std::ranges::all_of(body.operands().subspan(1), ir::is_formula);
  const Expr cells =
      is_view ? ir::view(result, body[0], body.operands().subspan(1)) : ir::generate(result, body);
  return Value(make(type, std::move(shape), cells, range));
}

Value Builder::from_cells(ElementType type, Shape shape, const std::vector<Expr>& cells, const Range& range) {
  if (has_no_cells(shape)) return full(type, std::move(shape), 0);
  const ir::Type result = ir::Type::positional(cell_type(type, narrowed(range, type)), shape);
  const bool is_one_number = cells.size() == 1 && cell_count(shape) == 1 && cells[0].is(ir::Kind::Number);
  return Value(make(type, std::move(shape), is_one_number ? cells[0] : ir::literal(result, cells), range));
}

Value Builder::wrap(ElementType type, Expr expression, const Range& range) {
  return wrap(type, expression.type().shape(), expression, range);
}

Value Builder::wrap(ElementType type, Shape shape, Expr expression, const Range& range) {
  return Value(make(type, std::move(shape), expression, range));
}

Value Builder::sequence(Values items) {
  auto state = std::make_shared<Value::State>(this);
  state->items = std::move(items);
  return Value(std::move(state));
}

void Builder::note(const std::string& text) {
  if (!std::ranges::contains(notes_, text)) notes_.push_back(text);
}

std::vector<std::string> Builder::take_notes() { return std::exchange(notes_, {}); }

void Builder::require(const Value& value, double low, double high) {
  // A slot without a row may hold anything.
  if (!value.is_constant())
    requirements_.push_back({value.compact(), Range::between(low, high), !has_selection(value)});
}

void Builder::hint(const Value& value, double low, double high) {
  if (!value.is_constant()) requirements_.push_back({value.compact(), Range::between(low, high), false});
}

void Builder::doubt_requirements(std::size_t first) {
  for (Requirement& requirement : std::span(requirements_).subspan(first)) requirement.is_certain = false;
}

void Builder::note_vocabulary(const Value& x, const Tensor& keys) {
  if (!x.is_constant() && keys.size() > 0)
    vocabularies_.push_back({slots_of(x).expr(), keys.reshaped({keys.size()})});
}

Expr at(const Value& value, const Indices& address) {
  check(std::ssize(address) == value.rank(), "expected a tensor of rank {}, but found shape {}",
        address.size(), to_string(value.shape()));
  if (value.size() == 0) invalid("cannot read a cell of a tensor of shape {}", to_string(value.shape()));
  ir::Address named;
  for (int axis = 0; axis < value.rank(); ++axis)
    named.emplace_back(ir::axis_name(axis, value.rank()), address[axis]);
  return ir::peek(value.expr(), std::move(named));
}

}  // namespace onnx2expr::graph
