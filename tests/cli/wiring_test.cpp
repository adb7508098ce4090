// How a model is wired into an application: its score, its phase, and what a later run keeps of both.
#include <catch2/generators/catch_generators.hpp>
#include <sstream>

#include "cli/shell.hpp"
#include "io/checksum.hpp"
#include "onnx/load/file.hpp"
#include "support/ml_models.hpp"

namespace onnx2expr::testing {
namespace {

/// For x = [a, b]: ctr = a + 1, `/head/cvr` = 2b, both = [a, b].
constexpr const char* kHeads = R"(g (float[1,2] x) => (ctr, "/head/cvr", both, sigmoid)
  <float[2,1] first = {1, 0}, float[2,1] second = {0, 2}, float one = {1}> {
    a = MatMul(x, first) ctr = Add(a, one) "/head/cvr" = MatMul(x, second) both = Identity(x)
    sigmoid = Neg(a) })";

constexpr const char* kClassifier = R"(g (float[1,2] x) => (label, classes) {
  label, scores = ai.onnx.ml.LinearClassifier <coefficients = [1.0, 0.0, 0.0, 1.0, 1.0, 1.0],
    intercepts = [0.0, 0.0, 0.0], classlabels_strings = ["good", "very good", "so-so"]> (x)
  classes = ai.onnx.ml.ZipMap <classlabels_strings = ["good", "very good", "so-so"]> (scores) })";

/// Scores `weight` * x . user.
std::string two_towers(int weight, const std::string& user = "user") {
  return text(R"(g (float[1,2] x, float[1,2] {1}) => (y) <float w = {{{0}}}> {{
    p = Mul(x, {1}) hidden = Mul(p, w) y = ReduceSum(hidden) }})",
              weight, user);
}

constexpr const char* kProduct = R"(schema product {
    document product {
        field x type tensor<float>(d0[1],d1[2]) { indexing: attribute }
    }
    rank-profile base {
        first-phase { expression: 1 }
    }
}
)";

/// The score of x = [3, 5].
std::string score_in(const Shell& shell, const std::string& arguments) {
  shell.write("one.csv", "x_0,x_1\n3,5\n");
  const std::string table = shell.expect("eval --data one.csv " + arguments, 0);
  return table.size() < 7 ? table : table.substr(6, table.size() - 7);
}

TEST_CASE("--score takes an expression over outputs, cells and classes", "[wiring]") {
  const auto [model, score, expected] = GENERATE(table<const char*, std::string, std::string>({
      {kHeads, "ctr * /head/cvr", "40"},
      {kHeads, "/head/cvr/ctr", "2.5"},
      {kHeads, "both:1 * 2 - both:0", "7"},
      {kHeads, "if(ctr==4, reduce(both, max), 0) + reduce(both * both, sum)", "39"},
      {kHeads, "sigmoid(sigmoid + 3) + 0 * ctr + both:0", "3.5"},
      {kHeads, "-ctr", "-4"},
      {kHeads, "/head/cvr", "10"},
      {kHeads, "/head/cvr:0", "10"},
      {kClassifier, "classes=very good", "5"},
      {kClassifier, "classes=very good * 10 + classes=good-classes=so-so", "45"},
  }));
  const Shell shell;
  shell.write_model("m.onnx", model);
  shell.expect(text("compile m.onnx -o app --score '{}'", score), 0, {"verified"});
  CHECK(score_in(shell, "app") == expected);
}

TEST_CASE("A score's expression is checked against ONNX Runtime's outputs and expected scores", "[wiring]") {
  const Shell shell;
  shell.write_model("m.onnx", kHeads);
  shell.write("rows.csv", "x_0,x_1,product,sum\n3,5,40,14\n1,1,4,4\n");
  const std::string verify = "verify m.onnx --score 'ctr * /head/cvr' --data rows.csv --expect ";
  check_mentions(shell.expect(verify + "product", 0), {"verified", "score"});
  shell.expect(verify + "sum", 1);
}

