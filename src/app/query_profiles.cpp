#include "app/query_profiles.hpp"

#include <algorithm>
#include <pugixml.hpp>
#include <ranges>
#include <vector>

#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::app {
namespace {

struct QueryProfile {
  std::string parents;
  std::map<std::string, std::string> values;
};

/// "user" for a field such as "ranking.features.query(user)" or "input.query(user)"; otherwise empty.
std::string input_of(pugi::xml_node field) {
  constexpr std::string_view kStart = ".query(";
  const std::string name = text(".{}", field.attribute("name").value());
  const std::size_t start = name.find(kStart);
  if (start == std::string::npos || !name.ends_with(')')) return "";
  return name.substr(start + kStart.size(), name.size() - start - kStart.size() - 1);
}

Span span_at(const std::shared_ptr<const SourceFile>& file, std::ptrdiff_t offset) {
  const std::size_t position = std::min(static_cast<std::size_t>(offset), file->text.size());
  return {file, position, position};
}

std::string type_of(pugi::xml_node field) {
  std::string type = field.attribute("type").value();
  std::erase(type, ' ');
  return type.starts_with("tensor") || type == "string" ? type : "double";
}

/// A profile's own values go first, and then those of each parent in turn, depth first.
std::map<std::string, std::string> default_values(std::map<std::string, QueryProfile> profiles) {
  std::map<std::string, std::string> values;
  for (std::vector<std::string> next{"default"}; !next.empty();) {
    auto profile = profiles.extract(next.back());
    next.pop_back();
    if (!profile) continue;
    values.merge(profile.mapped().values);
    const auto first_parent = std::ssize(next);
    for (const auto parent : std::views::split(profile.mapped().parents, ' '))
      next.emplace_back(std::string_view(parent));
    std::reverse(next.begin() + first_parent, next.end());
  }
  return values;
}

}  // namespace

QueryProfiles read_query_profiles(std::span<const std::shared_ptr<const SourceFile>> files) {
  QueryProfiles found;
  std::map<std::string, QueryProfile> profiles;
  for (const std::shared_ptr<const SourceFile>& file : files) {
    pugi::xml_document document;
    if (const pugi::xml_parse_result result = document.load_buffer(file->text.data(), file->text.size());
        !result)
      fail(ErrorKind::BadData, "{}: expected XML: {}", span_at(file, result.offset).where(),
           result.description());
    const pugi::xml_node root = document.document_element();
    const bool is_type = std::string_view(root.name()) == "query-profile-type";
    QueryProfile profile{.parents = root.attribute("inherits").value()};
    for (const pugi::xml_node field : root.children("field")) {
      const std::string name = input_of(field);
      if (name.empty()) continue;
      if (is_type) {
        found.inputs.emplace(
            name, Value{.name = name, .type = type_of(field), .span = span_at(file, field.offset_debug())});
      } else {
        profile.values[name] = trimmed(field.text().get());
      }
    }
    if (!is_type) profiles[root.attribute("id").value()] = std::move(profile);
  }
  found.defaults = default_values(std::move(profiles));
  return found;
}

}  // namespace onnx2expr::app
