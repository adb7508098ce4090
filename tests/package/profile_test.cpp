#include <simdjson.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

#include "ir/build.hpp"
#include "ir/words.hpp"
#include "package/manifest.hpp"
#include "package/programs.hpp"
#include "package/read_back.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/names.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Expressions = std::map<std::string, std::string>;

ProgramText with_inputs() {
  ProgramText text;
  text.input("t", "tensor<float>(k[6])").input("s", "double");
  return text;
}

/// As Vespa counts it: from left to right, and a function that is already resolved adds nothing.
int resolver_depth(const RankProfile& profile, const std::string& seed) {
  Expressions unresolved = expressions_of(profile);
  const auto resolve = [&](this const auto& self, const std::string& name) -> int {
    const auto function = unresolved.extract(name);
    if (!function) return 0;
    int depth = 0;
    for (const vespa::Mention& mention : vespa::mentions_in(function.mapped()))
      depth = std::max(depth, self(mention.word));
    return depth + 1;
  };
  return resolve(seed);
}

int nesting(const std::string& expression) {
  int depth = 0;
  int deepest = 0;
  for (const char letter : expression) {
    depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
    deepest = std::max(deepest, depth);
  }
  return deepest;
}

TEST_CASE("a profile has its constants, functions and phase, and leaves a scalar input to its parents") {
  ProgramText text;
  text.input("x", "tensor<float>(k[5])").input("q", "double", "query(q)");
  text.let("w", "tensor<float>(k[5]):[0.5, -1e-7, 3, -0.0, 1e12]")
      .node("/fc/MatMul", "reduce(x * w, sum, k)");
  text.values["dot"] = text.values["/fc/MatMul"];
  text.score("dot * q");
  text.program.match_features.emplace_back("dot", text.values["dot"]);
  const ProfileOptions options{
      .name = "m", .phase = Phase::Second, .rerank_count = 50, .inherits = {"a", "b"}};
  CHECK(package::emit(text.program, options).profile.text() == R"(rank-profile m inherits a, b {
    constants {
        constant(m_fc_weights) tensor<float>(k[5]): [0.5,-0.0000001,3,-0.0,999999995904.0]
    }

    function m_dot() {
        expression: reduce(attribute(x) * constant(m_fc_weights), sum, k)
    }

    function m_y() {
        expression: m_dot * query(q)
    }

    second-phase {
        expression: m_y
        rerank-count: 50
    }

    match-features inherits a, b {
        m_dot
    }
}
)");
}

TEST_CASE("without a score, the profile has another name and no phase") {
  const RankProfile profile = with_inputs().output("y", "t * s").profile();
  CHECK(profile.name == "m_functions");
  CHECK_THAT(profile.text(), !ContainsSubstring("phase"));
  CHECK_THAT(profile.manifest(), !ContainsSubstring("\"score\""));
}

TEST_CASE("a value becomes a function only with cause") {
  const std::map<std::string, Expressions> cases{
      {"exp(t) + s", {{"m_y", "exp(attribute(t)) + attribute(s)"}}},
      {"exp(t) * exp(t)", {{"m_t1", "exp(attribute(t))"}, {"m_y", "m_t1 * m_t1"}}},
      {"t * ((s + 1) * (s + 1))", {{"m_y", "attribute(t) * ((attribute(s) + 1) * (attribute(s) + 1))"}}},
      {"(t + tensor<float>(k[6])(2)) * tensor<float>(k[6])(2)",
       {{"m_y", "(attribute(t) + tensor<float>(k[6])(2)) * tensor<float>(k[6])(2)"}}},
      {"tensor<float>(j[2])((t * 2){k:(j)})",
       {{"m_t1", "attribute(t) * 2"}, {"m_y", "tensor<float>(j[2])(m_t1{k:(j)})"}}},
      {"tensor<float>(j[2])(j + exp(s))",
       {{"m_t1", "exp(attribute(s))"}, {"m_y", "tensor<float>(j[2])(j + m_t1)"}}},
      {"rename(t, k, j) * rename(t, k, j)",
       {{"m_y", "rename(attribute(t), k, j) * rename(attribute(t), k, j)"}}},
      {"t", {{"m_y", "attribute(t)"}}},
      {"2", {{"m_y", "2"}}},
      {"t * tensor<float>(j[2]):[1, 2]", {{"m_y", "attribute(t) * tensor<float>(j[2]):[1, 2]"}}},
  };
  for (const auto& [expression, expected] : cases) {
    CAPTURE(expression);
    CHECK(expressions_of(with_inputs().output("y", expression).profile()) == expected);
  }
}