TEST_CASE("A score that is no expression over the outputs is refused, with the choices", "[wiring]") {
  const Shell shell;
  shell.write_model("m.onnx", kHeads);
  shell.expect("m.onnx --score 'ctr * ctrr'", 1, {"'ctrr' is no output", "did you mean 'ctr'"});
  shell.expect("m.onnx --score 'ctr * attribute(price)'", 1, {"attribute(price)", "--functions-only"});
  shell.expect("m.onnx --score 'ctr * both'", 1, {"one number", "'both:1'"});
  shell.expect("m.onnx --score 'ctr * both:2'", 1, {"does not name one cell"});
  shell.expect("m.onnx --score 'both:1 * (ctr'", 1, {"column 14"});
  shell.write_model("c.onnx", kClassifier);
  shell.expect("c.onnx --score 'classes=good * label'", 1, {"holds no number"});
  shell.write_model("n.onnx", R"(g (float[1] x) => (y, "2") { y = Neg(x) "2" = Exp(x) })");
  shell.expect("n.onnx --score 'y * 2'", 1, {"also an output's name"});
  shell.expect("n.onnx --score 'y * 2:0 + 2e0'", 0, {"verified"});
  shell.write_model("u.onnx", "g (float[2] x) => (y, z) { y = ReduceSum(x) z = NonZero(x) }");
  shell.expect("u.onnx --score 'y + z:0'", 1, {"needs output 'z'", "depends on the data"});
  shell.expect("u.onnx --score 'y * y'", 0, {"left out"});
}

TEST_CASE("--functions-only writes the score as a function, and no phase", "[wiring]") {
  const Shell shell;
  shell.write_model("m.onnx", kHeads);
  shell.expect("compile m.onnx -o app --score 'ctr * /head/cvr' --functions-only", 0, {"verified"});
  const std::string profile = shell.read("app/schemas/m/m_functions.profile");
  CHECK(profile.contains("function m_score()"));
  CHECK(!profile.contains("-phase"));
  CHECK(score_in(shell, "app") == "40");
  shell.expect("m.onnx --functions-only --phase global", 0);
  shell.expect("m.onnx --score ctr --functions-only --phase second --rerank-count 5", 1, {"no phase"});
}

class Wired : public Shell {
 public:
  Wired() {
    write("app/schemas/product.sd", kProduct);
    write("app/services.xml", "<services/>");
    write_model("m.onnx", two_towers(1));
    expect(
        "compile m.onnx -o app --schema product --input 'user=query(u)' --phase second --rerank-count 50 "
        "--inherits base --match-feature hidden --score 'y + 1' --constants tbf",
        0);
  }
  std::string profile() const { return read("app/schemas/product/m.profile"); }
  std::string score() const { return score_in(*this, "app --query 'query(u)=1,1'"); }
};

TEST_CASE("A retrained model goes in with one short command, and keeps its wiring", "[wiring]") {
  const std::string command =
      GENERATE("compile -o app", "compile m.onnx -o app", "compile copy/m2.onnx -o app --name m");
  const Wired shell;
  const std::string manifest = shell.read("app/onnx2expr/product/m.json");
  check_mentions(manifest, {R"("file": "../m.onnx")", R"("checksum")", R"("score": "y + 1")"});
  shell.expect("compile -o app", 0);
  CHECK(shell.read("app/onnx2expr/product/m.json") == manifest);

  shell.write_model("m.onnx", two_towers(10));
  shell.write_model("copy/m2.onnx", two_towers(10));
  shell.expect(command, 0, {"kept from the last compile", "`--phase second`", "`--input user=query(u)`"});
  CHECK(shell.score() == "81");
  check_mentions(shell.profile(), {"inherits base", "second-phase", "rerank-count: 50", "m_hidden"});
  CHECK(!shell.read("app/onnx2expr/product/m.json").contains(manifest.substr(manifest.find("checksum"), 30)));
}

