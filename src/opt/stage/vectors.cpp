#include "opt/stage/vectors.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "ir/facts.hpp"
#include "ir/storable.hpp"
#include "opt/forms.hpp"
#include "tensor/fail.hpp"

// From the score inward, steps that keep or reverse the order of the documents are peeled off. What is left
// must be a distance, or a sum of products that each have a factor of the query's and one of the document's.
namespace onnx2expr::opt {
namespace {

constexpr int kDeepest = 12;
/// A floor this low under a norm only keeps an empty vector from dividing by 0.
constexpr double kLargestFloor = 1e-6;
constexpr double kLeastNorm = 1e-12;
constexpr double kLeastCeiling = 1e30;
constexpr const char* kDimension = "x";

bool is_one_cell(Expr value) { return value.type().is_dense() && value.type().cell_count() == 1; }

/// Looks through the steps that only hold one cell in another way.
Expr unwrapped(Expr value) {
  constexpr std::array kWrappers{Kind::Peek, Kind::Rename, Kind::CellCast, Kind::Rounding, Kind::Literal};
  while (is_one_cell(value) && std::ranges::contains(kWrappers, value.kind()) && is_one_cell(value[0]))
    value = value[0];
  return value;
}

/// Where it is not NaN.
bool is_never_negative(Expr value, int depth = kDeepest) {
  value = unwrapped(value);
  if (value.is(UnaryOp::Sqrt) || ir::range_of(value).low >= 0) return true;
  return depth > 0 && (value.is(BinaryOp::Add) || value.is(BinaryOp::Mul)) &&
         std::ranges::all_of(value.operands(), [&](Expr part) { return is_never_negative(part, depth - 1); });
}

/// The two factors of a sum of products that gives one number.
std::optional<std::array<Expr, 2>> dot_product_in(Expr value) {
  Expr factors = value;
  if (value.is(Aggregator::Sum) || value.is(Aggregator::Avg)) factors = value[0];
  const bool is_square = factors != value && factors.is(BinaryOp::Pow) && factors[1].is_number(2);
  if (!value.is(Kind::Contraction) && (factors == value || !(factors.is(BinaryOp::Mul) || is_square)))
    return {};
  const Expr right = factors[is_square ? 0 : 1];
  if (!right.type().is_dense() ||
      factors[0].type().mapped_or_indexed_dimensions() != right.type().dimensions())
    return {};
  return std::array{factors[0], right};
}

/// What turns that sum into the value.
double divisor_of(Expr sum) {
  return sum.is(Aggregator::Avg) ? static_cast<double>(sum[0].type().cell_count()) : 1;
}

/// What is left of a norm without the steps that only change one that is 0, nearly 0, huge or NaN.
Expr without_bounds(Expr value) {
  value = unwrapped(value);
  if (value.is(Kind::If)) {
    const Expr test = value[0];
    const bool is_for_zero =
        test.is(BinaryOp::Equal) && test[1].is_number(0) && unwrapped(test[0]) == unwrapped(value[2]);
    return is_for_zero || test.is(UnaryOp::IsNan) ? without_bounds(value[2]) : value;
  }
  if (!value.is(BinaryOp::Max) && !value.is(BinaryOp::Min)) return value;
  const std::size_t side = value[0].is(Kind::Number) ? 0 : 1;
  if (!value[side].is(Kind::Number)) return value;
  const double bound = value[side].number();
  const bool is_remote = value.is(BinaryOp::Max) ? bound <= kLargestFloor : bound >= kLeastCeiling;
  return is_remote ? without_bounds(value[1 - side]) : value;
}

bool is_norm_of(Expr norm, Expr vector) {
  const Expr root = without_bounds(norm);
  const auto factors = root.is(UnaryOp::Sqrt) ? dot_product_in(without_bounds(root[0])) : std::nullopt;
  return factors && (*factors)[0] == (*factors)[1] && unrenamed((*factors)[0]) == unrenamed(vector);
}

bool has_unit_length(Expr vector) {
  vector = unrenamed(vector);
  if (vector.is(BinaryOp::Div)) return is_norm_of(vector[1], vector[0]);
  if (!vector.is(BinaryOp::Mul)) return false;
  const Expr factor = unwrapped(vector[1]);
  return factor.is(BinaryOp::Div) && factor[0].is_number(1) && is_norm_of(factor[1], vector[0]);
}

/// The sum of the products of their cells. Both are numbers, or tensors of the same dimensions.
struct Term {
  Expr query;
  Expr document;
};
using Terms = std::vector<Term>;

/// A product or a quotient, with no idle step.
Expr scaled(BinaryOp op, Expr value, Expr factor) {
  if (factor.is_number(1)) return value;
  return op == BinaryOp::Mul && value.is_number(1) ? factor : ir::binary(op, value, factor);
}

Term scaled(BinaryOp op, Term term, Term factor) {
  return {scaled(op, term.query, factor.query), scaled(op, term.document, factor.document)};
}

/// A number as one such product.
std::optional<Term> factors_of(Expr value, int depth) {
  value = unwrapped(value);
  const Expr one = value.pool().number(1);
  if (!value.is_scalar() || depth == 0) return {};
  if (!value.uses_document()) return Term{value, one};
  if (ir::is_storable(value)) return Term{one, value};
  const Expr unbounded = without_bounds(value);
  const Expr inner = unbounded != value || value.operands().empty() ? unbounded : value[0];
  const auto first = inner == value ? std::nullopt : factors_of(inner, depth - 1);
  if (!first) return {};
  if (value.is(BinaryOp::Mul) || value.is(BinaryOp::Div)) {
    const auto second = factors_of(value[1], depth - 1);
    return second ? std::optional(scaled(value.binary_op(), *first, *second)) : std::nullopt;
  }
  if (!is_never_negative(first->query) || !is_never_negative(first->document)) return {};
  if (value.is(UnaryOp::Sqrt))
    return Term{unary(UnaryOp::Sqrt, first->query), unary(UnaryOp::Sqrt, first->document)};
  if (unbounded == value) return {};
  const auto above_zero = [](Expr norm) { return binary(BinaryOp::Max, norm, kLeastNorm); };
  return Term{above_zero(first->query), above_zero(first->document)};
}

/// A number as a sum of them; none if it is no such sum.
Terms terms_of(Expr value, int depth) {
  value = unwrapped(value);
  if (const auto product = factors_of(value, kDeepest)) return {*product};
  if (depth == 0 || !is_one_cell(value)) return {};
  const auto each = [](Terms terms, BinaryOp op, Term factor) {
    for (Term& term : terms) term = scaled(op, term, factor);
    return terms;
  };
  const auto number = [&](double factor) {
    return Term{value.pool().number(factor), value.pool().number(1)};
  };
  if (const auto factors = dot_product_in(value)) {
    const auto [query, document] =
        (*factors)[0].uses_document() ? std::array{(*factors)[1], (*factors)[0]} : *factors;
    if (query.uses_document() || !ir::is_storable(document)) return {};
    return each({{query, document}}, BinaryOp::Div, number(divisor_of(value)));
  }
  if (is_sum(value)) {
    Terms left = terms_of(value[0], depth - 1);
    const Terms right = terms_of(value[1], depth - 1);
    if (left.empty() || right.empty()) return {};
    left.append_range(each(right, BinaryOp::Mul, number(value.is(BinaryOp::Sub) ? -1 : 1)));
    return left;
  }
  if (!value.is(BinaryOp::Mul) && !value.is(BinaryOp::Div)) return {};
  if (const auto factor = factors_of(value[1], kDeepest))
    return each(terms_of(value[0], depth - 1), value.binary_op(), *factor);
  const auto factor = value.is(BinaryOp::Mul) ? factors_of(value[0], kDeepest) : std::nullopt;
  return factor ? each(terms_of(value[1], depth - 1), BinaryOp::Mul, *factor) : Terms();
}

Expr as_vector(Expr value, CellType cell) {
  const Type& type = value.type();
  const Type vector(cell, {{kDimension, type.cell_count()}});
  if (value.is_scalar()) return ir::literal(vector, {&value, 1});
  if (type.rank() == 1) return ir::cell_cast(ir::rename_all(value, {kDimension}), cell);
  std::vector<Expr> indices;
  std::int64_t stride = type.cell_count();
  for (const auto& [name, size] : type.dimensions()) {
    stride /= size;
    const Expr position = unary(UnaryOp::Floor, value.pool().index(kDimension) / static_cast<double>(stride));
    indices.push_back(position % static_cast<double>(size));
  }
  return ir::cell_cast(ir::view(vector.with_cell(type.cell()), value, indices), cell);
}

ir::Retrieval side_by_side(std::string metric, const Terms& terms) {
  const auto has_doubles = [](const Term& term) {
    return !term.document.is_scalar() && term.document.type().cell() == CellType::Double;
  };
  const CellType cell = std::ranges::any_of(terms, has_doubles) ? CellType::Double : CellType::Float;
  std::vector<Expr> query;
  std::vector<Expr> document;
  for (const Term& term : terms) {
    query.push_back(as_vector(term.query, cell));
    document.push_back(as_vector(term.document, cell));
  }
  return {std::move(metric), concat_all(query, kDimension), concat_all(document, kDimension)};
}

std::optional<ir::Retrieval> as_dot_product(Expr value, bool rises) {
  Terms terms = terms_of(value, kDeepest);
  std::erase_if(terms, [](const Term& term) { return !term.document.uses_document(); });
  if (terms.empty()) return {};
  for (Term& term : terms) term.query = rises ? term.query : term.query * -1;
  return side_by_side(terms.size() == 1 && has_unit_length(terms[0].document) ? "angular" : "dotproduct",
                      terms);
}

/// For the sum of the squares of `document - query`, or of its negative.
std::optional<ir::Retrieval> as_distance(Expr value) {
  const auto factors = dot_product_in(value);
  if (!factors || (*factors)[0] != (*factors)[1]) return {};
  // The difference is `offset + rest`, or with `is_negative`, `offset - rest`.
  Expr rest = (*factors)[0];
  Expr offset;
  bool is_negative = false;
  while (is_sum(rest) && !ir::is_storable(rest) && rest[0].uses_document() != rest[1].uses_document()) {
    const std::size_t inner = rest[0].uses_document() ? 0 : 1;
    const bool is_subtracted = rest.is(BinaryOp::Sub);
    const Expr other = is_negative != (is_subtracted && inner == 0) ? rest[1 - inner] * -1 : rest[1 - inner];
    offset = offset ? offset + other : other;
    is_negative ^= is_subtracted && inner == 1;
    rest = rest[inner];
  }
  if (!offset || !ir::is_storable(rest) || offset.type().dimensions() != rest.type().dimensions()) return {};
  return side_by_side("euclidean", {{is_negative ? offset : offset * -1, rest}});
}

struct Step {
  Expr inner;
  bool reverses = false;
};

/// Whether all its values are above 0, or all below.
std::optional<bool> is_negative(Expr value) {
  const ir::Range range = ir::range_of(value);
  return range.low > 0 || range.high < 0 ? std::optional(range.high < 0) : std::nullopt;
}

/// `rises` says whether the score does with the value.
std::optional<Step> monotonic_step(Expr value, bool rises) {
  if (value.is(Kind::Unary)) {
    using enum UnaryOp;
    constexpr std::array kRising{Sigmoid, Tanh, Exp, Relu, Elu, Atan, Sinh, Erf, Ceil, Floor};
    // Below 0 these give NaN, which ranks last.
    constexpr std::array kPartial{Log, Log10, Sqrt};
    const bool is_rising =
        std::ranges::contains(kRising, value.unary_op()) ||
        (std::ranges::contains(kPartial, value.unary_op()) && (rises || is_never_negative(value[0])));
    return is_rising || value.is(Neg) ? std::optional(Step{value[0], value.is(Neg)}) : std::nullopt;
  }
  if (!value.is(Kind::Binary) || value[0].uses_document() == value[1].uses_document()) return {};
  const bool is_first = value[0].uses_document();
  const Expr inner = value[is_first ? 0 : 1];
  const std::optional<bool> has_negative_other = is_negative(value[is_first ? 1 : 0]);
  switch (value.binary_op()) {
    case BinaryOp::Add:
    case BinaryOp::Max:
    case BinaryOp::Min: return Step{inner};
    case BinaryOp::Sub: return Step{inner, !is_first};
    case BinaryOp::Mul: break;
    case BinaryOp::Div:
      if (is_first) break;
      return has_negative_other && is_never_negative(inner) ? std::optional(Step{inner, !*has_negative_other})
                                                            : std::nullopt;
    case BinaryOp::Pow:
      if (is_first && is_never_negative(inner)) break;
      return {};
    default: return {};
  }
  return has_negative_other ? std::optional(Step{inner, *has_negative_other}) : std::nullopt;
}

/// The first node of the model's in which the query and the document meet.
std::string where_they_meet(Expr value, const ir::Program& program) {
  for (const Expr step : schedule({&value, 1})) {
    const auto names = program.origins.find(step.id());
    if (step.uses_document() && !ir::is_storable(step) && names != program.origins.end() &&
        !names->second.empty())
      return text(" They first meet in node {:?}.", names->second.back());
  }
  return "";
}

}  // namespace

std::expected<ir::Retrieval, std::string> vectors_behind(const ir::Program& program) {
  if (!program.score) return std::unexpected("the model has no single score; choose one with --score");
  if (!program.score.uses_document() || ir::is_storable(program.score))
    return std::unexpected(
        "the score does not read both a query and a document; bind the query's inputs with --input");
  const std::vector<Expr> read = ir::postorder({&program.score, 1}, &Expr::uses_document);
  for (const ir::Input& input : program.inputs) {
    for (const Expr feature : input.features) {
      if (feature.uses_document() && !ir::is_storable(feature) && std::ranges::contains(read, feature))
        return std::unexpected(
            text("the score also reads {} for input {:?}, which is not stored", feature.name(), input.name));
    }
  }
  bool rises = true;
  for (Expr value = unwrapped(program.score);;) {
    if (const auto found = as_dot_product(value, rises)) return *found;
    if (const auto found = as_distance(value)) {
      if (!rises) return *found;
      return std::unexpected(
          "the score rises with the distance, so its top hits are the farthest; negate it with --score");
    }
    const std::optional<Step> step = monotonic_step(value, rises);
    if (!step) {
      return std::unexpected(
          "the score does not simply rise with a dot product, a cosine or a distance between "
          "a vector of the query's and one of the document's." +
          where_they_meet(value, program));
    }
    rises ^= step->reverses;
    value = unwrapped(step->inner);
  }
}

}  // namespace onnx2expr::opt
