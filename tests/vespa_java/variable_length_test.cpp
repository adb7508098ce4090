// Models with an axis of any length, from a real feed: Vespa, `eval` and ONNX Runtime must agree.
#include <fmt/ranges.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <ranges>
#include <regex>
#include <string>
#include <utility>
#include <vector>

#include "cli/shell.hpp"
#include "onnx/load/file.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/ml_models.hpp"
#include "verify/compare.hpp"
#include "verify/onnx_runtime.hpp"
#include "vespa_java/jvm.hpp"
#include "vespa_java/scores.hpp"
#include "vespa_java/services.hpp"
#include "vespa_java/serving.hpp"

namespace onnx2expr::testing {
namespace {

constexpr verify::Tolerance kTolerance{.relative = 1e-4, .absolute = 1e-4};

/// Compiles `model.onnx` into `app` for each phase, with and without the optimizer. Then Vespa and `eval`
/// must give the expected scores for `feed.jsonl` and `query.json`. A NaN stands for a document without a
/// score.
void check_folder(const Shell& shell, const std::string& options, const ScoresById& expected) {
  std::vector<Search> searches;
  for (const std::string phase : {"first", "global"}) {
    for (const std::string level : {"", "-O0"}) {
      const std::string name = phase + (level.empty() ? "" : "_plain");
      const Outcome outcome = shell.run(text(
          "compile model.onnx -o app --onnx never {} --name {} --phase {} {}", options, name, phase, level));
      CAPTURE(name, outcome.err);
      REQUIRE(outcome.status == 0);
      searches.push_back({"doc", name, shell.read("query.json")});
    }
  }
  shell.write("app/schemas/doc/users.profile",
              users_global_phase("first", open_package(shell.path("app"), "first").profile().score));
  searches.push_back({"doc", "users", shell.read("query.json")});
  const Served served = serve(shell.path("app"), shell.read("feed.jsonl"), searches);
  REQUIRE(served.error == "");
  CHECK(served.warnings == std::vector<std::string>{});

  for (std::size_t i = 0; i < searches.size(); ++i) {
    const std::string& name = searches[i].profile;
    CAPTURE(name);
    CHECK(served.results.at(i).error == "");
    ScoresById in_vespa;
    for (const Hit& hit : served.results.at(i).hits) in_vespa[hit.id] = hit.relevance;
    const ScoresById in_eval =
        scores_in(shell.expect(text("eval app --name {} --data feed.jsonl --query @query.json", name), 0));

    ScoresById wanted = expected;
    for (auto& [id, score] : wanted) {
      if (!std::isfinite(score) && name.starts_with("first")) score = -kInf;
    }
    for (const auto& [engine, scores] : {std::pair{"Vespa", in_vespa}, std::pair{"eval", in_eval}}) {
      std::vector<std::string> differences;
      for (const auto& [id, score] : wanted) {
        if (scores.contains(id) && !kTolerance.allows(scores.at(id), score))
          differences.push_back(text("{} is {}, not {}", id, scores.at(id), score));
      }
      CAPTURE(engine);
      CHECK(scores.size() == wanted.size());
      CHECK(differences == std::vector<std::string>{});
    }
  }
}

TEST_CASE("Exported variable-length models give their expected scores in Vespa", "[apps][variable-length]") {
  require_harness();
  const char* chosen = std::getenv("ONNX2EXPR_VARIABLE_LENGTH_CASES");
  int cases = 0;
  for (const auto& folder :
       fs::directory_iterator(chosen != nullptr ? chosen : shared_path("data/variable-length"))) {
    ++cases;
    DYNAMIC_SECTION(folder.path().filename().string()) {
      const Shell shell;
      fs::copy(folder, shell.path(""), fs::copy_options::recursive);
      // From a JSON list of arguments to a command line, with no name.
      const std::string options = std::regex_replace(shell.read("options.json"),
                                                     std::regex(R"(^\[|\]\s*$|"--name", "m",|,(?= "))"), "");
      check_folder(shell, options, scores_in(shell.read("expected.csv")));
    }
  }
  CHECK(cases > 0);
}

/// Quarters from -1.5 to 1.5, which bfloat16 holds exactly.
Tensor cells(const Shape& shape, int seed) {
  std::vector<double> values(static_cast<std::size_t>(cell_count(shape)));
  for (double& value : values) {
    seed = (seed * 37 + 11) % 101;
    value = (seed % 13 - 6) / 4.0;
  }
  return floats(shape, values);
}

using Labels = std::vector<std::string>;

Labels counting(int length) {
  Labels labels;
  for (int row = 0; row < length; ++row) labels.push_back(std::to_string(row));
  return labels;
}

/// A value as Vespa takes it, and as the model does.
struct Field {
  /// Empty if it is unset.
  std::string json;
  /// None if the document has no score.
  std::optional<NamedTensors> inputs;