TEST_CASE("A rerun changes the wiring only when told to, and says so", "[wiring]") {
  const Wired shell;
  shell.expect("compile -o app --rerank-count 7", 0, {"`--rerank-count 7` replaces `--rerank-count 50`"});
  CHECK(shell.profile().contains("second-phase"));
  shell.expect("compile -o app --phase first --forget match-feature", 0,
               {"`--phase first` replaces `--phase second`", "`--match-feature hidden` is dropped"});
  CHECK(!shell.profile().contains("second-phase"));
  CHECK(!shell.profile().contains("match-features"));
  CHECK(shell.score() == "9");

  shell.expect("compile -o app --forget phse", 1, {"did you mean 'phase'"});
  shell.expect("compile -o app --forget all", 1, {"lacks fields", "field user"});
  shell.expect("compile -o app --forget all --input 'user=query(u)'", 0, {"is dropped"});
  CHECK(!shell.profile().contains("inherits"));
}

TEST_CASE("A retrained model that no longer fits its wiring is refused", "[wiring]") {
  const Wired shell;
  const std::string before = shell.profile();
  shell.write_model("m.onnx", two_towers(2, "user_vector"));
  shell.expect("compile -o app", 1, {"bound 'user'", "new 'user_vector'"});
  shell.write_model("m.onnx", "g (float[1,2] x) => (y) { y = ReduceSum(x) }");
  shell.expect("compile -o app", 1, {"no such node", "`--match-feature hidden`", "--forget"});
  CHECK(shell.profile() == before);
  shell.write_model("m.onnx", two_towers(2, "user_vector"));
  shell.expect("compile -o app --input 'user_vector=query(u)'", 0, {"`--input user=query(u)` is dropped"});
  CHECK(shell.score() == "17");
}

TEST_CASE("Sizes, pins and columns are recorded, and all of a package's models compile again", "[wiring]") {
  const Shell shell;
  shell.write_model("p.onnx", R"(g (float[1,n] x, int64[1] k, float[m] big) => (y) {
    f = Cast <to = 1> (k) s = ReduceSum <keepdims = 0> (big) t = ReduceSum(x) p = Mul(t, f) y = Add(p, s) })");
  shell.expect(
      "compile p.onnx -o app --dim n=2 --pin k=3 --shape big=2 --pin big=0.5,1 --name p "
      "--features 'x=attribute(a),attribute(b)'",
      0);
  shell.expect("compile m.onnx -o app", 0);
  shell.expect("compile m.onnx -o app --name served --stateless", 0);
  const std::string manifest = shell.read("app/onnx2expr/p/p.json");
  fs::create_directory(shell.path("moved"));
  for (const char* name : {"app", "m.onnx", "p.onnx"})
    fs::rename(shell.path(name), shell.path("moved/") + name);
  shell.expect("compile -o moved/app", 0, {"m.profile", "p.profile", "served.model"});
  CHECK(shell.read("moved/app/onnx2expr/p/p.json") == manifest);

  shell.write("big.pb", load::serialize("big", floats({5000}, std::vector<double>(5000, 1))));
  shell.expect("compile -o moved/app --name p --shape big=5000 --pin big=@big.pb", 0);
  shell.expect("compile -o moved/app --name p", 1, {"'big'", "--pin again"});
  shell.expect("compile -o moved/app --name other", 2, {"no such model"});
}

TEST_CASE("A manifest with no record of options still gives its phase and its bindings", "[wiring]") {
  const Wired shell;
  const std::string file = "app/onnx2expr/product/m.json";
  std::string manifest = shell.read(file);
  shell.write(file, manifest.erase(manifest.find(",\n \"source\"")) + "\n}\n");
  const std::string ledger = "app/onnx2expr/product/m.files";
  shell.write(ledger, text("{}  onnx2expr/product/m.json\n{}",
                           io::checksum_of(io::content_of(shell.read(file))), shell.read(ledger)));
  shell.expect("compile -o app", 1, {"does not record a file"});
  shell.expect("compile m.onnx -o app", 0, {"`--phase second`", "`--input user=query(u)`", "recorded no"});
  CHECK(shell.score() == "8");
  check_mentions(shell.profile(), {"inherits base", "second-phase", "rerank-count: 50"});
}

