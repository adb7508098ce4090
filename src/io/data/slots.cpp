#include "io/data/slots.hpp"

#include <algorithm>

#include "io/data/names.hpp"
#include "onnx2expr/escape.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {

std::vector<std::string> names_of_feature(const std::string& feature) {
  std::vector<std::string> names{feature};
  for (const std::string_view wrapper : {"attribute(", "query(", "constant(", "rankingExpression("}) {
    if (feature.starts_with(wrapper) && feature.find(')') == feature.size() - 1) {
      names.push_back(feature.substr(wrapper.size(), feature.size() - wrapper.size() - 1));
    }
  }
  // Older Vespa versions report a function under this name.
  if (!feature.contains('(')) names.push_back("rankingExpression(" + feature + ")");
  return names;
}

Slot whole_slot(const Signature& signature, std::size_t input) {
  const RankProfile::Input& declared = signature.inputs()[input];
  Slot slot{.input = input, .names = {declared.onnx}, .ragged = signature.ragged().find(input)};
  if (slot.ragged == nullptr) slot.shape = declared.shape;
  // A manifest and Python can hold the name only in this form.
  if (std::string valid = as_utf8(declared.onnx); valid != declared.onnx)
    slot.names.push_back(std::move(valid));
  if (declared.features.size() == 1) {
    slot.feature = declared.features.front();
    slot.origin = &signature.origin(slot.feature);
    slot.names.append_range(names_of_feature(slot.feature));
    if (const app::Leaf* leaf = slot.field_leaf(); leaf != nullptr && !leaf->label_dimension.empty())
      slot.names.append_range(names_of_feature(text("attribute({})", leaf->field.name)));
  }
  return slot;
}

std::vector<Slot> feature_slots(const Signature& signature, std::size_t input) {
  const RankProfile::Input& declared = signature.inputs()[input];
  if (declared.features.size() == 1) return {whole_slot(signature, input)};
  std::vector<Slot> slots;
  for (const std::string& feature : declared.features) {
    slots.push_back({.input = input,
                     .first = std::ssize(slots),
                     .names = names_of_feature(feature),
                     .feature = feature,
                     .origin = &signature.origin(feature)});
  }
  return slots;
}

std::vector<Slot> cell_slots(const Slot& slot) {
  std::vector<Slot> cells;
  for (std::int64_t cell = 0; cell < slot.cells(); ++cell) {
    cells.push_back({.input = slot.input, .first = slot.first + cell, .names = {slot.names.front()}});
  }
  return cells;
}

Tensor feature_for(const Signature& signature, const Slot& slot, std::string_view name, const Tensor& value) {
  if (value.labels().empty() && value.size() > 0 && name != slot.names.front() &&
      signature.ragged().is_split(slot.input)) {
    const NameIndex given({std::string(name)});
    if (std::ranges::any_of(slot.names.begin() + 1, slot.names.end(),
                            [&](const std::string& shared) { return !given.find(shared).empty(); })) {
      fail(ErrorKind::BadData,
           "it feeds one input with keys and another with weights, so a list will not do. Give each key with "
           "its weight, or a list for each input under its own name, such as '{}'",
           slot.names.front());
    }
  }
  return slot.ragged->feature_of(value);
}

std::string quoted_slots(const std::vector<Slot>& slots) {
  std::vector<std::string> names;
  for (const Slot& slot : slots) names.push_back(slot.names.front());
  return quoted_names(names);
}

}  // namespace onnx2expr::io
