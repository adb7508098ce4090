#include "vespa/parse.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ir/build.hpp"
#include "ir/scanner.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "vespa/chain.hpp"
#include "vespa/composites.hpp"
#include "vespa/literals.hpp"
#include "vespa/spelling.hpp"

namespace onnx2expr::vespa {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace): nearly each line makes a node.

// Longer symbols come before their prefixes.
constexpr auto kInfixes =
    std::to_array<std::pair<std::string_view, BinaryOp>>({{"+", BinaryOp::Add},
                                                          {"<=", BinaryOp::LessEqual},
                                                          {"<", BinaryOp::Less},
                                                          {">=", BinaryOp::GreaterEqual},
                                                          {">", BinaryOp::Greater},
                                                          {"-", BinaryOp::Sub},
                                                          {"*", BinaryOp::Mul},
                                                          {"/", BinaryOp::Div},
                                                          {"%", BinaryOp::Fmod},
                                                          {"^", BinaryOp::Pow},
                                                          {"==", BinaryOp::Equal},
                                                          {"!=", BinaryOp::NotEqual},
                                                          {"~=", BinaryOp::Approx},
                                                          {"&&", BinaryOp::And},
                                                          {"||", BinaryOp::Or}});

bool has_operator_outside_brackets(std::string_view text) {
  int depth = 0;
  for (const char letter : text.substr(text.starts_with('-') ? 1 : 0)) {
    depth += static_cast<int>(letter == '(' || letter == '[' || letter == '{') -
             static_cast<int>(letter == ')' || letter == ']' || letter == '}');
    if (depth == 0 && std::string_view("+-*/%^=").contains(letter)) return true;
  }
  return false;
}

/// Whether `left op right` means something else once the parentheses around the right side are gone.
/// Deployment keeps them only if `op` binds tighter in Java.
bool regroups(BinaryOp op, Expr right) {
  if (right.is(Kind::In)) return !is_logical(op);
  if (right.is(BinaryOp::Fmod)) return op == BinaryOp::Mul || op == BinaryOp::Div || op == BinaryOp::Fmod;
  return (op == BinaryOp::Sub || op == BinaryOp::Div) && right.is(op);
}

class Parser {
 public:
  Parser(Pool& pool, std::string_view source, const Resolver& resolve, const Surroundings* surroundings)
      : pool_(pool),
        in_(source),
        resolve_(resolve),
        surroundings_(surroundings),
        java_(surroundings != nullptr ? surroundings->java : nullptr),
        scope_{.is_rewritten = surroundings != nullptr},
        depth_(surroundings != nullptr ? *surroundings->depth : own_depth_) {}

  Expr whole() {
    const Expr result = expression();
    in_.expect_end();
    return result;
  }

 private:
  /// The names that a lambda or a generate binds. A lambda hides everything outside it.
  struct Scope {
    Address names;
    bool sees_features = true;
    /// Deployment leaves lambdas, indices and the cells of literals as they are.
    bool is_rewritten = false;
  };

  /// How the Java evaluator holds the value that was read last, if it runs this text.
  JavaReading::Held held() const { return java_ != nullptr ? java_->last : nullptr; }

  Expr noted(Expr value, void (JavaReading::*step)()) {
    if (java_ != nullptr && value) (java_->*step)();
    return value;
  }

  void descend() {
    // Each level of parentheses may come here twice.
    if (++depth_ > 2 * limits::kExpressionNesting + 2) {
      fail(ErrorKind::Limit, "an expression nests more than {} deep", limits::kExpressionNesting);
    }
  }

  Expr expression() {
    descend();
    const std::size_t first = terms_.size();
    for (std::optional<BinaryOp> op = BinaryOp::Add; op; op = infix(first)) {
      const std::size_t variables = variables_;
      is_call_ = false;
      const Expr next = value();
      if (terms_.size() > first && is_bare() && regroups(*op, next)) refuse_bare();
      terms_.push_back({*op, next, variables_ == variables && next.is(Kind::Number), held(), is_call_});
    }
    is_call_ = is_call_ && terms_.size() == first + 1;
    const Expr result = end_chain(first);
    --depth_;
    return result;
  }