TEST_CASE("The samples are short, name only fields that can be fed, and are scored", "[wiring]") {
  const Shell shell;
  shell.write("app/schemas/item.sd", R"(schema item {
    document item {
      field v type tensor<float>(x[384]) { indexing: attribute }
      field n type int { indexing: attribute }
    }
    field twice type int { indexing: input n * 2 | attribute }
  })");
  shell.write_model("m.onnx", R"(g (float[384] v, float[384] q, float[1] k) => (y) {
    p = MatMul(v, q) y = Add(p, k) })");
  const std::string compile = "compile m.onnx -o app --schema item --input 'q=query(q)' ";
  const std::string with_computed = shell.expect(compile + "--input 'k=attribute(twice)'", 0);
  CHECK(!with_computed.contains("twice"));
  CHECK(with_computed.size() < 400);

  std::istringstream samples(shell.expect(compile + "--input 'k=attribute(n)'", 0));
  for (const char* file : {"title", "feed.jsonl", "title", "query.json"}) {
    std::string line;
    std::getline(samples, line);
    shell.write(file, line);
  }
  CHECK(shell.expect("eval app --data feed.jsonl --query @query.json", 0).ends_with(",2\n"));
}

TEST_CASE("explain takes a package, and leads with the total and the costliest parts", "[wiring]") {
  const Shell shell;
  shell.write_model("m.onnx", R"(g (float[64,64] x, float[64,64] q) => (y) {
    heavy = MatMul(x, x) asked = Exp(q) light = Mul(heavy, asked) y = ReduceSum(light) })");
  shell.expect("compile m.onnx -o app -O0 --input 'q=query(q)'", 0);
  shell.expect("compile m.onnx -o app --name other", 0);
  const std::string of_model = shell.expect("explain m.onnx -O0 --input 'q=query(q)' --phase second", 0);
  const std::string of_package = shell.expect("explain app --schema m", 0);
  REQUIRE(of_package.starts_with("Estimated for each document: "));
  CHECK(of_model.starts_with(of_package.substr(0, of_package.find('\n')) + ", against"));
  const std::string costliest = of_package.substr(of_package.find("Costliest"));
  CHECK(costliest.find("m_heavy") < costliest.find("m_light"));
  CHECK(costliest.find("m_light") < costliest.find("m_asked"));
  CHECK(shell.expect("explain app --name m.m", 0) == of_package);
  shell.expect("explain app", 1, {"several models"});
  shell.expect("explain app --name m --score y", 2, {"as it was compiled"});
}

TEST_CASE("explain takes a profile of the user's, by its last phase or a chosen one", "[wiring]") {
  const Wired shell;
  shell.write("app/schemas/product/mine.profile", R"(rank-profile mine inherits m {
    function boost() { expression: reduce(exp(query(u)), sum) }
    first-phase { expression: reduce(attribute(x), sum) }
    second-phase { expression: m_score * boost }
  })");
  const std::string last = shell.expect("explain app --name product.mine", 0);
  check_mentions(last, {"m_score", "second-phase", "\nboost"});
  CHECK(last.substr(last.find("\nboost"), 50).contains("per query"));
  const std::string first = shell.expect("explain app --schema product --name mine --phase first", 0);
  CHECK(first.contains("first-phase"));
  CHECK(!first.contains("m_score"));
}

TEST_CASE("With --match-inputs, a saved result is scored and verified as it is", "[wiring]") {
  const Shell shell;
  shell.write_model("m.onnx", two_towers(1));
  shell.expect(
      "compile m.onnx -o app --match-inputs --input 'user=query(u)' --features 'x=bm25(t),1 + attribute(n)'",
      0);
  const std::string profile = shell.read("app/schemas/m/m.profile");
  check_mentions(profile.substr(profile.find("match-features")), {"bm25(t)", "query(u)", "m_x_1"});
  const auto hit = [](int relevance, int text_score) {
    return text(
        R"json({{"id": "id:n:m::{0}", "relevance": {0}, "fields": {{"matchfeatures": {{"bm25(t)": {1}, "m_x_1": 2,
      "query(u)": {{"type": "tensor<float>(d0[1],d1[2])", "values": [[10, 1]]}}}}}}}})json",
        relevance, text_score);
  };
  const auto save = [&](int second_relevance) {
    shell.write("result.json",
                text(R"({{"root": {{"children": [{}, {}]}}}})", hit(42, 4), hit(second_relevance, 3)));
  };
  save(32);
  CHECK(shell.expect("eval app --data result.json", 0) == "id,score\nid:n:m::42,42\nid:n:m::32,32\n");
  const std::string verify = "verify app --data result.json --expect relevance";
  check_mentions(shell.expect(verify, 0), {"verified", "ONNX Runtime"});
  save(33);
  shell.expect(verify, 1);
}

