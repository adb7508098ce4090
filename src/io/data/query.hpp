#pragma once

#include <map>
#include <string>

#include "io/data/signature.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::io {

/// The inputs in the JSON body of a Vespa query.
class QueryBody {
 public:
  /// With neither a file nor a text, the body has no inputs.
  explicit QueryBody(const DataOptions& options);

  bool has(const std::string& feature) const { return texts_.contains(feature); }
  /// What Vespa reads for a query input that the body has, or for a feature that it overrides.
  /// With `keeps_text`, a string stays one.
  Tensor value(const app::Leaf& leaf, bool keeps_text) const;
  /// The same for an input that it does not have.
  Tensor default_of(const app::Leaf& leaf, bool keeps_text) const;

 private:
  std::string path_;
  std::string query_profile_ = "default";
  /// By feature, as the container gets them.
  std::map<std::string, std::string> texts_;
};

}  // namespace onnx2expr::io