  /// Whether the value that ends here is an operation around which deployment writes no parentheses.
  bool is_bare() {
    if (!scope_.is_rewritten) return false;
    in_.next();
    return in_.position() == bare_end_;
  }

  void mark_bare() {
    in_.next();
    bare_end_ = in_.position();
  }

  [[noreturn]] void refuse_bare() const {
    in_.refuse(
        "deployment drops the parentheses around an `in` or an inline function, and so changes the value. "
        "Make it "
        "a function that is not inline. It ends");
  }

  Expr unrewritten_expression() {
    const bool outer = std::exchange(scope_.is_rewritten, false);
    const Expr result = expression();
    scope_.is_rewritten = outer;
    return result;
  }

  /// Takes the terms from `first` off the stack.
  Expr end_chain(std::size_t first) {
    const ChainRules rules{scope_.is_rewritten, java_};
    const std::span<Term> terms = std::span(terms_).subspan(first);
    const Expr result = terms.size() == 1 ? terms.front().value : value_of_chain(terms, rules);
    terms_.resize(first);
    return result;
  }

  /// The next operator of the chain that starts at `first`, if it goes on.
  std::optional<BinaryOp> infix(std::size_t first) {
    char next = in_.next();
    if (next == ',' || next == ')') return std::nullopt;
    for (; next == 'i' && in_.accept_word("in"); next = in_.next()) {
      // It binds as a comparison does, but to deployment it ends the chain.
      std::size_t start = scope_.is_rewritten ? first : terms_.size() - 1;
      while (start > first && !is_logical(terms_[start].op)) --start;
      const BinaryOp before = terms_[start].op;
      const Expr test = membership(end_chain(start));
      terms_.push_back({before, test, false, held()});
      if (surroundings_ == nullptr) continue;
      // Deployment's parser takes nothing after the set.
      mark_bare();
      return std::nullopt;
    }
    for (const auto& [symbol, op] : kInfixes) {
      if (symbol.front() == next && in_.accept(symbol)) return op;
    }
    return std::nullopt;
  }

  Expr membership(Expr operand) {
    const JavaReading::Held held_operand = held();
    std::vector<Expr> members;
    in_.expect("[");
    while (!in_.accept("]")) {
      if (!members.empty()) in_.expect(",");
      members.push_back(expression());
    }
    if (java_ != nullptr) java_->last = held_operand;
    return noted(in(operand, members), &JavaReading::membership);
  }

  /// A prefix binds tighter than an address.
  Expr value() {
    in_.next();
    const std::size_t start = in_.position();
    const std::size_t earlier = random_values_;
    Expr result = prefixed();
    for (char next = in_.next(); next == '{' || next == '['; next = in_.next()) {
      if (is_bare()) refuse_bare();
      result = noted(address(result), &JavaReading::tensor);
      // Deployment's parser takes one address.
      if (surroundings_ != nullptr) break;
    }
    return random_values_ == earlier ? result : sealed(result, start, earlier);
  }

  /// No node computes a random tensor, so a value that has one becomes a leaf.
  Expr sealed(Expr result, std::size_t start, std::size_t earlier) {
    if (surroundings_ == nullptr) in_.refuse("only Vespa computes random tensors, such as the one");
    // It may depend on an index or a parameter, so the value around it is the leaf.
    if (!scope_.names.empty()) return result;
    random_values_ = earlier;
    return surroundings_->opaque(in_.since(start), result.type(), {&result, 1});
  }

