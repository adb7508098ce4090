#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "opt/fixture.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

/// A query's and a document's vector, and a layer for the two.
Optimized pair() {
  Optimized test;
  test.input("q", "T(k[64])").input("d", "T(k[64])").weights("w", "T(j[64],k[128])");
  return test;
}

std::string form_of(Optimized& test, const std::string& expression) {
  return test.of(expression).instructions();
}

TEST_CASE("split_cellwise: a step after a concat is done as if it came before") {
  Optimized test = pair();
  test.weights("m", "T(k[128])");
  const auto layer = [&](const std::string& input) {
    return form_of(test, text("reduce(({}) * w, sum, k)", input));
  };
  CHECK(layer("relu(concat(q, d, k))") == layer("concat(relu(q), relu(d), k)"));
  CHECK(!layer("concat(q, d, k) * tanh(concat(q, d, k))").contains("Concat"));
  CHECK(layer("m - concat(q, d, k)") == layer("concat(q, d, k) - m"));

  test.input("e", "T(k[63])").input("s", "double");
  test.of("reduce(exp(concat(concat(e, q, k), s, k)) * w, sum, k)");
  CHECK(test.fired("split_linear").count == 1);
}

TEST_CASE("split_cellwise: a dot product stays one") {
  Optimized test = pair();
  CHECK(form_of(test, "reduce(concat(q, d, k) * concat(d, q, k), sum)").ends_with("DenseDotProduct"));
}

TEST_CASE("merge_cellwise: the document's parts share one step") {
  Optimized test = pair();
  test.input("e", "T(k[64])");
  CHECK(form_of(test, "concat(exp(d), exp(e), k)") == "Concat Map");
  CHECK(form_of(test, "concat(exp(d), sin(e), k)") == "Map Map Concat");
  CHECK(form_of(test, "concat(exp(q), exp(d), k)") == "Map Concat");
}

TEST_CASE("unstack: a flattened stack costs what a concat does") {
  Optimized test = pair();
  const std::string concat = form_of(test, "reduce(concat(q, d, k) * w, sum, k)");
  test.let("rows", "concat(q, d, i)").let("columns", "concat(q, d, l)");
  CHECK(form_of(test, "reduce(T(k[128])(rows{i:(floor(k / 64)),k:(k % 64)}) * w, sum, k)") == concat);
  CHECK(form_of(test, "reduce(T(k[128])(columns{k:(floor(k / 2)),l:(k % 2)}) * w, sum, k)") == concat);

  test.let("three", "concat(concat(d, q, i), exp(d), i)");
  test.of("sin(T(k[192])(three{i:(floor(k / 64)),k:(k % 64)}))");
  CHECK(test.fired("unstack").count == 1);
}

TEST_CASE("restore_softmax: only one with its shift, and a NaN still fills its row") {
  Optimized test;
  test.input("x", "T(i[3],k[3])", {1, NAN, 3, 100, 200, -INFINITY, 1, 2, 3});
  test.let("p", "exp(x - join(reduce(x, max, k), reduce(x * x, sum, k), f(a,b)(if(isNan(b), b, a))))");
  test.let("plain", "exp(x - reduce(x, max, k))");
  const std::string softmax = test.of("plain / reduce(plain, sum, k)").text();
  CHECK(test.of("p / reduce(p, sum, k)").text() == softmax);
  CHECK(test.of("(1 / reduce(p, sum, k)) * p").text() == softmax);
  CHECK(test.of("p / reduce(p, sum, i)").fired("restore_softmax").count == 0);
  CHECK(std::isnan(test.of("exp(x) / reduce(exp(x), sum, k)").cells()[4]));
}

TEST_CASE("restore_sigmoid: only a hidden one") {
  Optimized test;
  test.input("x", "T(k[4])", {-100, -3, 0.5, 40}).weights("w", "T(j[4],k[4])");
  const std::string sigmoid = test.of("reduce(sigmoid(x) * w, sum, k)").text();
  CHECK(test.within_budget("reduce((1 / (1 + exp(-x))) * w, sum, k)").text() == sigmoid);
  CHECK(test.within_budget("reduce((x / (1 + exp(-x))) * w, sum, k)").fired("restore_sigmoid").count == 1);
  CHECK(test.within_budget("reduce((1 / (1 + exp(x))) * w, sum, k)").fired("restore_sigmoid").count == 1);
  CHECK(test.of("log(1 / (1 + exp(-x)))").cells()[0] == -INFINITY);
}

TEST_CASE("restore_extremes: each comparison keeps what it makes of NaN, infinities and zeros") {
  const Cells special{NAN, INFINITY, -INFINITY, 0, -0.0, 2, -1, 3};
  Cells cells;
  for (int copy = 0; copy < 16; ++copy) cells.append_range(special);
  Optimized test;
  test.input("x", "T(k[128])", cells);
  for (const std::string_view op : {"<", "<=", ">", ">="}) {
    for (const int limit : {0, 2}) {
      for (const std::string& condition : {text("x {} {}", op, limit), text("{} {} x", limit, op)}) {
        test.of(text("1 / join({}, x, f(a,b)(if(a, b, {})))", condition, limit), 0);
        test.of(text("1 / join({}, x, f(a,b)(if(a, {}, b)))", condition, limit), 0);
        CHECK(test.fired("restore_extremes").count <= limit);
        for (const double slope : {0.25, 4.0, -1.0}) {
          test.of(
              text("1 / (join({0}, x, f(a,b)(if(a, b, -0.0))) + join({0}, x * {1}, f(a,b)(if(a, -0.0, b))))",
                   condition, slope),
              0);
        }
      }
    }
  }
  CHECK(form_of(test, "join(x > 2, x, f(a,b)(if(a, b, 2)))") == form_of(test, "max(x, 2)"));
  CHECK(form_of(test, "join(x > 2, x, f(a,b)(if(a, 2, b)))") == form_of(test, "min(x, 2)"));
  CHECK(form_of(test, "join(x, x * 0.25, f(a,b)(if(isNan(b), b, max(a, b))))") ==
        form_of(test, "max(x, x * 0.25)"));
}

}  // namespace
}  // namespace onnx2expr::testing
