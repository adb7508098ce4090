#include "io/data/ragged.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "io/data/cells.hpp"
#include "io/data/documents.hpp"
#include "io/data/mapped_values.hpp"
#include "onnx2expr/tensor_functions.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

using Labels = std::vector<std::string>;

std::int64_t cells_before(const Shape& shape, int axis) {
  return cell_count(Shape(shape.begin(), shape.begin() + axis));
}

/// Cells in the shape [first, second, rest], as [second, first, rest].
Tensor with_leading_axes_swapped(const Tensor& cells, std::int64_t first, std::int64_t second) {
  if (first <= 1 || second <= 1) return cells;
  const std::int64_t rest = cells.size() / (first * second);
  Tensor swapped(cells.element_type(), {second, first, rest});
  for (std::int64_t run = 0; run < first * second; ++run)
    copy_cells(cells, run * rest, rest, swapped, ((run % second * first) + (run / second)) * rest);
  return swapped;
}

/// Vespa finds a row by the text of its label, so "07" is not 7.
std::optional<std::int64_t> integer_labelled(const std::string& label) {
  const std::optional<std::int64_t> integer = parse_all<std::int64_t>(label);
  return integer && std::to_string(*integer) == label ? integer : std::nullopt;
}

Tensor from_labels(Labels labels, ElementType type) {
  const Shape shape{std::ssize(labels)};
  if (type == ElementType::String) return Tensor::from_strings(shape, std::move(labels));
  std::vector<std::int64_t> integers;
  for (const std::string& label : labels) {
    const std::optional<std::int64_t> integer = integer_labelled(label);
    if (!integer) fail(ErrorKind::BadData, "the model needs integers, but a label is '{:.40}'", label);
    integers.push_back(*integer);
  }
  const Tensor wide = Tensor::from_int64s(ElementType::Int64, shape, integers);
  return type == ElementType::Int64 ? wide : converted(wide, type);
}

Labels column_of(const Tensor& rows, std::size_t column) {
  return std::ranges::to<Labels>(rows.labels() | std::views::drop(column) | std::views::stride(2));
}

/// The labels by which the rows meet those of other inputs.
Labels places_in(const RaggedInput& input, const Tensor& rows) {
  return input.is_array() ? column_of(rows, 1) : labels_of(rows);
}

/// The rows' labels, in the order in which the model gets them.
Labels order_of(Labels labels, bool is_ordered) {
  const auto stranger = std::ranges::find_if(labels, [&](const std::string& label) {
    const std::int64_t position = integer_labelled(label).value_or(-1);
    return position < 0 || position >= std::ssize(labels);
  });
  if (stranger == labels.end()) return labels_of(Tensor(ElementType::Float, {std::ssize(labels), 0}));
  if (is_ordered) {
    fail(ErrorKind::BadData, "the model needs the positions 0 to {} as labels, but one is '{:.40}'",
         labels.size() - 1, *stranger);
  }
  return labels;
}

void require_length(const VariableLength& allowed, std::int64_t length) {
  if (length < allowed.shortest)
    fail(ErrorKind::BadData, "the length is {}, and the model needs at least {}", length, allowed.shortest);
  if (allowed.longest && length > *allowed.longest)
    fail(ErrorKind::BadData, "the length is {}, and the model takes at most {}", length, *allowed.longest);
}

Tensor in_model_view(const RaggedInput& input, const Tensor& rows, const Labels& order,
                     const std::string& leader) {
  const Labels places = places_in(input, rows);
  require_length(input.length, std::ssize(places));
  std::unordered_map<std::string_view, std::int64_t> row_of;
  for (const auto [row, place] : std::views::enumerate(places)) row_of.emplace(place, row);
  std::vector<std::int64_t> picks;
  for (const std::string& place : order) {
    if (row_of.contains(place)) picks.push_back(row_of.at(place));
  }
  if (picks.size() != order.size() || picks.size() != places.size())
    fail(ErrorKind::BadData, "it shares an axis with '{}', but has other labels", leader);
  const Shape shape = with_length(input.shape, std::ssize(picks));
  const Tensor picked = picked_rows(input.is_array() ? rows : rows.labelled(places), picks);
  if (input.length.reads_labels)
    return from_labels(input.is_array() ? column_of(picked, 0) : order, input.element_type).reshaped(shape);
  const std::int64_t before = cells_before(shape, variable_axis(input.shape));
  return with_leading_axes_swapped(converted(picked, input.element_type), std::ssize(picks), before)
      .reshaped(shape);
}