  Field without_score() const { return {json, std::nullopt}; }
  Field unset() const { return {"", inputs}; }
};

/// The input `name` of shape [1, rows, 4]. The JSON has the last row first.
Field rows(const Labels& labels, const std::string& name = "x") {
  const Tensor value = cells({1, std::ssize(labels), 4}, static_cast<int>(labels.size() + name.size()));
  std::vector<std::string> blocks;
  for (std::size_t row = labels.size(); row-- > 0;)
    blocks.push_back(text(R"("{}": {})", labels[row], value.cells<float>().subspan(row * 4, 4)));
  return {text(R"({{"blocks": {{{}}}}})", fmt::join(blocks, ", ")), NamedTensors{{name, value}}};
}

/// For a model of this fixed length, with a mask.
Field padded_rows(const Labels& labels, std::int64_t size) {
  const Field field = rows(labels);
  std::vector<double> values = field.inputs.value_or(NamedTensors()).at("x").to_doubles();
  std::vector<std::int64_t> mask(labels.size(), 1);
  values.resize(static_cast<std::size_t>(size) * 4);
  mask.resize(static_cast<std::size_t>(size));
  return {field.json, NamedTensors{{"x", floats({1, size, 4}, values)}, {"mask", int64s({1, size}, mask)}}};
}

Field ids(const std::vector<std::int64_t>& values) {
  return {text("{}", values), NamedTensors{{"x", int64s({1, std::ssize(values)}, values)}}};
}

Field words(const Labels& values) {
  return {text("{}", values), NamedTensors{{"x", Tensor::from_strings({1, std::ssize(values)}, values)}}};
}

Field weighted(const std::vector<std::int64_t>& keys, const std::vector<double>& weights) {
  std::vector<std::string> entries;
  for (std::size_t i = 0; i < keys.size(); ++i) entries.push_back(text(R"("{}": {})", keys[i], weights[i]));
  const Shape shape{1, std::ssize(keys)};
  return {text("{{{}}}", fmt::join(entries, ", ")),
          NamedTensors{{"x", int64s(shape, keys)}, {"w", floats(shape, weights)}}};
}

/// A model of the field `f` and the query input `q`.
struct Ranker {
  std::string field_type = "tensor<float>(h{},x[4])";
  /// Of the graph, after `q`.
  std::string inputs = "float[1,n,4] x";
  /// They may use `table` [6,4], `matrix` [4,4], and the axes `one` and `two`.
  std::string nodes;
  std::string bindings = "--input 'x=attribute(f)'";
  /// With none, `q` is a vector.
  std::optional<Field> query_rows;

  void check(const std::vector<Field>& documents) const {
    require_harness();
    const Shell shell;
    const Tensor vector = cells({1, 4}, 1);
    const Field query =
        query_rows.value_or(Field{text("{}", vector.cells<float>()), NamedTensors{{"q", vector}}});
    write_application(shell, query);
    const verify::OnnxRuntime runtime(load::load_file(shell.path("model.onnx")));
    ScoresById expected;
    std::string feed;
    for (const Field& document : documents) {
      const std::string id = text("id:n:doc::{}", expected.size());
      feed += text(R"({{"put": "{}", "fields": {{{}}}}})"
                   "\n",
                   id, document.json.empty() ? "" : R"("f": )" + document.json);
      expected[id] = kNan;
      if (!document.inputs || !query.inputs) continue;
      NamedTensors both = *document.inputs;
      both.insert(query.inputs->begin(), query.inputs->end());
      expected[id] = runtime.run(both).front().at(0);
    }
    shell.write("feed.jsonl", feed);
    CAPTURE(nodes);
    check_folder(shell, "--schema doc --inherits base --input 'q=query(q)' " + bindings, expected);
  }

