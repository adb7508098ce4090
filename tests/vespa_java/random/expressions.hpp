#pragma once

#include <string>
#include <vector>

#include "vespa_java/random/dice.hpp"
#include "vespa_java/random/values.hpp"

namespace onnx2expr::testing::random {

/// An expression, such as "attribute(price)" or a function's name, with the type of what it reads.
struct Term {
  std::string text;
  Type type;
};

/// Random ranking expressions over the terms that a profile can see.
struct Vocabulary {
  std::vector<Term> terms;
  /// Each takes two numbers.
  std::vector<std::string> functions;

  std::vector<Term> of_kind(Type::Kind kind) const;
  /// What is the same for all documents of a query.
  Vocabulary of_the_query() const;

  std::string number(Dice& dice, int depth) const;
  /// Its cells are not int8. Needs a dense term.
  Term tensor(Dice& dice) const;
};

}  // namespace onnx2expr::testing::random
