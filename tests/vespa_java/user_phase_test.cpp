// A profile of the user's has a global phase, so Java runs the functions that were written for the content
// nodes.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "onnx/builder/value.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/ml_models.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

using graph::kInfinity;
using graph::kNan;

/// A model that is compiled for the first phase, and a profile that the user adds to its package afterwards.
class UsersPhase {
 public:
  UsersPhase(const std::string& model, ModelOptions options, std::string_view expression)
      : program_(
            compile_bytes(model, {.model = std::move(options), .profile = {.name = "m"}, .verify = false})) {
    const PackageOptions package{.directory = folder_.path()};
    program_.write(package);
    write_file(
        folder_ / "schemas/m/mine.profile",
        text("rank-profile mine inherits m {{\n global-phase {{\n expression: {}\n }}\n}}\n", expression));
  }

  const Program& program() const { return program_; }

  double score(const std::vector<Tensor>& inputs) const {
    return global_phase_score(folder_.path(), "mine", feature_values(program_.profile(), inputs));
  }

 private:
  TemporaryFolder folder_;
  Program program_;
};

bool is_same(double actual, double expected) {
  return std::isnan(expected)
             ? std::isnan(actual)
             : actual == expected || std::fabs(actual - expected) < 1e-5 * std::fabs(expected);
}

TEST_CASE("A user's global phase gets the first phase's score for a NaN or an infinity", "[users-phase]") {
  constexpr std::int64_t kCells = 256;
  const std::string activation =
      GENERATE("Relu(x)", "Clip(x, low, high)", "Max(x, low)", "Min(high, x)", "Max(x, z)", "LeakyRelu(x)",
               "HardSigmoid(x)", "Pow(z, x)", "Tanh(x)", "Erf(x)", "Elu(x)");
  CAPTURE(activation);
  std::string weights;
  for (std::int64_t cell = 0; cell < kCells; ++cell)
    weights += text("{}{}", cell == 0 ? "" : ",", cell % 3 - 0.5);
  const std::string model =
      model_from_text(text("g (float[1,{0}] x, float[1,{0}] z) => (float[1,1] y) <float low = {{0.5}}, float "
                           "high = {{2}}, float[{0},1] w = {{{1}}}> "
                           "{{ h = {2} y = MatMul(h, w) }}",
                           kCells, weights, activation));
  const UsersPhase phase(model, {}, "m_y{d0:0,d1:0}");
  if (activation == "Relu(x)") REQUIRE(phase.program().profile().text().contains("reduce(concat("));
  const Program plain = compile_bytes(model, {.model = {.optimize = false}, .verify = false});

  for (const double first : {kNan, kInfinity, -kInfinity, -3.0, 1.5}) {
    CAPTURE(first);
    std::vector<double> cells(kCells, 1);
    const Tensor z = Tensor::from_doubles(ElementType::Float, {1, kCells}, cells);
    cells[0] = first;
    const std::vector<Tensor> inputs{Tensor::from_doubles(ElementType::Float, {1, kCells}, cells), z};
    const double expected = plain.evaluate(inputs).outputs.front().at(0);
    const double in_java = phase.score(inputs);
    CAPTURE(expected, in_java);
    // 1 to any power is 1.
    if (std::isnan(first)) CHECK(std::isnan(expected) != activation.starts_with("Pow"));
    CHECK(is_same(in_java, expected));
    CHECK(is_same(phase.program().evaluate(inputs).outputs.front().at(0), expected));
  }
}

TEST_CASE("A user's global phase gets a NaN through the clamp of a scalar", "[users-phase]") {
  const UsersPhase phase(
      model_from_text("g (float[1] x) => (float[1] y) <float low = {0.5}, float high = {2}> "
                      "{ y = Clip(x, low, high) }"),
      {}, "m_score");
  CHECK(std::isnan(phase.score({floats({1}, {kNan})})));
  CHECK(phase.score({floats({1}, {-kInfinity})}) == 0.5);
  CHECK(phase.score({floats({1}, {1})}) == 1);
  CHECK(phase.score({floats({1}, {3})}) == 2);
}

TEST_CASE("A user's global phase may read the score twice", "[users-phase]") {
  const RandomTrees shape{.trees = 40, .leaves = 16, .features = 1};
  const std::string formula = model_from_text("g (float[1,1] x) => (float[1,1] y) { y = Reciprocal(x) }");
  for (const std::string& model : {formula, shape.make().regressor(shape.input_type())}) {
    const UsersPhase phase(model, {}, "m_score / (m_score + 1)");
    const std::vector<Tensor> inputs{floats({1, 1}, {0.25})};
    const double score = phase.program().evaluate(inputs).scores.at(0);
    CHECK(is_same(phase.score(inputs), score / (score + 1)));
  }
}

}  // namespace
}  // namespace onnx2expr::testing
