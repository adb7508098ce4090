// Vespa's Java evaluator treats a call of a function unlike the value that it gives.
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "package/programs.hpp"
#include "support/onnx_text.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("A condition in a function that another calls reads its own variables in Java") {
  ProgramText text;
  text.input("a", "double").input("b", "double");
  text.node("lone", "if(b < 0.5, 1, 2)").node("term", "if(b < 0.5, 4, 8) + a").score("a + (lone * term)");
  check_program(text.program, {.phase = Phase::Global}, {{floats({}, {0}), floats({}, {1})}});
}

TEST_CASE("A scalar combines with a function's tensor in Java") {
  for (const std::string scalar : {"2", "s"}) {
    ProgramText text;
    text.input("s", "double").input("x", "tensor<float>(k[3])").node("t", "x + 3");
    for (const std::string op : {"+", "-", "*", "/", "==", "<", ">=", "&&"}) {
      text.output("y" + std::to_string(text.program.outputs.size()), scalar + " " + op + " t");
    }
    text.output("largest", "max(" + scalar + ", t)").output("chain", "(" + scalar + " + t) + x");
    check_program(text.program);
  }
}

TEST_CASE("A function's result is found in a set in Java") {
  ProgramText text;
  text.input("x", "tensor<float>(k[2])").node("s", "reduce(x, sum, k)").score("s in [3, 5]");
  for (const bool stateless : {false, true}) {
    check_program(text.program, {.stateless = stateless}, {{floats({2}, {1, 2})}, {floats({2}, {1, 3})}});
  }
}

TEST_CASE("A function's number is the same for its second reader in Java") {
  ProgramText text;
  text.input("a", "double").node("t", "1 / a").score("((t * 3) - t) + (fabs(t) * t)");
  // A global phase of the user's own may call functions that were written for the first.
  text.output("branch", "((if(a < 0, t, 2) + 1) * t) + (-t) + max(t, 5) + t");
  check_program(text.program, {}, {{floats({}, {-4})}});
  check_program(text.program, {.phase = Phase::Global}, {{floats({}, {-4})}});
  check_program(text.program, {.stateless = true}, {{floats({}, {-4})}});
}

TEST_CASE("A number times a function's tensor is a number in Java") {
  ProgramText text;
  text.input("x", "tensor(k[2])").node("s", "x{k:0}").node("t", "2 * s");
  text.output("twice", "(t + 1) * t").score("2 * s + 1 < x{k:1}");
  for (const Phase phase : {Phase::First, Phase::Global})
    check_program(text.program, {.phase = phase}, {{floats({2}, {1, 5})}});
}

TEST_CASE("A power of 1 or -1 is 1 in Java too") {
  ProgramText text;
  text.input("x", "tensor<float>(i[4])").input("e", "tensor<float>(j[4])");
  text.output("cells", "pow(x, e)").output("lambda", "join(x, e, f(a,b)(pow(-a, b)))");
  text.output("generated", "tensor(j[4])(pow(1, e{j:(j)}))").score("pow(x{i:0}, e{j:0})");
  for (const Phase phase : {Phase::First, Phase::Global}) {
    check_program(text.program, {.phase = phase},
                  {{floats({4}, {1, -1, 0.5, 2}), floats({4}, {NAN, INFINITY, -INFINITY, 3})}});
  }
}

TEST_CASE("erf returns from a NaN in Java") {
  ProgramText text;
  text.input("x", "tensor<float>(k[3])")
      .output("cells", "erf(x)")
      .output("lambda", "map(x, f(a)(a * erf(a / 2)))");
  text.score("erf(x{k:0}) + 1");
  for (const Phase phase : {Phase::First, Phase::Global})
    check_program(text.program, {.phase = phase}, {{floats({3}, {NAN, -INFINITY, 0.5})}});
}

TEST_CASE("max and min pass on a NaN in Java") {
  ProgramText text;
  text.input("a", "double").input("x", "tensor<float>(k[2])");
  text.output("low", "min(x, 1)").output("high", "max(x, tensor<float>(k[2]):[1, 2])").score("max(a, 0)");
  text.output("generated", "tensor(k[2])(max(x{k:(1 - k)}, 0))").output("cell", "min(x{k:0}, 1)");
  text.node("t", "a + 1").output("clamp", "min(max(t, -1), 1) < a").output("other", "max(t * 2, a) / 2");
  text.output("deep", "max(min(max(min(max(a, 1), 9), 2), 8), 3)");
  const double nan = std::nan("");
  for (const bool stateless : {false, true}) {
    check_program(text.program, {.stateless = stateless},
                  {{floats({}, {nan}), floats({2}, {nan, 3})}, {floats({}, {4}), floats({2}, {-2, 3})}});
  }
}

TEST_CASE("The extreme of a pair passes on the first one's NaN in Java, as in C++") {
  ProgramText text;
  text.input("x", "tensor<float>(k[4])").input("z", "tensor<float>(k[4])");
  text.output("relu", "reduce(concat(x, tensor<float>(k[4])(0), A), max, A)");
  text.output("nested", "reduce(concat(reduce(concat(z, x, j), min, j), x * 2, j), max, j)");
  text.node("pair", "concat(x, z, j)").output("shared", "reduce(pair, max, j) - reduce(pair, min, j)");
  text.output("renamed", "reduce(rename(pair, j, m), min, m)");
  for (const bool stateless : {false, true}) {
    check_program(text.program, {.stateless = stateless},
                  {{floats({4}, {NAN, 1, -INFINITY, NAN}), floats({4}, {1, NAN, 2, NAN})}});
  }
}

}  // namespace
}  // namespace onnx2expr::testing
