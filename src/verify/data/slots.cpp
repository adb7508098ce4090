#include "verify/data/slots.hpp"

#include <cctype>

#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::verify {
namespace {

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

/// Lower case, with one "_" between words.
std::string loosened(const std::string& name) {
  std::string loose;
  bool is_between_words = false;
  for (const unsigned char letter : lower_case(name)) {
    if (letter < 0x80 && std::isalnum(letter) == 0) {
      is_between_words = !loose.empty();
      continue;
    }
    if (is_between_words) loose += '_';
    is_between_words = false;
    loose += static_cast<char>(letter);
  }
  return loose;
}

}  // namespace

Slot whole_slot(const RankProfile& profile, std::size_t input) {
  const RankProfile::Input& declared = profile.inputs[input];
  Slot slot{.input = input, .shape = declared.shape, .names = {declared.onnx}};
  if (declared.features.size() == 1) slot.names.append_range(names_of_feature(declared.features.front()));
  return slot;
}

std::vector<Slot> feature_slots(const RankProfile& profile, std::size_t input) {
  const RankProfile::Input& declared = profile.inputs[input];
  if (declared.features.size() == 1) return {whole_slot(profile, input)};
  std::vector<Slot> slots;
  for (const std::string& feature : declared.features) {
    slots.push_back({.input = input, .first = std::ssize(slots), .names = names_of_feature(feature)});
  }
  return slots;
}

std::vector<Slot> cell_slots(const Slot& slot) {
  std::vector<Slot> cells;
  for (std::int64_t cell = 0; cell < slot.cells(); ++cell) {
    Slot& part = cells.emplace_back(slot.input, slot.first + cell);
    for (const std::string& name : slot.names) {
      part.names.push_back(text("{}_{}", name, cell));
      part.names.push_back(text("{}{}", name, cell));
    }
  }
  return cells;
}

NameIndex::NameIndex(const std::vector<std::string>& names) {
  for (std::size_t position = 0; position < names.size(); ++position) {
    exact_.emplace(names[position], position);
    const std::string loose = loosened(names[position]);
    if (!loose.empty()) loose_.emplace(loose, position);
  }
}

std::optional<std::size_t> NameIndex::find(const std::vector<std::string>& wanted) const {
  for (const auto* index : {&exact_, &loose_}) {
    for (const std::string& name : wanted) {
      const auto [first, end] = index->equal_range(index == &exact_ ? name : loosened(name));
      if (first == end) continue;
      if (std::next(first) != end) {
        fail(ErrorKind::BadData, "columns {} and {} both match '{}'; rename or remove one", first->second + 1,
             std::next(first)->second + 1, name);
      }
      return first->second;
    }
  }
  return std::nullopt;
}

std::string quoted_slots(const std::vector<Slot>& slots) {
  std::vector<std::string> names;
  for (const Slot& slot : slots) names.push_back(slot.names.front());
  return quoted_names(names);
}

}  // namespace onnx2expr::verify
