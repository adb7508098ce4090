#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/checks.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/operands.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/selected.hpp"
#include "onnx/builder/wide.hpp"

namespace onnx2expr::graph {
namespace {

using Sizes = std::map<std::int64_t, std::int64_t>;

/// The labels of the axes that "..." stands for count down from here, from the last of them.
constexpr std::int64_t kLastBroadcastLabel = -1;

Sizes label_sizes(const std::vector<Factor>& factors) {
  Sizes sizes;
  for (const auto& [value, labels] : factors) {
    check(std::ssize(labels) == value.rank(), "expected an operand of rank {}, but found shape {}",
          labels.size(), to_string(value.shape()));
    for (int axis = 0; axis < value.rank(); ++axis) {
      std::int64_t& size = sizes.try_emplace(labels[axis], 1).first->second;
      const std::int64_t own = value.shape()[axis];
      if (size == 1) size = own;
      check(own == 1 || value.builder().axes().meet(own, size), "axis {} of the operand {} must have size {}",
            axis, to_string(value.shape()), size);
    }
  }
  return sizes;
}

/// The diagonal along each repeated label.
Factor without_repeats(const Factor& factor) {
  Integers labels;
  Shape shape;
  Integers sources;
  for (int axis = 0; axis < factor.value.rank(); ++axis) {
    sources.push_back(std::ranges::find(labels, factor.labels[axis]) - labels.begin());
    if (sources.back() == std::ssize(labels)) {
      labels.push_back(factor.labels[axis]);
      shape.push_back(factor.value.shape()[axis]);
    }
    check(shape[sources.back()] == factor.value.shape()[axis], "the shape {} has no diagonal",
          to_string(factor.value.shape()));
  }
  if (labels.size() == factor.labels.size()) return factor;
  const auto source = [&](const Indices& index) {
    Indices address;
    for (const std::int64_t axis : sources) address.push_back(index[axis]);
    return address;
  };
  return {remap(factor.value, shape, source), labels};
}

/// Names each label's dimension: an output label as its axis in the result, and the others k0, k1...
class Naming {
 public:
  Naming(const Sizes& sizes, const Integers& output) : sizes_(sizes) {
    const int rank = static_cast<int>(output.size());
    for (int axis = 0; axis < rank; ++axis) names_[output[axis]] = ir::axis_name(axis, rank);
    for (const auto& [label, size] : sizes) {
      if (!names_.contains(label)) summed_.push_back(names_[label] = text("k{}", summed_.size()));
    }
  }

  const ir::Names& summed() const { return summed_; }

  Expr named(const Factor& factor, ir::CellType cell) const {
    ir::Names dropped;
    ir::Names kept;
    Integers summed;
    for (int axis = 0; axis < factor.value.rank(); ++axis) {
      if (std::ranges::contains(summed_, names_.at(factor.labels[axis]))) summed.push_back(axis);
    }
    const bool has_rows = std::ranges::any_of(std::views::values(sizes_), is_variable);
    const Expr cells = has_rows ? without_units(spread(factor.value, summed)) : factor.value.expr();
    for (int axis = 0; axis < factor.value.rank(); ++axis) {
      if (!cells.type().has(ir::axis_name(axis, factor.value.rank()))) continue;
      if (factor.value.shape()[axis] != 1 || sizes_.at(factor.labels[axis]) == 1) {
        kept.push_back(names_.at(factor.labels[axis]));
      } else {
        dropped.push_back(ir::axis_name(axis, factor.value.rank()));
      }
    }
    return ir::cell_cast(ir::rename_all(ir::reduce(cells, Aggregator::Sum, dropped), kept), cell);
  }

 private:
  const Sizes& sizes_;
  std::map<std::int64_t, std::string> names_;
  ir::Names summed_;
};

/// Multiplies from left to right, and sums over each dimension as soon as no later term has it.
Expr sum_of_products(std::span<const Expr> terms, const ir::Names& summed) {
  Expr product;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    ir::Names finished;
    for (const std::string& name : summed) {
      const auto has_it = [&](Expr term) { return term && term.type().has(name); };
      if ((has_it(product) || has_it(terms[i])) && std::ranges::none_of(terms.subspan(i + 1), has_it))
        finished.push_back(name);
    }
    product = product ? ir::contraction(product, terms[i], finished)
                      : ir::reduce(terms[i], Aggregator::Sum, finished);
  }
  return product;
}

/// The labels of one side of an equation, where "..." stands for `broadcast_rank` axes.
Integers parse_labels(std::string_view term, std::int64_t broadcast_rank) {
  Integers labels;
  while (!term.empty()) {
    if (term.starts_with("...")) {
      for (std::int64_t axis = broadcast_rank; axis-- > 0;) labels.push_back(kLastBroadcastLabel - axis);
      term.remove_prefix(3);
      continue;
    }
    check(std::isalpha(static_cast<unsigned char>(term[0])) != 0,
          "expected a letter in the equation, but found '{}'", term);
    labels.push_back(term[0]);
    term.remove_prefix(1);
  }
  return labels;
}

/// Exact products of integers are made two at a time.
std::vector<Factor> with_first_pair_multiplied(const std::vector<Factor>& factors, const Integers& output) {
  std::vector<Factor> rest(factors.begin() + 2, factors.end());
  Integers needed = output;
  for (const Factor& factor : rest) needed.append_range(factor.labels);
  const std::vector<Factor> pair{factors[0], factors[1]};
  Integers kept;
  for (const auto& [label, size] : label_sizes(pair)) {
    if (std::ranges::contains(needed, label)) kept.push_back(label);
  }
  rest.insert(rest.begin(), {contract(pair, kept), kept});
  return rest;
}

}  // namespace

