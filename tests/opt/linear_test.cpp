#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>

#include "opt/dataflow.hpp"
#include "opt/fixture.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

/// An input x of 32 cells, weights w from it to 64, and a bias b and a scale s of that size.
Optimized layer() {
  Optimized test;
  test.input("x", "T(k[32])")
      .weights("w", "T(j[64],k[32])")
      .weights("b", "T(j[64])")
      .weights("s", "T(j[64])");
  return test;
}

TEST_CASE("fold_scales: batch normalization joins the layer before it") {
  CHECK(layer().of("((reduce(x * w, sum, k) + b) - s) * s + b").instructions() ==
        "DenseXWProduct MixedSimpleJoin");
}

TEST_CASE("fold_scales: a scale joins the layer after it, and a shift stays") {
  Optimized test = layer();
  test.input("time", "T(k[32])", Cells(32, 1700000128)).weights("g", "T(k[32])");
  CHECK(test.of("reduce((x * g) * w, sum, k)").instructions() == "DenseXWProduct");
  CHECK(test.of("reduce(((time - 1700000000) / 128) * w, sum, k)").instructions() ==
        "JoinWithNumber DenseXWProduct");
}

TEST_CASE("fold_scales: nothing is rounded another way in front of a floor") {
  Optimized test;
  test.input("n", "T(k[2])", {7, 14}).let("w", "T(j[2],k[2]):[[1, 1], [-3, 5]]");
  CHECK(test.of("floor(reduce(n * w, sum, k) / 7)", 0).cells() == Cells{3, 7});
  CHECK_THAT(test.text(), ContainsSubstring("/ 7"));
}

TEST_CASE("regroup_sums: a bias and a query's term are added once for the query") {
  Optimized test = layer();
  test.input("q", "T(j[64])").weights("v", "T(j[64],k[32])");
  CHECK(test.of("((reduce(x * w, sum, k) + q) - b) + s").instructions() == "DenseXWProduct MixedSimpleJoin");
  CHECK(test.of("reduce(x * w, sum, k) - reduce(x * v, sum, k)").instructions() == "DenseXWProduct");
}

TEST_CASE("regroup_sums: a difference of large values keeps its order") {
  Optimized test = layer();
  test.input("then", "T(j[64])", Cells(64, 1.7e9)).input("qnow", "T(j[64])", Cells(64, 1.7e9));
  test.of("reduce(x * w, sum, k) + ((then - qnow) + b) + s");
}

TEST_CASE("compose_linear: two maps become one only where that is cheaper") {
  Optimized test = layer();
  test.weights("v", "T(i[16],j[64])").weights("narrow", "T(h[2],k[32])").weights("wide", "T(h[2],i[256])");
  CHECK(test.of("reduce((reduce(x * w, sum, k) + b) * v, sum, j)").instructions() ==
        "DenseXWProduct MixedSimpleJoin");
  CHECK(test.of("reduce(reduce(x * narrow, sum, k) * wide, sum, h)").instructions() ==
        "DenseXWProduct DenseXWProduct");
}

TEST_CASE("compose_linear: a query's vector takes in the document's projection") {
  Optimized test = layer();
  CHECK(test.input("q", "T(j[64])").of("reduce((reduce(x * w, sum, k) + b) * q, sum)").instructions() ==
        "DenseDotProduct Join");
}

TEST_CASE("split_linear: the query's half of a layer runs once for each query") {
  Optimized test = layer();
  test.input("q", "T(k[96])").weights("v", "T(j[64],k[128])").weights("mean", "T(k[128])");
  CHECK(test.of("reduce(concat(q, x, k) * v, sum, k) + b").instructions() ==
        "DenseXWProduct MixedSimpleJoin");
  REQUIRE(test.functions().size() == 1);
  CHECK(!test.functions()[0].uses_document());
  CHECK(test.of("reduce((concat(q, x, k) - mean) * v, sum, k)").instructions() ==
        "MixedSimpleJoin DenseXWProduct MixedSimpleJoin");
}

TEST_CASE("split_linear: a difference joins its sides only where their own terms are as large") {
  Optimized test;
  const bool has_own_terms = GENERATE(true, false);
  Cells weights(std::size_t{96} * 64);
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] = std::sin(i + 1) * (has_own_terms || i / 64 >= 64 ? 1 : 1e-5);
  test.input("id", "double", {3}).input("qids", "T(i[20])", Cells(20, 3)).input("y", "T(k[32])");
  test.weights("table", "T(k[32],v[10])").weights("w", "T(k[96],m[64])", weights);
  test.let("item", "T(k[32])(table{k:(k),v:(id)})")
      .let("seen", "T(i[20],k[32])(table{k:(k),v:(qids{i:(i)})})");
  const auto multiplies_rows = [&](const std::string& item) {
    const std::string rows = text("T(i[20],k[32])({}{{k:(k)}})", item);
    test.within_budget(text("reduce(concat(concat({0}, seen, k), {0} - seen, k) * w, sum, k)", rows));
    return test.instructions().contains("MatMul");
  };
  CHECK(multiplies_rows("item") == !has_own_terms);
  CHECK(multiplies_rows("y"));
}

