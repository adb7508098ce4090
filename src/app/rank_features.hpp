#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.hpp"
#include "onnx2expr/profile.hpp"

/// The rank features that only Vespa can compute. `attribute`, `query` and `constant` are not among them.
namespace onnx2expr::app {

/// What an argument must be.
enum class Role : std::uint8_t {
  Word,
  Number,
  Field,        ///< An index or an attribute
  Index,        ///< An index field
  SingleIndex,  ///< One that is no array or weighted set
  Attribute,    ///< Of any type
  Numeric,      ///< An attribute that holds numbers
  Labels,       ///< `attribute(..)` of an array or a single value, or `query(..)`
  Weights,      ///< `attribute(..)` of a weighted set, or `query(..)`
  Feature,      ///< Another rank feature, or a function
};

struct RankFeature {
  /// The arguments, and the type of the attribute that the first one names, if it does.
  using TypeRule = ir::Type (*)(std::span<const std::string> arguments, const std::string& field_type);

  std::string_view name;
  /// Its forms, such as "index | index number". A role that ends in "..." repeats, and a word in quotes
  /// stands for itself.
  std::string_view forms;
  /// The names that may follow a dot, or "*" for any.
  std::string_view outputs = "out";
  /// The same for all hits of a query, if its arguments are.
  bool is_per_query = false;
  Phase earliest_phase = Phase::First;
  /// Null for a number.
  TypeRule type = nullptr;

  /// Throws if no form takes these arguments.
  std::vector<Role> roles_of(std::span<const std::string> arguments) const;
  /// Throws unless the output is empty, or one of `outputs`.
  void require_output(std::string_view output) const;
};

/// Null if there is none.
const RankFeature* rank_feature_named(std::string_view name);
std::vector<std::string> rank_feature_names();

}  // namespace onnx2expr::app
