#include "vespa/print.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "ir/build.hpp"
#include "ir/words.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"
#include "vespa/java_reading.hpp"
#include "vespa/spelling.hpp"

// Deployment parses this text in Java, rewrites it, and prints it again for C++. Java then evaluates a
// scalar as one of three classes (double, boolean, or tensor without dimensions), and computes some
// operators with their operands swapped when only the right one is a tensor. Each rule below avoids one
// such change of meaning.
namespace onnx2expr::vespa {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace): nearly each line reads a node.

bool commutes(BinaryOp op) {
  using enum BinaryOp;
  return std::ranges::contains(std::array{Add, Mul, Equal, NotEqual, Approx, And, Or, Hamming, Max, Min}, op);
}

/// The ordering that holds with the operands swapped.
BinaryOp mirrored(BinaryOp op) {
  switch (op) {
    case BinaryOp::Less: return BinaryOp::Greater;
    case BinaryOp::Greater: return BinaryOp::Less;
    case BinaryOp::LessEqual: return BinaryOp::GreaterEqual;
    default: return BinaryOp::LessEqual;
  }
}

/// Java's isNan gives a double.
bool is_java_test(Expr node) { return node.is_truth() && !node.is(UnaryOp::IsNan); }

bool may_be_java_boolean(Expr node) {
  const auto may_be = [](Expr branch) {
    return is_java_test(branch) || branch.is(Kind::If) || branch.is(Kind::Feature);
  };
  return node.is_scalar() &&
         (is_java_test(node) || (node.is(Kind::If) && (may_be(node[1]) || may_be(node[2]))));
}

bool is_function_name(std::string_view name) {
  return !name.contains('(') || name.starts_with("rankingExpression(");
}

bool is_java_number(Expr node) { return node.is_known() || node.uses_parameter(); }

/// Java's pow gives NaN for a base of 1 or -1 and an exponent that is not finite, where C's gives 1.
bool is_other_power_in_java(Expr base, Expr exponent) {
  if (exponent.is(Kind::Number) && std::isfinite(exponent.number())) return false;
  return !base.is(Kind::Number) || std::fabs(base.number()) == 1;
}

/// `reduce(concat(a, b, k), max, k)`, or `min`, where k counts just the two. Java's `reduce` skips a NaN.
bool is_extreme_of_pair(Expr node) {
  if ((!node.is(Aggregator::Max) && !node.is(Aggregator::Min)) || node.is_scalar()) return false;
  Expr pair = node[0];
  while (pair.is(Kind::Rename)) pair = pair[0];
  return node.names().size() == 1 && node[0].type().is_dense() && node[0].type().size_of(node.name()) == 2 &&
         pair.is(Kind::Concat) && !pair[0].type().has(pair.name()) && !pair[1].type().has(pair.name());
}

/// Java's `max` and `min` give the second operand if the first is a NaN that it holds as a tensor, as it does
/// every feature. In a lambda they pass it on, and C++ takes that lambda for the plain function.
bool loses_nan_in_java(BinaryOp op, Expr left) {
  return (op == BinaryOp::Max || op == BinaryOp::Min) && (left.uses_features() || !left.is_scalar());
}

template <class Number>
std::string shortest(Number value) {
  std::array<char, 32> digits{};
  char* first = digits.data();
  char* last = first + digits.size();
  if (std::fabs(value) >= 1e15) {
    // Plain digits above 2^63 would be read as a long, and overflow.
    return {first, std::to_chars(first, last, value, std::chars_format::scientific).ptr};
  }
  if (value == std::trunc(value))
    return {first, std::to_chars(first, last, value, std::chars_format::fixed).ptr};
  return {first, std::to_chars(first, last, value).ptr};
}

std::string print_cell(double value, CellType cell) {
  if (cell == CellType::Double || value == 0 || !std::isfinite(value)) return print_number(value);
  // Vespa reads a double and then rounds it, which is not always the same as reading a float.
  const std::string digits = shortest(static_cast<float>(value));
  double read = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), read);
  return static_cast<float>(read) == value ? digits : print_number(value);
}

bool is_wrong_join_in_java(Expr node) {
  return (node.is(Kind::Binary) || node.is(Kind::Join)) && java_joins_wrongly(node[0].type(), node[1].type());
}

/// The same join, with the mapped side first repeated along the dimensions that only the dense side has.
Expr with_mapped_side_widened(Expr join) {
  std::vector<Expr> operands(std::from_range, join.operands());
  Expr& mapped = operands[join[0].type().is_dense() ? 1 : 0];
  const Type missing = join.type().without(mapped.type().names());
  mapped = mapped * fill(join.pool(), missing.with_cell(CellType::Float), 1);
  return with_operands(join, operands);
}

