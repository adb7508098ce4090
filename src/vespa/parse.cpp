#include "vespa/parse.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "ir/build.hpp"
#include "ir/scanner.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "vespa/spelling.hpp"

namespace onnx2expr::vespa {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace): nearly each line makes a node.

struct Infix {
  std::string_view symbol;
  int precedence;
};

constexpr int kComparison = 3;
constexpr int kPower = 6;
// Longer symbols come before their prefixes.
constexpr std::array<Infix, 15> kInfixes{{{"+", 4},
                                          {"-", 4},
                                          {"*", 5},
                                          {"/", 5},
                                          {"%", 5},
                                          {"^", kPower},
                                          {"<=", kComparison},
                                          {"<", kComparison},
                                          {">=", kComparison},
                                          {">", kComparison},
                                          {"==", kComparison},
                                          {"!=", kComparison},
                                          {"~=", kComparison},
                                          {"&&", 2},
                                          {"||", 1}}};

class Parser {
 public:
  Parser(Pool& pool, std::string_view source, const Resolver& resolve)
      : pool_(pool), in_(source), resolve_(resolve) {}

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
  };

  void descend() {
    // Each level of parentheses may come here twice.
    if (++depth_ > 2 * limits::kExpressionNesting + 2) {
      fail(ErrorKind::Limit, "an expression nests more than {} deep", limits::kExpressionNesting);
    }
  }

  Expr expression(int lowest_precedence = 0) {
    descend();
    Expr left = value();
    while (const Expr longer = continue_from(left, lowest_precedence)) left = longer;
    --depth_;
    return left;
  }

  Expr continue_from(Expr left, int lowest_precedence) {
    const char next = in_.next();
    if (next == ',' || next == ')') return {};
    if (lowest_precedence <= kComparison && in_.accept_word("in")) return membership(left);
    for (const auto& [symbol, precedence] : kInfixes) {
      if (precedence < lowest_precedence || !in_.accept(symbol)) continue;
      const Expr right = expression(precedence == kPower ? kPower : precedence + 1);
      // The printer's ways to copy and to negate a number would hide the forms that the evaluator looks for.
      if (symbol == "*" && left.is_number(1) && right.is_scalar()) return right;
      if (symbol == "*" && right.is_number(-1) && left.is_scalar()) return -left;
      if (const auto op = binary_op_spelled(symbol)) return binary(*op, left, right);
    }
    return {};
  }

  Expr membership(Expr operand) {
    std::vector<Expr> members;
    in_.expect("[");
    while (!in_.accept("]")) {
      if (!members.empty()) in_.expect(",");
      members.push_back(expression());
    }
    return in(operand, members);
  }

  /// A prefix binds tighter than an address.
  Expr value() {
    Expr result = prefixed();
    while (in_.accept("{")) result = address(result);
    return result;
  }

  Expr prefixed() {
    const bool negates = in_.accept("-");
    if (!negates && !in_.accept("!")) return primary();
    descend();
    const Expr operand = prefixed();
    --depth_;
    return unary(negates ? UnaryOp::Neg : UnaryOp::Not, operand);
  }

  Expr primary() {
    const char next = in_.next();
    if (next >= '0' && next <= '9') return pool_.number(in_.number());
    if (next == '"' || next == '\'') return pool_.string(in_.string());
    if (in_.accept("(")) return then(")", expression());
    const std::string_view word = in_.identifier();
    const auto bound =
        std::ranges::find(scope_.names.rbegin(), scope_.names.rend(), word, &Address::value_type::first);
    if (in_.next() != '(' && bound != scope_.names.rend()) return bound->second;
    if (word == "true" || word == "false") return pool_.number(word == "true" ? 1 : 0);
    if (word == "tensor") return tensor();
    const std::size_t after_word = in_.position();
    if (in_.accept("(")) {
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
    return result;
  }

  /// The arguments of a built-in function; an empty Expr if `word` is none.
  Expr call(std::string_view word) {
    if (word == "if") return conditional();
    // The form in which deployment refers to a function.
    if (word == "rankingExpression") return feature(std::string(in_.identifier()));
    if (const auto op = unary_op_spelled(word)) return unary(*op, expression());
    if (const auto op = binary_op_spelled(word)) {
      const Expr left = argument();
      return binary(*op, left, expression());
    }
    if (word == "join" || word == "merge" || word == "concat") return call_on_two(word);
    constexpr std::array<std::string_view, 6> kOnOne{"map",    "map_subspaces", "reduce",
                                                     "rename", "cell_cast",     "cell_order"};
    return std::ranges::contains(kOnOne, word) ? call_on_one(word) : Expr();
  }

  Expr call_on_one(std::string_view word) {
    const Expr operand = argument();
    if (word == "map") return map(operand, lambda({pool_.parameter(0)}));
    if (word == "reduce") return reduction(operand);
    if (word == "rename") return renaming(operand);
    if (word == "cell_order") return cell_order(operand, aggregator());
    if (word == "map_subspaces") {
      // A dense tensor is its own only subspace.
      if (!operand.is_closed()) in_.refuse("map_subspaces over an index or a parameter is not supported");
      return lambda({operand});
    }
    const CellType cell = in_.cell_type();
    if (operand.is_scalar() && cell != CellType::Double) in_.refuse("a scalar can be cast only to double");
    return cell_cast(operand, cell);
  }

  Expr call_on_two(std::string_view word) {
    const Expr left = argument();
    const Expr right = argument();
    if (word == "concat") return concat(left, right, std::string(in_.identifier()));
    if (word == "merge" && left.type().dimensions() != right.type().dimensions()) {
      in_.refuse("merge needs the same dimensions on both sides");
    }
    return join(left, right, lambda({pool_.parameter(0), pool_.parameter(1)}));
  }

  Expr conditional() {
    const Expr condition = argument();
    const Expr then_value = argument();
    const Expr else_value = expression();
    // The probability of the condition is only a hint.
    if (in_.accept(",")) in_.number();
    return as_rounding(
        if_else(reduce(condition, Aggregator::Sum, condition.type().names()), then_value, else_value));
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

  Expr reduction(Expr operand) {
    const Aggregator kind = aggregator();
    Names names;
    while (in_.accept(",")) names.emplace_back(in_.identifier());
    if (names.empty() && operand.is_scalar() && kind == Aggregator::Count) return pool_.number(1);
    return reduce(operand, kind, names.empty() ? operand.type().names() : names);
  }

  Names name_list() {
    if (!in_.accept("(")) return {std::string(in_.identifier())};
    Names names{std::string(in_.identifier())};
    while (in_.accept(",")) names.emplace_back(in_.identifier());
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

  /// A position along a dimension, written as a number.
  std::int64_t label(const Type& type, const std::string& dimension) {
    const bool is_quoted = in_.accept("\"");
    const double position = in_.number();
    if (is_quoted) in_.expect("\"");
    if (!type.has(dimension) || position != std::trunc(position) ||
        position >= static_cast<double>(type.size_of(dimension))) {
      in_.refuse(text("{} has no cell at {}:{}", to_string(type), dimension, position));
    }
    return static_cast<std::int64_t>(position);
  }

  Expr address(Expr tensor) {
    Address indices;
    do {
      std::string name(in_.identifier());
      in_.expect(":");
      const Expr index = in_.accept("(") ? then(")", expression())
                                         : pool_.number(static_cast<double>(label(tensor.type(), name)));
      indices.emplace_back(std::move(name), index);
    } while (in_.accept(","));
    return then("}", peek(tensor, std::move(indices)));
  }

  Expr tensor() {
    Dimensions written;
    const Type type = in_.tensor_type(written);
    if (in_.accept(":")) return in_.accept("{") ? addressed_cells(type) : listed_cells(type, written);
    Scope inner = scope_;
    for (const Dimension& dimension : written)
      inner.names.emplace_back(dimension.name, pool_.index(dimension.name));
    return generate(type, body(std::move(inner)));
  }

  /// Nested lists, whose levels follow the dimensions as they were written. Missing cells are 0.
  Expr listed_cells(const Type& type, const Dimensions& written) {
    std::vector<Expr> cells = zero_cells(type);
    const std::vector<std::int64_t> strides = strides_of(type.shape());
    std::vector<std::int64_t> path;
    do {
      for (; path.size() < written.size(); path.push_back(0)) in_.expect("[");
      std::int64_t offset = 0;
      for (std::size_t level = 0; level < path.size(); ++level) {
        if (path[level] >= written[level].size)
          in_.refuse(text("too many cells along {}", written[level].name));
        offset += path[level] * strides[type.axis_of(written[level].name)];
      }
      cells[offset] = expression();
      for (; !path.empty() && !in_.accept(","); path.pop_back()) in_.expect("]");
      if (!path.empty()) ++path.back();
    } while (!path.empty());
    return literal(type, cells);
  }

  Expr addressed_cells(const Type& type) {
    std::vector<Expr> cells = zero_cells(type);
    const std::vector<std::int64_t> strides = strides_of(type.shape());
    for (bool is_first = true; !in_.accept("}"); is_first = false) {
      if (!is_first) in_.expect(",");
      in_.expect("{");
      std::int64_t offset = 0;
      Names given;
      for (int axis = 0; axis < type.rank(); ++axis) {
        if (axis > 0) in_.expect(",");
        const std::string name(in_.identifier());
        if (std::ranges::contains(given, name)) in_.refuse(text("an address has {} twice", name));
        in_.expect(":");
        const std::int64_t position = label(type, given.emplace_back(name));
        offset += position * strides[type.axis_of(name)];
      }
      in_.expect("}");
      in_.expect(":");
      cells[offset] = expression();
    }
    return literal(type, cells);
  }

  std::vector<Expr> zero_cells(const Type& type) {
    if (type.cell_count() > limits::kLiteralCells) {
      fail(ErrorKind::Limit, "a literal of {} has {} cells, and the limit is {}", to_string(type),
           type.cell_count(), limits::kLiteralCells);
    }
    return {static_cast<std::size_t>(type.cell_count()), pool_.number(0)};
  }

  Pool& pool_;
  Scanner in_;
  const Resolver& resolve_;
  Scope scope_;
  int depth_ = 0;
};

}  // namespace

Expr parse(Pool& pool, std::string_view text, const Resolver& resolve) {
  return Parser(pool, text, resolve).whole();
}

}  // namespace onnx2expr::vespa
