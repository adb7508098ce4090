#include "io/data/array_fields.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "io/data/cells.hpp"
#include "io/data/documents.hpp"
#include "io/data/intake.hpp"
#include "onnx2expr/tensor_functions.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

struct ArrayField {
  /// The position that each leaf reads.
  std::map<std::string, std::int64_t> elements;
  /// The leaf for the length.
  std::string count;
  /// The model's input that has the elements, and its type.
  std::optional<Slot> input;
  ElementType type = ElementType::Double;
};

/// By the names that data may have for them. Without a count, a short list may well be a mistake.
std::map<std::string, ArrayField> array_fields(const Signature& signature) {
  std::map<std::string, ArrayField> fields;
  // A mask is a formula over the count, so it adds a leaf.
  if (signature.inputs().size() == signature.own_inputs().size()) return fields;
  for (std::size_t input = 0; input < signature.inputs().size(); ++input) {
    for (const std::string& feature : signature.inputs()[input].features) {
      const std::optional<app::Leaf>& leaf = signature.origin(feature).leaf;
      if (!leaf || leaf->kind != app::Leaf::Kind::Attribute ||
          leaf->field.collection() != app::Collection::Array)
        continue;
      ArrayField& field = fields[leaf->field.name];
      if (leaf->output == app::Leaf::Output::Count) field.count = feature;
      const std::optional<std::uint32_t> position = parse_all<std::uint32_t>(leaf->key);
      if (!position) continue;
      field.elements[feature] = *position;
      if (input >= signature.own_inputs().size() || *position != 0) continue;
      field.input = whole_slot(signature, input);
      field.type = signature.inputs()[input].element_type;
    }
  }
  std::erase_if(fields, [](const auto& entry) { return entry.second.count.empty() || !entry.second.input; });
  std::map<std::string, ArrayField> named = fields;
  for (const ArrayField& field : std::views::values(fields)) {
    if (field.input && std::cmp_equal(field.elements.size(), field.input->cells()))
      named.emplace(field.input->names.front(), field);
  }
  return named;
}

/// None if the values are no lists, or are the model's input as it is.
std::optional<NamedTensors> leaves_of(const ArrayField& field, const std::string& name,
                                      const Tensor& values) {
  const bool is_ragged = values.element_type() == ElementType::Ragged;
  if (!is_ragged && (values.rank() < 1 || values.rank() > 2)) return std::nullopt;
  if (!is_ragged && field.input && name == field.input->names.front() &&
      (values.shape().back() == field.input->cells() || fits(values.shape(), *field.input)))
    return std::nullopt;
  const Tensor lists = is_ragged ? values
                                 : split_documents(values, values.rank() == 1 ? 1 : values.shape().front(),
                                                   {values.shape().back()});
  NamedTensors leaves{{field.count, Tensor(ElementType::Double, {lists.size()})}};
  for (const std::string& leaf : std::views::keys(field.elements))
    leaves[leaf] = zeros({lists.size()}, field.type);
  for (const auto [row, list] : std::views::enumerate(lists.cells<Tensor>())) {
    in_context([&] { return text("'{}': row {}", name, row); },
               [&] {
                 if (list.rank() == 0 || list.shape().back() != list.size() || !list.labels().empty())
                   fail(ErrorKind::BadData, "expected a plain list, but found shape {}",
                        to_string(list.shape()));
                 store_number(leaves.at(field.count), row, static_cast<double>(list.size()));
                 if (list.size() == 0) return;
                 const Tensor items = converted(list, field.type);
                 for (const auto& [leaf, position] : field.elements) {
                   if (position < items.size()) copy_cells(items, position, 1, leaves.at(leaf), row);
                 }
               });
  }
  return leaves;
}

}  // namespace

NamedTensors with_array_leaves(const Signature& signature, NamedTensors values) {
  for (const auto& [name, field] : array_fields(signature)) {
    std::optional<NamedTensors> leaves =
        values.contains(name) ? leaves_of(field, name, values.at(name)) : std::nullopt;
    if (!leaves) continue;
    values.erase(name);
    values.merge(*leaves);
    if (!leaves->empty())
      fail(ErrorKind::BadData, "'{}' gives '{}' a second value; remove one", name, leaves->begin()->first);
  }
  return values;
}

Table with_array_leaves(const Signature& signature, const Table& table) {
  const std::map<std::string, ArrayField> fields = array_fields(signature);
  Table wider{.rows = table.rows};
  for (const Column& column : table.columns) {
    std::optional<NamedTensors> leaves;
    if (fields.contains(column.name)) {
      // A column of plain values is not one document's list.
      const Tensor lists = column.values();
      if (lists.rank() > 1 || lists.element_type() == ElementType::Ragged)
        leaves = leaves_of(fields.at(column.name), column.name, lists);
    }
    if (!leaves) wider.columns.push_back(column);
    for (const auto& [leaf, values] : leaves.value_or(NamedTensors()))
      wider.columns.push_back({leaf, [cells = values] { return cells; }});
  }
  return wider;
}

}  // namespace onnx2expr::io
