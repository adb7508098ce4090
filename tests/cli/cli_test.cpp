#include "cli/shell.hpp"
#include "onnx/load/file.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("compile prints the profile, and says on standard error how well it matches") {
  const Shell shell;
  const std::string profile =
      shell.expect("compile m.onnx", 0, {"verified against ONNX Runtime", " documents: "});
  check_mentions(profile, {"rank-profile m", "first-phase", "attribute(x)"});
  CHECK(shell.expect("m.onnx", 0) == profile);
  const Outcome quiet = shell.run("--no-verify m.onnx");
  CHECK(quiet.out == profile);
  CHECK(!quiet.err.contains("verified"));
}

TEST_CASE("Each model and profile option reaches the profile") {
  const Shell shell;
  shell.write_model("tile.onnx", "g (float[n] x, int64[1] r) => (y) { [repeat] t = Tile(x, r) y = Relu(t) }");
  shell.write_model(
      "bag.onnx",
      "g (int64[1,n] x) => (y) <float[2] t = {1, 3}> { rows = Gather(t, x) y = ReduceSum(rows) }");
  shell.write("features.txt",
              "\xEF\xBB\xBF"
              "bm25(title)\r\n\r\n distance(field,v)\r\n");
  shell.write("r.pb", load::serialize("r", int64s({1}, {4})));
  const std::map<std::string, std::string_view> cases{
      {"m.onnx --name net", "rank-profile net"},
      {"m.onnx --input 'x=query(q)'", "query(q) tensor<float>(d0[1],d1[2])"},
      {"m.onnx --input 'x=query(q):tensor<bfloat16>(v[2])'", "query(q) tensor<bfloat16>(v[2])"},
      {"bag.onnx --input 'x=attribute(a):array'", "tensorFromLabelsWithOffset(attribute(a)"},
      {"bag.onnx --input 'x=attribute(a):weightedset<int>'", "tensorFromWeightedSet(attribute(a)"},
      {"m.onnx --features x=@features.txt", "distance(field,v)"},
      {"m.onnx --features 'x=closeness(field,v),bm25(title)'", "closeness(field,v)"},
      {"m.onnx --phase second --rerank-count 50", "rerank-count: 50"},
      {"m.onnx --phase global", "global-phase"},
      {"m.onnx --stateless", "model m {"},
      {"m.onnx --inherits a,b", "inherits a, b"},
      {"tile.onnx --dim n=3 --pin r=2 -O0", "d0[6]"},
      {"tile.onnx --shape x=3 --pin r=@r.pb -O0", "d0[12]"},
      {"tile.onnx --shape x=3 --pin r=2", "rank-profile tile_functions"},
      {"tile.onnx --shape x=3 --pin r=2 --score y:4 --match-feature repeat", "match-features"},
  };
  for (const auto& [arguments, part] : cases) check_mentions(shell.expect("compile " + arguments, 0), {part});
  shell.expect("compile tile.onnx --shape x=3 --pin r=2", 0, {"--score 'y:"});
  shell.expect("compile m.onnx --manifest m.json", 0);
  check_mentions(shell.read("m.json"), {R"("score": "m_score")"});
}

TEST_CASE("eval scores a profile of an application that holds no model") {
  const Shell shell;
  shell.write("app/schemas/item.sd", R"(schema item {
  document item {
    field n type int { indexing: attribute }
  }
  rank-profile mine {
    first-phase { expression: attribute(n) * query(n) }
    second-phase { expression: firstPhase + 1 }
  }
})");
  shell.write("feed.jsonl", R"({"put": "id:a:item::1", "fields": {"n": 3}})");
  const std::string eval = "eval app --name item.mine --data feed.jsonl --query n=2";
  CHECK(shell.expect(eval, 0) == "id,score\nid:a:item::1,7\n");
  CHECK(shell.expect(eval + " --phase first", 0) == "id,score\nid:a:item::1,6\n");
  shell.expect(eval + " --save saved", 1, {"no outputs"});
  shell.expect(eval + " --format csv -o app/schemas/item.sd", 2, {"item.sd"});
}