/// Mapped floats, cast to double and back. That does nothing in C++, but makes Java round them.
bool is_rounding_of_rows(Expr node) {
  return node.is(Kind::CellCast) && !node.type().is_dense() && node.type().cell() == CellType::Float &&
         node[0].is(Kind::CellCast) && node[0].type().cell() == CellType::Double &&
         node[0][0].type() == node.type();
}

class Printer {
 public:
  Printer(const NameOf& name_of, Reader reader) : name_of_(name_of), reader_(reader) {}

  std::string print(Expr root) && {
    write_out(root);
    return std::move(out_);
  }

  /// False also where that is not known.
  bool is_java_tensor(Expr node) const {
    // Looking only so deep keeps printing linear.
    constexpr int kDeepest = 16;
    const auto is_arithmetic = [](Expr part) {
      return part.is_scalar() && (part.is(Kind::Binary) || part.is(Kind::Unary));
    };
    for (int depth = 0; depth < kDeepest && is_arithmetic(node); ++depth) {
      // The emitter may have made a condition of an extreme.
      if (is_java_test(node) || is_joined_extreme(node)) return false;
      // Arithmetic keeps the class of its first operand. A number yields to a tensor, but not to a call.
      const bool yields = node[0].is(Kind::Number) && (node.is(BinaryOp::Add) || node.is(BinaryOp::Mul));
      node = yields && !may_be_call(node[1]) ? node[1] : node[0];
    }
    return !node.is_scalar() || node.is(Kind::Index) || node.is(Kind::Peek) || node.is(Kind::Reduce) ||
           node.is(Kind::Contraction);
  }

 private:
  /// Marks an Expr that stands beside an operator, and so may need parentheses.
  struct Operand {
    Expr node;
  };

  /// Marks an operand whose number Java's arithmetic overwrites with the result.
  struct Consumed {
    Expr node;
    bool is_argument = false;
  };

  template <class... Parts>
  void write(const Parts&... parts) {
    (put(parts), ...);
  }

  void put(std::string_view part) { out_ += part; }

  void put(const Names& names) {
    for (const std::string& name : names) write(&name == names.data() ? "" : ", ", name);
  }

  void put(Expr node) {
    if (const std::string_view name = name_for(node); !name.empty()) return put(name);
    if (++depth_ > limits::kExpressionNesting) {
      fail(ErrorKind::Limit, "an expression nests more than {} deep", limits::kExpressionNesting);
    }
    write_out(node);
    --depth_;
  }

  void put(Operand operand) {
    const Expr node = operand.node;
    if (!name_for(node).empty()) return put(node);
    // Deployment drops parentheses around `in`.
    if (node.is(Kind::In) && node.is_scalar()) return write("if(", node, ", 1, 0)");
    node.is_operator() ? write("(", node, ")") : write(node);
  }

  /// Java keeps a function's result for its next reader, so it must be copied first.
  void put(Consumed operand) {
    const Expr node = operand.node;
    if (is_kept_number(node)) return write("(1 * ", Operand{node}, ")");
    operand.is_argument ? put(node) : put(Operand{node});
  }

  bool is_kept_number(Expr node) const {
    if (is_java_tensor(node)) return false;
    if (node.is(Kind::If) && name_for(node).empty())
      return is_kept_number(node[1]) || is_kept_number(node[2]);
    return may_be_call(node);
  }

  std::string_view name_for(Expr node) const {
    // A lambda cannot see names, and a tree's leaves must stay numbers.
    return name_of_ && sees_names_ && !node.is(Kind::Number) && !node.uses_parameter() ? name_of_(node)
                                                                                       : std::string_view();
  }

