#include "verify/sample_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>

#include "io/data/mapped_values.hpp"
#include "tensor/fail.hpp"
#include "verify/survey.hpp"

namespace onnx2expr::verify {
namespace {

using Labels = std::vector<std::string>;

/// Documents take these in turn. Even a large model, which gets only a few, meets very different ones.
constexpr auto kLengths = std::to_array<ir::Interval>({{3, 9},
                                                       {10, 40},
                                                       {1, 1},
                                                       {0, 0},
                                                       {2, 2},
                                                       {100, 300},
                                                       {3, 9},
                                                       {41, 99},
                                                       {3, 9},
                                                       {10, 40},
                                                       {1, 1},
                                                       {2, 2},
                                                       {0, 0},
                                                       {3, 9},
                                                       {10, 40}});
/// A limit on the length is worth a visit if it is no more than this.
constexpr std::int64_t kLongest = 1024;
constexpr std::int64_t kAlwaysAffordable = 16;
constexpr double kCellsForADocument = 2e7;
constexpr int kAttemptsToFillASet = 8;
/// Brings bell-shaped values to the size of usual weights and bytes.
constexpr double kSizeOfWholeCells = 16;

std::int64_t longest_affordable(const ir::Program& program) {
  const std::vector<ir::Expr> nodes = output_nodes(program);
  const double fixed = cells_computed(nodes, 0);
  std::int64_t length = kLongest;
  while (length > kAlwaysAffordable &&
         cells_computed(nodes, static_cast<double>(length)) - fixed > kCellsForADocument)
    length = length * 3 / 4;
  return length;
}

bool has_whole_cells(const io::RaggedInput& input) {
  return input.has_whole_weights() || input.type.cell() == ir::CellType::Int8;
}

/// Draws the inputs of one axis.
class AxisSampler {
 public:
  AxisSampler(const ir::Program& program, const io::RaggedInputs& ragged,
              std::span<const std::size_t> members, ValueSampler& sampler, Random& random)
      : program_(&program), ragged_(&ragged), members_(members), sampler_(&sampler), random_(&random) {
    for (const std::size_t member : members) {
      const io::RaggedInput& input = *ragged.find(member);
      shortest_ = std::max(shortest_, input.length.shortest);
      longest_ = std::min(longest_, input.length.longest.value_or(longest_));
      padded_size_ = std::max(padded_size_, input.length.padded_size);
      has_positions_ |= input.length.is_ordered || input.is_array();
    }
  }

  /// `size` is a position in `kLengths`.
  std::int64_t length(std::size_t size, std::int64_t affordable, Random& random) const {
    const auto [low, high] = kLengths[size];
    auto length = static_cast<std::int64_t>(random.whole_between(low, high));
    if (low >= 100 && longest_ <= kLongest) length = longest_;
    length = std::min(length, affordable);
    // A padded model gets only the first rows of a longer document.
    if (padded_size_ > 0 && (low >= 100 || length > padded_size_))
      length = padded_size_ + static_cast<std::int64_t>(random.whole_between(-1, 2));
    return std::min(std::max(length, shortest_), longest_);
  }

  void draw(std::int64_t document, std::int64_t length, io::Documents& documents) {
    const Labels labels = labels_for(document, length);
    std::map<std::string, Tensor> features;
    // A set comes first, but takes its weights from an input that reads them.
    for (const std::size_t member : members_ | std::views::reverse) {
      const io::RaggedInput& input = *ragged_->find(member);
      const auto [entry, is_new] = features.try_emplace(input.feature);
      if (is_new) entry->second = value_of(member, document, labels);
      documents.inputs[member].mutable_cells<Tensor>()[static_cast<std::size_t>(document)] = entry->second;
    }
  }