TEST_CASE("A string that a hit returns as its hash is verified too", "[wiring]") {
  const Shell shell;
  shell.write_model("m.onnx", R"(g (string[1] c) => (y) { y = ai.onnx.ml.LabelEncoder
    <keys_strings = ["red", "blue"], values_floats = [1.0, 2.0], default_float = 7.0> (c) })");
  shell.expect("compile m.onnx -o app --match-inputs", 0);
  const auto hit = [&](const std::string& category, int relevance) {
    return text(R"json({{"relevance": {}, "fields": {{"matchfeatures": {{"attribute(c)": {}}}}}}})json",
                relevance, shell.expect(text("eval -e '\"{}\"'", category), 0));
  };
  for (const auto& [relevance, status] : {std::pair(2, 0), std::pair(1, 1)}) {
    shell.write("result.json",
                text(R"({{"root": {{"children": [{}, {}]}}}})", hit("blue", relevance), hit("green", 7)));
    check_mentions(shell.expect("verify app --data result.json --expect relevance", status),
                   {"ONNX Runtime"});
  }
}

TEST_CASE("verify compares a package's own text with the file that it came from", "[wiring]") {
  const Wired shell;
  shell.expect("verify app", 0);
  const std::string written = shell.profile();
  std::string edited = written;
  shell.write("app/schemas/product/m.profile",
              edited.replace(edited.rfind("expression: m_"), 14, "expression: 2 * m_"));
  check_mentions(shell.expect("verify app", 1), {"score"});
  shell.write("app/schemas/product/m.profile", written);
  shell.write_model("m.onnx", two_towers(3));
  shell.expect("verify app", 1, {"m.onnx has changed"});
}

TEST_CASE("A name that is added later, and would change the model's scores, is found", "[wiring]") {
  const std::string addition = GENERATE("constants { d1: 0 }", "function tanh(v) { expression: v }");
  const Shell shell;
  shell.write_model("m.onnx",
                    R"(g (float[1,2] x) => (y) <int64[2] r = {1, 3}, float[1,6] w = {1, 2, 3, 4, 5, 6}> {
    t = Tile(x, r) h = Tanh(t) p = Mul(h, w) y = ReduceSum(p) })");
  shell.expect("compile m.onnx -o app -O0", 0);
  shell.write("app/schemas/m/mine.profile", "rank-profile mine inherits m {\n constants { boost: 2 }\n}");
  shell.expect("eval app --data rows.csv", 0);
  shell.write("app/schemas/m/mine.profile", text("rank-profile mine inherits m {{\n {}\n}}", addition));
  for (const char* command :
       {"eval app --data rows.csv", "eval app --name mine --data rows.csv", "compile -o app -O0"})
    shell.expect(command, 1, {"Rename yours"});
}

TEST_CASE("A forest that is added later beside FastForest is found, and a rerun makes it safe", "[wiring]") {
  const Shell shell;
  const RandomTrees trees{.trees = 60};
  shell.write("f.onnx", trees.make().regressor(trees.input_type()));
  shell.expect("compile f.onnx -o app --no-verify", 0);
  REQUIRE(shell.read("app/schemas/f/f.profile").contains("use_fast_forest"));
  shell.write("app/schemas/f/mine.profile", R"(rank-profile mine inherits f {
    second-phase { expression: if(now < 1700000001, 1, 2) + if(now < 1700000002, 3, 4) }
  })");
  shell.expect("explain app", 0, {"'mine' may hold a forest"});
  shell.expect("explain app --name mine", 0, {"'mine' may hold a forest"});
  shell.expect("compile -o app --name f.f --no-verify", 0, {"FastForest is left off"});
  CHECK(!shell.run("explain app").err.contains("forest"));
}

}  // namespace
}  // namespace onnx2expr::testing
