// The models in models/ are stumps whose leaves are 0 and a power of two, so a score shows each branch.
// The expected scores of kLightGbmRows and kXgboostRows are those of LightGBM 4.7 and XGBoost 3.2.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <iterator>
#include <sstream>

#include "cli/shell.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "trainers/samples.hpp"

namespace onnx2expr::testing {
namespace {

using Scores = std::vector<double>;

constexpr const char* kLightGbmRows = R"csv(bm25(title),created,delta,brand,shop
1.5,1700000001,1,acme,16777217
1.5000000001,1700000002,0,bolt,16777216
,,,new,
2,1700000001.5,-1e-36,"say ""hi""",5
)csv";
constexpr const char* kXgboostRows = R"csv(bm25(title),price,brand
1.5,0.1,acme
1.4999999,0,bolt
NaN,,
1.49999999,0.09,core
)csv";

std::string sample(const std::string& name) { return read_file("tests/trainers/models/" + name); }

std::string replaced(std::string content, std::string_view before, std::string_view after) {
  REQUIRE(content.contains(before));
  for (std::size_t at = 0; (at = content.find(before, at)) != std::string::npos; at += after.size())
    content.replace(at, before.size(), after);
  return content;
}

Scores evaluated(const Shell& shell, const std::string& rows) {
  shell.write("rows.csv", rows);
  std::istringstream lines(shell.expect("eval app --data rows.csv", 0));
  std::string header;
  std::getline(lines, header);
  return {std::istream_iterator<double>(lines), {}};
}

Scores scores_of(const std::string& model, const std::string& rows, const std::string& options = "") {
  const Shell shell;
  shell.write("model", model);
  shell.expect("compile model -o app " + options, 0);
  return evaluated(shell, rows);
}

void check_close(const Scores& actual, const Scores& margins, double (*link)(double)) {
  REQUIRE(actual.size() == margins.size());
  for (std::size_t row = 0; row < actual.size(); ++row) {
    CAPTURE(row, actual[row]);
    CHECK(std::fabs(actual[row] - link(margins[row])) <= 1e-5 * std::fabs(link(margins[row])));
  }
}

