#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "onnx/builder/value.hpp"

namespace onnx2expr::graph {

class Context;

struct Operator {
  /// Empty if the operator is refused. It may leave out outputs that the node omits.
  std::function<Values(Context&)> lower;
  /// What a user should know. For a refused operator: why, and what to do.
  std::string note;
};

class Registry {
 public:
  /// A name outside ai.onnx has its domain in front: "com.microsoft.Gelu", "ai.onnx.ml.Scaler".
  void add(std::string_view name, Value (*lower)(Context&), std::string_view note = "");
  void add(std::string_view name, std::function<Values(Context&)> lower, std::string_view note = "");
  /// Lowers through libonnx's function body.
  void expand(std::string_view name);
  void refuse(std::initializer_list<std::string_view> names, std::string_view reason_and_remedy);

  const Operator* find(const std::string& domain, const std::string& name) const;
  /// By domain, which is "" for ai.onnx, and name.
  const std::map<std::pair<std::string, std::string>, Operator>& operators() const { return operators_; }

 private:
  std::map<std::pair<std::string, std::string>, Operator> operators_;
};

}  // namespace onnx2expr::graph