  void write_out(Expr node) {
    if (reader_ == Reader::Cpp && is_rounding_of_rows(node)) return write(Operand{node[0][0]});
    if (needs_widening(node)) node = with_mapped_side_widened(node);
    switch (node.kind()) {
      case Kind::Number: return write(print_number(node.number()));
      case Kind::String: return write_string(node);
      case Kind::Feature: return write_feature(node.name());
      case Kind::Index: return write(node.name());
      case Kind::Parameter: return write(node.number() == 0 ? "a" : node.number() == 1 ? "b" : "row");
      case Kind::Unary: return write_unary(node.unary_op(), node[0]);
      case Kind::Binary:
        return is_plain_sum(node) ? write_sum(node) : write_binary(node.binary_op(), node[0], node[1]);
      case Kind::If: return write("if(", node[0], ", ", node[1], ", ", node[2], ")");
      case Kind::In: return write_in(node);
      case Kind::Map: return write("map(", node[0], ", f(a)(", node[1], "))");
      case Kind::Join: return write("join(", node[0], ", ", node[1], ", f(a,b)(", node[2], "))");
      case Kind::Merge: return write("merge(", node[0], ", ", node[1], ", f(a,b)(", node[2], "))");
      case Kind::Subspaces:
      case Kind::Filter: return write_on_rows(node);
      case Kind::Reduce: return write_reduce(node);
      case Kind::Rename: return write_rename(node);
      case Kind::Concat: return write("concat(", node[0], ", ", node[1], ", ", node.name(), ")");
      case Kind::CellCast: return write("cell_cast(", node[0], ", ", to_string(node.type().cell()), ")");
      case Kind::CellOrder: return write("cell_order(", node[0], ", ", spelling(node.aggregator()), ")");
      case Kind::Generate: return write_generate(node);
      case Kind::Constant:
      case Kind::Literal: return node.type().is_dense() ? write_literal(node) : write_sparse_literal(node);
      case Kind::Peek: return write_peek(node);
      default: std::unreachable();
    }
  }

  /// The engines share no escapes, and deployment escapes all but ASCII. To both, a string is only its hash.
  void write_string(Expr string) {
    const bool is_plain = std::ranges::all_of(string.name(), [](char letter) {
      return letter >= ' ' && letter <= '~' && !std::string_view("\"'\\{}#").contains(letter);
    });
    is_plain ? write("\"", string.name(), "\"") : write(print_number(string.number()));
  }

  void write_feature(const std::string& name) {
    if (std::ranges::any_of(generating_, [&](const Type* type) { return type->has(name); })) {
      fail(ErrorKind::BadOption, "the function '{}' has the name of a tensor dimension; rename it", name);
    }
    write(name);
  }

  void write_unary(UnaryOp op, Expr operand) {
    if (reader_ == Reader::Java && op == UnaryOp::Erf) return write_erf_for_java(operand);
    if (!is_symbol(op)) return write(spelling(op), "(", Consumed{operand, true}, ")");
    // Deployment drops the parentheses after a prefix. Java cannot read --x, and to C++ -t{k:0} is a cell of
    // all of -t, as !t{k:0} is of !t. Java reads the last the other way, so a tensor never gets a `!`.
    const bool has_prefix = operand.is(Kind::Unary) && operand.is_operator();
    const bool is_misread = name_for(operand).empty() && (has_prefix || operand.is(Kind::Peek));
    if (op == UnaryOp::Neg)
      return is_misread ? write(Operand{operand}, " * -1") : write("-", Consumed{operand});
    if (is_misread || !operand.is_scalar()) return write(Operand{operand}, " == 0");
    write("!", Operand{operand});
  }

  /// Java's erf never returns from a NaN.
  void write_erf_for_java(Expr operand) {
    const auto write_erf = [&](const auto& cell) {
      write("if(isNan(", cell, "), sqrt(-1), erf(", cell, "))");
    };
    if (operand.uses_parameter()) return write_erf(operand);
    write("map(", operand, ", f(a)(");
    write_erf("a");
    write("))");
  }

  bool may_be_call(Expr node) const {
    const std::string_view name = name_for(node);
    if (!name.empty()) return is_function_name(name);
    return node.is(Kind::If) || (node.is(Kind::Feature) && is_function_name(node.name()));
  }

  /// Java computes a function only when asked for its value, and a scalar to its left asks for a number.
  bool hides_tensor(Expr left, Expr right) const {
    return left.is_scalar() && !right.is_scalar() && may_be_call(right);
  }

  bool needs_widening(Expr node) const { return reader_ == Reader::Java && is_wrong_join_in_java(node); }

  bool is_plain_sum(Expr node) const {
    return node.is(BinaryOp::Add) && !hides_tensor(node[0], node[1]) && !needs_widening(node);
  }

  /// One flat chain, so that a forest does not nest. Deployment would add up two numbers side by side.
  void write_sum(Expr sum) {
    std::vector<Expr> terms{sum[1]};
    Expr rest = sum[0];
    while (is_plain_sum(rest) && name_for(rest).empty() && !terms.back().is(Kind::Number)) {
      terms.push_back(rest[1]);
      rest = rest[0];
    }
    write(Consumed{rest});
    for (; !terms.empty(); terms.pop_back()) write(" + ", Operand{terms.back()});
  }

