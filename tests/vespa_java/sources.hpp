#pragma once

#include <span>
#include <string>
#include <vector>

#include "onnx2expr/data.hpp"

/// An application with one schema, whose fields and query inputs hold a model's dense inputs.
namespace onnx2expr::testing {

inline constexpr const char* kSourceSchema = "doc";

struct Source {
  /// The model's input.
  std::string onnx;
  /// The field or the query input.
  std::string name;
  std::string type;
  bool is_query = false;

  std::string feature() const;
};

/// The schema has the fields, and no profile.
void write_application(const std::string& directory, std::span<const Source> sources);

std::string feed_of(std::span<const Source> sources, std::span<const NamedTensors> documents);
std::string query_of(std::span<const Source> sources, const NamedTensors& values);

}  // namespace onnx2expr::testing
