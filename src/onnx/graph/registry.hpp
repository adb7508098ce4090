#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "onnx/builder/value.hpp"

namespace onnx2expr::graph {

class Context;

struct Operator {
  /// "" for ai.onnx.
  std::string domain;
  std::string name;
  /// One of these is set, unless the operator is refused. `lower_all` may leave out outputs that the node
  /// omits.
  Value (*lower_one)(Context&) = nullptr;
  Values (*lower_all)(Context&) = nullptr;
  /// What a user should know. For a refused operator: why, and what to do.
  std::string note;

  bool is_refused() const { return lower_one == nullptr && lower_all == nullptr; }
};

class Registry {
 public:
  /// A name outside ai.onnx has its domain in front: "com.microsoft.Gelu", "ai.onnx.ml.Scaler".
  void add(std::string_view name, Value (*lower)(Context&), std::string_view note = "");
  void add(std::string_view name, Values (*lower)(Context&), std::string_view note = "");
  /// Lowers through libonnx's function body.
  void expand(std::string_view name, std::string_view note = "");
  void refuse(std::string_view name, std::string_view reason_and_remedy);

  const Operator* find(const std::string& domain, const std::string& name) const;
  /// By domain and name.
  const std::map<std::pair<std::string, std::string>, Operator>& operators() const { return operators_; }

 private:
  Operator& insert(std::string_view qualified_name, std::string_view note);

  std::map<std::pair<std::string, std::string>, Operator> operators_;
};

}  // namespace onnx2expr::graph
