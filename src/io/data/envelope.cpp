#include "io/data/envelope.hpp"

namespace onnx2expr::io {
namespace {

using Kind = JsonDocument::Kind;

/// "item" in "id:shop:item::1"; empty for text that is no document id.
std::string_view type_in_id(std::string_view id) {
  if (!id.starts_with("id:")) return {};
  const std::size_t first = id.find(':', 3) + 1;
  const std::size_t end = id.find(':', first);
  const bool is_whole = first > 0 && end != std::string_view::npos && id.substr(end + 1).contains(':');
  return is_whole ? id.substr(first, end - first) : std::string_view();
}

}  // namespace

std::string_view text_of(std::optional<Json> value) {
  return value && value->is_string() ? std::string_view(*value) : std::string_view();
}

Envelope::Envelope(Json value) {
  for (const auto [key, item] : simdjson::dom::object(value)) {
    ++members;
    if (key == "fields") fields = item;
    if (key == "id" && operation.empty()) id = item;
    if (key == "relevance") has_relevance = true;
    if (key == "root" && item.is_object()) root = item;
    if (key == "documents" && item.is_array()) page = item;
    if (key == "pathId" || key == "documentCount") is_page = true;
    if ((key == "continuation" || key == "sessionStats") && item.is_object()) is_progress = true;
    if ((key == "put" || key == "remove" || key == "update") && text_of(item).starts_with("id:")) {
      operation = key;
      id = item;
    }
  }
}

Kind Envelope::kind() const {
  if (fields && has_relevance) return Kind::Hit;
  const bool is_bare_id = members == 1 && !type_in_id(text_of(id)).empty();
  return fields || !operation.empty() || is_bare_id ? Kind::Fed : Kind::Record;
}

std::string_view Envelope::document_type() const {
  if (kind() == Kind::Record) return {};
  const std::string_view type = type_in_id(text_of(id));
  return type.empty() && fields && has_relevance ? text_of(member(*fields, "sddocname")) : type;
}

}  // namespace onnx2expr::io