  Expr prefixed() {
    const char prefix = in_.next();
    if (prefix != '-' && prefix != '!') return primary();
    const bool negates = prefix == '-';
    in_.expect(negates ? "-" : "!");
    descend();
    // Deployment's parser takes a second prefix only as `!-x`, or before a number.
    const bool takes_prefix = surroundings_ == nullptr || (!negates && in_.next() == '-');
    const Expr operand = takes_prefix ? prefixed() : signed_primary();
    if (is_bare()) refuse_bare();
    --depth_;
    return negates ? noted(unary(UnaryOp::Neg, operand), &JavaReading::cellwise)
                   : noted(unary(UnaryOp::Not, operand), &JavaReading::logical_not);
  }

  Expr signed_primary() { return in_.accept("-") ? held_as_number(pool_.number(-in_.number())) : primary(); }

  Expr held_as_number(Expr value) { return noted(value, &JavaReading::number); }

  Expr parenthesized() {
    const Expr result = expression();
    const bool stays_bare = is_bare() && result.is(Kind::In);
    in_.expect(")");
    if (stays_bare) mark_bare();
    return noted(result, &JavaReading::parentheses);
  }

  Expr primary() {
    const char next = in_.next();
    if (next >= '0' && next <= '9') return held_as_number(pool_.number(in_.number()));
    if (next == '"' || next == '\'') return held_as_number(pool_.string(in_.string()));
    if (in_.accept("(")) return parenthesized();
    const std::string_view word = in_.identifier();
    const auto bound =
        std::ranges::find(scope_.names.rbegin(), scope_.names.rend(), word, &Address::value_type::first);
    if (in_.next() != '(' && bound != scope_.names.rend())
      return noted(bound->second, scope_.sees_features ? &JavaReading::tensor : &JavaReading::number);
    if (word == "true" || word == "false") return held_as_number(pool_.number(word == "true" ? 1 : 0));
    if (word == "tensor") return noted(tensor(), &JavaReading::tensor);
    if ((word == "range" || word == "diag" || word == "random") && in_.is_at_dimensions())
      return noted(pattern(word), &JavaReading::tensor);
    const std::size_t after_word = in_.position();
    if (in_.accept("(")) {
      if (word == "switch") return selection();
      if (const Expr result = call(word)) return then(")", result);
    }
    in_.rewind(after_word);
    return feature(std::string(word).append(in_.feature_suffix()));
  }

  Expr then(std::string_view token, Expr result) {
    in_.expect(token);
    return result;
  }

  Expr argument() { return then(",", expression()); }

  Expr feature(const std::string& name) {
    if (!scope_.sees_features) in_.refuse(text("a lambda can use only its own parameters, not '{}',", name));
    const Expr result = resolve_ ? resolve_(name) : Expr();
    if (!result) in_.refuse(text("unknown name '{}'", name));
    if (surroundings_ == nullptr) return result;
    // A generate hands each name over as a tensor.
    if (!scope_.names.empty()) noted(result, &JavaReading::tensor);
    const std::optional<std::string_view> pasted = surroundings_->pasted_text(name);
    if (!pasted) ++variables_;
    if (pasted && has_operator_outside_brackets(*pasted) && !result.is(Kind::Number)) mark_bare();
    return result;
  }

  /// The arguments of a built-in function; an empty Expr if `word` is none.
  Expr call(std::string_view word) {
    if (word == "if") return conditional();
    // The form in which deployment refers to a function.
    if (word == "rankingExpression") return feature(std::string(in_.identifier()));
    if (surroundings_ != nullptr && surroundings_->hides_built_in(word)) return {};
    if (const auto op = unary_op_spelled(word))
      return called(noted(unary(*op, expression()), &JavaReading::cellwise));
    if (const auto kind = aggregator_spelled(word)) return called(aggregate(*kind));
    if (const auto op = binary_op_spelled(word)) return called(with_second_argument(*op, argument()));
    return noted(tensor_function(word), &JavaReading::tensor);
  }

  Expr called(Expr result) {
    is_call_ = true;
    return result;
  }

