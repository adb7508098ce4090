#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "opt/dataflow.hpp"
#include "opt/fixture.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Optimized matrix() {
  Optimized test;
  test.input("m", "T(i[64],j[32])").input("v", "T(j[32])").input("x", "double");
  return test;
}

TEST_CASE("fold_constants: work on weights is done now, and a fill stays a fill") {
  Optimized test = matrix();
  CHECK(test.weights("w", "T(j[32])").of("v * exp(w + 1)").text() == "attribute(v) * w");
  CHECK(test.of("T(j[100000])(2) * 3 + 1").text() == "tensor<float>(j[100000])(7)");
  CHECK(test.of("T(j[320000])(w{j:(j % 32)})").value().is(ir::Kind::View));
}

TEST_CASE("drop_identities: neutral operands and casts go, but not the sign of zero") {
  Optimized test = matrix();
  CHECK(test.of("cell_cast(cell_cast(v * 1, double), float) - 0").text() == "attribute(v)");
  CHECK(test.input("z", "T(j[2])", {-0.0, 0}).of("1 / (z + 0) > 0").cells() == Cells{1, 1});
}

TEST_CASE("drop_identities: a lambda loses its factors of 1, and a truth its casts") {
  Optimized test = matrix();
  CHECK(!test.of("map(v, f(a)(if(a < 0, sin(a), a * 1)))").text().contains("* 1"));
  CHECK(!test.input("d", "tensor(j[32])")
             .of("cell_cast(cell_cast(d < 0, float), double)")
             .text()
             .contains("cast"));
  CHECK(test.of("cell_cast(cell_cast(d, float), double)", 0).text().contains("cast"));
}

TEST_CASE("drop_identities: a gate times zero goes only where its NaN stays") {
  Optimized test = matrix();
  test.weights("w", "T(j[32],k[8])").input("u", "T(j[32])");
  const auto keeps_product = [&](const std::string& state) {
    return test.of("reduce((" + state + ") * w, sum, j)").text().contains("floor(0)");
  };
  CHECK(!keeps_product("(1 - sigmoid(v)) * u + sigmoid(v) * 0"));
  CHECK(keeps_product("u + sigmoid(v) * 0"));
  CHECK(keeps_product("(1 - exp(v)) * u + exp(v) * 0"));
}

TEST_CASE("sink_broadcasts: nothing is repeated before it must be") {
  Optimized test = matrix();
  CHECK(test.of("m + exp(T(i[64],j[32])(v{j:(j)}))").text() == "attribute(m) + exp(attribute(v))");
  CHECK(test.within_budget("reduce(T(i[4096],j[32])(v{j:(j)}), sum, i)").text() == "attribute(v) * 4096");
}

TEST_CASE("compose_views: a chain of reshapes is one, or none") {
  Optimized test = matrix();
  test.let("flat", "T(k[2048])(m{i:(k / 32),j:(k % 32)})")
      .let("cube", "T(a[8],b[8],c[32])(flat{k:(a * 256 + b * 32 + c)})");
  CHECK(test.of("T(i[64],j[32])(cube{a:(i / 8),b:(i % 8),c:(j)})").text() == "attribute(m)");
  CHECK(test.of("T(p[16],q[128])(cube{a:(p / 2),b:(p % 2 * 4 + q / 32),c:(q % 32)})").instructions() == "");
}

TEST_CASE("compose_views: constant indices become an index table") {
  CHECK(matrix().of("T(i[5],j[32])(m{i:(tensor(k[5]):[9, 0, 63, 9, 30]{k:(i)}),j:(j)})").instructions() ==
        "DenseLambdaPeek");
}

TEST_CASE("lay_out: a tile copies blocks, and a transpose is a rename") {
  Optimized test = matrix();
  CHECK_THAT(test.of("T(i[128],j[128])(m{i:(i % 64),j:(j % 32)})").instructions(),
             !ContainsSubstring("Lambda"));
  CHECK(test.of("T(i[32],j[64])(m{i:(j),j:(i)})").instructions() == "Rename");
  CHECK(test.of("T(i[64],j[32])(x)", 1e-7).instructions() == "JoinWithNumber");
}

TEST_CASE("pack_scalars: columns become one literal") {
  Optimized test = matrix();
  test.input("a", "T(k[1])").input("b", "T(k[1])");
  CHECK(test.of("concat(concat(a, b, k), concat(a * b, 1, k), k)").value().is(ir::Kind::Literal));
}

TEST_CASE("gather_rows: rows are sliced out, and a missed row is zeros") {
  Optimized test = matrix();
  test.input("ids", "tensor(n[3])", {5, 64, 63});
  CHECK_THAT(test.of("T(n[3],z[32])(m{i:(ids{n:(n)}),j:(z)})", 0).instructions(),
             !ContainsSubstring("Lambda"));
  CHECK(test.cells()[40] == 0);
}

