#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "app/constants/constants.hpp"
#include "ir/type.hpp"
#include "onnx2expr/profile.hpp"
#include "tensor/fail.hpp"

// All names here are identifiers, so nothing needs escaping.
namespace onnx2expr {
namespace {

/// A larger tensor is shown as one cell with its address; Vespa takes the others for 0.
constexpr std::int64_t kMostCellsShown = 16;

/// For each feature: 1, or the nearest value that the model takes.
class SampleNumbers {
 public:
  explicit SampleNumbers(const RankProfile& profile) {
    for (const RankProfile::Input& input : profile.inputs) {
      if (input.features.size() != 1) continue;
      numbers_[input.features.front()] =
          std::max(std::min(1.0, input.highest.value_or(1)), input.lowest.value_or(-INFINITY));
    }
  }

  double of(const std::string& feature) const {
    return numbers_.contains(feature) ? numbers_.at(feature) : 1;
  }

 private:
  std::map<std::string, double> numbers_;
};

/// Empty for a type whose values only the application knows, such as a reference or a struct.
std::string sample_value(const std::string& type, double number) {
  if (type == "string" || type == "uri") return R"("text")";
  if (type == "bool") return "true";
  if (type.starts_with("array")) return "[]";
  if (type.starts_with("weightedset") || type.starts_with("map")) return "{}";
  if (type == "position") return R"({"lat": 0, "lng": 0})";
  constexpr std::array<std::string_view, 6> kNumbers{"byte", "int", "long", "float16", "float", "double"};
  if (std::ranges::contains(kNumbers, type)) return text("{}", number);
  if (!type.starts_with("tensor")) return "";
  if (type.contains('{')) return R"({"cells": []})";

  const ir::Type dense = ir::parse_type(type);
  if (dense.cell_count() <= kMostCellsShown) {
    const std::vector<double> cells(static_cast<std::size_t>(dense.cell_count()), number);
    return app::encode_inline(dense, Tensor::from_doubles(ElementType::Double, dense.shape(), cells));
  }
  std::string address;
  for (const std::string& name : dense.names())
    address += text(R"({}"{}": "0")", address.empty() ? "" : ", ", name);
  return text(R"({{"cells": [{{"address": {{{}}}, "value": {}}}]}})", address, number);
}

std::string tensor_literal(const std::string& type, double number) {
  if (type.contains('{')) return "{}";
  const ir::Type dense = ir::parse_type(type);
  if (dense.cell_count() <= kMostCellsShown) return sample_value(type, number);
  std::string address;
  for (const std::string& name : dense.names()) address += text("{}{}:0", address.empty() ? "" : ",", name);
  return text("{{{{{}}}:{}}}", address, number);
}

/// A request takes a tensor as a literal in a string.
std::string sample_query_value(const std::string& type, double number) {
  return type.starts_with("tensor") ? text(R"("{}")", tensor_literal(type, number))
                                    : sample_value(type, number);
}

std::string evaluation_path(const RankProfile& model) {
  const std::string& function =
      model.score.empty() && !model.functions.empty() ? model.functions.back().name : model.score;
  std::string path = text("/model-evaluation/v1/{}/{}/eval", model.name, function);
  char separator = '?';
  const SampleNumbers numbers(model);
  for (const RankProfile::Input& input : model.inputs) {
    for (const std::string& name : input.features) {
      const std::string value = tensor_literal(input.type, numbers.of(name));
      path += text("{}{}={}", std::exchange(separator, '&'), name, value);
    }
  }
  return path;
}

std::string_view schema_of(const RankProfile& profile) {
  return profile.schema.empty() ? profile.model : profile.schema;
}

}  // namespace

std::string RankProfile::sample_document() const {
  if (stateless) return "";
  const SampleNumbers numbers(*this);
  std::string values;
  for (const Source& field : fields) {
    const std::string value = sample_value(field.type, numbers.of("attribute(" + field.name + ")"));
    if (!value.empty())
      values += onnx2expr::text(R"({}"{}": {})", values.empty() ? "" : ", ", field.name, value);
  }
  return onnx2expr::text(R"({{"put": "id:sample:{}::1", "fields": {{{}}}}})", schema_of(*this), values);
}

std::string RankProfile::sample_query() const {
  if (stateless) return evaluation_path(*this);
  std::string body = onnx2expr::text(R"({{"yql": "select * from {} where true", "ranking.profile": "{}")",
                                     schema_of(*this), name);
  const SampleNumbers numbers(*this);
  for (const Source& input : query_inputs) {
    const std::string feature = "query(" + input.name + ")";
    body +=
        onnx2expr::text(R"(, "input.{}": {})", feature, sample_query_value(input.type, numbers.of(feature)));
  }
  return body + "}";
}

}  // namespace onnx2expr