void require_distinct(std::span<const std::string> labels) {
  std::unordered_set<std::string_view> seen;
  for (const std::string& label : labels) {
    if (!seen.insert(label).second)
      fail(ErrorKind::BadData, "it has '{:.40}' twice, but the keys of a set or a tensor are distinct",
           label);
  }
}

[[noreturn]] void refuse_shape(const RaggedInput& input, const Shape& given) {
  fail(ErrorKind::BadData, "'{}' needs shape {} for each document, but the values have shape {}", input.name,
       to_string(input.shape), to_string(given));
}

}  // namespace

Shape with_length(Shape shape, std::int64_t length) {
  std::ranges::replace_if(shape, is_variable, length);
  return shape;
}

const Tensor& ragged_cell(const Tensor& values, std::int64_t document) {
  return values.cells<Tensor>()[static_cast<std::size_t>(values.size() == 1 ? 0 : document)];
}

Labels labels_of(const Tensor& rows) {
  Labels labels(std::from_range, rows.labels());
  while (std::ssize(labels) < rows.shape().front()) labels.push_back(std::to_string(labels.size()));
  return labels;
}

Labels as_labels(const Tensor& values, ElementType type) {
  if (type == ElementType::String)
    return std::ranges::to<Labels>(converted(values, type).cells<std::string>());
  // A label keeps all the digits of an integer.
  const Tensor integers = values.element_type() == type ? values : converted(values, type);
  const auto written = std::views::transform([](auto integer) { return std::to_string(integer); });
  if (type == ElementType::UInt64) return std::ranges::to<Labels>(integers.cells<std::uint64_t>() | written);
  return std::ranges::to<Labels>(integers.to_int64s() | written);
}

Tensor picked_rows(const Tensor& value, std::span<const std::int64_t> rows) {
  Shape shape = value.shape();
  const std::int64_t held = std::exchange(shape.front(), std::ssize(rows));
  Tensor picked(value.element_type(), shape);
  Labels labels;
  for (const auto [position, row] : std::views::enumerate(rows)) {
    const std::int64_t cells = value.size() / held;
    const std::size_t rank = value.labels().size() / static_cast<std::size_t>(held);
    copy_cells(value, row * cells, cells, picked, position * cells);
    labels.append_range(value.labels().subspan(static_cast<std::size_t>(row) * rank, rank));
  }
  return picked.labelled(std::move(labels));
}

std::optional<std::int64_t> RaggedInput::length_in(const Shape& given) const {
  if (given == Shape{0}) return 0;
  const int position = variable_axis(shape);
  const auto left_out = std::ssize(shape) - std::ssize(given);
  if (left_out < 0 || left_out > position || cells_before(shape, static_cast<int>(left_out)) != 1)
    return std::nullopt;
  const std::int64_t found = given[static_cast<std::size_t>(position - left_out)];
  if (!std::ranges::equal(given, with_length(shape, found) | std::views::drop(left_out))) return std::nullopt;
  return found;
}

Shape RaggedInput::each_document_in(const Shape& given) const {
  if (length_in(given)) return given;
  if (given.empty() || !length_in({given.begin() + 1, given.end()})) refuse_shape(*this, given);
  return {given.begin() + 1, given.end()};
}

std::int64_t RaggedInput::documents_in(const Shape& given) const {
  return each_document_in(given) == given ? 1 : given.front();
}

Tensor RaggedInput::feature_of(const Tensor& value) const {
  const int mapped = type.mapped_part().rank();
  Labels labels(std::from_range, value.labels());
  Tensor cells;
  if (!labels.empty()) {
    const std::int64_t rows = value.shape().front();
    if (std::ssize(labels) != rows * mapped || value.size() != rows * type.dense_cell_count()) {
      fail(ErrorKind::BadData, "{} labels and values of shape {} are no {}", labels.size(),
           to_string(value.shape()), to_string(type));
    }
    if (mapped == 1) require_distinct(labels);
    cells = converted(value, ElementType::Double);
  } else {
    const std::optional<std::int64_t> rows = length_in(value.shape());
    if (!rows) refuse_shape(*this, value.shape());
    if (*rows == 0) return no_rows(type);
    if (length.reads_labels) {
      for (const std::string& label : as_labels(value, element_type)) {
        labels.push_back(label);
        if (is_array()) labels.push_back(std::to_string(labels.size() / 2));
      }
      if (is_set()) require_distinct(labels);
      return stored_rows(type, ones(shape_of_rows(type, *rows))).labelled(std::move(labels));
    }
    if (mapped > 1) fail(ErrorKind::BadData, "a {} needs labels for its rows", to_string(type));
    cells = with_leading_axes_swapped(converted(value, element_type),
                                      cells_before(shape, variable_axis(shape)), *rows);
  }
  if (has_whole_weights())
    cells =
        in_context("a weighted set has whole weights", [&] { return converted(cells, ElementType::Int32); });
  return stored_rows(type, cells).labelled(std::move(labels));
}