  void write_binary(BinaryOp op, Expr left, Expr right) {
    if (reader_ == Reader::Java && op == BinaryOp::Pow && is_other_power_in_java(left, right))
      return write_power_for_java(left, right);
    const bool may_swap = !commutes(op) && !is_java_tensor(left) && !is_java_number(right);
    if (may_swap && is_ordering(op)) return write_ordering(op, left, right);
    const bool is_hidden = hides_tensor(left, right);
    if (is_hidden && (op == BinaryOp::Add || op == BinaryOp::Mul)) return write_binary(op, right, left);
    const bool java_refuses = is_hidden || (may_swap && !right.is_scalar() && op != BinaryOp::Sub);
    // max(t, d0) would be read as a reduction.
    const bool reads_as_reduce = !is_symbol(op) && !left.is_scalar() && right.is_scalar() &&
                                 !right.is(Kind::Number) && right.operands().empty() &&
                                 left.type().has(right.name());
    if (java_refuses || reads_as_reduce || loses_nan_in_java(op, left)) return write_as_join(op, left, right);

    const bool needs_double = may_swap && may_be_java_boolean(left);
    if (!is_symbol(op) && !needs_double)
      return write(spelling(op), "(", Consumed{left, true}, ", ", right, ")");
    if (!is_symbol(op)) return write(spelling(op), "(", Consumed{left}, " * 1, ", right, ")");
    if (needs_double) return write("(", Consumed{left}, " * 1) ", spelling(op), " ", Operand{right});
    write_side(op, left, true);
    write(" ", spelling(op), " ");
    write_side(op, right, false);
  }

  void write_side(BinaryOp op, Expr side, bool is_left) {
    // Deployment turns a product with a plain 0 into 0, losing the shape and any NaN.
    if (side.is_number(0) && (op == BinaryOp::Mul || (op == BinaryOp::Div && is_left)))
      return write("floor(", side, ")");
    // It also turns a && b into if(a, b, 0), which is b rather than 1.
    if (is_logical(op) && side.is_scalar() && !is_java_test(side)) {
      return side.is(Kind::Number) ? write(side.number() != 0 ? "1" : "0")
                                   : write("(", Operand{side}, " != 0)");
    }
    is_left && !gives_truth(op) ? write(Consumed{side}) : write(Operand{side});
  }

  void write_ordering(BinaryOp op, Expr left, Expr right) {
    if (is_java_tensor(right) || is_java_number(left)) return write_binary(mirrored(op), right, left);
    if (op == BinaryOp::LessEqual || op == BinaryOp::GreaterEqual) return write_as_join(op, left, right);
    write("(");
    write_binary(BinaryOp::Sub, left, right);
    write(") ", spelling(op), " 0");
  }

  /// An exponent of 1e300 gives every base the result that an infinite one does.
  void write_power_for_java(Expr base, Expr exponent) {
    const auto write_power = [&](const auto& left, const auto& right) {
      write("pow(", left, ", if(", left, " == 1, 0, min(max(", right, ", -1e300), 1e300)))");
    };
    if (base.uses_parameter() || exponent.uses_parameter()) return write_power(Operand{base}, exponent);
    write("join(", base, ", ", exponent, ", f(a,b)(");
    write_power("a", "b");
    write("))");
  }

  void write_as_join(BinaryOp op, Expr left, Expr right) {
    write("join(", left, ", ", right, ", f(a,b)(");
    is_symbol(op) ? write("a ", spelling(op), " b))") : write(spelling(op), "(a, b)))");
  }

  void write_in(Expr node) {
    const Expr tested = node[0];
    if (!node.is_scalar()) {
      // Java takes `t in [..]` for a scalar.
      write("map(", tested, ", f(a)(a in [");
    } else if (may_be_call(tested) || is_java_test(tested)) {
      // Until Java has computed with them, a function's result may equal no number, and true equals all but
      // 0.
      write("(", Operand{tested}, " * 1) in [");
    } else {
      write(Operand{tested}, " in [");
    }
    std::string_view separator;
    for (const Expr member : node.operands().subspan(1)) {
      if (!std::isfinite(member.number()))
        fail(ErrorKind::BadExpression, "a set can hold only finite numbers");
      write(std::exchange(separator, ", "));
      write_out(member);
    }
    write(node.is_scalar() ? "]" : "]))");
  }

  void write_reduce(Expr node) {
    const Expr cells = node[0];
    if (node.is(Aggregator::Count) && node.is_scalar() && !cells.type().is_dense())
      return write("reduce(", cells, ", count)");
    if (reader_ == Reader::Cpp || !is_extreme_of_pair(node))
      return write("reduce(", cells, ", ", spelling(node.aggregator()), ", ", node.names(), ")");
    if (cells.is(Kind::Concat) && cells.name() == node.name() && name_for(cells).empty()) {
      write("join(", cells[0], ", ", cells[1]);
    } else {
      write("join(", cells, "{", node.name(), ":0}, ", cells, "{", node.name(), ":1}");
    }
    write(", f(a,b)(if(a ", node.is(Aggregator::Max) ? "<" : ">", " b, b, a)))");
  }