Value contract(const std::vector<Factor>& factors, const Integers& output) {
  check(!factors.empty(), "there is nothing to multiply");
  Builder& builder = factors[0].value.builder();
  const Sizes sizes = label_sizes(factors);
  Shape shape;
  for (const std::int64_t label : output) {
    check(sizes.contains(label) && std::ranges::count(output, label) == 1,
          "each axis of the result must be a distinct axis of an operand");
    shape.push_back(sizes.at(label));
  }
  if (std::ranges::any_of(factors, has_selection, &Factor::value))
    return selected::contract(factors, output, shape);
  Value widest = factors[0].value;
  for (const Factor& factor : factors) widest = unify(widest, factor.value).first;
  const ElementType type = arithmetic_type(widest.type());
  if (std::ranges::any_of(sizes, [](const auto& entry) { return entry.second == 0; }))
    return builder.full(type, shape, 0);

  const Naming naming(sizes, output);
  Shape summed;
  for (const auto& [label, size] : sizes) {
    if (!std::ranges::contains(output, label)) summed.push_back(size);
  }
  const auto range_from = [&](const Values& operands, Range (*range_of)(const Value&)) {
    Range range = Range::between(1, 1);
    for (const Value& operand : operands) range = product_range(range, range_of(operand));
    for (const std::int64_t size : summed)
      range = product_range(range, Range::between(is_variable(size) ? 0 : 1, at_most(size)));
    return range;
  };
  const auto plain = [&](const Values& operands) {
    const ElementType own = is_floating(type) ? type : operands[0].type();
    const Range range =
        is_floating(type) ? Range{} : range_from(operands, [](const Value& x) { return x.range(); });
    Range all = range;
    for (const Value& operand : operands) all = all.hull(operand.range());
    std::vector<Expr> terms;
    terms.reserve(factors.size());
    for (std::size_t i = 0; i < factors.size(); ++i)
      terms.push_back(naming.named(without_repeats({operands[i], factors[i].labels}), cell_type(own, all)));
    return unless_empty(expanded(builder, own, shape, sum_of_products(terms, naming.summed()), range), summed,
                        0);
  };
  Values operands;
  for (const Factor& factor : factors) operands.push_back(factor.value);
  if (is_floating(type)) return plain(operands);
  if (factors.size() > 2) return contract(with_first_pair_multiplied(factors, output), output);
  return exactly(factors.size() == 1 ? Step::Sum : Step::SumOfProducts, type, operands,
                 range_from(operands, exact_range), plain);
}

Value einsum(std::string_view equation, const Values& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const std::size_t arrow = compact.find("->");
  std::string_view terms = std::string_view(compact).substr(0, arrow);
  check(std::ranges::count(terms, ',') + 1 == std::ssize(operands),
        "the equation '{}' does not have {} operands", equation, operands.size());
  std::vector<Factor> factors;
  std::map<std::int64_t, int> uses;
  std::int64_t broadcast_rank = 0;
  for (const Value& operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const std::int64_t unnamed = operand.rank() - std::ssize(parse_labels(term, 0));
    factors.push_back({operand, parse_labels(term, unnamed)});
    broadcast_rank = std::max(broadcast_rank, unnamed);
    for (const std::int64_t label : factors.back().labels) ++uses[label];
  }
  if (arrow != std::string::npos)
    return contract(factors, parse_labels(std::string_view(compact).substr(arrow + 2), broadcast_rank));
  Integers output;
  for (const auto& [label, count] : uses) {
    if (label <= kLastBroadcastLabel || count == 1) output.push_back(label);
  }
  return contract(factors, output);
}

Value matmul(const Value& left, const Value& right) {
  const int inner = std::max(right.rank() - 2, 0);
  if (left.rank() > 0 && right.rank() > 0 && left.shape().back() != right.shape()[inner]) {
    if (is_selection(right, inner)) return matmul(left, conformed(right, inner, left.shape().back()));
    if (is_selection(left, -1)) return matmul(conformed(left, left.rank() - 1, right.shape()[inner]), right);
  }
  if (left.rank() == 0 || right.rank() == 0 ||
      !left.builder().axes().meet(left.shape().back(), right.shape()[inner])) {
    invalid("cannot multiply matrices of the shapes {} and {}", to_string(left.shape()),
            to_string(right.shape()));
  }
  if (left.rank() == 1) return einsum(right.rank() == 1 ? "k,k->" : "k,...kj->...j", {left, right});
  return einsum(right.rank() == 1 ? "...ik,k->...i" : "...ik,...kj->...ij", {left, right});
}

}  // namespace onnx2expr::graph