  void write_application(const Shell& shell, const Field& query) const {
    const std::string graph = text(
        "g ({} q, {}) => (y) <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}> {{ {} }}",
        query_rows ? "float[1,m,4]" : "float[1,4]", inputs, nodes);
    shell.write("model.onnx",
                model_from_text(graph, {{"table", cells({6, 4}, 2)}, {"matrix", cells({4, 4}, 3)}}, 18));
    shell.write("app/services.xml", services_xml({"doc"}));
    shell.write("app/schemas/doc.sd", text(R"(schema doc {{
      document doc {{
        field f type {} {{ indexing: attribute }}
      }}
      rank-profile base {{
        inputs {{
          query(q) tensor<float>({}x[4])
        }}
      }}
    }})",
                                           field_type, query_rows ? "qt{}," : ""));
    shell.write("query.json", query.json.empty() ? "{}" : text(R"j({{"input.query(q)": {}}})j", query.json));
  }
};

/// From `pooled` [1,4] to the score.
constexpr const char* kHead = " mixed = Add(pooled, q) bent = Tanh(mixed) y = ReduceSum(bent, one)";

std::string pooling(const std::string& reduction, const std::string& operand) {
  return text(" pooled = {} <keepdims = 0> ({}, one){}", reduction, operand, kHead);
}

const Labels kNames{"intro", "7", "a b", "-1"};
const Labels kGapped{"0", "1", "3"};

TEST_CASE("Empty and unset tensors get the model's score for no rows", "[apps][variable-length]") {
  const std::string reduction = GENERATE("ReduceSum", "ReduceProd", "ReduceL2");
  Ranker{.nodes = "z = MatMul(x, matrix) s = Sigmoid(z)" + pooling(reduction, "s")}.check(
      {rows(counting(1)), rows(counting(12)), rows(kNames), rows(kGapped), rows({}), rows({}).unset()});
}

TEST_CASE("Rows of bfloat16 may have any names for their dimensions", "[apps][variable-length]") {
  const std::string reduction = GENERATE("ReduceMax", "ReduceMean", "ReduceLogSumExp");
  Ranker{.field_type = "tensor<bfloat16>(z{},a[4])", .nodes = pooling(reduction, "x")}.check(
      {rows(counting(1)), rows(counting(12)), rows(kNames), rows({}), rows({}).unset()});
}

TEST_CASE("Positions need the labels 0 to n-1, and a row of their table", "[apps][variable-length]") {
  Ranker{.nodes =
             "length = Shape <start = 1, end = 2> (x) places = Slice(table, zero, length) "
             "z = Add(x, places) s = Tanh(z)" +
             pooling("ReduceSum", "s")}
      .check({rows(counting(1)), rows(counting(6)), rows({}), rows({}).unset(),
              rows(counting(7)).without_score(), rows(kGapped).without_score(), rows(kNames).without_score(),
              rows({"1"}).without_score(), rows({"0", "01"}).without_score()});
}

TEST_CASE("Each row meets a dense value that has a dimension of its own", "[apps][variable-length]") {
  const std::string step = GENERATE("Sub(table, wide)", "Max(wide, table)", "Add(wide, table)");
  Ranker{.nodes =
             text("wide = Unsqueeze(x, two) pairs = {} s = Tanh(pairs) z = ReduceMax <keepdims = 0> (s, two)",
                  step) +
             pooling("ReduceMean", "z")}
      .check({rows(counting(1)), rows(counting(12))});
}

TEST_CASE("The first and the last row are found by their labels", "[apps][variable-length]") {
  Ranker{.nodes =
             "front = Constant <value_int = 0> () back = Constant <value_int = -1> () "
             "a = Gather <axis = 1> (x, front) b = Gather <axis = 1> (x, back) c = MatMul(b, matrix) "
             "pooled = Add(a, c)" +
             std::string(kHead)}
      .check({rows(counting(1)), rows(counting(12)), rows({}).without_score(), Field(),
              rows(kGapped).without_score()});
}

TEST_CASE("An axis meets itself in self-attention", "[apps][variable-length]") {
  Ranker{.nodes =
             "keys = MatMul(x, matrix) columns = Transpose <perm = [0, 2, 1]> (keys) logits = MatMul(x, "
             "columns) "
             "weights = Softmax(logits) z = MatMul(weights, x)" +
             pooling("ReduceMean", "z")}
      .check({rows(counting(1)), rows(counting(12)), rows(kNames), rows({}).unset()});
}

TEST_CASE("The best rows count only where there are enough", "[apps][variable-length]") {
  Ranker{.nodes =
             "p = Mul(x, q) s = ReduceSum <keepdims = 0> (p, two) best, places = TopK(s, two) "
             "w = Constant <value_floats = [1.0, 0.25]> () y = MatMul(best, w)"}
      .check(
          {rows(counting(2)), rows(counting(40)), rows(kNames), rows(counting(1)).without_score(), Field()});
}

