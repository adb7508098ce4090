#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "app/schema.hpp"

namespace onnx2expr::app {

/// What the files under `search/query-profiles/` say of query inputs, by the name in `query(..)`.
struct QueryProfiles {
  /// From the query profile types. They hold for each rank profile that does not declare the input.
  std::map<std::string, Value> inputs;
  /// The values in the query profile `default` and its parents. A query that names no other one has them.
  std::map<std::string, std::string> defaults;
};

QueryProfiles read_query_profiles(std::span<const std::shared_ptr<const SourceFile>> files);

}  // namespace onnx2expr::app
