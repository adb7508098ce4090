#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <functional>
#include <limits>
#include <ranges>

#include "opt/fixture.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr int kRows = 64;
constexpr int kWidth = 32;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Document {
  std::function<bool(int row)> is_on;
  /// What a cell of a masked row holds.
  std::function<double(int row)> padding = [](int) { return 0; };
};

Optimized with_document(const Document& document) {
  Cells mask(kRows);
  Cells ids(kRows);
  Cells rows;
  double length = 0;
  for (int row = 0; row < kRows; ++row) {
    const bool is_on = document.is_on(row);
    mask[row] = is_on ? 1 : 0;
    ids[row] = is_on ? 2 + row : 1;
    if (is_on) length = row + 1;
    for (int cell = 0; cell < kWidth; ++cell)
      rows.push_back(static_cast<float>(is_on ? std::sin((row * kWidth) + cell) : document.padding(row)));
  }
  Optimized test;
  test.input("mask", "T(t[64])", mask).input("ids", "tensor(t[64])", ids).input("length", "double", {length});
  test.input("d", "T(t[64],x[32])", rows).input("q", "T(i[160],x[32])").input("qv", "T(x[32])");
  test.weights("w", "T(h[128],x[32])").weights("v", "T(h[128])").weights("table", "T(id[80],x[32])");
  test.let("similar", "reduce(q * d, sum, x)").let("hidden", "tanh(reduce(d * w, sum, x))");
  test.let("logit", "reduce(tanh(reduce(d * qv * w, sum, x)) * v, sum, h)");
  test.let("embedded", "T(t[64],x[32])(table{id:(ids{t:(t)}),x:(x)})");
  return test;
}

std::string filled(const std::string& value, const std::string& number) {
  return text("join(mask, {}, f(a,b)(if(a, b, {})))", value, number);
}

std::string attention(const std::string& logits) {
  const std::string powers = text("exp({0} - reduce({0}, max, t))", logits);
  return text("reduce({0} / reduce({0}, sum, t) * d, sum, t)", powers);
}

bool branches(const Optimized& test) { return test.fired("skip_masked_rows").count > 0; }

std::vector<Document> documents() {
  std::vector<Document> all;
  for (const int length : {0, 1, 15, 16, 17, 31, 32, 33, 64})
    all.push_back({[=](int row) { return row < length; }});
  for (const int last : {15, 16, 31, 32, 63})
    all.push_back({[=](int row) { return row == 2 || row == last; }});
  const auto is_early = [](int row) { return row < 10; };
  all.push_back({is_early, [](int row) { return row * 3e7; }});
  for (const int odd : {15, 16, 31, 32, 40})
    all.push_back({is_early, [=](int row) { return row == odd ? kNan : 0; }});
  return all;
}

TEST_CASE("A masked reduction branches to fewer rows, and is right for any mask and any padding") {
  const std::string expression = GENERATE(
      text("reduce({}, max, t)", filled("similar", "log(0)")),
      text("reduce({}, max, t)", filled("similar", "1")),
      text("reduce({}, min, t)", filled("similar", "1e9")), text("reduce({}, sum, t)", filled("hidden", "0")),
      text("reduce({}, avg, t)", filled("hidden", "0.5")), "reduce(similar * mask, max, t)",
      "reduce(similar + (1 - mask) * -1e9, max, t)",
      "reduce(join(mask, similar, f(a,b)(if(a, -9, b))), max, t)",
      "reduce(join(T(t[64])(t) < length, similar, f(a,b)(if(a, b, -9))), max, t)",
      "reduce(hidden * mask, sum, t) / max(reduce(mask, sum, t), 1)",
      "reduce(tanh(reduce(embedded * qv * w, sum, x)) * cell_cast(ids != 1, float), sum, t)",
      attention(filled("logit", "log(0)")), attention(filled("logit", "-1e9")),
      attention(filled("logit", "0")), attention("(logit + (1 - mask) * -1e9)"));
  CAPTURE(expression);
  for (const auto [number, document] : std::views::enumerate(documents())) {
    CAPTURE(number);
    // Vespa's own maximum gives no certain result for a NaN.
    if (number >= 15 && (expression.ends_with("max, t)") || expression.ends_with("min, t)"))) continue;
    CHECK(branches(with_document(document).of(expression, 1e-4)));
  }
}

TEST_CASE("Rows that are tiny are not taken for zeros") {
  const Document document{[](int row) { return row < 10; }, [](int row) { return row == 40 ? 1e-40 : 0; }};
  Optimized test = with_document(document);
  test.of(
      "reduce(reduce(map(d, f(a)(if(a == 1e-40 || a > 0, 1e9, 0))) * w, sum, x) + (1 - mask) * -1e4, max, t)",
      1e-3);
  CHECK(branches(test));
}

TEST_CASE("A select before a maximum tests nothing but the mask") {
  Optimized test = with_document({[](int) { return true; }});
  const std::string written = test.of(text("reduce({}, max, t)", filled("similar", "log(0)")), 1e-4).text();
  CHECK_THAT(written, ContainsSubstring("attribute(mask){t:(k + 32)}") &&
                          ContainsSubstring("attribute(mask){t:(k + 16)}"));
  CHECK_THAT(written, !ContainsSubstring("attribute(d){t:(k +"));
}

TEST_CASE("A reduction keeps all its rows where they differ, nothing masks them, or it is cheap") {
  const std::string expression =
      GENERATE("reduce(similar, max, t)", "reduce(d * mask, sum, t)",
               "reduce(tanh(reduce((d + T(t[64],x[32])(t + x)) * w, sum, x)) * mask, sum, t)",
               "reduce(hidden * cell_cast(ids, float), sum, t)",
               "reduce(join(mask, hidden - reduce(hidden, avg, t), f(a,b)(if(a, b, 0))), sum, t) > 99");
  CAPTURE(expression);
  CHECK(!branches(with_document({[](int row) { return row < 10; }}).of(expression, 1e-3)));
}

}  // namespace
}  // namespace onnx2expr::testing