  Expr with_second_argument(BinaryOp op, Expr left) {
    const JavaReading::Held held_left = held();
    const Expr right = expression();
    return java_ != nullptr ? java_->function(op, left, held_left, right, held()) : binary(op, left, right);
  }

  Expr tensor_function(std::string_view word) {
    if (word == "join" || word == "merge" || word == "concat") return call_on_two(word);
    constexpr std::array<std::string_view, 7> kOnOne{"map",    "map_subspaces", "filter_subspaces", "reduce",
                                                     "rename", "cell_cast",     "cell_order"};
    return std::ranges::contains(kOnOne, word) ? call_on_one(word) : composite(word);
  }

  /// Such as `sum(t, x)`. `max` and `min` take two arguments, and are cellwise unless the second is a
  /// dimension.
  Expr aggregate(Aggregator kind) {
    if (kind != Aggregator::Max && kind != Aggregator::Min)
      return noted(reduction(expression(), kind), &JavaReading::tensor);
    const Expr operand = argument();
    if (!operand.is_scalar() && operand.type().has(in_.lone_word()))
      return noted(reduce(operand, kind, {dimension()}), &JavaReading::tensor);
    return with_second_argument(kind == Aggregator::Max ? BinaryOp::Max : BinaryOp::Min, operand);
  }

  Expr composite(std::string_view word) {
    if (word == "unpack_bits") return unpacking();
    if (word == "argmax" || word == "argmin") {
      const Expr operand = expression();
      return mark_extremes(operand, word == "argmax" ? Aggregator::Max : Aggregator::Min,
                           dimensions_of(operand));
    }
    if (word == "top") {
      const Expr count = argument();
      return top(count, expression());
    }
    const Composite* found = composite_named(word);
    if (found == nullptr) return {};
    std::vector<Expr> tensors(found->tensors);
    std::ranges::generate(tensors, [this] { return argument(); });
    if (java_ != nullptr && tensors.size() > 1) java_->join(tensors[0], tensors[1]);
    return found->expand(tensors, dimension());
  }

  Expr unpacking() {
    const Expr packed = expression();
    const CellType cell = in_.accept(",") ? in_.cell_type() : CellType::Float;
    const std::string_view order = in_.accept(",") ? in_.identifier() : "big";
    if (order != "big" && order != "little") in_.refuse("expected big or little");
    return unpack_bits(packed, cell, order == "big");
  }

  Expr pattern(std::string_view word) {
    Dimensions written;
    const Type type = in_.tensor_type(written);
    if (word != "random") return word == "range" ? range(pool_, type) : diagonal(pool_, type);
    ++random_values_;
    return pool_.feature("#random", Type(type.cell(), type.dimensions()), true);
  }

  Expr on_subspaces(Expr operand, bool filters) {
    const Type& type = operand.type();
    if (type.is_dense()) {
      if (filters) in_.refuse("filter_subspaces needs a mapped dimension");
      // A dense tensor is its own only subspace.
      if (!operand.free_indices().empty()) in_.refuse("map_subspaces over an index is not supported");
      return lambda({operand});
    }
    const Expr body = lambda({pool_.subspace(type.dense_part())});
    if (filters) return filter_subspaces(operand, reduce(body, Aggregator::Sum, body.type().names()));
    if (!body.type().is_dense())
      in_.refuse("the lambda of map_subspaces must give a number or a dense tensor");
    return map_subspaces(operand, body);
  }

  /// What follows `switch(`.
  Expr selection() {
    const Expr subject = then(")", expression());
    in_.expect("{");
    const JavaReading::Held held_subject = held();
    std::vector<std::pair<Term, Term>> cases;
    while (in_.accept_word("case")) {
      const Expr label = then(":", expression());
      if (java_ != nullptr) java_->operation(BinaryOp::Equal, subject, held_subject, label, held());
      const Term test = term(binary(BinaryOp::Equal, subject, label));
      cases.emplace_back(test, term(argument()));
    }
    in_.expect("default");
    in_.expect(":");
    Expr result = then("}", expression());
    for (; !cases.empty(); cases.pop_back())
      result = choice(cases.back().first, cases.back().second, term(result));
    return result;
  }

