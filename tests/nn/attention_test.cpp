#include <limits>

#include "onnx/builder/value.hpp"
#include "ops/operands.hpp"

namespace onnx2expr::testing {
namespace {

using graph::kInfinity;

Tensor bools(const Shape& shape, const std::vector<double>& cells) {
  return Tensor::from_doubles(ElementType::Bool, shape, cells);
}

/// Zero keys give equal scores, so a query gets the mean of the values that it sees. Those are 1, 2, 4...
Tensors level_scores(std::int64_t queries, const Tensors& more = {}) {
  Tensors operands{{"q", counting({1, 1, queries, 1})},
                   {"k", floats({1, 1, 4, 1}, {0, 0, 0, 0})},
                   {"v", floats({1, 1, 4, 1}, {1, 2, 4, 8})}};
  operands.insert(more.begin(), more.end());
  return operands;
}

void check_means(const std::string& node, const Tensors& more, const std::vector<double>& means) {
  const Nodes nodes{node, "", 25};
  const Tensors operands = level_scores(std::ssize(means), more);
  check_values(nodes, operands, {floats({1, 1, std::ssize(means), 1}, means)});
  check_like_onnx_runtime(nodes, operands);
}

TEST_CASE("a query whose keys are all masked gives zeros") {
  const std::string masked = "y = Attention(q, k, v, m)";
  check_means(masked, {{"m", bools({2, 4}, {0, 0, 0, 0, 1, 0, 1, 0})}}, {0, 2.5});
  const double off = -kInfinity;
  check_means(masked, {{"m", floats({2, 4}, {off, off, off, off, 0, off, 0, off})}}, {0, 2.5});
  // Neither mask leaves the first query without a key by itself.
  check_means("y = Attention <is_causal = 1> (q, k, v, m)",
              {{"m", floats({2, 4}, {off, 0, 0, 0, off, 0, 0, 0})}}, {0, 2});
  check_means("y = Attention(q, k, v, , , , n)", {{"n", int64s({1}, {0})}}, {0});
  check_values({"z, a, b, y = Attention <qk_matmul_output_mode = 3> (q, k, v, m)"},
               level_scores(2, {{"m", bools({2, 4}, {0, 0, 0, 0, 1, 0, 1, 0})}}),
               {floats({1, 1, 2, 4}, {0, 0, 0, 0, 0.5, 0, 0.5, 0})});
}

TEST_CASE("a finite mask excludes no key") {
  const double lowest = std::numeric_limits<float>::lowest();
  check_values({"y = Attention(q, k, v, m)"},
               level_scores(1, {{"m", floats({1, 4}, {lowest, lowest, -kInfinity, -kInfinity})}}),
               {floats({1, 1, 1, 1}, {1.5})});
}

TEST_CASE("the causal mask and the window end at the last key before the padding") {
  const Tensors three{{"n", int64s({1}, {3})}};
  check_means("y = Attention <is_causal = 1> (q, k, v, , , , n)", three, {7.0 / 3});
  check_means("y = Attention <is_causal = 1> (q, k, v, , , , n)", three, {0, 1, 1.5, 7.0 / 3});
  check_means("y = Attention <is_causal = 1, left_window_size = 1> (q, k, v, , , , n)", three, {1.5, 3});
  check_means("y = Attention <left_window_size = 0, right_window_size = 1> (q, k, v)", {}, {1.5, 3, 6, 8});
  CHECK_THAT(refusal(Nodes{"y = Attention <left_window_size = 1> (q, k, v)", "", 24}.model(level_scores(1))),
             ContainsSubstring("no attribute 'left_window_size' at opset 24"));
}

TEST_CASE("ONNX Runtime's own attention operators only lower the scores of masked keys") {
  const Tensors operands{{"x", floats({1, 3, 1}, {0.5, 0.25, 1})},
                         {"m", Tensor::from_doubles(ElementType::Int32, {1, 3}, {0, 0, 0})}};
  // The scores lose their last bits beside -10000.
  const Closeness loosely{.relative = 1e-3};
  check_like_onnx_runtime({"y = com.microsoft.MultiHeadAttention <num_heads = 1> (x, x, x, , m)"}, operands,
                          loosely);
  check_like_onnx_runtime({"y = com.microsoft.Attention <num_heads = 1> (x, w, b, m)",
                           "float[1,3] w = {1, 1, 10}, float[3] b = {0, 0, 0}"},
                          operands, loosely);
}

}  // namespace
}  // namespace onnx2expr::testing