TEST_CASE("a product stays with each of its sums") {
  ProgramText text = with_inputs();
  text.weights("w", "tensor<float>(j[2],k[6])").let("p", "exp(t) * w");
  text.output("a", "reduce(p, sum, k)").output("b", "reduce(p, sum, j)");
  CHECK(expressions_of(text.profile()) == Expressions{{"m_t1", "exp(attribute(t))"},
                                                      {"m_a", "reduce(m_t1 * constant(m_c1), sum, k)"},
                                                      {"m_b", "reduce(m_t1 * constant(m_c1), sum, j)"}});
}

TEST_CASE("a function lists the nodes in its body") {
  ProgramText text = with_inputs();
  text.node("first", "exp(t)")
      .node("second", "first + 1")
      .node("third", "second * second")
      .output("y", "third");
  text.program.functions.clear();
  const vespa::Emitted emitted = package::emit(text.program, {.name = "m"});
  REQUIRE(emitted.profile.functions.size() == 2);
  CHECK(emitted.profile.functions[0].name == "m_second");
  CHECK(emitted.profile.functions[0].nodes == std::vector<std::string>{"first", "second"});
  CHECK(emitted.profile.functions[1].nodes == std::vector<std::string>{"third"});
  CHECK(emitted.values == std::vector{text.values["second"], text.values["third"]});
}

TEST_CASE("a feature that is an expression gets a function, and reads back as an input") {
  ProgramText text;
  text.input("a", "double", "log(1 + attribute(age))").input("b", "double", "fieldMatch(title).completeness");
  const RankProfile profile = text.score("a * b").profile();
  CHECK(expressions_of(profile) ==
        Expressions{{"m_feature1", "log(1 + attribute(age))"},
                    {"m_one", "tensor(k[1])(1){k:0}"},
                    {"m_y", "m_one * ((1 * m_feature1) * fieldMatch(title).completeness)"}});
  const ir::Program read = package::read_back(profile);
  CHECK(read.score == read.inputs[0].features[0] * read.inputs[1].features[0]);
  CHECK(profile.sample_document() == R"({"put": "id:sample:m::1", "fields": {"age": 1, "title": "text"}})");

  for (const char* feature : {"1 }\n rank-profile evil {", "a }", "{ a", "file:secret"}) {
    CHECK_THAT(error_of([&] { ProgramText().input("a", "double", feature).score("a + 1").profile(); }),
               ContainsSubstring("is bound to"));
  }
  for (const char* feature : {"now +\n 1", "now # }", "now == \"}\""}) {
    CHECK_THAT(error_of([&] { ProgramText().input("a", "double", feature).score("a + 1").profile(); }),
               ContainsSubstring("on one line with balanced braces"));
  }
}

TEST_CASE("a forest is a bare sum of trees over names") {
  const RankProfile profile = small_forest().profile();
  const Expressions expressions = expressions_of(profile);
  CHECK(expressions.size() == 4);
  CHECK(expressions.at("m_forest1") == "(if(m_t1 < 0.5, 1, 2) + if(m_t1 < 1.5, if(m_t1 < 0.5, 3, 4), 5))");
  CHECK(expressions.at("m_y") == "m_one * sigmoid((1 * m_forest1))");
  CHECK(profile.properties == Expressions{{"vespa.eval.use_fast_forest", "true"}});
}