  /// For the value that was read last.
  Term term(Expr value) const { return {.value = value, .held = held()}; }

  Expr choice(const Term& condition, const Term& then_term, const Term& else_term) {
    if (java_ != nullptr) {
      const auto is_subtree = [](const Term& branch) {
        return branch.value.is(Kind::Number) || branch.held->form == JavaValue::Form::Tree;
      };
      java_->choice(
          condition.value, then_term.held, else_term.held,
          condition.held->form == JavaValue::Form::Split && is_subtree(then_term) && is_subtree(else_term));
    }
    return if_else(condition.value, then_term.value, else_term.value);
  }

  Term branch(bool is_dead) {
    if (java_ == nullptr) return term(expression());
    const bool outer = std::exchange(java_->is_dead, java_->is_dead || is_dead);
    const Term result = term(expression());
    java_->is_dead = outer;
    return result;
  }

  Expr call_on_one(std::string_view word) {
    const Expr operand = argument();
    if (word == "map") return map(operand, lambda({pool_.parameter(0)}));
    if (word == "reduce") return reduction(operand, aggregator());
    if (word == "rename") return renaming(operand);
    if (word == "cell_order") return cell_order(operand, aggregator());
    if (word.ends_with("_subspaces")) return on_subspaces(operand, word == "filter_subspaces");
    const CellType cell = in_.cell_type();
    if (operand.is_scalar() && cell != CellType::Double) in_.refuse("a scalar can be cast only to double");
    return cell_cast(operand, cell);
  }

  Expr call_on_two(std::string_view word) {
    const Expr left = argument();
    const Expr right = argument();
    if (word == "concat") return concat(left, right, dimension());
    if (java_ != nullptr) java_->join(left, right);
    const Expr combined = lambda({pool_.parameter(0), pool_.parameter(1)});
    return word == "merge" ? merge(left, right, combined) : join(left, right, combined);
  }

  Expr conditional() {
    const Expr tested = argument();
    const Term condition = term(reduce(tested, Aggregator::Sum, tested.type().names()));
    const Term then_term = branch(tested.is_number(0));
    in_.expect(",");
    const Term else_term = branch(tested.is(Kind::Number) && !tested.is_number(0));
    // The probability of the condition is only a hint.
    if (in_.accept(",")) in_.number();
    return as_rounding(choice(condition, then_term, else_term));
  }

  Expr lambda(std::initializer_list<Expr> arguments) {
    Scope inner{.sees_features = false};
    in_.expect("f");
    for (const Expr argument : arguments) {
      in_.expect(inner.names.empty() ? "(" : ",");
      inner.names.emplace_back(in_.identifier(), argument);
    }
    in_.expect(")");
    return body(std::move(inner));
  }

  Expr body(Scope inner) {
    Scope outer = std::exchange(scope_, std::move(inner));
    in_.expect("(");
    const Expr result = then(")", expression());
    scope_ = std::move(outer);
    return result;
  }

  Aggregator aggregator() {
    const auto found = aggregator_spelled(in_.identifier());
    if (!found) in_.refuse("expected avg, count, max, median, min, prod or sum");
    return *found;
  }

  std::string dimension() {
    const std::string_view name = in_.identifier();
    return surroundings_ != nullptr ? surroundings_->dimension(name) : std::string(name);
  }

  /// Those that are listed next, or else all.
  Names dimensions_of(Expr operand) {
    Names names;
    while (in_.accept(",")) names.push_back(dimension());
    return names.empty() ? operand.type().names() : names;
  }

