#include "eval/forest_features.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "ir/categories.hpp"
#include "ir/walk.hpp"

namespace onnx2expr::eval {
namespace {

using ir::BinaryOp;
using ir::Expr;
using ir::Kind;

constexpr std::size_t kMostCategories = 256;

bool is_test(Expr node) {
  return node.is(Kind::In) || node.is(ir::UnaryOp::IsNan) ||
         (node.is(BinaryOp::Equal) && ir::is_category(node[1]));
}

bool is_arithmetic(Expr node) {
  return node.is(BinaryOp::Add) || node.is(BinaryOp::Mul) || node.is(Kind::If);
}

/// Sums, products and choices of numbers and of tests on one value.
struct CategoryFormula {
  static std::optional<CategoryFormula> of(Expr feature) {
    CategoryFormula formula{.nodes = ir::postorder({&feature, 1}, is_arithmetic)};
    for (const Expr node : formula.nodes) {
      if (is_arithmetic(node) || node.is(Kind::Number)) continue;
      if (!is_test(node) || (formula.source && formula.source != node[0])) return std::nullopt;
      formula.source = node[0];
      for (const Expr member : node.operands().subspan(1)) {
        if (ir::is_category(member)) formula.categories.insert(member.number());
      }
    }
    return formula.source ? std::optional(std::move(formula)) : std::nullopt;
  }

  /// Without a value, for a number that is in no category.
  double at(std::optional<double> value) const {
    std::unordered_map<Expr, double> known;
    const auto compute = [&](Expr node) -> double {
      if (node.is(Kind::Number)) return node.number();
      if (node.is(Kind::If)) return known.at(node[known.at(node[0]) != 0 ? 1 : 2]);
      if (is_arithmetic(node)) return apply(node.binary_op(), known.at(node[0]), known.at(node[1]));
      if (!value) return 0;
      if (node.is(Kind::Unary)) return std::isnan(*value) ? 1 : 0;
      return std::ranges::contains(node.operands().subspan(1), *value, &Expr::number) ? 1 : 0;
    };
    for (const Expr node : nodes) known.emplace(node, compute(node));
    return known.at(nodes.back());
  }

  std::vector<Expr> nodes;
  Expr source;
  std::set<double> categories;
};

struct Family {
  Expr source;
  std::set<double> categories;
  std::vector<std::size_t> features;
  std::vector<CategoryFormula> formulas;
};

}  // namespace

ForestFeatures::ForestFeatures(std::span<const Expr> features, std::vector<Expr>& inputs)
    : count_(features.size()) {
  std::map<std::uint32_t, Family> families;
  for (std::size_t i = 0; i < features.size(); ++i) {
    std::optional<CategoryFormula> formula = CategoryFormula::of(features[i]);
    const bool is_small = formula && formula->categories.size() <= kMostCategories;
    if (!is_small || families[formula->source.id()].categories.size() > kMostCategories) {
      copied_.push_back(i);
      inputs.push_back(features[i]);
      continue;
    }
    Family& family = families[formula->source.id()];
    family.source = formula->source;
    family.categories.insert_range(formula->categories);
    family.features.push_back(i);
    family.formulas.push_back(std::move(*formula));
  }

  for (const auto& [id, family] : families) {
    Table& table = tables_.emplace_back(Table{.input = inputs.size(), .features = family.features});
    inputs.push_back(family.source);
    table.categories.assign_range(family.categories);
    std::vector<std::optional<double>> rows(family.categories.begin(), family.categories.end());
    rows.insert(rows.end(), {std::nullopt, std::nan("")});
    for (const std::optional<double> value : rows) {
      for (const CategoryFormula& formula : family.formulas) table.values.push_back(formula.at(value));
    }
  }
}

void ForestFeatures::compute(const double* inputs, std::int64_t documents, double* features) const {
  for (std::size_t input = 0; input < copied_.size(); ++input) {
    std::copy_n(inputs + input * documents, documents, features + copied_[input] * documents);
  }
  for (const Table& table : tables_) {
    const std::vector<double>& categories = table.categories;
    for (std::int64_t document = 0; document < documents; ++document) {
      const double value = inputs[table.input * documents + document];
      const auto found = std::ranges::lower_bound(categories, value);
      const bool is_known = found != categories.end() && *found == value;
      const std::size_t row =
          is_known ? found - categories.begin() : categories.size() + (std::isnan(value) ? 1 : 0);
      const double* entry = table.values.data() + row * table.features.size();
      for (const std::size_t feature : table.features) features[feature * documents + document] = *entry++;
    }
  }
}

}  // namespace onnx2expr::eval
