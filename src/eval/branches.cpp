#include "eval/branches.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "eval/documents.hpp"
#include "ir/walk.hpp"
#include "ir/zero_test.hpp"

namespace onnx2expr::eval {
namespace {

using ir::Expr;
using Positions = std::vector<std::int64_t>;

constexpr std::size_t kMostConditions = 6;

/// Not the conditional that joins two tests.
bool skips_rows(Expr node) {
  return node.is(ir::Kind::If) && node.is_closed() && !node[2].is_number(0) && ir::tested_for_zeros(node[0]);
}

ir::Program testing(ir::Program program, std::span<const Expr> conditions) {
  program.outputs.clear();
  program.score = {};
  for (const Expr condition : conditions)
    program.outputs.push_back({.element_type = ElementType::Double, .value = condition});
  return program;
}

ir::Program decided(ir::Program program, std::span<const Expr> conditions, std::size_t bits) {
  const ir::Images images = ir::rebuild(program.results(), {}, [&](Expr old, Expr node) {
    if (!skips_rows(old) || !node.is(ir::Kind::If)) return node;
    return node[((bits >> (std::ranges::find(conditions, old[0]) - conditions.begin())) & 1) != 0 ? 1 : 2];
  });
  program.replace_values([&](Expr value) { return images.at(value); });
  return program;
}

/// Copies one document, which has so many cells.
void copy_document(const Tensor& from, std::int64_t source, Tensor& to, std::int64_t target,
                   std::int64_t size) {
  const auto copy = [&]<class Cell>(std::span<const Cell> cells, std::span<Cell> places, std::int64_t width) {
    std::copy_n(cells.begin() + (source * width), width, places.begin() + (target * width));
  };
  switch (from.element_type()) {
    case ElementType::String: return copy(from.cells<std::string>(), to.mutable_cells<std::string>(), size);
    case ElementType::Ragged: return copy(from.cells<Tensor>(), to.mutable_cells<Tensor>(), size);
    default:
      return copy(from.bytes(), to.mutable_bytes(),
                  size * static_cast<std::int64_t>(byte_size(from.element_type())));
  }
}

Tensor picked(const Tensor& all, const Positions& documents) {
  Shape shape = all.shape();
  shape[0] = std::ssize(documents);
  Tensor some(all.element_type(), shape);
  for (const auto [place, document] : std::views::enumerate(documents))
    copy_document(all, document, some, place, all.size() / all.shape()[0]);
  return some;
}

void put_back(const Tensor& some, const Positions& documents, Tensor& all) {
  for (const auto [place, document] : std::views::enumerate(documents))
    copy_document(some, place, all, document, some.size() / std::ssize(documents));
}

}  // namespace

std::optional<Branches> Branches::of(const ir::Program& program) {
  std::vector<Expr> conditions;
  for (const Expr node : ir::postorder(program.results())) {
    if (skips_rows(node) && !std::ranges::contains(conditions, node[0])) conditions.push_back(node[0]);
  }
  const auto is_mapped = [](Expr result) { return !result.type().is_dense(); };
  if (conditions.empty() || conditions.size() > kMostConditions ||
      std::ranges::any_of(program.results(), is_mapped) ||
      std::ranges::any_of(ir::postorder(conditions), skips_rows))
    return std::nullopt;
  return Branches(program, conditions);
}

Branches::Branches(const ir::Program& program, std::span<const Expr> conditions)
    : program_(program), conditions_(testing(program, conditions)) {
  std::vector<std::vector<Expr>> known;
  for (std::size_t bits = 0; bits < std::size_t{1} << conditions.size(); ++bits) {
    const ir::Program variant = decided(program, conditions, bits);
    choices_.push_back(std::ranges::find(known, variant.results()) - known.begin());
    if (choices_.back() < known.size()) continue;
    known.push_back(variant.results());
    variants_.emplace_back(variant);
  }
}

Results Branches::run(std::span<const Tensor> inputs, int threads) const {
  const std::vector<Tensor> answers = conditions_.run(inputs, threads).outputs;
  const std::int64_t count = answers.front().size();
  std::map<std::size_t, Positions> groups;
  for (std::int64_t document = 0; document < count; ++document) {
    std::size_t bits = 0;
    for (const auto [bit, answer] : std::views::enumerate(answers))
      bits |= static_cast<std::size_t>(answer.at(document) != 0) << bit;
    groups[choices_[bits]].push_back(document);
  }
  if (groups.size() <= 1) return variants_[groups.empty() ? 0 : groups.begin()->first].run(inputs, threads);

  Results results{{}, Tensor(ElementType::Double, {program_.score ? count : 0})};
  for (const ir::Output& output : program_.outputs)
    results.outputs.emplace_back(output.element_type, shape_for(output, count));
  for (const auto& [variant, documents] : groups) {
    std::vector<Tensor> own;
    for (const auto [input, given] : std::views::zip(program_.inputs, inputs)) {
      std::optional<std::int64_t> seen;
      own.push_back(count_documents(input, given, seen) ? picked(given, documents) : given);
    }
    const Results part = variants_[variant].run(own, threads);
    for (const auto [some, all] : std::views::zip(part.outputs, results.outputs))
      put_back(some, documents, all);
    put_back(part.scores, documents, results.scores);
  }
  return results;
}

}  // namespace onnx2expr::eval
