#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "ops/operands.hpp"
#include "ops/picked_rows.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("a length that depends on the data gives ONNX Runtime's values, with no row, some and all") {
  for (const PickedRows& test : picked_rows_cases()) {
    CAPTURE(test.name);
    for (const Tensors& document : picked_rows_documents())
      check_matches_onnx_runtime(test.model(), document);
  }
}

TEST_CASE("an assignment through a mask is a choice in each cell, whatever the size") {
  const std::string model = model_from_text(R"(g (float[1,4096] x) => (y) <float zero = {0}> {
      is_low = Less(x, zero) found = NonZero(is_low) at = Transpose(found) count = Shape <end = 1> (at)
      zeros = Expand(zero, count) y = ScatterND(x, at, zeros) })");
  check_matches_onnx_runtime(model);
  CHECK_THAT(profile_text(model),
             ContainsSubstring("if(") && !ContainsSubstring("4096") && !ContainsSubstring("constant("));
}

TEST_CASE("Unique of a constant is a constant") {
  const Tensors x{{"x", int64s({4, 2}, {5, 1, -2, 7, 5, 1, -2, 3})}};
  for (const char* attributes : {"sorted = 1", "sorted = 0", "axis = 0", "axis = -1, sorted = 0"}) {
    const Nodes nodes{text("y, firsts, inverse, counts = Unique <{}> (x)", attributes), "", 23,
                      "y, firsts, inverse, counts"};
    CAPTURE(attributes);
    check_outputs(nodes.model(x, x), {}, run_onnx_runtime(nodes.model(x), x));
  }
}

TEST_CASE("Unique tells apart integers that share a double") {
  constexpr std::int64_t kLarge = std::int64_t{1} << 60;
  const Nodes nodes{"distinct, firsts, y = Unique(x)"};
  const Tensors x{{"x", int64s({4}, {kLarge + 1, -kLarge, kLarge, -kLarge - 1})}};
  check_outputs(nodes.model(x, x), {}, {int64s({4}, {3, 1, 2, 0})});
  check_like_onnx_runtime({"scaled = Mul(x, large) near = Add(scaled, d) distinct, firsts, y = Unique(near)",
                           "int64 large = {1099511627776}"},
                          {{"x", int64s({3}, {1 << 20, 1 << 20, 1 << 20})}, {"d", int64s({3}, {1, 0, 1})}});
}

TEST_CASE("the text of an integer equals only the string that spells it") {
  check_like_onnx_runtime(
      {"words = Cast <to = 8> (x) y = Equal(words, known)",
       R"(string[7] known = {"7", "07", "-3", "-0", "seven", "4294967297", "4294967297"})"},
      {{"x", int64s({7}, {7, 7, -3, 0, 0, 4294967297, 4294967296})}});
}

TEST_CASE("the text of an integer is not returned, nor compared with an input") {
  const Tensors x{{"x", int64s({1}, {7})}, {"s", Tensor::from_strings({1}, {"7"})}};
  CHECK_THAT(refusal(Nodes{"y = Cast <to = 8> (x)"}.model(x)), ContainsSubstring("text of an integer"));
  for (const char* use : {"y = Equal(words, s)", "both = Concat <axis = 0> (words, s) y = Equal(both, s)",
                          "both = Concat <axis = 0> (words, known) y = Equal(both, known)"}) {
    const Nodes nodes{text("words = Cast <to = 8> (x) {}", use), R"(string[1] known = {"7"})"};
    CHECK_THAT(refusal(nodes.model(x)), ContainsSubstring("text of an integer"));
  }
}

TEST_CASE("what needs a fixed length is refused, with no advice to pin the data") {
  const auto message = [](const char* nodes) { return refusal(PickedRows{"", nodes}.model()); };
  CHECK_THAT(message("y = Relu(rows)"),
             ContainsSubstring("output 'y' has a length that depends on the data"));
  CHECK_THAT(message("flat = Squeeze(rows) y = ReduceSum(flat)"), ContainsSubstring("its rank depends"));
  CHECK_THAT(message("square = Det(rows) y = ReduceSum(square)"),
             ContainsSubstring("The length of 'rows' depends on the data"));
  const Tensors only{{"x", int64s({2}, {1, 2})}};
  CHECK_THAT(refusal(Nodes{"y = NonZero(x)"}.model(only)), !ContainsSubstring("--pin"));
}

TEST_CASE("CDist keeps a small distance between large points") {
  const Tensors points{{"a", floats({1, 2}, {1e6, 2e6})},
                       {"b", floats({2, 2}, {1e6 + 3, 2e6 - 4, 1e6, 2e6})}};
  check_values({R"(y = com.microsoft.CDist <metric = "euclidean"> (a, b))"}, points,
               {floats({1, 2}, {5, 0})});
  check_values({R"(y = com.microsoft.CDist <metric = "sqeuclidean"> (a, b))"}, points,
               {floats({1, 2}, {25, 0})});
}

TEST_CASE("a loop's counter has the one axis that its body declares") {
  check_like_onnx_runtime(
      {"y = Loop(three, \"\") <body = turn (int64[1] i, bool c) => (d, cell) { d = Identity(c) "
       "at = Concat <axis = 0> (i, i) cell = GatherND(x, at) }>",
       "int64 three = {3}"},
      {{"x", counting({3, 3})}});
}

TEST_CASE("a known domain that the model does not import is taken at its newest opset") {
  check_outputs(model_from_text(R"(<ir_version: 8, opset_import: ["" : 17]>
      g (float[1,2] x) => (y) { y = ai.onnx.ml.Scaler <offset = [1.0], scale = [2.0]> (x) })"),
                {{"x", floats({1, 2}, {3, 5})}}, {floats({1, 2}, {4, 8})});
}

TEST_CASE("a binary classifier's probabilities times 1 still imply the score") {
  const auto implies_score = [](const char* factor) {
    const std::string model =
        model_from_text(text(R"(g (float[1,1] x) => (label, y) <float factor = {{{}}}> {{
        label, p = ai.onnx.ml.LinearClassifier <classlabels_ints = [0, 1], coefficients = [-1.0, 1.0],
            intercepts = [0.0, 0.0], post_transform = "LOGISTIC"> (x)
        y = Mul(p, factor) }})",
                             factor));
    return static_cast<bool>(ops::lower(load::load_bytes(model), {}).score);
  };
  CHECK(implies_score("1"));
  CHECK(!implies_score("-1"));
}

}  // namespace
}  // namespace onnx2expr::testing