TEST_CASE("A computed row equals the maximum that was taken from it", "[apps][variable-length]") {
  const std::string step = GENERATE("Sigmoid(x)", "Softmax <axis = 1> (x)");
  Ranker{.nodes = text("s = {} best = ReduceMax(s, one) is_best = Equal(s, best) marks = Cast <to = 1> "
                       "(is_best) z = Mul(marks, x)",
                       step) +
                  pooling("ReduceMean", "z")}
      .check({rows(counting(1)), rows(counting(3)), rows(counting(12))});
}

TEST_CASE("MaxSim takes a query of any length, also none", "[apps][variable-length]") {
  const Field query = GENERATE(rows(counting(3), "q"), rows(kNames, "q"), rows({}, "q").unset());
  CAPTURE(query.json);
  Ranker{.nodes =
             "columns = Transpose <perm = [0, 2, 1]> (x) pairs = MatMul(q, columns) "
             "best = ReduceMax <keepdims = 0> (pairs, two) y = ReduceSum(best, one)",
         .query_rows = query}
      .check({rows(counting(1)), rows(counting(12)), rows(kGapped), rows({}), rows({}).unset()});
}

TEST_CASE("Attention over a query's history takes any length and any labels", "[apps][variable-length]") {
  const Field query =
      GENERATE(rows(counting(5), "q"), rows(counting(300), "q"), rows(kGapped, "q"), rows({}, "q").unset());
  const auto item = [](int seed) {
    const Tensor value = cells({1, 4}, seed);
    return Field{text("{}", value.cells<float>()), NamedTensors{{"x", value}}};
  };
  Ranker{
      .field_type = "tensor<float>(x[4])",
      .inputs = "float[1,4] x",
      .nodes =
          "both = Mul(q, x) columns = Transpose(table) layer = MatMul(both, columns) hidden = Sigmoid(layer) "
          "logits = ReduceSum(hidden, two) weights = Softmax <axis = 1> (logits) z = Mul(weights, both) "
          "interest = ReduceSum <keepdims = 0> (z, one) y = ReduceSum(interest, one)",
      .query_rows = query}
      .check({item(4), item(5)});
}

TEST_CASE("An array keeps its repeats", "[apps][variable-length]") {
  Ranker{.field_type = "array<int>",
         .inputs = "int64[1,n] x",
         .nodes = "z = Gather(table, x)" + pooling("ReduceSum", "z")}
      .check(
          {ids({3}), ids({5, 0, 5, 5, 1, 2, 2, 4, 3, 0, 1, 5}), ids({-1, 2, -6}), ids({}), ids({}).unset()});
}

TEST_CASE("An array keeps its order", "[apps][variable-length]") {
  Ranker{.field_type = "array<long>",
         .inputs = "int64[1,n] x",
         .nodes =
             "length = Shape <start = 1> (x) places = Slice(table, zero, length) tokens = Gather(table, x) "
             "z = Mul(tokens, places)" +
             pooling("ReduceMax", "z")}
      .check({ids({1, 2}), ids({2, 1}), ids({5, 5, 5, 0, 4, 4}), ids({1, 1, 1, 1, 1, 1, 1}).without_score(),
              ids({}), ids({}).unset()});
}

TEST_CASE("An array of strings goes through a vocabulary", "[apps][variable-length]") {
  Ranker{.field_type = "array<string>",
         .inputs = "string[1,n] x",
         .nodes = R"(i = ai.onnx.ml.LabelEncoder <keys_strings = ["red", "a b", "7", "07"], )"
                  "values_int64s = [1, 2, 3, 4], default_int64 = 5> (x) z = Gather(table, i)" +
                  pooling("ReduceSum", "z")}
      .check({words({"red"}), words({"7", "07", "7", "Red", "a b", "none", "none"}), words({}),
              words({}).unset()});
}

