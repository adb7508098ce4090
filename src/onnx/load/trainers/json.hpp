#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace onnx2expr::trainers {

/// A value of JSON or UBJSON. A truth value is a number, and null is NaN. Asking for what is not there
/// throws.
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  /// Also takes the NaN and the infinities that the trainers write.
  static Json parse(std::string_view text);
  static Json parse_ubjson(std::string_view bytes);

  /// None if this is no object.
  const Members& members() const;
  /// Null if this is no object, or has no such member.
  const Json* find(std::string_view key) const;
  const Json& operator[](std::string_view key) const;

  /// XGBoost writes its parameters as text, which `number` reads too.
  double number(std::string_view key) const;
  const std::string& string(std::string_view key) const;
  std::span<const double> numbers(std::string_view key) const;
  std::span<const Json> items(std::string_view key) const;
  /// Of this array itself.
  std::vector<std::string> strings() const;

  /// Null for a value of another kind. An array of nothing but numbers is held as those, and so is an empty
  /// one.
  const std::string* as_string() const { return std::get_if<std::string>(&value_); }
  const std::vector<double>* as_numbers() const { return std::get_if<std::vector<double>>(&value_); }
  const std::vector<Json>* as_items() const { return std::get_if<std::vector<Json>>(&value_); }

 private:
  class Builder;

  std::variant<double, std::string, std::vector<double>, std::vector<Json>, Members> value_;
};

}  // namespace onnx2expr::trainers