 private:
  /// There may be fewer, if a set has too few keys to choose from.
  Labels labels_for(std::int64_t document, std::int64_t length) {
    Labels labels;
    if (has_positions_) return io::labels_of(Tensor(ElementType::Float, {length, 0}));
    const std::size_t first = members_.front();
    if (!ragged_->find(first)->is_set()) {
      for (double number = 0; std::ssize(labels) < length;) {
        number += random_->whole_between(1, 9);
        labels.push_back(text("{}{}", document % 2 == 0 ? "" : "row ", number));
      }
      return labels;
    }
    std::unordered_set<std::string> seen;
    for (int attempt = 0; attempt < kAttemptsToFillASet && std::ssize(labels) < length; ++attempt) {
      const ir::Input& input = program_->inputs[first];
      const Tensor keys = sampler_->draw(input, document, length + kAttemptsToFillASet);
      for (std::string& key : io::as_labels(keys, input.element_type)) {
        if (std::ssize(labels) < length && seen.insert(key).second) labels.push_back(std::move(key));
      }
    }
    return labels;
  }

  Tensor value_of(std::size_t member, std::int64_t document, const Labels& labels) {
    const io::RaggedInput& input = *ragged_->find(member);
    const ir::Input& declared = program_->inputs[member];
    const std::int64_t length = std::ssize(labels);
    if (input.is_array())
      return input.feature_of(
          sampler_->draw(declared, document, length).reshaped(io::with_length(input.shape, length)));
    const std::int64_t count = length * input.type.dense_cell_count();
    std::vector<double> cells = input.is_set() ? std::vector<double>(static_cast<std::size_t>(count), 1)
                                               : sampler_->draw(declared, document, count).to_doubles();
    if (has_whole_cells(input) && is_floating(input.element_type) && !declared.valid) {
      for (double& cell : cells) cell *= kSizeOfWholeCells;
    }
    const Tensor rows = as_feature_cells(input, std::move(cells));
    // A leaf may have several mapped dimensions.
    Labels addresses;
    for (const std::string& label : labels)
      addresses.insert(addresses.end(), static_cast<std::size_t>(input.type.mapped_part().rank()), label);
    auto order = std::ranges::to<std::vector>(std::views::iota(std::int64_t{0}, length));
    for (std::size_t left = order.size(); left > 1; --left)
      std::swap(order[left - 1], order[random_->position_below(left)]);
    return io::picked_rows(rows.labelled(std::move(addresses)), order);
  }

  const ir::Program* program_;
  const io::RaggedInputs* ragged_;
  std::span<const std::size_t> members_;
  ValueSampler* sampler_;
  Random* random_;
  std::int64_t shortest_ = 0;
  std::int64_t longest_ = INT64_MAX;
  std::int64_t padded_size_ = 0;
  bool has_positions_ = false;
};

}  // namespace

void sample_rows(const ir::Program& program, ValueSampler& sampler, Random& random,
                 io::Documents& documents) {
  const io::RaggedInputs ragged(program.inputs);
  if (ragged.axes().empty()) return;
  const std::int64_t affordable = longest_affordable(program);
  std::vector<AxisSampler> axes;
  for (const std::vector<std::size_t>& members : ragged.axes()) {
    axes.emplace_back(program, ragged, members, sampler, random);
    for (const std::size_t member : members)
      documents.inputs[member] = Tensor(ElementType::Ragged, {documents.count});
  }
  for (std::int64_t document = 0; document < documents.count; ++document) {
    // One axis has the document's own size. The others have it too, or any other.
    const auto turn = static_cast<std::size_t>(document);
    const std::size_t leader = turn / kLengths.size() % axes.size();
    const bool are_alike = turn % 4 == 0;
    const Random shared(random.position_below(std::size_t{1} << 32));
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::size_t size =
          axis == leader || are_alike ? turn % kLengths.size() : random.position_below(kLengths.size());
      Random own = shared;
      axes[axis].draw(document, axes[axis].length(size, affordable, are_alike ? own : random), documents);
    }
  }
}

Tensor as_feature_cells(const io::RaggedInput& input, std::vector<double> cells) {
  if (has_whole_cells(input)) {
    // A float would round the highest weight up.
    const double largest = input.has_whole_weights() ? 0x1p31 - 0x1p7 : INT8_MAX;
    for (double& cell : cells) cell = std::isnan(cell) ? 0 : std::clamp(std::round(cell), -largest, largest);
  }
  const bool is_cells = !input.length.reads_labels;
  return io::stored_rows(input.type, Tensor::from_doubles(is_cells ? input.element_type : ElementType::Double,
                                                          {std::ssize(cells)}, cells));
}

}  // namespace onnx2expr::verify