TEST_CASE("a sum of conditionals that FastForest would round is never a whole expression") {
  const RankProfile profile = with_inputs().score("if(s < 0.1, 1, 2) + if(s < 0.2, 3, 4)").profile();
  CHECK(expressions_of(profile).at("m_forest1").ends_with(") + -0.0)"));
  // Other operators than those of forests may make such a sum too.
  ProgramText by_chance = with_inputs().score("s");
  by_chance.program.score = by_chance.parse("if(s < 0.1, 1, 2) + if(s < 0.2, 3, 4)");
  CHECK(by_chance.profile().functions[1].expression.ends_with(") + -0.0))"));
  CHECK(profile.properties.empty());
}

TEST_CASE("FastForest stays off where an inherited profile cannot be read") {
  const RankProfile profile = package::emit(small_forest().program, {.inherits = {"base"}}).profile;
  CHECK(profile.properties.empty());
  CHECK_THAT(profile.notes.at(0), ContainsSubstring("FastForest is left off"));
}

TEST_CASE("equal cells are written once, and a uniform constant not at all") {
  ProgramText text = with_inputs();
  text.weights("a", "tensor<float>(j[2],k[6])").weights("b", "tensor<float>(i[2],k[6])");
  text.output("y", "t * a * b + tensor<float>(k[6]):[7, 7, 7, 7, 7, 7]");
  const RankProfile profile = text.profile();
  CHECK(profile.constants.size() == 1);
  CHECK(expressions_of(profile) ==
        Expressions{{"m_c2", "rename(constant(m_c1), j, i)"},
                    {"m_y", "((attribute(t) * constant(m_c1)) * m_c2) + tensor<float>(k[6])(7)"}});
}

TEST_CASE("an inline constant has no exponent, infinity or NaN") {
  ProgramText text = with_inputs();
  text.let("mask", "tensor<float>(k[6]):[0, log(0), 1, sqrt(-1), 2, 3]");
  text.let("tiny", "tensor(k[6]):[1e-300, 1e300, 4.9e-324, -2.5e-7, 1, 2]").output("y", "t + mask + tiny");
  const RankProfile profile = text.profile();
  REQUIRE(profile.constants.size() == 1);
  const std::string written = profile.text();
  const std::size_t start = written.find("]): [");
  const std::string cells = written.substr(start + 4, written.find('\n', start) - start - 4);
  CHECK(cells.find_first_not_of("[]0123456789.,-") == std::string::npos);
  CHECK(vespa::print(package::read_back(profile).outputs[0].value) ==
        vespa::print(text.program.outputs[0].value));
}

TEST_CASE("any names give distinct legal ones, and stay text in the manifest") {
  const std::vector<std::string> names{"0",
                                       "a/b:0",
                                       "a_b_0",
                                       "A_B_0",
                                       "if",
                                       "x:0",
                                       "x:1",
                                       "",
                                       "../../x",
                                       "}\nfunction evil() {",
                                       "blå",
                                       "\\u003c<\"",
                                       std::string(5000, 'n')};
  ProgramText text = with_inputs();
  for (const std::string& name : names)
    text.output(name, onnx2expr::text("s + {}", text.program.outputs.size() + 1));
  const RankProfile profile = text.profile();
  const RankProfile parsed = package::parse_manifest(profile.manifest());
  std::set<std::string> distinct;
  for (std::size_t output = 0; output < names.size(); ++output) {
    const std::string& function = profile.outputs[output].function;
    CHECK((ir::is_identifier(function) && function.size() < 80));
    CHECK(distinct.insert(lower_case(function)).second);
    CHECK(parsed.outputs[output].onnx == names[output]);
  }
  CHECK(package::read_back(profile).functions.size() == profile.functions.size());

  const RankProfile not_utf8 = with_inputs().output("a\xff", "s").profile();
  CHECK(package::parse_manifest(not_utf8.manifest()).outputs[0].onnx == "a\\xff");
}

