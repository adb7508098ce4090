#include "support/vocabularies.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <functional>
#include <numeric>

#include "eval/evaluator.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Tensor column(const std::vector<std::string>& cells) {
  return Tensor::from_strings({std::ssize(cells), 1}, cells);
}

/// The output for each row, which is the one input of a document.
std::vector<double> results(const std::string& model, const Tensor& rows, const ModelOptions& options = {}) {
  const std::vector<Tensor> documents{rows};
  return eval::Evaluator(shipped_program(model, options)).run(documents).outputs[0].to_doubles();
}

TEST_CASE("A large vocabulary of strings is hashed, whatever the size of a string's double") {
  std::vector<std::string> keys = words_with_extreme_hashes();
  REQUIRE(keys.size() > 20);
  keys.append_range(std::vector<std::string>{"", "blå", "12"});
  for (const std::string& word : words(2000)) keys.push_back(word + "!");
  std::vector<std::string> asked = keys;
  asked.append_range(words(3000));
  const std::string model = numbering("string[N,1]", strings_attribute("keys_strings", keys), keys.size());
  check_exact(model, column(asked));
  CHECK_THAT(profile_text(model), !ContainsSubstring("w7!"));
}

TEST_CASE("Large vocabularies of integers are hashed, however their keys are spaced") {
  constexpr std::int64_t kEnd = std::int64_t{1} << 53;
  using Spacing = std::function<std::int64_t(std::int64_t)>;
  const std::vector<Spacing> spacings{
      [](std::int64_t i) { return (2 * i) - 900; },
      [](std::int64_t i) { return i; },
      [](std::int64_t i) { return (i - 2500) << 40; },
      [](std::int64_t i) { return i % 2 == 0 ? kEnd - 1 - (i / 2) : (i / 2) + 1 - kEnd; },
      [](std::int64_t i) { return kEnd - 2 - i; },
      [](std::int64_t i) { return ((i / 70) * 1'000'000) + (i % 70); },
      // The primes of the first attempt.
      [](std::int64_t i) { return i * 2503 * 5779; },
  };
  for (const Spacing& key_at : spacings) {
    std::vector<std::int64_t> keys;
    std::vector<std::int64_t> asked{0, -1, kEnd, -kEnd};
    for (std::int64_t i = 0; i < 5000; ++i) {
      keys.push_back(key_at(i));
      asked.append_range(std::vector{key_at(i), key_at(i) + 1});
    }
    for (const int columns : {1, 2}) {
      CAPTURE(keys[1], columns);
      const std::string model =
          numbering(text("int64[N,{}]", columns), ints_attribute("keys_int64s", keys), keys.size());
      check_exact(model, int64s({std::ssize(asked) / columns, columns}, asked));
      CHECK_THAT(profile_text(model), ContainsSubstring("_table"));
      // An unset attribute is NaN.
      if (columns == 1)
        CHECK(results(model, Tensor::from_doubles(ElementType::Double, {1, 1}, {kNan})) == std::vector{-1.0});
    }
  }
}

TEST_CASE("Hashed floats keep their NaN, their infinities and one zero") {
  const double step = GENERATE(1.0, 0.25);
  std::vector<double> keys{kNan, kInf, 0.0};
  for (int i = 1; i < 400; ++i) keys.push_back(i * step);
  std::vector<double> asked = keys;
  asked.append_range(std::vector{-kInf, -0.0, 1.1, -0.5, 1e30, 1e-40, -3.0});
  const std::string model = numbering("float[N,1]", floats_attribute("keys_floats", keys), keys.size());
  check_exact(model, floats({std::ssize(asked), 1}, asked));
}

