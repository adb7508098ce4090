#include "onnx/graph/variable/masks.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "eval/evaluator.hpp"
#include "onnx/graph/batch.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::graph {
namespace {

/// Enough for a top k, and few enough for a table of positions.
constexpr std::int64_t kTrialLength = 16;
constexpr int kTrials = 4;
constexpr double kTolerance = 1e-5;

/// An input of weights would pass the trial too.
bool may_be_mask(const load::ValueInfo& input, const ModelOptions& options) {
  const std::string name = lower_case(input.name);
  return input.element_type && input.element_type != ElementType::String &&
         !options.inputs.contains(input.name) && !options.pins.contains(input.name) &&
         !options.features.contains(input.name) &&
         (input.element_type == ElementType::Bool || name.contains("mask") || name.contains("pad"));
}

bool is_near(const Tensor& first, const Tensor& second) {
  if (first.element_type() == ElementType::String) return first == second;
  return std::ranges::equal(first.to_doubles(), second.to_doubles(), [](double one, double other) {
    return one == other || std::fabs(one - other) <= kTolerance * (std::fabs(one) + kTolerance) ||
           (std::isnan(one) && std::isnan(other));
  });
}

class Trial {
 public:
  Trial(ir::Program program, const RowSources& sources)
      : program_(std::move(program)), sources_(sources), evaluator_(program_) {}

  /// Whether the results stay the same when the rows change for which the mask has this value.
  bool ignores(const std::string& rows, const std::string& mask, double value) {
    const auto position = static_cast<std::size_t>(
        std::ranges::find(program_.inputs, rows, &ir::Input::name) - program_.inputs.begin());
    const ir::Input& changing = program_.inputs.at(position);
    const int axis = sources_.rows.at(rows).axis;
    const std::int64_t stride = strides_of(changing.shape)[axis];
    const std::int64_t length = changing.shape[axis];
    for (int trial = 0; trial < kTrials; ++trial) {
      std::vector<Tensor> inputs;
      for (const ir::Input& input : program_.inputs) {
        std::vector<double> cells = drawn(input);
        // Whichever way the other masks go, they leave some rows.
        for (std::size_t cell = 0; cell < cells.size() && sources_.masks.contains(input.name); ++cell)
          cells[cell] = input.name != mask        ? static_cast<double>(cell % 2)
                        : 2 * cell < cells.size() ? 1 - value
                                                  : value;
        inputs.push_back(as_input(input, cells));
      }
      const std::vector<Tensor> before = evaluator_.run(inputs, 1).outputs;
      Tensor other = as_input(changing, drawn(changing));
      for (std::int64_t cell = 0; cell < other.size(); ++cell) {
        if (2 * (cell / stride % length) < length) copy_cell(inputs[position], other, cell);
      }
      inputs[position] = other;
      if (!std::ranges::equal(before, evaluator_.run(inputs, 1).outputs, is_near)) return false;
    }
    return true;
  }

 private:
  std::vector<double> drawn(const ir::Input& input) {
    return draw(input, cell_count(input.shape), 0, kTrials, random_);
  }

  static void copy_cell(const Tensor& from, Tensor& to, std::int64_t cell) {
    if (from.element_type() == ElementType::String) {
      to.mutable_cells<std::string>()[cell] = from.cells<std::string>()[cell];
      return;
    }
    const std::size_t width = byte_size(from.element_type());
    std::ranges::copy(from.bytes().subspan(cell * width, width),
                      to.mutable_bytes().subspan(cell * width).begin());
  }

  ir::Program program_;
  const RowSources& sources_;
  eval::Evaluator evaluator_;
  // NOLINTNEXTLINE(bugprone-random-generator-seed,cert-msc51-cpp): every run must decide alike.
  std::mt19937 random_{1};
};

}  // namespace

std::vector<std::string> find_masks(const load::Graph& graph, const ModelOptions& options,
                                    const std::function<ir::Program(const ModelOptions&)>& lower,
                                    RowSources& sources) {
  std::vector<std::pair<std::string, MaskSource>> candidates;
  RowSources with_all = sources;
  for (const load::ValueInfo& input : graph.inputs) {
    for (const auto& [rows, source] : sources.rows) {
      if (const auto mask = may_be_mask(input, options) && !sources.rows.contains(input.name)
                                ? as_mask(input, options, rows, source)
                                : std::nullopt)
        with_all.masks.insert(candidates.emplace_back(input.name, *mask));
    }
  }
  if (candidates.empty()) return {};
  Trial trial(lower(with_shapes_of(with_all, options, kTrialLength)), with_all);
  std::vector<std::string> notes;
  for (auto& [name, mask] : candidates) {
    if (sources.masks.contains(name)) continue;
    const bool zero_hides = trial.ignores(mask.rows, name, 0);
    if (zero_hides == trial.ignores(mask.rows, name, 1)) continue;
    mask.for_row = zero_hides ? 1 : 0;
    sources.masks.emplace(name, mask);
    notes.push_back(text("input '{}' masks the rows of '{}', so the profile supplies it", name, mask.rows));
  }
  return notes;
}

}  // namespace onnx2expr::graph
