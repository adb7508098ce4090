#include "verify/sample.hpp"

#include <algorithm>
#include <cmath>

#include "verify/random.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {
namespace {

/// An open end, or one that is only the limit of a type, lies this far from the other or from zero.
constexpr double kUsualSpread = 9;
constexpr double kOpenEnd = 0x1p31 - 1;

ir::Interval closed(ir::Interval valid) {
  if (valid.low <= -kOpenEnd) valid.low = std::min(valid.high - kUsualSpread, 0.0);
  if (valid.high >= kOpenEnd) valid.high = std::max(valid.low, 0.0) + kUsualSpread;
  return valid;
}

ir::Interval whole_range(const ir::Input& input, std::int64_t document) {
  if (input.element_type == ElementType::Bool) return {0, 1};
  if (input.valid) return closed({std::ceil(input.valid->low), std::floor(input.valid->high)});
  if (input.element_type == ElementType::Int8) return {-128, 127};
  if (input.element_type == ElementType::UInt8) return {0, 255};
  // Nothing is known, so some documents stay within what any mask, count or divisor allows.
  if (document % 4 == 1) return {0, 1};
  return {document % 4 == 3 ? 1.0 : 0.0, kUsualSpread};
}

void sample_integers(const ir::Input& input, std::int64_t document, Random& random, std::span<double> cells) {
  const ir::Interval range = whole_range(input, document);
  for (double& cell : cells) cell = random.whole_between(range.low, range.high);
  // A mask that hides everything leaves nothing to compare.
  if (range.low == 0 && range.high == 1 && cells.size() > 2) cells.front() = 1;
}

void sample_floats(const ir::Input& input, std::int64_t document, Random& random, std::span<double> cells) {
  if (input.valid) {
    const ir::Interval range = closed(*input.valid);
    for (double& cell : cells) cell = random.between(range.low, range.high);
    return;
  }
  // Some documents stay within the domain of a logarithm, a root or an arc sine.
  const bool is_tame = document % 4 == 1;
  for (double& cell : cells) cell = is_tame ? random.fraction() : random.bell();
}

std::vector<std::string> known_strings(const ir::Program& program) {
  std::vector<std::string> strings{"unseen"};
  for (const ir::Expr node : output_nodes(program)) {
    if (node.is(ir::Kind::String)) strings.push_back(node.name());
  }
  return strings;
}

Tensor sample_strings(const ir::Program& program, const Shape& shape, Random& random) {
  const std::vector<std::string> choices = known_strings(program);
  Tensor strings(ElementType::String, shape);
  for (std::string& cell : strings.mutable_cells<std::string>()) {
    cell =
        choices[static_cast<std::size_t>(random.whole_between(0, static_cast<double>(choices.size() - 1)))];
  }
  return strings;
}

Tensor sample_numbers(const ir::Input& input, std::int64_t count, Random& random) {
  Tensor numbers(ElementType::Double, io::stacked(count, input.shape));
  const auto size = static_cast<std::size_t>(cell_count(input.shape));
  const auto sample = is_floating(input.element_type) ? sample_floats : sample_integers;
  for (std::int64_t document = 0; document < count; ++document) {
    sample(input, document, random,
           numbers.mutable_cells<double>().subspan(static_cast<std::size_t>(document) * size, size));
  }
  return numbers.cast(input.element_type);
}

/// Puts keys of the input's vocabularies into about half of the cells.
void mix_in_keys(const ir::Input& input, Random& random, Tensor& cells) {
  if (input.vocabularies.empty()) return;
  const auto pick = [&](std::int64_t count) {
    return static_cast<std::int64_t>(random.whole_between(0, static_cast<double>(count - 1)));
  };
  const bool holds_strings = input.element_type == ElementType::String;
  if (!holds_strings) cells = cells.cast(ElementType::Double);
  for (std::int64_t cell = 0; cell < cells.size(); ++cell) {
    if (random.fraction() < 0.5) continue;
    const Tensor& keys = input.vocabularies[pick(std::ssize(input.vocabularies))];
    const std::int64_t key = pick(keys.size());
    if (holds_strings) {
      cells.mutable_cells<std::string>()[cell] = keys.cells<std::string>()[key];
    } else if (!input.valid || (keys.at(key) >= input.valid->low && keys.at(key) <= input.valid->high)) {
      cells.mutable_cells<double>()[cell] = keys.at(key);
    }
  }
  if (!holds_strings) cells = cells.cast(input.element_type);
}

}  // namespace

io::Documents sample_documents(const ir::Program& program, std::int64_t count, std::uint64_t seed) {
  Random random(seed);
  io::Documents documents{.count = count};
  for (const ir::Input& input : program.inputs) {
    documents.inputs.push_back(input.element_type == ElementType::String
                                   ? sample_strings(program, io::stacked(count, input.shape), random)
                                   : sample_numbers(input, count, random));
    mix_in_keys(input, random, documents.inputs.back());
  }
  return as_stored(program, std::move(documents));
}

}  // namespace onnx2expr::verify