TEST_CASE("eval scores with a written package, in each format") {
  const Shell shell;
  check_mentions(shell.expect("compile m.onnx -o app --constants tbf", 0, {"wrote app/schemas/"}),
                 {"\"put\"", "ranking.profile"});
  CHECK(shell.expect("eval app --data rows.csv", 0) == "score\n12\n-inf\n");
  CHECK(shell.expect("eval app --data rows.csv --id doc --outputs --threads 1", 0) ==
        "id,score,y\n\"a,\"\"1\",12,12\nb,-inf,nan\n");
  CHECK(shell.expect("eval app --data rows.csv --id doc --format jsonl", 0) ==
        "{\"id\":\"a,\\\"1\",\"score\":12}\n{\"id\":\"b\",\"score\":null}\n");
  CHECK(shell.run("eval app --data /dev/stdin", "cat rows.csv |").out == "score\n12\n-inf\n");

  shell.write("set/input_0.pb", load::serialize("x", floats({3, 2}, {1, 2, 3, 4, 5, 6})));
  shell.expect("eval app --data set --save saved -o scores.npy", 0);
  CHECK(load::read_tensor_file(shell.path("saved/output_0.pb")) == floats({3, 1}, {12, 34, 56}));
  const std::string array = shell.read("scores.npy");
  check_mentions(array.substr(0, 128), {"'descr': '<f8'", "'shape': (3,)"});
  const std::vector<double> scores{12, 34, 56};
  CHECK(array.substr(128) == std::string(reinterpret_cast<const char*>(scores.data()), 24));
}

TEST_CASE("eval says how to choose columns, and takes the choice") {
  const Shell shell;
  shell.expect("compile m.onnx -o app", 0);
  shell.write("two.csv", "price,age,label_1,label_2\n1,2,3,4\n");
  shell.write("bare.csv", "1,2\n3,4\n");
  shell.write("names.txt", "age\nprice\n");
  shell.expect("eval app --data two.csv", 1, {"--columns 'x=price..age' or --columns 'x=label_1..label_2'"});
  CHECK(shell.expect("eval app --data two.csv --columns x=price..age", 0) == "score\n12\n");
  CHECK(shell.expect("eval app --data two.csv --columns x=label_2,price", 0) == "score\n41\n");
  CHECK(shell.expect("eval app --data two.csv --columns x=@names.txt", 0) == "score\n21\n");
  CHECK(shell.run("eval app --data two.csv --columns x=@names.txt --format csv -o names.txt").status != 0);
  CHECK(shell.read("names.txt") == "age\nprice\n");
  shell.expect("eval app --data bare.csv", 1, {"--no-header"});
  CHECK(shell.expect("eval app --data bare.csv --no-header", 0) == "score\n12\n34\n");
}

