#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "vespa_java/random/application.hpp"

namespace onnx2expr::testing::random {

/// The one input that is a string.
inline constexpr const char* kTextInput = "query(device)";

/// The query inputs of an application.
class Inputs {
 public:
  explicit Inputs(Dice& dice);

  /// The `inputs` block of a rank profile.
  std::string declarations(Dice& dice) const;
  /// What a profile can read, with or without that block.
  std::vector<Term> terms(bool has_declarations) const;
  /// Adds the query profiles and the queries.
  void add_to(Dice& dice, Application& application) const;

 private:
  enum class Declared : std::uint8_t { Nowhere, InRankProfile, WithDefault, InQueryProfile };
  struct Input {
    std::string feature;
    Type type;
    Declared declared = Declared::Nowhere;
  };

  std::string random_query(Dice& dice, int percent_given) const;

  std::vector<Input> inputs_;
};

}  // namespace onnx2expr::testing::random
