#include "vespa/chain.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "ir/build.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::BinaryOp;
using ir::Expr;
using enum ir::BinaryOp;

constexpr std::array kLoosestFirstInJava{Or,    And, GreaterEqual, Greater, LessEqual, Less, Approx, NotEqual,
                                         Equal, Add, Sub,          Mul,     Div,       Fmod, Pow};

int java_precedence(BinaryOp op) {
  return static_cast<int>(std::ranges::find(kLoosestFirstInJava, op) - kLoosestFirstInJava.begin());
}

int precedence(BinaryOp op) {
  switch (op) {
    case Or: return 1;
    case And: return 2;
    case Add:
    case Sub: return 4;
    case Mul:
    case Div:
    case Fmod: return 5;
    case Pow: return 6;
    default: return 3;
  }
}

/// Deployment folds two numbers wherever no neighbouring operator binds tighter, so `x - 1 - 1` is `x - 0`.
std::span<Term> fold_literals(std::span<Term> terms) {
  if (std::ranges::count(terms, true, &Term::is_literal) < 2) return terms;
  for (auto op = kLoosestFirstInJava.rbegin(); op != kLoosestFirstInJava.rend(); ++op) {
    const auto binds_tighter = [&](const Term& term) {
      return java_precedence(term.op) > java_precedence(*op);
    };
    std::size_t last = 0;
    for (std::size_t next = 1; next < terms.size(); ++next) {
      const Term term = terms[next];
      Term& left = terms[last];
      const bool folds = term.op == *op && left.is_literal && term.is_literal &&
                         !(last > 0 && binds_tighter(left)) &&
                         !(next + 1 < terms.size() && binds_tighter(terms[next + 1])) &&
                         !std::isnan(ir::apply(*op, left.value.number(), term.value.number()));
      if (folds) {
        left.value = ir::binary(*op, left.value, term.value);
        left.is_call = false;
      } else {
        terms[++last] = term;
      }
    }
    terms = terms.first(last + 1);
  }
  return terms;
}

/// Deployment takes such a product for the number 0, even if another factor is NaN or a tensor.
bool is_product_with_zero(std::span<const Term> terms) {
  const auto is_zero = [](const Term& term) {
    return term.is_literal && !term.is_call && term.value.is_number(0);
  };
  const auto is_factor = [&](const Term& term) {
    return term.op == Mul || (term.op == Div && !is_zero(term));
  };
  return terms.size() > 1 && std::ranges::any_of(terms, is_zero) &&
         std::ranges::all_of(terms.subspan(1), is_factor);
}

bool becomes_condition(BinaryOp op, Expr left, Expr right, ChainRules rules) {
  return rules.is_rewritten && is_logical(op) && left.is_scalar() && right.is_scalar();
}

JavaReading::Held held_after(const Term& left, const Term& right, ChainRules rules) {
  JavaReading& java = *rules.java;
  if (becomes_condition(right.op, left.value, right.value, rules)) {
    java.number();
    java.choice(left.value, right.op == And ? right.held : java.last,
                right.op == And ? java.last : right.held);
  } else {
    java.operation(right.op, left.value, left.held, right.value, right.held);
  }
  return java.last;
}

Expr operation(BinaryOp op, Expr left, Expr right, ChainRules rules) {
  // The printer's ways to copy and to negate a number would hide the forms that the evaluator looks for.
  if (op == Mul && left.is_number(1) && right.is_scalar()) return right;
  if (op == Mul && right.is_number(-1) && left.is_scalar()) return -left;
  if (becomes_condition(op, left, right, rules) && !right.is_truth()) {
    ir::Pool& pool = left.pool();
    return op == And ? ir::if_else(left, right, pool.number(0)) : ir::if_else(left, pool.number(1), right);
  }
  return ir::binary(op, left, right);
}

}  // namespace

Expr value_of_chain(std::span<Term> terms, ChainRules rules) {
  if (rules.is_rewritten) {
    terms = fold_literals(terms);
    const bool is_zero = is_product_with_zero(terms);
    if (rules.java != nullptr) rules.java->number();
    if (is_zero) return terms.front().value.pool().number(0);
  }
  const auto rank = rules.java != nullptr ? java_precedence : precedence;
  // The terms up to `top` wait for their right side, in rising precedence.
  std::size_t top = 0;
  const auto reduce_before = [&](std::optional<BinaryOp> next) {
    for (; top > 0 && (!next || (*next != Pow && rank(terms[top].op) >= rank(*next))); --top) {
      if (rules.java != nullptr) terms[top - 1].held = held_after(terms[top - 1], terms[top], rules);
      terms[top - 1].value = operation(terms[top].op, terms[top - 1].value, terms[top].value, rules);
    }
  };
  for (const Term term : terms.subspan(1)) {
    reduce_before(term.op);
    terms[++top] = term;
  }
  reduce_before(std::nullopt);
  return terms.front().value;
}

}  // namespace onnx2expr::vespa