TEST_CASE("Ids and names stay text in CSV, in JSON and on the terminal") {
  const Shell shell;
  shell.write_model("odd.onnx", "g (float[1,1] x) => (\"=y\x1b\xff\") { \"=y\x1b\xff\" = Neg(x) }");
  shell.expect("compile odd.onnx -o app", 0);
  shell.write("ids.csv", "doc,x\n=1+1,1\n-5,1\n-5+A1,1\n@a,1\na;=b,1\n\x1b[2J,1\n\xc2\x9b\xe9,1\n");
  const std::string eval = "eval app --data ids.csv --id doc ";
  CHECK(shell.expect(eval, 0) ==
        "id,score\n'=1+1,-1\n-5,-1\n'-5+A1,-1\n'@a,-1\n\"a;=b\",-1\n\\x1b[2J,-1\n\\u009b\\xe9,-1\n");
  CHECK(shell.expect(eval + "--outputs", 0).starts_with("id,score,'=y\\x1b\\xff\n"));
  shell.expect(eval + "-o scores.csv", 0);
  CHECK(shell.read("scores.csv").ends_with("\n\xc2\x9b\xe9,-1\n"));
  shell.expect(eval + "--outputs -o scores.jsonl", 0);
  check_mentions(shell.read("scores.jsonl"),
                 {R"({"id":"=1+1",)", R"("\u001b[2J")", R"("\u009b\\xe9")", R"("=y\u001b\\xff":)"});

  shell.write("two.csv", "x\n1\n2\n");
  check_mentions(shell.expect("verify odd.onnx --data two.csv", 0), {"=y\\x1b\\xff"});
  check_mentions(shell.expect("verify odd.onnx --data two.csv --json", 0), {R"("=y\u001b\\xff")"});
  shell.expect("eval app --data two.csv --id '\xc2\x9b\xe9'", 1, {"\\u009b\\xe9"});
}

TEST_CASE("eval -e evaluates one expression") {
  const Shell shell;
  CHECK(shell.expect("eval -e '1 + 2 * 3'", 0) == "7\n");
  CHECK(shell.expect("eval -e 'query(q) * 2' --let 'query(q)=tensor<float>(x[2],y[1]):[[0.1],[2]]'", 0) ==
        "tensor<float>(x[2],y[1]):[[0.2],[4]]\n");
  CHECK(shell.expect("eval -e 'tensor(k{},x[2]):{\"a b\":[1,2]} * tensor(j{}):{7:2}'", 0) ==
        "tensor(j{},k{},x[2]):{{j:7,k:\"a b\"}:[2,4]}\n");
  CHECK(shell.expect("eval -e '0 / 0'", 0) == "nan\n");
  shell.expect("eval -e 'ghost + 1'", 1, {"ghost"});
  shell.expect("eval -e a --let a=a", 1, {"defined by itself"});
}

TEST_CASE("verify reports on standard output, and exits 1 on a mismatch") {
  const Shell shell;
  shell.write("scored.csv", "x_0,x_1,good,bad\n1,2,12,12\n3,4,34,35\n");
  check_mentions(shell.expect("verify m.onnx --seed 3 --phase global", 0), {"verified", "rank order: 100%"});
  check_mentions(shell.expect("verify m.onnx --data scored.csv --expect good --json", 0),
                 {R"("verdict": "verified")", R"("documents": 2)"});
  check_mentions(shell.expect("verify m.onnx --data scored.csv --expect bad", 1),
                 {"scored.csv line 3", "the export or an option is at fault"});
}

TEST_CASE("A failure changes no file") {
  const Shell shell;
  // ONNX and ONNX Runtime disagree on which of two equal keys counts.
  shell.write_model("disputed.onnx",
                    R"(<ir_version: 10, opset_import: ["ai.onnx.ml": 4]> g (int64[4] x) => (y) {
    y = ai.onnx.ml.LabelEncoder <keys_int64s = [1, 1], values_floats = [5.0, 6.0]> (x) })");
  shell.write("bad.csv", "x_0,x_1\n1,2\n1,?\n");
  shell.write("scores.csv", "earlier");
  shell.expect("compile m.onnx -o app", 0);
  const std::ptrdiff_t entries = shell.entries();

  CHECK(shell.expect("compile disputed.onnx -o other --manifest m.json", 1, {"mismatch"}) == "");
  shell.expect("eval app --data bad.csv -o scores.csv --save saved", 1, {"bad.csv: line 3, column 2"});
  CHECK(shell.run("eval app --data rows.csv -o scores.csv", "ulimit -f 0;").status == 1);
  shell.expect("eval app --data rows.csv -o ./rows.csv", 2, {"would replace an input"});
  shell.expect("compile m.onnx --manifest m.onnx", 2, {"would replace an input"});
  shell.expect("compile m.onnx >/dev/full", 1, {"cannot write to standard output"});
  CHECK(shell.read("scores.csv") == "earlier");
  CHECK(shell.entries() == entries);
}

