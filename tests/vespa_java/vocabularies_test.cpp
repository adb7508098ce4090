#include "support/vocabularies.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/services.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

/// A schema with one field `x`, and the model as its profile.
class Application {
 public:
  Application(const std::string& field_type, const std::string& model, ModelOptions options = {},
              Phase phase = Phase::First) {
    write_file(folder_ / "services.xml", services_xml({"item"}));
    write_file(
        folder_ / "schemas/item.sd",
        text("schema item {{\n document item {{\n field x type {} {{ indexing: attribute }}\n }}\n}}\n",
             field_type));
    options.onnx = OnnxUse::Never;
    const PackageOptions package{.directory = folder_.path(), .schema = "item"};
    compile_bytes(model, {.model = options, .profile = {.name = "m", .phase = phase}, .package = package})
        .write(package);
  }

  /// The last document lacks the field.
  std::vector<double> scores(const std::vector<std::string>& values, const std::string& query = "{}") const {
    std::string feed;
    for (std::size_t i = 0; i < values.size(); ++i)
      feed += text(R"({{"put": "id:n:item::{}", "fields": {{"x": {}}}}})", i, values[i]) + '\n';
    return vespa_scores(folder_.path(), feed + R"({"put": "id:n:item::unset", "fields": {}})",
                        {"item", "m", query});
  }

 private:
  TemporaryFolder folder_;
};

TEST_CASE("Vespa finds each string of a hashed vocabulary, in a field or a query", "[apps]") {
  std::vector<std::string> keys = words_with_extreme_hashes();
  std::vector<std::string> fed;
  std::vector<double> expected;
  for (const std::string& key : keys) {
    fed.append_range(std::vector{'"' + key + '"', '"' + key + "?\""});
    expected.append_range(std::vector{static_cast<double>(fed.size()) / 2, -1.0});
  }
  expected.push_back(-1);
  for (const std::string& word : words(300)) keys.push_back(word + "!");
  keys.emplace_back("012");
  const std::string model = numbering("string[1,1]", strings_attribute("keys_strings", keys), keys.size());
  CHECK(Application("string", model).scores(fed) == expected);

  const Application for_queries("string", model, {.inputs = {{"x", {"query(word)"}}}});
  const auto score = [&](const std::string& word) {
    return for_queries.scores({}, text(R"json({{"input.query(word)": "{}"}})json", word)).at(0);
  };
  CHECK(score(keys[1]) == 2);
  CHECK(score("12") == static_cast<double>(keys.size()));
  CHECK(score("13") == -1);
}

TEST_CASE("Vespa finds each integer of a hashed vocabulary", "[apps]") {
  const Phase phase = GENERATE(Phase::First, Phase::Global);
  const std::int64_t step = GENERATE(2, 60'000'000'000'001);
  std::vector<std::int64_t> keys;
  std::vector<std::string> fed;
  std::vector<double> expected;
  for (std::int64_t i = 0; i < 300; ++i) {
    keys.push_back((i - 150) * step);
    if (i % 13 != 0) continue;
    fed.append_range(std::vector{std::to_string(keys[i]), std::to_string(keys[i] + 1)});
    expected.append_range(std::vector{static_cast<double>(i + 1), -1.0});
  }
  expected.push_back(-1);
  const std::string model = numbering("int64[1,1]", ints_attribute("keys_int64s", keys), keys.size());
  CHECK(Application("long", model, {}, phase).scores(fed) == expected);
}

}  // namespace
}  // namespace onnx2expr::testing
