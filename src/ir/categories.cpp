#include "ir/categories.hpp"

#include <cmath>
#include <ranges>

#include "ir/build.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::ir {
namespace {

/// A double holds one more. That one is always set, so that no word is a factor of 1.
constexpr int kBitsInWord = 52;

}  // namespace

bool is_category(Expr node) { return node.is_known() && !std::isnan(node.number()); }

Expr indicator_of(const CategorySet& set) {
  std::vector<Expr> terms;
  if (set.has_nan) terms.push_back(unary(UnaryOp::IsNan, set.source));
  // Infinity has no literal, and so cannot stand in a list.
  std::vector<Expr> listed;
  for (const Expr member : set.members) {
    if (set.members.size() > 1 && std::isfinite(member.number())) {
      listed.push_back(member);
    } else {
      terms.push_back(binary(BinaryOp::Equal, set.source, member));
    }
  }
  if (!listed.empty()) terms.push_back(in(set.source, listed));
  return balanced(BinaryOp::Add, terms);
}

std::optional<CategorySet> as_category_set(Expr indicator) {
  const bool has_nan = indicator.is(BinaryOp::Add) && indicator[0].is(UnaryOp::IsNan);
  const Expr test = has_nan ? indicator[1] : indicator;
  if (!test.is(Kind::In) && !test.is(BinaryOp::Equal)) return std::nullopt;
  if (has_nan && indicator[0][0] != test[0]) return std::nullopt;

  CategorySet set{.source = test[0], .has_nan = has_nan};
  for (const Expr member : test.operands().subspan(1)) {
    if (!is_category(member)) return std::nullopt;
    set.members.push_back(member);
  }
  if (set.members.empty()) return std::nullopt;
  return set;
}

std::vector<std::size_t> CategoryBits::positions_of(const CategorySet& set) {
  std::vector<std::size_t> positions;
  const auto place = [&](Expr match) {
    const auto [entry, is_new] = positions_.emplace(match.id(), matches_.size());
    if (is_new) matches_.push_back(match);
    positions.push_back(entry->second);
  };
  if (set.has_nan) place(unary(UnaryOp::IsNan, set.source));
  for (const Expr member : set.members) {
    // One value must have one bit, be it written as 0 or -0, or as a string or its hash.
    const Expr value = spellings_.emplace(member.number(), member).first->second;
    place(binary(BinaryOp::Equal, set.source, value));
  }
  return positions;
}

void CategoryBits::add(const CategorySet& set) { positions_of(set); }

Expr CategoryBits::test_for(const CategorySet& set) {
  while (scales_.size() * kBitsInWord < matches_.size()) {
    std::vector<Expr> terms;
    for (const Expr match :
         std::span(matches_).subspan(scales_.size() * kBitsInWord) | std::views::take(kBitsInWord))
      terms.push_back(match * std::ldexp(0.5, -static_cast<int>(terms.size())));
    scales_.push_back(balanced(BinaryOp::Add, terms));
  }
  std::map<std::size_t, std::uint64_t> words;
  for (const std::size_t position : positions_of(set))
    words[position / kBitsInWord] |=
        (std::uint64_t{1} << (position % kBitsInWord)) | (std::uint64_t{1} << kBitsInWord);
  std::vector<Expr> terms;
  for (const auto& [word, bits] : words) terms.push_back(scales_[word] * static_cast<double>(bits));
  const Expr shifted = balanced(BinaryOp::Add, terms);
  return shifted - unary(UnaryOp::Floor, shifted);
}

std::vector<Expr> scales_of_bit_test(Expr test) {
  if (!test.is(BinaryOp::Sub) || !test[1].is(UnaryOp::Floor) || test[1][0] != test[0]) return {};
  std::vector<Expr> scales;
  for (const Expr node :
       postorder(test.operands().first(1), [](Expr sum) { return sum.is(BinaryOp::Add); })) {
    if (node.is(BinaryOp::Add)) continue;
    if (!node.is(BinaryOp::Mul) || !node[1].is(Kind::Number)) return {};
    scales.push_back(node[0]);
  }
  return scales;
}

}  // namespace onnx2expr::ir