  Expr reduction(Expr operand, Aggregator kind) {
    const Names names = dimensions_of(operand);
    return names.empty() && kind == Aggregator::Count ? pool_.number(1) : reduce(operand, kind, names);
  }

  Names name_list() {
    if (!in_.accept("(")) return {dimension()};
    Names names{dimension()};
    while (in_.accept(",")) names.push_back(dimension());
    in_.expect(")");
    return names;
  }

  Expr renaming(Expr operand) {
    const Names from = name_list();
    in_.expect(",");
    const Names to = name_list();
    if (from.size() != to.size()) in_.refuse("rename needs as many new names as old ones");
    Renaming pairs;
    for (std::size_t i = 0; i < from.size(); ++i) pairs.emplace_back(from[i], to[i]);
    return rename(operand, pairs);
  }

  /// In `t[2]` and `t{label}`, which name none: the only one that is indexed, or mapped.
  std::string only_dimension(const Type& type, bool wants_mapped) {
    const Names names = (type.rank() == 1 ? type
                         : wants_mapped   ? type.mapped_part()
                                          : type.dense_part())
                            .names();
    if (names.size() != 1) in_.refuse(text("an address in {} must name its dimension", to_string(type)));
    return names.front();
  }

  Expr index(const Type& type, const std::string& dimension) {
    if (type.has_mapped(dimension)) {
      if (std::optional<std::string> label = lone_label(in_)) return pool_.string(*label);
      // A string that is computed stands for its hash.
      const Expr computed = unrewritten_expression();
      return computed.is(Kind::String) ? pool_.number(computed.number()) : computed;
    }
    const std::string_view word = in_.lone_word();
    if (is_identifier(word)) in_.refuse(text("'{0}' is a label here; for its value, write ({0})", word));
    if (word.empty() && in_.next() != '"') return unrewritten_expression();
    return pool_.number(static_cast<double>(position_along(in_, type, dimension)));
  }

  Expr address(Expr tensor) {
    const Type& type = tensor.type();
    const bool is_position = in_.accept("[");
    if (!is_position) in_.expect("{");
    Address indices;
    do {
      const bool is_named = !is_position && in_.is_at_key();
      std::string name = is_named ? std::string(in_.identifier()) : only_dimension(type, !is_position);
      if (is_named) in_.expect(":");
      if (!type.has(name)) in_.refuse(text("{} has no dimension {}", to_string(type), name));
      const Expr position = index(type, name);
      indices.emplace_back(std::move(name), position);
    } while (in_.accept(","));
    in_.expect(is_position ? "]" : "}");
    return peek(tensor, std::move(indices));
  }

  Expr tensor() {
    Dimensions written;
    const Type type = in_.tensor_type(written);
    if (in_.accept(":"))
      return read_literal(pool_, in_, type, written, [this] { return unrewritten_expression(); });
    Scope inner = scope_;
    for (const Dimension& dimension : type.dimensions())
      inner.names.emplace_back(dimension.name, pool_.index(dimension.name));
    return generate(type, body(std::move(inner)));
  }

  Pool& pool_;
  Scanner in_;
  const Resolver& resolve_;
  const Surroundings* surroundings_;
  JavaReading* java_;
  Scope scope_;
  int own_depth_ = 0;
  int& depth_;
  /// Those of all the chains that are being read.
  std::vector<Term> terms_;
  /// Counts the names that deployment leaves as they are, even if their value is a number.
  std::size_t variables_ = 0;
  /// For the value that was read last; see `Term::is_call`.
  bool is_call_ = false;
  std::size_t bare_end_ = std::string_view::npos;
  /// Counts the random tensors that `sealed` has yet to put into a leaf.
  std::size_t random_values_ = 0;
};

}  // namespace

Expr parse(Pool& pool, std::string_view text, const Resolver& resolve, const Surroundings* surroundings) {
  return Parser(pool, text, resolve, surroundings).whole();
}

}  // namespace onnx2expr::vespa