Tensor RaggedInput::features_of(const Tensor& values) const {
  if (!values.labels().empty()) return Tensor::from_tensors({feature_of(values)});
  const Tensor documents =
      values.element_type() == ElementType::Ragged
          ? values
          : split_documents(values, documents_in(values.shape()), each_document_in(values.shape()));
  std::vector<Tensor> features;
  for (const Tensor& value : documents.cells<Tensor>()) {
    features.push_back(
        in_context([&] { return text("row {}", features.size()); }, [&] { return feature_of(value); }));
  }
  return Tensor::from_tensors(std::move(features));
}

Tensor split_documents(const Tensor& values, std::int64_t documents, const Shape& shape) {
  std::vector<Tensor> parts;
  for (std::int64_t first = 0; std::ssize(parts) < documents; first += cell_count(shape))
    parts.push_back(cells_from(values, first, shape));
  return Tensor::from_tensors(std::move(parts));
}

RaggedInputs::RaggedInputs(std::span<const RankProfile::Input> inputs) {
  for (const RankProfile::Input& input : inputs) {
    inputs_.emplace_back();
    if (variable_axis(input.shape) < 0) continue;
    add({input.onnx, input.features.front(), ir::parse_type(input.type), input.element_type, input.shape,
         input.length.value_or(VariableLength())});
  }
}

RaggedInputs::RaggedInputs(std::span<const ir::Input> inputs) {
  for (const ir::Input& input : inputs) {
    inputs_.emplace_back();
    if (variable_axis(input.shape) < 0) continue;
    const ir::Expr feature = input.features.front();
    add({input.name, feature.name(), feature.type(), input.element_type, input.shape,
         input.length.value_or(VariableLength())});
  }
}

void RaggedInputs::add(RaggedInput input) {
  // An axis with no name is that of a leaf, and meets no other.
  auto axis = std::ranges::find_if(axes_, [&](const std::vector<std::size_t>& known) {
    const RaggedInput& other = *find(known.front());
    return other.axis() == input.axis() && !other.length.name.empty() && !input.length.name.empty();
  });
  if (axis == axes_.end()) axis = axes_.emplace(axis);
  axis->insert(input.is_set() ? axis->begin() : axis->end(), inputs_.size() - 1);
  inputs_.back() = std::move(input);
}

bool RaggedInputs::is_split(std::size_t input) const {
  const RaggedInput* own = find(input);
  return own != nullptr && std::ranges::any_of(inputs_, [&](const std::optional<RaggedInput>& other) {
           return other && other->feature == own->feature &&
                  other->length.reads_labels != own->length.reads_labels;
         });
}

void RaggedInputs::join(std::span<Tensor> inputs, const std::function<bool(std::size_t)>& is_absent) const {
  for (std::vector<std::size_t> axis : axes_) {
    if (is_absent) std::erase_if(axis, is_absent);
    if (axis.size() < 2) continue;
    std::int64_t count = 1;
    for (const std::size_t input : axis) {
      const std::int64_t held = inputs[input].size();
      if (held != 1 && count != 1 && held != count)
        fail(ErrorKind::BadData, "'{}' holds {} documents, but another input {}", find(input)->name, held,
             count);
      count = std::max(count, held);
    }
    std::vector<std::vector<Tensor>> joined(axis.size());
    for (std::int64_t document = 0; document < count; ++document) {
      std::vector<Tensor> values;
      for (const std::size_t input : axis) values.push_back(ragged_cell(inputs[input], document));
      in_context([&] { return text("row {}", document); }, [&] { join_document(axis, values); });
      for (auto [all, value] : std::views::zip(joined, values)) all.push_back(std::move(value));
    }
    if (!find(axis.front())->is_set()) continue;
    for (auto [input, all] : std::views::zip(axis, joined))
      inputs[input] = Tensor::from_tensors(std::move(all));
  }
}