TEST_CASE("A refusal exits 1, and names the file and the cause") {
  const Shell shell;
  shell.write("empty.onnx", "");
  shell.write_model("random.onnx", "g (float[2] x) => (y) { [\"no\x1b[2Jise\"] y = RandomNormalLike(x) }");
  shell.expect("gone.onnx", 1, {"error: gone.onnx", "No such file"});
  shell.expect("empty.onnx", 1, {"empty.onnx", "empty"});
  shell.expect("random.onnx", 1, {"random.onnx", "no\\x1b[2Jise", "RandomNormalLike"});
  shell.expect("m.onnx --score z", 1, {"'y'"});
  shell.expect("m.onnx --features x=@gone.txt", 1, {"gone.txt"});
  shell.expect("eval gone --data rows.csv", 1, {"gone"});
}

TEST_CASE("Wrong usage exits 2, with a suggestion where there is one") {
  const Shell shell;
  const std::map<std::string, std::string_view> cases{
      {"", "expected a command"},
      {"compiel m.onnx", "did you mean 'compile'?"},
      {"--verison", "did you mean '--version'?"},
      {"compile m.onnx --shpae x=1,2", "did you mean '--shape'?"},
      {"compile m.onnx other.onnx", "unexpected argument 'other.onnx'"},
      {"compile", "required"},
      {"compile m.onnx --dim batch", "NAME=N"},
      {"compile m.onnx --dim batch=one", "'one'"},
      {"compile m.onnx --dim batch=1 --dim batch=2", "twice"},
      {"compile m.onnx --phase third", "third"},
      {"compile m.onnx --schema item", "--output"},
      {"compile m.onnx -o ''", "empty"},
      {"verify m.onnx --expect score", "--data"},
      {"eval", "needs a package"},
      {"eval m.onnx --data rows.csv", "not a model"},
      {"eval app --data rows.csv -o scores.xlsx", ".xlsx"},
  };
  for (const auto& [arguments, part] : cases) CHECK(shell.expect(arguments, 2, {part}) == "");
  CHECK(!shell.run("explain m.onnx --stateless").err.contains("did you mean"));
}

TEST_CASE("Help, the version and the operators go to standard output") {
  const Shell shell;
  for (const std::string command : {"compile", "verify", "eval", "explain", "ops"}) {
    check_mentions(shell.expect("--help", 0), {command});
    check_mentions(shell.expect(command + " --help", 0), {"EXAMPLES:\n  onnx2expr " + command});
  }
  CHECK(shell.expect("--version", 0).starts_with("onnx2expr 0."));
  check_mentions(shell.expect("ops", 0), {"GatherND", "refused: "});
}

TEST_CASE("explain tells the query's work from the document's, and keeps names as text") {
  const Shell shell;
  shell.write_model("pair.onnx", R"(g (float[1,8] q, float[1,8] d) => (y) {
    ["<script>"] h = Tanh(q)
    p = Mul(h, d)
    y = ReduceSum(p)
  })");
  const std::string table = shell.expect("explain pair.onnx --input 'q=query(q)' --html cost.html", 0);
  check_mentions(table, {"per query", "per document", "DenseDotProduct", "\"<script>\"", "through onnx()",
                         "Constants: 0"});
  CHECK(!table.contains("Fired"));
  check_mentions(shell.expect("explain pair.onnx --rules", 0), {"Fired", "canonical form", "squeeze"});
  check_mentions(shell.expect("explain pair.onnx --rules -O0", 0), {"No rule fired"});
  const std::string page = shell.read("cost.html");
  check_mentions(page, {"<svg", "pair_score", "&#60;script&#62;"});
  CHECK(!page.contains("<script"));
  CHECK(!page.contains("http"));
}

TEST_CASE("compile says when onnx() is likely to be faster, and only then") {
  const Shell shell;
  shell.write_model("bag.onnx", "g (float[50,64] table, int64[200] ids) => (y) { y = Gather(table, ids) }");
  shell.expect("compile bag.onnx", 0, {"each part runs where it is faster"});
  CHECK(!shell.run("compile m.onnx").err.contains("onnx()"));
}

}  // namespace
}  // namespace onnx2expr::testing
