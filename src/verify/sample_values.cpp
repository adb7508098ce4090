#include "verify/sample_values.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include "io/data/documents.hpp"
#include "tensor/fail.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {
namespace {

/// An open end, or one that is only the limit of a type, lies this far from the other or from zero.
constexpr double kUsualSpread = 9;
constexpr double kOpenEnd = 0x1p31 - 1;

/// Ids must be many enough to fill a long set.
constexpr double kSpreadOfIds = 999;
constexpr double kShareAtTheEnds = 0.1;
constexpr double kShareUnknown = 0.25;
constexpr std::size_t kMostLabelsOfAConstant = 4096;

bool reads_labels(const ir::Input& input) { return input.length && input.length->reads_labels; }

ir::Interval closed(ir::Interval valid, double spread = kUsualSpread) {
  if (valid.low <= -kOpenEnd) valid.low = std::min(valid.high - spread, 0.0);
  if (valid.high >= kOpenEnd) valid.high = std::max(valid.low, 0.0) + spread;
  return valid;
}

ir::Interval whole_range(const ir::Input& input, std::int64_t document) {
  if (input.element_type == ElementType::Bool) return {0, 1};
  if (input.valid) {
    return closed({std::ceil(input.valid->low), std::floor(input.valid->high)},
                  reads_labels(input) ? kSpreadOfIds : kUsualSpread);
  }
  if (input.element_type == ElementType::Int8) return {-128, 127};
  if (input.element_type == ElementType::UInt8) return {0, 255};
  if (reads_labels(input)) return {0, kSpreadOfIds};
  // Nothing is known, so some documents stay within what any mask, count or divisor allows.
  if (document % 4 == 1) return {0, 1};
  return {document % 4 == 3 ? 1.0 : 0.0, kUsualSpread};
}

void sample_integers(const ir::Input& input, std::int64_t document, Random& random, std::span<double> cells) {
  const ir::Interval range = whole_range(input, document);
  for (double& cell : cells) cell = random.whole_between(range.low, range.high);
  if (reads_labels(input)) {
    for (double& cell : cells) {
      if (random.fraction() < kShareAtTheEnds) cell = random.fraction() < 0.5 ? range.low : range.high;
    }
  }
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

bool admits(const ir::Input& input, double key) {
  if (input.valid && (key < input.valid->low || key > input.valid->high)) return false;
  // Only a label keeps the last digits of a larger integer.
  return reads_labels(input) || std::fabs(key) < 0x1p53;
}

}  // namespace

Tensor ValueSampler::draw(const ir::Input& input, std::int64_t document, std::int64_t cells) {
  Tensor values =
      input.element_type == ElementType::String ? strings(input, cells) : numbers(input, document, cells);
  put_in_keys(input, document, values);
  return values;
}

Tensor ValueSampler::numbers(const ir::Input& input, std::int64_t document, std::int64_t cells) {
  Tensor values(ElementType::Double, {cells});
  const auto sample =
      is_floating(input.element_type) && !reads_labels(input) ? sample_floats : sample_integers;
  sample(input, document, *random_, values.mutable_cells<double>());
  return values.cast(input.element_type);
}

Tensor ValueSampler::strings(const ir::Input& input, std::int64_t cells) {
  const std::vector<std::string>& choices = strings_in_program();
  Tensor values(ElementType::String, {cells});
  for (std::string& cell : values.mutable_cells<std::string>()) {
    const std::size_t choice = random_->position_below(choices.size());
    const bool is_one_of_many = reads_labels(input) && (choice == 0 || random_->fraction() < kShareUnknown);
    cell = is_one_of_many ? text("unseen {}", random_->whole_between(0, kSpreadOfIds)) : choices[choice];
  }
  return values;
}

/// Some encoders reject all but their keys, so every other document has nothing else.
void ValueSampler::put_in_keys(const ir::Input& input, std::int64_t document, Tensor& values) {
  const std::vector<Tensor>& lists = input.vocabularies;
  // An encoder for each column is usual.
  const bool is_by_column = !input.length && std::ssize(lists) == values.size() && document % 4 < 2;
  for (std::int64_t cell = 0; !lists.empty() && cell < values.size(); ++cell) {
    const Tensor& keys =
        lists[is_by_column ? static_cast<std::size_t>(cell) : random_->position_below(lists.size())];
    const bool is_text = keys.element_type() == ElementType::String;
    if (keys.size() == 0 || is_text != (input.element_type == ElementType::String)) continue;
    if (document % 2 == 1 && random_->fraction() < kShareUnknown) continue;
    const auto choice =
        static_cast<std::int64_t>(random_->position_below(static_cast<std::size_t>(keys.size())));
    const Tensor key = io::cells_from(keys, choice, {});
    if (!is_text && !admits(input, key.at(0))) continue;
    io::copy_cells(is_text ? key : key.cast(input.element_type), values, cell);
  }
}

const std::vector<std::string>& ValueSampler::strings_in_program() {
  if (known_strings_) return *known_strings_;
  std::vector<std::string>& known = known_strings_.emplace(1, "unseen");
  for (const ir::Expr node : output_nodes(*program_)) {
    if (node.is(ir::Kind::String)) known.push_back(node.name());
    if (node.is(ir::Kind::Constant))
      known.append_range(node.value().labels() | std::views::take(kMostLabelsOfAConstant));
  }
  return known;
}

}  // namespace onnx2expr::verify