  void write_rename(Expr node) {
    Names from;
    Names to;
    for (std::size_t axis = 0; axis < node.names().size(); ++axis) {
      const std::string& old_name = node[0].type().mapped_or_indexed_dimensions()[axis].name;
      if (old_name == node.names()[axis]) continue;
      from.push_back(old_name);
      to.push_back(node.names()[axis]);
    }
    if (from.size() == 1) return write("rename(", node[0], ", ", from, ", ", to, ")");
    write("rename(", node[0], ", (", from, "), (", to, "))");
  }

  void write_generate(Expr node) {
    generating_.push_back(&node.type());
    write(to_string(node.type()), "(", node[0], ")");
    generating_.pop_back();
  }

  void write_literal(Expr node) {
    const Type& type = node.type();
    const Shape shape = type.shape();
    write(to_string(type), ":");
    // How many axes start anew at this cell.
    const auto lists_opened = [&](std::int64_t cell) {
      std::size_t count = 0;
      for (auto size = shape.rbegin(); size != shape.rend() && cell % *size == 0; cell /= *size++) ++count;
      return count;
    };
    for (std::int64_t cell = 0; cell < type.cell_count(); ++cell) {
      if (cell > 0) write(", ");
      out_.append(lists_opened(cell), '[');
      node.is(Kind::Literal) ? write(node[cell]) : write(print_cell(node.value().at(cell), type.cell()));
      out_.append(lists_opened(cell + 1), ']');
    }
  }

  void write_on_rows(Expr node) {
    write(node.is(Kind::Filter) ? "filter" : "map", "_subspaces(", node[0], ", f(row)(");
    const bool outer = std::exchange(sees_names_, false);
    write(node[1], "))");
    sees_names_ = outer;
  }

  void write_sparse_literal(Expr node) {
    if (!is_short_sparse(node))
      fail(ErrorKind::BadExpression, "a {} must be a constant with a name", to_string(node.type()));
    write(to_string(node.type()), ":{", node.value().labels().front(), ":",
          print_cell(node.value().at(0), node.type().cell()), "}");
  }

  void write_peek(Expr node) {
    write(Operand{node[0]}, "{");
    for (std::size_t i = 0; i < node.names().size(); ++i) {
      // Without parentheses, an index would be read as a label.
      const bool is_label = node[i + 1].is(Kind::Number);
      write(i == 0 ? "" : ",", node.names()[i], is_label ? ":" : ":(", node[i + 1], is_label ? "" : ")");
    }
    write("}");
  }

  const NameOf& name_of_;
  Reader reader_;
  std::string out_;
  std::vector<const Type*> generating_;
  int depth_ = 0;
  bool sees_names_ = true;
};

}  // namespace

std::string print(Expr root, const NameOf& name_of, Reader reader) {
  return Printer(name_of, reader).print(in_primitives(root, name_of));
}

bool is_faster_for_cpp(Expr node) {
  return is_extreme_of_pair(node) || node.is(UnaryOp::Erf) || is_wrong_join_in_java(node) ||
         is_rounding_of_rows(node) || (node.is(BinaryOp::Pow) && is_other_power_in_java(node[0], node[1]));
}

bool is_short_sparse(Expr node) {
  if (!node.is(Kind::Constant) || node.type().rank() != 1 || node.value().labels().size() != 1) return false;
  const std::string& label = node.value().labels().front();
  return !label.empty() && std::ranges::all_of(label, is_digit) && (label == "0" || label.front() != '0');
}

bool is_joined_extreme(Expr node) {
  return node.is(Kind::Binary) && loses_nan_in_java(node.binary_op(), node[0]);
}

bool java_may_overwrite(Expr root, const NameOf& name_of) {
  const Expr written = in_primitives(root, name_of);
  return !is_java_test(written) && !Printer(name_of, Reader::Cpp).is_java_tensor(written);
}

std::string print_number(double value) {
  // There is no literal for these, and deployment would fold 1/0 into a word that C++ does not know.
  if (std::isnan(value)) return "sqrt(-1)";
  if (std::isinf(value)) return value > 0 ? "exp(1000)" : "log(0)";
  return value == 0 && std::signbit(value) ? "-0.0" : shortest(value);
}

}  // namespace onnx2expr::vespa