TEST_CASE("Of a repeated key in a hashed vocabulary, the same one counts as in a small one") {
  std::vector<std::string> keys = words(300);
  keys.emplace_back("w4");
  std::vector<std::int64_t> ids(keys.size());
  std::ranges::iota(ids, 16'777'216);
  const std::string strings = strings_attribute("cats_strings", keys);
  const std::string both = strings + "," + ints_attribute("cats_int64s", ids);
  const Tensor asked = column({"w4", "w299", "other"});
  check_exact(ml_model("string[N,1]", "y", "CategoryMapper", both), asked);
  check_exact(ml_model("int64[N,1]", "y", "CategoryMapper", both),
              int64s({3, 1}, {16'777'217, 16'777'516, 4}));
  CHECK(results(numbering("string[N,1]", strings_attribute("keys_strings", keys), keys.size()), asked) ==
        std::vector{301.0, 300.0, -1.0});
  const std::vector<double> hot =
      results(ml_model("string[N,1]", "y", "OneHotEncoder", strings), column({"w4"}));
  CHECK(std::reduce(hot.begin(), hot.end()) == 2);
  CHECK(hot[4] + hot[300] == 2);
}

TEST_CASE("Lists, one-hot vectors and the results of another encoder are hashed too") {
  const std::string keys = strings_attribute("keys_strings", words(300));
  const Tensor asked = Tensor::from_strings({2, 3}, {"w0", "x", "w299", "w17", "w17", ""});
  check_exact(numbering("string[N,3]", keys, 300), asked);
  check_exact(ml_model("string[N,3]", "y", "OneHotEncoder", strings_attribute("cats_strings", words(300))),
              asked);

  std::vector<std::string> renamed = words(320);
  std::ranges::reverse(renamed);
  renamed.resize(300);
  check_exact(model_from_text(text(R"(
    g (string[N,3] x) => (y) {{
      other = ai.onnx.ml.LabelEncoder <{}, {}> (x)
      y = ai.onnx.ml.OneHotEncoder <{}> (other)
    }})",
                                   keys, strings_attribute("values_strings", renamed),
                                   strings_attribute("cats_strings", words(400)))),
              asked);
}

TEST_CASE("A hashed vocabulary matches a query's value as Vespa reads it") {
  std::vector<std::string> keys{"NaN", "Infinity", "30d"};
  for (int i = 0; i < 20; ++i) keys.push_back(std::to_string(std::int64_t{1} << (i + 5)));
  keys.append_range(words(300));
  const auto model = [&] {
    return numbering("string[N,1]", strings_attribute("keys_strings", keys), keys.size());
  };
  const ModelOptions from_query{.inputs = {{"x", {"query(x)"}}}};
  const std::vector<double> seen{kNan, kInf, 30, 32, 64, ir::string_value("64"), ir::string_value("w0"),
                                 0,    16};
  const Tensor rows = Tensor::from_doubles(ElementType::Double, {std::ssize(seen), 1}, seen);
  CHECK(results(model(), rows, from_query) == std::vector<double>{1, 2, 3, 4, 5, 5, 24, -1, -1});
  CHECK(results(model(), rows) == std::vector<double>{-1, -1, -1, -1, -1, 5, 24, -1, -1});

  keys.emplace_back("064");
  CHECK_THAT(refusal(model(), from_query), ContainsSubstring("cannot tell them apart"));
}

TEST_CASE("A scalar that was read from a constant at run time can be reshaped") {
  check_exact(model_from_text(R"(
    g (int64[1] x) => (y) <float[6] table = {1, 2, 3, 4, 5, 6}, int64[1] axes = {0}> {
      index = Squeeze(x)
      cell = Gather(table, index)
      y = Unsqueeze(cell, axes)
    })"),
              int64s({1}, {4}));
}

TEST_CASE("Each input knows the keys of the encoders that read it") {
  const ir::Program program = ops::lower(load::load_bytes(model_from_text(R"(
    g (string[1,2] tags, int64[1] id, float[1] price) => (y, z, price) {
      code = ai.onnx.ml.LabelEncoder <keys_strings = ["a", "b"], values_int64s = [1, 2]> (tags)
      y = ai.onnx.ml.OneHotEncoder <cats_int64s = [1, 2]> (code)
      z = ai.onnx.ml.OneHotEncoder <cats_int64s = [70, 80]> (id)
    })")),
                                         {});
  CHECK(program.inputs[0].vocabularies == std::vector{Tensor::from_strings({2}, {"a", "b"})});
  CHECK(program.inputs[1].vocabularies == std::vector{int64s({2}, {70, 80})});
  CHECK(program.inputs[2].vocabularies.empty());
}

}  // namespace
}  // namespace onnx2expr::testing