TEST_CASE("simplify_products: a mean of squares is a dot product") {
  CHECK(layer().of("reduce(pow(x, 2), avg)").instructions() == "DenseDotProduct Join");
}

TEST_CASE("premultiply_tables: a layer moves into a table, within the budget") {
  Optimized test = layer();
  test.input("id", "double", {17})
      .input("beyond", "double", {100})
      .weights("small", "T(k[32],v[100])")
      .weights("large", "T(k[32],v[20000])");
  CHECK(test.of("reduce(T(k[32])(small{k:(k),v:(id)}) * w, sum, k)").instructions() == "Peek");
  CHECK(test.of("reduce(T(k[32])(small{k:(k),v:(beyond)}) * w, sum, k)").cells() == Cells(64, 0));
  CHECK(test.of("reduce(T(k[32])(large{k:(k),v:(id)}) * w, sum, k)").instructions() == "Peek DenseXWProduct");
}

TEST_CASE("compose_linear: a score's weights reach through a residual connection") {
  Optimized test = layer();
  test.input("r", "T(j[64])").of("reduce((r + (reduce(x * w, sum, k) + b)) * s, sum)");
  CHECK(test.instructions() == "DenseDotProduct Join DenseDotProduct Join");
}

TEST_CASE("simplify_products: rows are added without a concat") {
  Optimized test = layer();
  CHECK(test.input("y", "T(k[32])").of("reduce(concat(concat(x, y, i), x, i), avg, i)").instructions() ==
        "MixedSimpleJoin MixedSimpleJoin JoinWithNumber");
}

TEST_CASE("split_windows: a convolution copies no windows") {
  Optimized test;
  test.input("x", "T(t[26],u[32])").weights("w", "T(j[96],m[16])").weights("depth", "T(c[32],k[3])");
  CHECK(test.of("reduce(T(j[96],t[24])(x{t:(t + j % 3),u:(j / 3)}) * w, sum, j)")
            .instructions()
            .contains("DenseMatMul DenseMatMul"));
  CHECK_THAT(test.instructions(), !ContainsSubstring("Lambda"));
  CHECK_THAT(test.of("reduce(T(a[24],c[32],k[3])(x{t:(a + k),u:(c)}) * depth, sum, k)").instructions(),
             !ContainsSubstring("Lambda"));
}

TEST_CASE("lay_out: an input is transposed once, so that its slices copy nothing") {
  Optimized test;
  test.input("x", "T(c[32],t[40])").weights("depth", "T(c[32],k[5])").weights("w", "T(c[32],j[48])");
  test.let("padded", "concat(x, T(c[32],t[4])(0), t)");
  test.let("mixed", "reduce(T(c[32],k[5],t[40])(padded{c:(c),t:(t + k)}) * depth, sum, k)");
  CHECK_THAT(test.of("reduce(tanh(mixed) * w, sum, c)").instructions(), !ContainsSubstring("Lambda"));
}

TEST_CASE("narrow_products: bytes are multiplied as bytes") {
  Optimized test;
  test.input("x", "T(k[768])").weights("w", "T(j[64],k[768])");
  test.of("reduce(cell_cast(cell_cast(x * 128, int8), float) * floor(w * 128), sum, k)", 0);
  CHECK_THAT(test.instructions(), ContainsSubstring("MixedInnerProduct"));
}

TEST_CASE("lay_out: every product reaches BLAS") {
  Optimized test = layer();
  test.input("rows", "T(a[4],i[8],k[32])")
      .input("left", "T(i[16],k[32],z[4])")
      .input("right", "T(j[16],k[32],z[4])");
  test.input("row", "T(h[1],i[1],k[32])");
  CHECK(test.of("reduce(row * w, sum, k)").instructions() == "DenseXWProduct");
  CHECK(test.of("reduce(rows * w, sum, k)").instructions() == "DenseMatMul");
  CHECK_THAT(test.of("reduce(left * right, sum, k)").instructions(), ContainsSubstring("DenseMultiMatMul"));
}

