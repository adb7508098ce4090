#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <random>

#include "onnx2expr/onnx2expr.hpp"
#include "support/models.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

/// Writes a ranking model over a query's and a document's vector, and the document's tokens. One seed decides
/// what it computes, and another how that is spelled. Spelling 0 takes the first of each choice.
class Speller {
 public:
  Speller(unsigned model, unsigned spelling)
      : meaning_(model), spelling_(spelling), is_plain_(spelling == 0) {
    const std::int64_t width = 32 << (meaning_() % 4);
    const std::int64_t hidden = 32 << (meaning_() % 3);
    const std::int64_t tokens = 8 << (meaning_() % 3);
    const std::string pair = layer(joined(width), 2 * width, hidden);
    const std::string pair_score = layer(activation(pair, activation_kind()), hidden, 1);

    const std::string states = node("MatMul", {"tokens", weights({8, 32})});
    const bool has_softmax = meaning_() % 2 == 0;
    const std::string mixed = has_softmax ? softmax(states) : activation(states, activation_kind());
    const std::string token_score = layer(node("Flatten", {mixed}), tokens * 32, 1);
    const std::string score = either_order("Add", pair_score, token_score);
    source = text("g (float[1,{0}] q, float[1,{0}] d, float[1,{1},8] tokens) => ({2}) {{\n{3}}}", width,
                  tokens, score, nodes_);
  }

  std::string source;
  Tensors constants;

 private:
  enum class Activation : std::uint8_t { Relu, LeakyRelu, Sigmoid, Swish, Tanh };

  unsigned choice(unsigned count) { return is_plain_ ? 0 : spelling_() % count; }
  Activation activation_kind() { return static_cast<Activation>(meaning_() % 5); }

  std::string node(std::string_view op, const std::vector<std::string>& inputs) {
    std::string list;
    for (const std::string& input : inputs) list += (list.empty() ? "" : ", ") + input;
    std::string name = text("v{}", count_++);
    nodes_ += text("  {} = {}({})\n", name, op, list);
    return name;
  }

  std::string either_order(std::string_view op, const std::string& left, const std::string& right) {
    return choice(2) == 0 ? node(op, {left, right}) : node(op, {right, left});
  }

  std::string constant(Tensor value) {
    return constants.emplace(text("c{}", constants.size()), std::move(value)).first->first;
  }
  std::string number(double value) { return constant(floats({}, {value})); }
  std::string axis(std::int64_t position) { return constant(int64s({1}, {position})); }