TEST_CASE("gather_rows: a table of few rows is a matrix product") {
  Optimized test;
  Cells ids(32, 1);
  ids[3] = 0;
  ids[4] = 2;
  test.input("ids", "tensor(n[32])", ids).weights("table", "T(i[2],j[64])");
  CHECK_THAT(test.of("T(n[32],z[64])(table{i:(ids{n:(n)}),j:(z)})", 0).instructions(),
             ContainsSubstring("DenseMatMul"));
}

TEST_CASE("crop: a slice moves up through a residual block") {
  Optimized test = matrix();
  test.weights("w", "T(j[32],k[32])").let("h", "exp(m)").let("y", "h + rename(reduce(h * w, sum, j), k, j)");
  test.of("(y - reduce(y, avg, j)){i:3}");
  CHECK_THAT(test.instructions(), ContainsSubstring("DenseXWProduct"));
  for (const ir::Expr root = test.value(); const ir::Expr value : opt::schedule({&root, 1})) {
    if (value.is(ir::UnaryOp::Exp)) CHECK(value.type().cell_count() == 32);
  }
}

TEST_CASE("squeeze: a float of one cell still rounds as a float in front of a comparison") {
  Optimized test;
  test.input("a", "T(d0[1])", {16777216})
      .input("wide", "tensor(d0[1])", {16777217})
      .input("v", "T(d0[1],d1[2])", {1, 2});
  CHECK(test.of("(a + 1) == a", 0).cells() == Cells{1});
  CHECK(test.of("cell_cast(wide, float) == a", 0).cells() == Cells{1});
  CHECK(test.of("wide * v", 0).cells() == Cells{16777217, 33554434});
}

TEST_CASE("boundaries: query work and long scalar formulas get functions") {
  Optimized test = matrix();
  test.input("q", "T(j[32])").of("reduce(v * tanh(q + 1), sum)");
  REQUIRE(test.functions().size() == 1);
  CHECK(test.functions()[0].is(ir::UnaryOp::Tanh));
  test.of("v * (((x + 1) * x + 2) * x + 3)");
  REQUIRE(test.functions().size() == 1);
  CHECK(test.functions()[0].is_scalar());
}

TEST_CASE("boundaries: many looked-up rows come in groups") {
  Optimized test = matrix();
  test.input("ids", "tensor(n[16])", Cells(16, 3)).of("T(n[16],z[32])(m{i:(ids{n:(n)}),j:(z)})", 0);
  CHECK(std::ranges::count(test.functions(), 128, [](ir::Expr rows) { return rows.type().cell_count(); }) ==
        4);
}

TEST_CASE("compose_views: a step reads its own row, with no stack of rows") {
  Optimized test = matrix();
  test.input("ids", "tensor(n[2])", {5, 64}).weights("b", "T(z[32])");
  test.let("steps", "T(n[2],z[32])(m{i:(ids{n:(n)}),j:(z)}) + b");
  test.of("T(k[16])(steps{n:0,z:(k)}) * T(k[16])(steps{n:1,z:(k + 16)})", 0);
  CHECK_THAT(test.instructions(), !ContainsSubstring("Concat") && !ContainsSubstring("Lambda"));
}

TEST_CASE("pad_by_index: windows read one cell of padding") {
  Optimized test = matrix();
  test.let("wide", "concat(concat(T(j[1])(7), m, j), T(j[1])(7), j)");
  const std::string windows = "T(a[3],b[64],c[3],d[32])(tall{i:(a + b),j:(c + d)})";
  test.let("tall", "concat(concat(T(i[1])(7), wide, i), T(i[1])(7), i)");
  CHECK(test.of(windows, 0).instructions() == "Concat DenseLambdaPeek");
  CHECK(test.cells()[0] == 7);
}

TEST_CASE("pad_by_index: a long list of indices is written once") {
  Optimized test = matrix();
  test.let("padded", "concat(m, 0, j)").let("picks", "tensor(k[8]):[9, 0, 32, 9, 30, 1, 1, 17]");
  const std::string text = test.of("T(i[64],k[8])(padded{i:(i),j:(picks{k:(k)})})", 0).text();
  CHECK_THAT(text, ContainsSubstring("concat(") && !ContainsSubstring(">= 0"));
}

TEST_CASE("pad_by_index: two kinds of padding stay apart") {
  Optimized test = matrix();
  test.let("padded", "concat(T(i[1])(7), concat(T(j[1])(8), m, j), i)");
  const Cells cells = test.of("T(a[2],b[2],c[64],d[32])(padded{i:(a + c),j:(b + d)})", 0).cells();
  CHECK(cells[0] == 7);
  CHECK(cells[32] == 8);
}

}  // namespace
}  // namespace onnx2expr::testing
