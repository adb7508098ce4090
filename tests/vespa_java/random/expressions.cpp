#include "vespa_java/random/expressions.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "tensor/fail.hpp"

namespace onnx2expr::testing::random {
namespace {

using Kind = Type::Kind;

std::string literal(Dice& dice) { return text("{:.3f}", 0.1 + std::abs(dice.weight())); }

/// "attribute(a)" becomes "attribute(a,key)".
std::string with_key(const Term& term, const std::string& key) {
  return text("{},{})", term.text.substr(0, term.text.size() - 1), key);
}

std::string is_category(Dice& dice, const std::string& value) {
  return dice.chance(70) ? text(R"(if({} == "{}", 1, 0))", value, dice.word({"red", "green"}))
                         : text(R"(if({} in ["red", "green"], 2, 0.5))", value);
}

std::string from_array(Dice& dice, const Term& term) {
  if (dice.chance(30)) return term.text + ".count";
  const std::string element = with_key(term, text("{}", dice.between(0, 2)));
  return term.type.element == "string" ? is_category(dice, element) : element;
}

std::string from_set(Dice& dice, const Term& term) {
  if (dice.chance(25)) return term.text + ".count";
  if (dice.chance(15)) return text("sum(tensorFromWeightedSet({},key))", term.text);
  return with_key(term, term.type.element == "string" ? "red" : "7") + dice.word({".weight", ".contains"});
}

std::string from_tensor(Dice& dice, const Term& term) {
  if (dice.chance(60)) return text("reduce({}, {})", term.text, dice.word({"sum", "sum", "max", "avg"}));
  std::vector<std::string> address;
  address.reserve(term.type.sizes.size());
  for (std::size_t i = 0; i < term.type.sizes.size(); ++i)
    address.push_back(text("{}:{}", term.type.dimension(i), dice.between(0, term.type.sizes[i] - 1)));
  return text("{}{{{}}}", term.text, fmt::join(address, ","));
}

std::string number_from(Dice& dice, const Term& term) {
  switch (term.type.kind) {
    case Kind::Number:
    case Kind::Flag:
      return term.text.starts_with("attribute") && dice.chance(10) ? "-" + term.text : term.text;
    case Kind::Text: return is_category(dice, term.text);
    case Kind::Array: return from_array(dice, term);
    case Kind::WeightedSet: return from_set(dice, term);
    case Kind::Dense: return from_tensor(dice, term);
    case Kind::Mapped: return text("sum({})", term.text);
  }
  return "";
}

/// Dimensions of one name have one size.
bool joins_cell_by_cell(const Type& a, const Type& b) {
  return a.sizes == b.sizes && a.has_numbered_dimensions == b.has_numbered_dimensions;
}

}  // namespace

std::vector<Term> Vocabulary::of_kind(Kind kind) const {
  std::vector<Term> found;
  std::ranges::copy_if(terms, std::back_inserter(found),
                       [&](const Term& term) { return term.type.kind == kind; });
  return found;
}

Vocabulary Vocabulary::of_the_query() const {
  Vocabulary narrowed;
  std::ranges::copy_if(terms, std::back_inserter(narrowed.terms), [](const Term& term) {
    return term.text.starts_with("query") || term.text.starts_with("constant");
  });
  return narrowed;
}

std::string Vocabulary::number(Dice& dice, int depth) const {
  if (depth == 0 || dice.chance(25)) return number_from(dice, dice.pick(terms));
  const std::string a = number(dice, depth - 1);
  const std::string b = number(dice, depth - 1);
  const std::string constant = literal(dice);
  if (!functions.empty() && dice.chance(15)) return text("{}({}, {})", dice.pick(functions), a, b);
  switch (dice.between(0, 10)) {
    case 0: return text("({} + {})", a, b);
    case 1: return text("({} - {} * {})", a, constant, b);
    case 2: return text("({} * tanh({}))", a, b);
    case 3: return text("({} / (1 + fabs({})))", a, b);
    case 4: return text("log(1 + fabs({}))", a);
    case 5: return text("if({} < {}, {}, {})", a, constant, b, literal(dice));
    case 6: return text("max({}, {})", a, constant);
    case 7: return text("sigmoid({})", a);
    default: return text("if(isNan({0}) == 1, {1}, {0})", a, constant);
  }
}

Term Vocabulary::tensor(Dice& dice) const {
  const std::vector<Term> dense = of_kind(Kind::Dense);
  Term term = dice.pick(dense);
  const bool is_packed = term.type.element == "int8";
  if (is_packed && term.type.cells() == 1) {
    term.text = text("unpack_bits({})", term.text);
    term.type.sizes.back() = 8;
  } else if (is_packed) {
    term.text = text("cell_cast({}, float)", term.text);
  }
  if (is_packed) term.type.element = "float";
  if (dice.chance(55)) return term;

  const Term& other = dice.pick(dense);
  if (joins_cell_by_cell(term.type, other.type)) {
    term.text = text("({} {} {})", term.text, dice.word({"*", "+", "-"}), other.text);
  } else if (dice.chance(50)) {
    term.text = text("map({}, f(v)(v * v - {}))", term.text, literal(dice));
  } else {
    term.text = text("({} * {})", term.text, literal(dice));
  }
  return term;
}

}  // namespace onnx2expr::testing::random