  std::string weights(const Shape& shape) {
    std::vector<double> cells(cell_count(shape));
    for (double& cell : cells) cell = (static_cast<double>(meaning_() % 1'000'002) - 500'000.5) / 3'000'001;
    return constant(floats(shape, cells));
  }

  std::string layer(const std::string& x, std::int64_t from, std::int64_t to) {
    const std::string matrix = weights({from, to});
    const std::string bias = weights({to});
    switch (choice(4)) {
      case 0: return node("Gemm", {x, matrix, bias});
      case 1: return node("Gemm <transB = 1>", {x, node("Transpose", {matrix}), bias});
      case 2: return either_order("Add", node("MatMul", {x, matrix}), bias);
      default: return either_order("Add", node(R"(Einsum <equation = "io,bi->bo">)", {matrix, x}), bias);
    }
  }

  std::string side_by_side(const std::string& left, const std::string& right) {
    if (choice(2) == 0) return node("Concat <axis = 1>", {left, right});
    const std::string first = node("Unsqueeze", {left, axis(1)});
    return node("Flatten", {node("Concat <axis = 1>", {first, node("Unsqueeze", {right, axis(1)})})});
  }

  /// The two vectors side by side, activated and less a mean.
  std::string joined(std::int64_t width) {
    const Activation kind = activation_kind();
    std::string both;
    if (choice(2) == 0) {
      const std::string left = activation("q", kind);
      both = side_by_side(left, activation("d", kind));
    } else {
      both = activation(side_by_side("q", "d"), kind);
    }
    if (meaning_() % 2 == 0) return both;
    const std::string mean = weights({2 * width});
    return choice(2) == 0 ? node("Sub", {both, mean}) : node("Neg", {node("Sub", {mean, both})});
  }

  std::string one_plus_exp_of_minus(const std::string& x) {
    const std::string minus = choice(2) == 0 ? node("Neg", {x}) : either_order("Mul", x, number(-1));
    const std::string power = node("Exp", {minus});
    return either_order("Add", power, number(1));
  }

  std::string sigmoid(const std::string& x) {
    const unsigned way = choice(3);
    if (way == 0) return node("Sigmoid", {x});
    const std::string sum = one_plus_exp_of_minus(x);
    return way == 1 ? node("Reciprocal", {sum}) : node("Div", {number(1), sum});
  }

  std::string relu(const std::string& x) {
    const std::string zero = number(0);
    switch (choice(4)) {
      case 0: return node("Relu", {x});
      case 1: return either_order("Max", x, zero);
      case 2: return node("Where", {node("Less", {x, zero}), zero, x});
      default: return node("Where", {node("Greater", {x, zero}), x, zero});
    }
  }

  std::string leaky_relu(const std::string& x) {
    const unsigned way = choice(3);
    if (way == 0) return node("LeakyRelu <alpha = 0.1>", {x});
    const std::string part = either_order("Mul", x, number(0.1));
    return way == 1 ? either_order("Max", x, part)
                    : node("Where", {node("Greater", {x, number(0)}), x, part});
  }

  std::string activation(const std::string& x, Activation kind) {
    switch (kind) {
      case Activation::Relu: return relu(x);
      case Activation::LeakyRelu: return leaky_relu(x);
      case Activation::Sigmoid: return sigmoid(x);
      case Activation::Swish:
        return choice(2) == 0 ? either_order("Mul", x, sigmoid(x))
                              : node("Div", {x, one_plus_exp_of_minus(x)});
      default: return node("Tanh", {x});
    }
  }

  std::string softmax(const std::string& x) {
    const unsigned way = choice(3);
    if (way == 0) return node("Softmax", {x});
    const std::string last = axis(-1);
    const std::string powers = node("Exp", {node("Sub", {x, node("ReduceMax", {x, last})})});
    const std::string total = node("ReduceSum", {powers, last});
    return way == 1 ? node("Div", {powers, total}) : either_order("Mul", powers, node("Reciprocal", {total}));
  }

  std::mt19937 meaning_;
  std::mt19937 spelling_;
  bool is_plain_;
  std::string nodes_;
  int count_ = 0;
};

TEST_CASE("Equal models cost the same within 15%, however they are spelled") {
  constexpr unsigned kModels = 30;
  constexpr unsigned kSpellings = 6;
  for (unsigned model = 0; model < kModels; ++model) {
    std::vector<double> costs;
    std::vector<Tensor> plain_outputs;
    for (unsigned spelling = 0; spelling < kSpellings; ++spelling) {
      const Speller speller(model, spelling * (model + kModels));
      CAPTURE(model, spelling, speller.source);
      // Compiling also verifies against ONNX Runtime.
      const Program program = compile_bytes(model_from_text(speller.source, speller.constants),
                                            {.model = {.inputs = {{"q", {"query(q)"}}}}});
      const std::vector<Tensor> outputs = program.evaluate(program.sample_inputs(1, 0)).outputs;
      if (spelling == 0) plain_outputs = outputs;
      check_close(outputs[0], plain_outputs[0]);

      const Explanation explanation = program.explain({.rules = true});
      CHECK(explanation.caps == std::vector<std::string>());
      costs.push_back(explanation.per_document);
      CAPTURE(costs, explanation.text());
      REQUIRE(std::ranges::max(costs) <= 1.15 * std::ranges::min(costs));
    }
  }
}

}  // namespace
}  // namespace onnx2expr::testing