TEST_CASE("a name is never one of Vespa's words, or one of the user's") {
  for (const auto& [model, output] :
       Expressions{{"onnx", "vespa"}, {"unpack", "bits"}, {"normalize", "linear"}}) {
    const RankProfile profile =
        package::emit(with_inputs().output(output, "s").program, {.name = model}).profile;
    CHECK(profile.outputs[0].function == model + "_" + output + "_2");
  }
  CHECK(package::emit(ProgramText().input("x", "double", "m_y").score("x + 1").program,
                      {.name = "m", .inherits = {"base"}})
            .profile.score == "m_y_2");
  CHECK(profile_name_from("2024 ranker.v2") == "model_2024_ranker_v2");
  CHECK(profile_name_from("default") == "model_default");
  CHECK(profile_name_from("…") == "model");
}

TEST_CASE("options that cannot deploy are refused") {
  const std::vector<std::pair<ProfileOptions, std::string>> cases{
      {{.name = "../x"}, "not a name that Vespa takes"},
      {{.name = "expression"}, "reserved word"},
      {{.inherits = {"a {"}}, "--inherits"},
      {{.name = "m", .inherits = {"m"}}, "cannot inherit itself"},
      {{.rerank_count = 10}, "--phase second or global"},
      {{.phase = Phase::Second, .stateless = true}, "stateless"},
  };
  for (const auto& [options, message] : cases)
    CHECK_THAT(error_of([&] { package::emit(small_ranker().program, options); }), ContainsSubstring(message));

  CHECK_THAT(
      error_of([] { package::emit(with_inputs().output("y", "t").program, {.phase = Phase::Second}); }),
      ContainsSubstring("--score"));
  CHECK_THAT(error_of([] { ProgramText().input("Position", "double").score("Position").profile(); }),
             ContainsSubstring("no field named 'Position'"));
  ProgramText strings = with_inputs().score("s == \"red\"");
  strings.program.inputs[1].element_type = ElementType::String;
  CHECK_NOTHROW(package::emit(strings.program, {.phase = Phase::Global}));
  CHECK_THAT(error_of([&] { package::emit(strings.program, {.stateless = true}); }),
             ContainsSubstring("is a string"));
}

