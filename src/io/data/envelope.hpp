#pragma once

#include <optional>
#include <string_view>

#include "io/data/fields.hpp"

namespace onnx2expr::io {

/// Empty unless the value is a string.
std::string_view text_of(std::optional<Json> value);

/// The members that tell what an object is. A plain record may have the same names, but other values.
struct Envelope {
  explicit Envelope(Json value);

  JsonDocument::Kind kind() const;
  /// Empty if it does not say.
  std::string_view document_type() const;

  int members = 0;
  std::string_view operation;
  std::optional<Json> id;
  std::optional<Json> fields;
  std::optional<Json> root;
  std::optional<Json> page;
  bool has_relevance = false;
  bool is_page = false;
  /// A line between the documents of a streamed visit.
  bool is_progress = false;
};

}  // namespace onnx2expr::io