void check_refusal(const std::string& model, ErrorKind kind, std::initializer_list<std::string_view> parts,
                   const TrainerOptions& options = {}) {
  check_error([&] { compile_bytes(model, {.model = {.trainer = options}, .verify = false}); }, kind, parts);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

TEST_CASE("Ties, timestamps, zeros, missing values and categories go LightGBM's way") {
  const std::string file = GENERATE("lightgbm.txt", "lightgbm.json");
  CHECK(scores_of(sample(file), kLightGbmRows) == Scores{31, 0, 3, 10});
  const std::string from_windows = "\xEF\xBB\xBF" + replaced(sample(file), "\n", "\r\n");
  CHECK(scores_of(from_windows, kLightGbmRows, "-O0") == Scores{31, 0, 3, 10});
}

TEST_CASE("Ties after rounding to float, missing values and categories go XGBoost's way") {
  const std::string file = GENERATE("xgboost.json", "xgboost.ubj");
  CHECK(scores_of(sample(file), kXgboostRows) == Scores{0.5, 7.5, 5.5, 2.5});
  // The first category's code is 0 too.
  CHECK(scores_of(sample(file), kXgboostRows, "--missing 0") == Scores{4.5, 5.5, 5.5, 2.5});
}

TEST_CASE("The score follows LightGBM's objective, unless it is raw") {
  const auto with = [](const std::string& objective) {
    return replaced(sample("lightgbm.txt"), "=regression", "=" + objective);
  };
  const Scores sums{31, 0, 3, 10};
  check_close(scores_of(with("binary sigmoid:0.25"), kLightGbmRows), sums,
              [](double x) { return sigmoid(x / 4); });
  check_close(scores_of(with("regression sqrt"), kLightGbmRows), sums, [](double x) { return x * x; });
  check_close(scores_of(with("poisson\naverage_output"), kLightGbmRows), sums,
              [](double x) { return std::exp(x / 5); });
  CHECK(scores_of(with("binary sigmoid:0.25"), kLightGbmRows, "--raw") == sums);
  check_refusal(with("novel"), ErrorKind::Unsupported, {"novel", "--raw"});
}

TEST_CASE("Scores stay apart beside a first guess that is far larger than their differences") {
  const std::string model =
      replaced(sample("lightgbm.txt"), "leaf_value=1 0\n", "leaf_value=1000000.01 1000000\n");
  const Scores scores = scores_of(model, kLightGbmRows);
  CHECK(std::fabs(scores.at(0) - scores.at(1) - 30.01) < 1e-6);
}

TEST_CASE("XGBoost's base score is on the scale of its objective") {
  const std::string model = replaced(sample("xgboost.json"), "reg:squarederror", "count:poisson");
  check_close(scores_of(model, kXgboostRows), {0, 7, 5, 2}, [](double x) { return std::exp(x) / 2; });
  check_close(scores_of(model, kXgboostRows, "--raw"), {0, 7, 5, 2},
              [](double x) { return x + std::log(0.5); });
}

TEST_CASE("A dump asks for what it does not record, and the package keeps the answer") {
  const Shell shell;
  shell.write("dump.json", sample("xgboost_dump.json"));
  shell.expect("compile dump.json -o app", 1, {"--objective", "--base-score", "--as-vespa"});
  shell.expect("compile dump.json -o app --objective binary:logistic --base-score 0.5", 0,
               {"running the XGBoost model as onnx2expr reads it"});
  shell.write("dump.json", replaced(sample("xgboost_dump.json"), R"("leaf": 2)", R"("leaf": 4)"));
  shell.expect("compile -o app", 0);
  check_close(evaluated(shell, kXgboostRows), {0, 5, 1, 4}, sigmoid);
  shell.expect("verify app", 0);
}

TEST_CASE("A feature's name is a rank feature, and a plain name is an attribute") {
  const auto features_of = [](const ModelOptions& options) {
    const Program program = compile_bytes(sample("xgboost.json"), {.model = options, .verify = false});
    std::vector<std::string> features;
    for (const RankProfile::Input& input : program.profile().inputs) features.append_range(input.features);
    return features;
  };
  CHECK(features_of({}) == std::vector<std::string>{"bm25(title)", "attribute(price)", "attribute(brand)"});
  CHECK(features_of({.inputs = {{"price", {"query(limit)"}}}}) ==
        std::vector<std::string>{"bm25(title)", "query(limit)", "attribute(brand)"});
}

TEST_CASE("The trainer's prediction decides the verdict") {
  const Program program = compile_bytes(sample("xgboost_dump.json"),
                                        {.model = {.trainer = {.objective = "rank:ndcg", .base_score = 0}}});
  const auto verified_with = [&](float threshold) {
    const auto predict = [=](const NamedTensors& documents) {
      Scores scores;
      const Scores prices = documents.at("price").to_doubles();
      for (const double match : documents.at("bm25(title)").to_doubles())
        scores.push_back((match >= threshold ? 0 : 1) + (prices[scores.size()] < 0.1F ? 2 : 0));
      return Tensor::from_doubles(ElementType::Double, {std::ssize(scores)}, scores);
    };
    return program.verify({.trainer = Trainer{"Stumps 1.0", predict}});
  };
  check_mentions(verified_with(1.5F).summary(), {"verified against Stumps 1.0's own prediction"});
  check_mentions(verified_with(std::nextafter(1.5F, 2.0F)).summary(),
                 {"mismatch with Stumps 1.0's own prediction"});
}

TEST_CASE("Where LightGBM's file leaves the column of a category open, it is asked for") {
  // Both columns are codes to LightGBM, and either may be the one that was a pandas category.
  const std::string model =
      replaced(replaced(sample("lightgbm.txt"), ", [16777216, 16777217]", ""), "-1:0:1\n", "-1:0:1:2\n");
  check_refusal(model, ErrorKind::BadOption, {"--categorical", "'brand' is in doubt"});
  check_refusal(model, ErrorKind::BadOption, {"'brands'", "brand"}, {.categorical = {"brands"}});
  CHECK(scores_of(model, replaced(kLightGbmRows, "16777217", "1"), "--categorical brand") ==
        Scores{31, 0, 3, 10});
}

TEST_CASE("A list of ids that may be an ordered category's is asked about too") {
  const std::string model = replaced(sample("lightgbm.txt"), "[0:9] [1700000000:1700000009] [-3:3] -1:0:1:2",
                                     "[0:9] [0:9] -1:0:1:2 [0:1]");
  check_refusal(model, ErrorKind::BadOption, {"--categorical", "'brand' is in doubt"});
}

TEST_CASE("What is not supported is refused by name") {
  check_refusal(replaced(sample("lightgbm.txt"), "Tree=1\n", "Tree=1\nis_linear=1\n"), ErrorKind::Unsupported,
                {"linear_tree"});
  check_refusal(replaced(sample("xgboost.json"), "reg:squarederror", "reg:novel"), ErrorKind::Unsupported,
                {"reg:novel"});
  check_refusal(replaced(sample("xgboost_dump.json"), "1.5", "[0, 2]"), ErrorKind::Unsupported,
                {"categories", "save_model"});
  check_refusal(sample("xgboost.json"), ErrorKind::Unsupported, {"sets of categories"},
                {.prediction = Prediction::AsVespa});
  check_refusal(sample("lightgbm.txt"), ErrorKind::BadOption, {"--missing"}, {.missing = 0});
  check_refusal(replaced(sample("lightgbm.txt"), "delta", "length(cm)"), ErrorKind::BadOption,
                {"--input 'length(cm)=attribute("});
  check_refusal(R"({"weights": [1, 2]})", ErrorKind::BadModel, {"none of LightGBM's or XGBoost's"});
  Shell().expect("compile m.onnx --raw", 1, {"this is ONNX"});
}

TEST_CASE("A damaged file is refused") {
  check_refusal(replaced(sample("lightgbm.txt"), "left_child=-1", "left_child=0"), ErrorKind::BadModel,
                {"tree 0", "reached twice"});
  check_refusal(replaced(sample("lightgbm.txt"), "split_feature=1", "split_feature=5"), ErrorKind::BadModel,
                {"tree 1", "feature"});
  check_refusal(replaced(sample("xgboost.json"), "[2, -1, -1]", "[7, -1, -1]"), ErrorKind::BadModel,
                {"no node 7"});
  check_refusal(replaced(sample("xgboost.json"), R"("price")", R"("brand")"), ErrorKind::BadModel,
                {"repeated"});

  const std::string file =
      GENERATE("lightgbm.txt", "lightgbm.json", "xgboost.json", "xgboost.ubj", "xgboost_dump.json");
  const std::string whole = sample(file);
  for (std::size_t size = 4; size + 1 < whole.size(); ++size) {
    CAPTURE(file, size);
    check_refusal(whole.substr(0, size), ErrorKind::BadModel, {"cut short"});
  }
}

TEST_CASE("A file past a limit is refused before its memory is taken") {
  check_refusal(replaced(sample("lightgbm.txt"), "num_leaves=2", "num_leaves=2000000000"), ErrorKind::Limit,
                {"16777216 nodes"});
  check_refusal(replaced(sample("xgboost.json"), R"("num_feature": "3")", R"("num_feature": "2000000000")"),
                ErrorKind::Limit, {"features", "1000000"});
  check_refusal(replaced(sample("xgboost.json"), R"("num_class": "0")", R"("num_class": "10001")"),
                ErrorKind::Limit, {"classes", "10000"});
  check_refusal(std::string(100'000, '['), ErrorKind::Limit, {"nests more than 1000"});
  // A list of 2^31 - 1 nulls, in UBJSON.
  check_refusal("{U\x01x[$Z#l\x7f\xff\xff\xff}", ErrorKind::BadModel, {"more values than bytes"});
}

TEST_CASE("The shared trainers' files give the trainer's prediction on each row") {
  const std::vector<fs::path> files = trainer_files(shared_path("data/trainer-files"));
  REQUIRE(!files.empty());
  for (const fs::path& file : files) {
    CAPTURE(file);
    const Report report =
        compile(file, {.verify = false})
            .verify({.data = {.paths = {file.parent_path() / "rows.csv"}, .expect = "expected"}});
    INFO(report.text());
    CHECK(report.verdict == Verdict::Verified);
    CHECK((report.with_expected && report.with_expected->matches()));
  }
}

}  // namespace
}  // namespace onnx2expr::testing