TEST_CASE("lay_out: splitting and merging attention heads copies nothing") {
  Optimized test;
  test.input("x", "T(t[32],u[64])")
      .weights("w", "T(h[64],u[64])")
      .weights("v", "T(h[64],u[64])")
      .weights("out", "T(h[64],z[8])");
  test.let("keys", "T(d[16],n[4],t[32])(reduce(x * w, sum, u){h:(n * 16 + d),t:(t)})");
  test.let("values", "T(d[16],n[4],s[32])(reduce(x * v, sum, u){h:(n * 16 + d),t:(s)})");
  test.let("mixed", "reduce(reduce(keys * values, sum, d) * values, sum, s)");
  test.of("reduce(T(h[64],t[32])(mixed{n:(h / 16),d:(h % 16),t:(t)}) * out, sum, h)", 1e-2);
  CHECK(test.instructions() == "DenseMatMul DenseMatMul DenseMultiMatMul DenseMultiMatMul DenseMatMul");
}

TEST_CASE("compose_linear: one token attends without the keys and values of the others") {
  Optimized test;
  test.input("x", "T(t[32],u[64])").input("asking", "T(d[16],n[4])").input("p", "T(n[4],t[32])");
  test.weights("w", "T(h[64],u[64])").weights("b", "T(h[64])");
  test.let("all", "reduce(x * w, sum, u) + b").let("heads", "T(d[16],n[4],t[32])(all{h:(n * 16 + d),t:(t)})");
  const std::string expression =
      GENERATE("reduce(asking * (heads * 0.25), sum, d)", "reduce(p * heads, sum, t)");
  test.of(expression, 1e-4);
  for (const ir::Expr root = test.value(); const ir::Expr value : opt::schedule({&root, 1})) {
    if (value.is(ir::Kind::Contraction)) CHECK(value.type().cell_count() < 2048);
  }
}

TEST_CASE("The query's values move into the weights where the hits repay that") {
  Optimized test;
  test.input("q", "T(k[64])").input("d", "T(k[64])").weights("b", "T(j[32])");
  test.weights("w", "T(j[32],k[64])").weights("v", "T(j[32],k[64])").weights("all", "T(j[32],k[192])");
  const std::string layer = GENERATE("reduce((q * d) * w, sum, k) + reduce(d * v, sum, k) + b",
                                     "reduce(concat(concat(q, d, k), d * q, k) * all, sum, k) + b");
  CHECK(test.within_budget(layer).instructions() == "DenseXWProduct MixedSimpleJoin");
  CHECK(test.of(layer, 2e-5, *vespa::content_node(2)).instructions().starts_with("MixedSimpleJoin"));
}

TEST_CASE("The query stays out of weights that may cancel exactly") {
  Optimized test;
  test.input("q", "T(k[64])", Cells(64, 1 + 0x1p-23)).input("d", "T(k[64])", Cells(64, 3));
  test.weights("w", "T(j[32],k[64])", Cells(2048, 3)).weights("v", "T(j[32],k[64])", Cells(2048, -3));
  test.of("reduce((q * d) * w, sum, k) + reduce(d * v, sum, k)", 0);
}

TEST_CASE("compose_linear: what a huge bias swallows stays swallowed") {
  Optimized test = layer();
  Cells difference(64);
  difference[0] = 1;
  difference[1] = -1;
  test.weights("huge", "T(j[64])", Cells(64, 1.7e9)).weights("p", "T(j[64])", difference);
  CHECK(test.of("reduce((reduce(x * w, sum, k) + huge) * p, sum, j)", 0).cells() == Cells{0});
}

TEST_CASE("regroup_sums: two maps may sum over one name with two sizes") {
  Optimized test;
  test.input("q", "T(k[8])").input("d", "T(k[8])").input("h", "T(k[128])").weights("w", "T(k[128])");
  CHECK(test.of("reduce(q * d, sum, k) - reduce(h * w, sum, k)").instructions() ==
        "DenseDotProduct DenseDotProduct Join");
}

TEST_CASE("sum_first: rows are pooled before the layer, and not after") {
  Optimized test = layer();
  test.input("rows", "T(i[20],k[32])").input("y", "T(j[64])");
  CHECK(test.of("reduce(reduce(rows * w, sum, k) + b, avg, i)").instructions() ==
        "DenseXWProduct DenseXWProduct MixedSimpleJoin");
  CHECK(test.of("reduce(rows * y, sum, i, k)").instructions() == "Reduce JoinWithNumber");
}

TEST_CASE("put_constants_last: a bias or a scale is found on either side") {
  CHECK(layer().of("2 * (b + reduce(x * w, sum, k))").instructions() == "DenseXWProduct MixedSimpleJoin");
}

TEST_CASE("drop_identities: a bias of zeros goes") {
  CHECK(layer().of("reduce(x * w, sum, k) + T(j[64])(0)").instructions() == "DenseXWProduct");
}

}  // namespace
}  // namespace onnx2expr::testing