void RaggedInputs::join_document(std::span<const std::size_t> axis, std::span<Tensor> values) const {
  const RaggedInput& leader = *find(axis.front());
  const std::int64_t length = values.front().shape().front();
  for (std::size_t member = 1; member < axis.size(); ++member) {
    const RaggedInput& input = *find(axis[member]);
    Tensor& value = values[member];
    // Rows that have labels of their own meet by those, and it is the program that answers for a mismatch.
    const bool is_by_position = (value.size() > 0 && value.labels().empty()) ||
                                (length > 0 && values.front().labels().empty()) ||
                                input.feature == leader.feature;
    if (is_by_position && value.shape().front() != length) {
      fail(ErrorKind::BadData, "'{}' has the length {}, but '{}' on the same axis has {}", input.name,
           value.shape().front(), leader.name, length);
    }
    if (!leader.is_set() || input.length.reads_labels) continue;
    if (value.labels().empty() && value.size() > 0) value = value.labelled_as(values.front());
    if (input.feature != leader.feature) continue;
    if (!std::ranges::equal(value.labels(), values.front().labels()))
      fail(ErrorKind::BadData, "'{}' and '{}' are one set, but have other keys", leader.name, input.name);
    values.front() = value;
  }
}

std::vector<Tensor> RaggedInputs::model_view(std::vector<Tensor> document) const {
  for (const std::vector<std::size_t>& axis : axes_) {
    const RaggedInput& leader = *find(axis.front());
    const bool is_ordered =
        std::ranges::any_of(axis, [&](std::size_t input) { return find(input)->length.is_ordered; });
    Labels order;
    for (const std::size_t position : axis) {
      const RaggedInput& input = *find(position);
      const Tensor rows = ragged_cell(document[position], 0);
      document[position] = in_context([&] { return text("'{}'", input.name); },
                                      [&] {
                                        if (&input == &leader)
                                          order = order_of(places_in(input, rows), is_ordered);
                                        return in_model_view(input, rows, order, leader.name);
                                      });
    }
  }
  return document;
}

Tensor resized(const Tensor& value, int axis, std::int64_t length) {
  Shape shape = value.shape();
  const std::int64_t held = std::exchange(shape[static_cast<std::size_t>(axis)], length);
  const std::int64_t after = cell_count(Shape(shape.begin() + axis + 1, shape.end()));
  Tensor result = zeros(shape, value.element_type());
  for (std::int64_t run = 0; run < cells_before(shape, axis); ++run)
    copy_cells(value, run * held * after, std::min(held, length) * after, result, run * length * after);
  return result;
}

Tensor mask_for(const RankProfile::Mask& mask, std::int64_t length, std::int64_t size) {
  std::vector<double> cells(static_cast<std::size_t>(size), mask.for_padding);
  std::fill_n(cells.begin(), length, mask.for_row);
  Shape line(mask.shape.size(), 1);
  line[static_cast<std::size_t>(variable_axis(mask.shape))] = size;
  return full(with_length(mask.shape, size), Tensor::from_doubles(mask.element_type, line, cells));
}

RaggedInput as_input(const RankProfile::Mask& mask) { return {.name = mask.name, .shape = mask.shape}; }

Tensor without_padding(const RaggedInput& input, const Tensor& value, const RankProfile::Mask& mask,
                       const Tensor& given) {
  const std::vector<double> cells = converted(given, mask.element_type).to_doubles();
  const std::int64_t size = given.size() / as_input(mask).width();
  const std::int64_t length = std::ranges::count(cells, mask.for_row) / as_input(mask).width();
  if (cells != mask_for(mask, length, size).to_doubles()) {
    fail(ErrorKind::BadData,
         "the profile supplies the mask '{}' itself: {} for each row, and {} only after the last. This one "
         "differs; leave it out, and give only the real rows",
         mask.name, mask.for_row, mask.for_padding);
  }
  const bool has_labels = !value.labels().empty();
  const std::int64_t held =
      has_labels ? value.shape().front() : input.length_in(value.shape()).value_or(length);
  if (held == length) return value;
  if (held == size && !has_labels)
    return resized(value.reshaped(with_length(input.shape, held)), variable_axis(input.shape), length);
  fail(ErrorKind::BadData,
       "the mask '{}' shows {} of {} rows, but there are {}; leave out the mask, and give only the real rows",
       mask.name, length, size, held);
}

}  // namespace onnx2expr::io