TEST_CASE("the manifest has the documented fields") {
  const RankProfile profile = small_ranker().profile();
  const std::string json = profile.manifest();
  simdjson::dom::parser parser;
  const simdjson::dom::element manifest = parser.parse(json);
  const auto at = [&](const char* pointer) { return simdjson::minify(manifest.at_pointer(pointer)); };
  CHECK(at("/format_version") == "1");
  CHECK(at("/inputs/0/feature") == R"x("attribute(x)")x");
  CHECK(at("/inputs/0/shape") == "[3]");
  CHECK(at("/constants/0/literal").starts_with(R"("tensor<float>(j[2],k[3]):[[)"));
  CHECK(at("/functions/0/expression") == '"' + profile.functions[0].expression + '"');
  CHECK(at("/functions/0/nodes") == "[]");
  CHECK(at("/outputs/0/shape") == "[]");
  CHECK(at("/score") == R"("m_y")");
  CHECK(at("/properties") == "{}");
  CHECK_THAT(json, ContainsSubstring("tensor<float>(k[3])"));
}

TEST_CASE("reading back takes the text, not what was meant") {
  RankProfile profile = small_ranker().profile();
  CHECK(vespa::print(package::read_back(profile).score) == vespa::print(small_ranker().program.score));
  profile.functions[0].expression = "42";
  CHECK(package::read_back(profile).score.is_number(42));
  profile.functions[0].expression = "missing + 1";
  CHECK_THAT(error_of([&] { package::read_back(profile); }), ContainsSubstring("function m_y"));
}

TEST_CASE("a long chain of nodes is merged into few enough functions") {
  ProgramText text = with_inputs();
  text.weights("w", "tensor<float>(j[6],k[6])").let("h", "t");
  for (int layer = 0; layer < 200; ++layer)
    text.node("h", "rename(reduce(h * w, sum, k), j, k)").node("h", "relu(h)");
  const RankProfile profile = text.output("y", "h").profile();
  CHECK(resolver_depth(profile, "m_y") <= 240);
  CHECK(vespa::print(package::read_back(profile).outputs[0].value) == vespa::print(text.values["h"]));
}

TEST_CASE("a chain that cannot be merged is resolved in stages") {
  ProgramText text = with_inputs();
  text.let("h", "t").output("shallow", "h + 1");
  for (int link = 0; link < 1000; ++link) text.let("h", "h * h");
  const RankProfile profile = text.output("deep", "h").score("reduce(h, sum)").profile();
  CHECK(resolver_depth(profile, "m_deep") <= 110);
  CHECK(resolver_depth(profile, "m_y") <= 110);
  CHECK(expressions_of(profile).at("m_shallow") == "attribute(t) + 1");
}

TEST_CASE("deep and long expressions are cut") {
  ProgramText text = with_inputs();
  SECTION("nested calls") {
    text.let("h", "s");
    for (int level = 0; level < 700; ++level) text.let("h", "sin(h)");
    for (const auto& function : text.score("h").profile().functions)
      CHECK(nesting(function.expression) <= 101);
  }
  SECTION("nested tensor functions") {
    text.let("h", "t");
    for (int level = 0; level < 100; ++level) text.let("h", "map(h, f(a)(sin(a) + a))");
    for (const auto& function : text.output("y", "h").profile().functions)
      CHECK(nesting(function.expression) <= 16);
  }
  SECTION("nested peeks") {
    text.let("h", "s");
    for (int level = 0; level < 7; ++level) text.let("h", "t{k:(h)}");
    CHECK(text.score("h").profile().functions.size() == 3);
  }
  SECTION("a long sum") {
    ir::Expr sum = text.values["s"];
    for (int term = 0; term < 50'000; ++term) sum = sum + text.values["s"] * (term + 2);
    text.values["sum"] = sum;
    for (const auto& function : text.score("sum").profile().functions)
      CHECK(std::ranges::count(function.expression, '+') <= 2048);
  }
}

TEST_CASE("a program that cannot fit is refused, with the limit named") {
  const auto refusal = [](const std::string& start, const std::string& step, int steps,
                          const std::string& end, Phase phase = Phase::First) {
    ProgramText text = with_inputs();
    text.values["j"] = text.program.pool->index("j");
    text.let("h", start);
    for (int level = 0; level < steps; ++level) text.let("h", step);
    return error_of([&] { package::emit(text.score("reduce(" + end + ", sum)").program, {.phase = phase}); });
  };
  CHECK_THAT(refusal("t", "h * h", 300, "h", Phase::Global), ContainsSubstring("feature depth"));
  CHECK_THAT(refusal("s", "sin(h)", 5000, "h", Phase::Global), ContainsSubstring("function chain"));
  CHECK_THAT(refusal("t", "h * h", 100'000, "h"), ContainsSubstring("function chain"));
  CHECK_THAT(refusal("j", "sin(h)", 600, "tensor(j[2])(h)"), ContainsSubstring("nesting in one expression"));
  CHECK_THAT(refusal("j", "h * h", 60, "tensor(j[2])(h)"), ContainsSubstring("size of expressions"));
  CHECK_THAT(refusal("j", "t{k:(h)}", 4, "tensor(j[2])(h)"), ContainsSubstring("braces"));
  CHECK_THAT(refusal("j", "t{k:(h)}", 40, "tensor(j[2])(h)"), ContainsSubstring("nested tensor functions"));
  CHECK_THAT(refusal("t", "h", 0, "t * tensor(a[100000],b[100000])(1)"), ContainsSubstring("cells"));
}

}  // namespace
}  // namespace onnx2expr::testing