TEST_CASE("The empty string is a key in each phase", "[apps][variable-length]") {
  require_harness();
  const Shell shell;
  const bool is_array = GENERATE(true, false);
  // The strings end in the score itself, or in a value that the container goes on with.
  const auto [last_nodes, factor] = GENERATE(table<std::string, double>(
      {{"y = ReduceSum(z, one)", 1}, {"s = ReduceSum(z, one) r = Abs(s) y = Add(r, r)", 2}}));
  CAPTURE(is_array, last_nodes);
  const Ranker ranker{.field_type = is_array ? "array<string>" : "weightedset<string>",
                      .inputs = "string[1,n] x",
                      .nodes = R"(z = ai.onnx.ml.LabelEncoder <keys_strings = ["", "red"], )"
                               "values_floats = [2.0, 30.0], default_float = 0.0> (x) " +
                               last_nodes};
  ranker.write_application(shell, {});
  std::vector<Search> searches;
  for (const char* options : {"--phase second", "--phase global", "--phase global -O0 --constants tbf"}) {
    searches.push_back({"doc", text("m{}", searches.size())});
    shell.expect(
        text("compile model.onnx -o app --schema doc --inherits base --input 'q=query(q)' {} --name {} {}",
             ranker.bindings, searches.back().profile, options),
        0);
  }
  shell.write("feed.jsonl",
              text(R"({{"put": "id:n:doc::0", "fields": {{"f": {}}}}})",
                   is_array ? R"(["", "red", "", "blue"])" : R"({"": 1, "red": 1, "blue": 1})"));
  const double expected = factor * (is_array ? 34 : 32);
  const Served served = serve(shell.path("app"), shell.read("feed.jsonl"), searches);
  REQUIRE(served.error == "");
  for (const auto& [search, result] : std::views::zip(searches, served.results)) {
    CAPTURE(search.profile);
    REQUIRE(result.error == "");
    CHECK(result.hits.at(0).relevance == expected);
    CHECK(scores_in(shell.expect(text("eval app --name {} --data feed.jsonl", search.profile), 0))
              .at("id:n:doc::0") == expected);
  }
}

TEST_CASE("Strings stay in the container if each meets a feature that only it knows",
          "[apps][variable-length]") {
  require_harness();
  const Shell shell;
  Ranker{.field_type = "array<string>",
         .inputs = "string[1,n] x, float[1] r",
         .nodes = R"(z = ai.onnx.ml.LabelEncoder <keys_strings = ["red"], values_floats = [3.0], )"
                  "default_float = 1.0> (x) s = Add(z, r) t = Mul(s, s) y = ReduceSum(t, one)"}
      .write_application(shell, {});
  shell.write("app/schemas/doc/two.profile",
              "rank-profile two inherits base {\n first-phase {\n expression: 2\n }\n}\n");
  const std::string compile =
      "compile model.onnx -o app --schema doc --inherits two --phase global --input 'q=query(q)' "
      "--input 'x=attribute(f)' ";
  shell.expect(compile + "--name late --input r=relevanceScore", 0, {"empty string"});
  shell.expect(compile + "--name early --input r=firstPhase", 0);
  const auto score = [&](const std::string& profile, const Labels& strings) {
    const std::string feed = text(R"({{"put": "id:n:doc::0", "fields": {{"f": {}}}}})", strings);
    return vespa_scores(shell.path("app"), feed, {"doc", profile}).at(0);
  };
  CHECK(score("late", {"red", "blue"}) == 25 + 9);
  CHECK(score("early", {"red", ""}) == 25 + 9);
}

TEST_CASE("A weighted set or a sparse tensor gives ids and their weights", "[apps][variable-length]") {
  const std::string type = GENERATE("weightedset<int>", "tensor<float>(id{})", "tensor(id{})");
  CAPTURE(type);
  Ranker{.field_type = type,
         .inputs = "int64[1,n] x, float[1,n] w",
         .nodes = "r = Gather(table, x) c = Unsqueeze(w, two) scaled = Mul(r, c) z = Add(scaled, r)" +
                  pooling("ReduceSum", "z"),
         .bindings = "--input 'x=attribute(f)' --input 'w=attribute(f)'"}
      .check(
          {weighted({4}, {2}), weighted({5, 0, 2}, {-1, 0, 1}), weighted({}, {}), weighted({}, {}).unset()});
}

TEST_CASE("A model of a fixed length gets its mask from us", "[apps][variable-length]") {
  Ranker{.inputs = "float[1,5,4] x, int64[1,5] mask",
         .nodes =
             "z = MatMul(x, matrix) s = Sigmoid(z) real = Cast <to = 1> (mask) c = Unsqueeze(real, two) "
             "kept = Mul(s, c)" +
             pooling("ReduceSum", "kept")}
      .check({padded_rows(counting(1), 5), padded_rows(counting(5), 5), padded_rows({}, 5),
              padded_rows({}, 5).unset(), padded_rows(counting(7), 5), rows(kGapped).without_score()});
}

}  // namespace
}  // namespace onnx2expr::testing
