#include "app/schema.hpp"

#include <algorithm>
#include <array>

#include "tensor/fail.hpp"

namespace onnx2expr::app {

std::string_view Span::text() const {
  return file ? std::string_view(file->text).substr(begin, end - begin) : std::string_view();
}

std::string Span::where() const {
  if (!file) return "Vespa itself";
  const std::string_view before = std::string_view(file->text).substr(0, begin);
  return onnx2expr::text("{}, line {}", file->path, std::ranges::count(before, '\n') + 1);
}

Collection Field::collection() const {
  if (type.starts_with("array<")) return Collection::Array;
  return type.starts_with("weightedset<") ? Collection::WeightedSet : Collection::Single;
}

std::string Field::value_type() const {
  if (collection() == Collection::Single) return type;
  const std::size_t start = type.find('<') + 1;
  return type.substr(start, type.size() - start - 1);
}

bool Field::holds_strings() const { return value_type() == "string" || value_type() == "uri"; }

const Setting* Profile::setting(Phase phase, std::string_view keyword) const {
  const auto found = settings.find(text("{}-phase {}", to_string(phase), keyword));
  return found == settings.end() ? nullptr : &found->second;
}

Phase Profile::last_phase() const {
  if (setting(Phase::Global, "expression") != nullptr) return Phase::Global;
  return setting(Phase::Second, "expression") != nullptr ? Phase::Second : Phase::First;
}

}  // namespace onnx2expr::app

std::string_view onnx2expr::to_string(Phase phase) {
  constexpr std::array<std::string_view, 3> kNames{"first", "second", "global"};
  return kNames[static_cast<std::size_t>(phase)];
}
