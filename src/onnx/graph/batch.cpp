#include "onnx/graph/batch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <unordered_map>

#include "eval/evaluator.hpp"
#include "onnx/graph/lazy_graph.hpp"

namespace onnx2expr::graph {
namespace {

constexpr auto kCellwise = std::to_array<std::string_view>(
    {"Add", "Cast", "Clip", "Div", "Elu",   "Erf",  "Exp",     "Gelu",     "Identity", "LeakyRelu", "Log",
     "Max", "Min",  "Mul",  "Pow", "PRelu", "Relu", "Sigmoid", "Softplus", "Sqrt",     "Sub",       "Tanh"});
/// These treat each row of their first input alike. Dynamic quantization shares only its rounding step.
constexpr auto kRowWise = std::to_array<std::string_view>(
    {"BatchNormalization", "DynamicQuantizeLinear", "Gemm", "MatMul", "MatMulInteger"});
constexpr auto kAlongAxis =
    std::to_array<std::string_view>({"Concat", "LayerNormalization", "LogSoftmax", "Softmax"});

constexpr int kTrials = 3;
/// Sums in another order differ by less than this share of an output's largest value.
constexpr double kTolerance = 1e-4;

bool reshapes_each_row(const load::Graph& graph, const load::Node& node) {
  const auto shape = graph.initializers.find(node.inputs.back());
  const Tensor* sizes = shape == graph.initializers.end() ? nullptr : std::get_if<Tensor>(&shape->second);
  return node.op_type == "Reshape" && sizes != nullptr && sizes->size() > 0 && sizes->at(0) <= 0;
}

/// `ranks` has the rank of each input that holds rows, and 0 for the others.
bool keeps_rows(const load::Graph& graph, const load::Node& node, const std::vector<int>& ranks,
                const Shape& result) {
  if (result.empty() || result[0] != 1) return false;
  const int rank = static_cast<int>(result.size());
  const bool only_first = std::ranges::count(ranks, 0) + 1 == std::ssize(ranks) && ranks[0] > 0;
  const bool same_ranks = std::ranges::all_of(ranks, [&](int other) { return other == 0 || other == rank; });
  if (node.domain == "ai.onnx.ml") return !std::ranges::contains(ranks, 1) || node.op_type == "LabelEncoder";
  if (std::ranges::contains(kCellwise, node.op_type)) return same_ranks;
  if (std::ranges::contains(kRowWise, node.op_type)) {
    const bool sums_over_rows =
        node.attribute<std::int64_t>("transA") != 0 || node.attribute<std::int64_t>("training_mode") != 0;
    return only_first && ranks[0] > 1 && same_ranks && !sums_over_rows;
  }
  if (std::ranges::contains(kAlongAxis, node.op_type))
    return same_ranks && node.attribute<std::int64_t>("axis") % rank != 0;
  return only_first && reshapes_each_row(graph, node);
}

bool reads_rows(std::span<const Expr> outputs, const ir::Program& program,
                const std::set<std::string>& inputs) {
  return std::ranges::any_of(inputs_behind(outputs, program),
                             [&](const std::string& name) { return inputs.contains(name); });
}

/// Whether the first half of `first` along the axis that doubled is the second half of `second`.
bool has_moved_row(const Shape& one_row, const Tensor& first, const Tensor& second) {
  if (first.element_type() == ElementType::String) return true;
  const auto [axis, doubled] = std::ranges::mismatch(one_row, first.shape());
  const std::int64_t run = cell_count({axis, one_row.end()});
  const std::vector<double> expected = first.to_doubles();
  double largest = 0;
  for (const double cell : expected)
    largest = std::isfinite(cell) ? std::max(largest, std::fabs(cell)) : largest;
  const double tolerance = largest * (byte_size(first.element_type()) == 2 ? 100 * kTolerance : kTolerance);
  for (std::int64_t offset = 0; offset < first.size(); ++offset) {
    if (offset / run % 2 == 1) continue;
    const double moved = second.at(offset + run);
    if (std::isnan(moved) != std::isnan(expected[offset]) || std::fabs(moved - expected[offset]) > tolerance)
      return false;
  }
  return true;
}

}  // namespace

std::vector<double> draw(const ir::Input& input, std::int64_t count, std::int64_t odd_count, int trial,
                         std::mt19937& random) {
  const bool is_whole = !is_floating(input.element_type);
  // Without negative numbers, a logarithm or a root gives no NaN that would hide a difference.
  const ir::Interval usual{trial < 2 || is_whole ? 0.0 : -2.0, is_whole ? 9.0 : 2.0};
  const ir::Interval range = input.valid.value_or(usual);
  std::vector<double> cells;
  for (std::int64_t offset = 0; offset < count; ++offset) {
    double share = static_cast<double>(random()) * 0x1p-32;
    if (trial < 2 && odd_count > 0) share = (share + ((offset < odd_count) == (trial == 0) ? 1 : 0)) / 2;
    const double cell = range.low + (share * (range.high - range.low + (is_whole ? 1 : 0)));
    cells.push_back(is_whole ? std::floor(cell) : cell);
  }
  return cells;
}

Tensor as_input(const ir::Input& input, const std::vector<double>& cells) {
  if (input.element_type != ElementType::String)
    return Tensor::from_doubles(input.element_type, input.shape, cells);
  std::vector<std::string> strings(cells.size());
  if (!input.vocabularies.empty() && input.vocabularies[0].size() > 0 &&
      input.vocabularies[0].element_type() == ElementType::String) {
    const std::span<const std::string> known = input.vocabularies[0].cells<std::string>();
    std::ranges::transform(cells, strings.begin(),
                           [&](double cell) { return known[static_cast<std::size_t>(cell) % known.size()]; });
  }
  return Tensor::from_strings(input.shape, std::move(strings));
}

bool is_plainly_row_wise(const load::Graph& graph, const Lowered& one_row,
                         const std::set<std::string>& inputs) {
  std::unordered_map<std::string_view, int> row_ranks;
  for (const load::ValueInfo& input : graph.inputs) {
    if (inputs.contains(input.name) && input.shape)
      row_ranks[input.name] = static_cast<int>(input.shape->size());
  }
  std::unordered_map<std::string_view, const Shape*> shapes;
  for (const LoweredValue& value : one_row.values) shapes[value.output.name] = &value.output.shape;
  for (const load::Node& node : graph.nodes) {
    if (!node.subgraphs().empty()) return false;
    std::vector<int> ranks;
    for (const std::string& input : node.inputs)
      ranks.push_back(row_ranks.contains(input) ? row_ranks.at(input) : 0);
    if (std::ranges::count(ranks, 0) == std::ssize(ranks)) continue;
    for (const std::string& output : node.outputs) {
      if (output.empty()) continue;
      if (!shapes.contains(output)) return false;
      const Shape& shape = *shapes.at(output);
      if (node.op_type == "DynamicQuantizeLinear" && shape.empty()) continue;
      if (!keeps_rows(graph, node, ranks, shape)) return false;
      row_ranks[output] = static_cast<int>(shape.size());
    }
  }
  return true;
}

bool keeps_rows_apart(const ir::Program& one_row, const ir::Program& two_rows,
                      const std::set<std::string>& inputs) {
  if (one_row.outputs.size() != two_rows.outputs.size()) return false;
  const eval::Evaluator evaluator(two_rows);
  // NOLINTNEXTLINE(bugprone-random-generator-seed,cert-msc51-cpp): every run must decide alike.
  std::mt19937 random(1);
  for (int trial = 0; trial < kTrials; ++trial) {
    // The rows (a, b), and then (c, a).
    std::array<std::vector<Tensor>, 2> runs;
    for (const ir::Input& input : two_rows.inputs) {
      const std::int64_t count = cell_count(input.shape);
      const std::int64_t shift = inputs.contains(input.name) ? count / 2 : 0;
      const std::vector<double> cells = draw(input, count + shift, shift, trial, random);
      runs[0].push_back(as_input(input, {cells.begin() + shift, cells.end()}));
      runs[1].push_back(as_input(input, {cells.begin(), cells.begin() + count}));
    }
    const std::vector<Tensor> first = evaluator.run(runs[0], 1).outputs;
    const std::vector<Tensor> second = evaluator.run(runs[1], 1).outputs;
    std::vector<Expr> undoubled;
    for (std::size_t output = 0; output < first.size(); ++output) {
      const Shape& shape = one_row.outputs[output].shape;
      if (first[output].size() == 0) continue;
      if (first[output].size() == 2 * cell_count(shape) && first[output].rank() == std::ssize(shape)) {
        if (!has_moved_row(shape, first[output], second[output])) return false;
      } else {
        undoubled.push_back(two_rows.outputs[output].value);
      }
    }
    if (reads_rows(undoubled, two_rows, inputs)) return false;
  }
  return true;
}

}  // namespace onnx2expr::graph
