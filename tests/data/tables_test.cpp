#include <cmath>
#include <ranges>

#include "data/reading.hpp"
#include "io/data/data.hpp"

namespace onnx2expr::testing {
namespace {

/// Scores its one input as the number with those four digits.
Program four_digits() {
  return compile_bytes(
      model_from_text(
          "g (float[1,4] input) => (y) <float[4,1] w = {1000, 100, 10, 1}> { y = MatMul(input, w) }"),
      {.verify = false});
}

/// One row, in which the columns hold 1, 2, 3 and so on: in a file, and in memory.
struct CountingRow {
  explicit CountingRow(const std::string& header) {
    std::string row;
    for (const auto name : std::views::split(header, ',')) {
      const auto value = static_cast<double>(table.columns.size() + 1);
      table.columns.push_back(
          {std::string(name.begin(), name.end()), [value] { return floats({1}, {value}); }});
      row += text("{}{}", row.empty() ? "" : ",", value);
    }
    file = header + "\n" + row + "\n";
  }

  void check_score(const Program& program, double score, const DataOptions& options = {}) const {
    CAPTURE(file);
    CHECK(Reading(program, "t.csv", file, options).scores() == Scores{score});
    CHECK(program.evaluate_table(table, options).scores.to_doubles() == Scores{score});
  }
  void check_refused(const Program& program, std::initializer_list<std::string_view> parts,
                     const DataOptions& options = {}) const {
    CAPTURE(file);
    Reading(program, "t.csv", file, options).check_refused(parts);
    check_error([&] { program.evaluate_table(table, options); }, ErrorKind::BadData, parts);
  }

  std::string file;
  Table table{.rows = 1};
};

TEST_CASE("A table gives the same scores however it was saved") {
  const Program program = digits();
  for (const std::string_view table : {
           "x_0,x_1,x_2,k\n1,2,3,7\n4,5,6,8\n",
           "x_0\tx_1\tx_2\tk\n1\t2\t3\t7\n4\t5\t6\t8",
           "x_0;x_1;x_2;k\r\n1;2;3;7\r\n4;5;6;8\r\n",
           "x_0,x_1,x_2,k\r1,2,3,7\r4,5,6,8\r",
           "\xEF\xBB\xBFX[0], X[1], X[2], K\n1, 2, 3, 7\n4, 5, 6, 8\n",
           "Features, March,,\n\nsep=,\nx0,x1,x2,k,\n\n1,2,3,7,\n\n4,5,6,8\n,,,,\n\n",
           "\"k\",\"note\",\"x_2\",\"x_1\",\"x_0\"\n\"7.0\",\"a, \"\"b\"\"\nc\",3e0,+2,1.\n8,5\" "
           "disk,6,5,4\n",
           ",label,f2,f0,f1,k\n0,9,3,1,2,7\n1,9,6,4,5,8\n",
           "x_1,x_2,x_3,k,a,b,c\n1,2,3,7,0,0,0\n4,5,6,8,0,0,0\n",
           "emb_0,emb_1,emb_2,k\n1,2,3,7\n4,5,6,8\n",
           "f1,f2,f3,k\n1,2,3,7\n4,5,6,8\n",
           "0,1,2,k\n1,2,3,7\n4,5,6,8\n",
           "attribute(x),attribute(k)\n\"[1, 2, 3]\",7\n[4. 5. 6.],[8]\n",
       }) {
    CAPTURE(table);
    CHECK(Reading(program, "t.csv", std::string(table)).scores() == kScores);
  }
  CHECK(Reading(program, "t.csv", "x_0;x_1;x_2;k\n1,5;0;0;0\n", {.decimal_comma = true}).scores() ==
        Scores{150});
}

TEST_CASE("A table that can be read in several ways, or in none, is refused until the user chooses") {
  const Program program = four_digits();
  const CountingRow labelled("price,age,ctr,bm25,label_1,label_2,label_3,label_4");
  labelled.check_refused(
      program, {"'price', 'age', 'ctr', 'bm25', 'label_1..label_4'", "--columns 'input=price..bm25'"});
  labelled.check_score(program, 1234, choosing("input", {"price..bm25"}));
  labelled.check_score(program, 4215, choosing("attribute(input)", {"bm25", "Age", "price", "label_1"}));

  const CountingRow pair("user_0,user_1,user_2,user_3,item_0,item_1,item_3,item_2");
  pair.check_refused(program, {"'input=user_0..user_3'", "'input=item_0..item_3'"});
  pair.check_score(program, 5687, choosing("input", {"item_0..3"}));

  const CountingRow six("input_0,input_1,input_2,input_3,input_4,input_5");
  six.check_refused(program, {"the 4 cells of 'input'", "'input_0..input_5'", "--columns"});
  six.check_score(program, 3456, choosing("input", {"input_2..input_5"}));

  for (const std::string header :
       {"f0,f1,f2,label", "f0,f1,f3,f4", "doc,price,age,ctr", "a,b,c,d,f0,f1,f2,f3",
        "price,label_1,label_2,label_3,label_4", "f2,f3,f4,f5"}) {
    CountingRow(header).check_refused(program, {"cannot tell", "--columns"});
  }
  CountingRow("doc,f3,f2,f1,f0,label").check_score(program, 5432);
  CountingRow("input,input_0,input_1,input_2,input_3").check_refused(program, {"more than one way"});
}

TEST_CASE("A choice of columns that does not fit is refused") {
  const Program program = four_digits();
  const CountingRow row("a,b,c,d,f0,f1,f3,f4");
  row.check_refused(program, {"needs 4 columns", "gives it 3"}, choosing("input", {"a..c"}));
  row.check_refused(program, {"backwards"}, choosing("input", {"d..a"}));
  row.check_refused(program, {"the number 2"}, choosing("input", {"f0..f3"}));
  row.check_refused(program, {"no column 'e'"}, choosing("input", {"b..e"}));
  check_error([&] { program.evaluate_table(row.table, choosing("inptu", {"a..d"})); }, ErrorKind::BadOption,
              {"did you mean 'input'?"});
}

TEST_CASE("A file with no header loses no row") {
  const Program program = four_digits();
  for (const std::string first : {"0,1,2,3", "1,2,3,4", "5,0,0,1", "a,1,2,3,4", ",0,1,2,3"})
    Reading(program, "t.csv", first + "\n5,6,7,8\n").check_refused({"--no-header"});
  CHECK(Reading(program, "t.csv", "0,1,2,3\n5,6,7,8\n", {.no_header = true}).scores() == Scores{123, 5678});
  CHECK(Reading(program, "t.csv", "0,1,2,3\n5,6,7,8\n", choosing("input", {"0..3"})).scores() ==
        Scores{5678});
  CHECK(Reading(program, "t.csv", "0,5;1;2;3,5\n", {.decimal_comma = true, .no_header = true}).scores() ==
        Scores{623.5});
  Reading named(program, "t.csv", "a,1,2,3,4\nb,5,6,7,8\n",
                {.id = "1", .columns = {{"input", {"2..5"}}}, .no_header = true});
  CHECK(named.scores() == Scores{1234, 5678});
  CHECK(named.ids == std::vector<std::string>{"a", "b"});
  Reading(program, "t.csv", "9,9,9,9\nf0,f1,f2,f3\n5,6,7,8\n").check_refused({"header"});
}

TEST_CASE("An empty row among the documents is skipped only where ids tell them apart") {
  const std::string table = "doc,f0,f1,f2,f3\na,1,2,3,4\n,,,,\nb,5,6,7,8\n";
  Reading(four_digits(), "t.csv", table).check_refused({"line 3 is empty", "--id"});
  CHECK(Reading(four_digits(), "t.csv", table, {.id = "doc"}).scores() == Scores{1234, 5678});
  const Program one = compile_bytes(model_from_text("g (float[1] x) => (y) { y = Neg(x) }"));
  Reading(one, "t.csv", "x\n1\n\n2\n").check_refused({"line 3 is empty"});
  CHECK(Reading(one, "t.csv", "x\n1\n\"\"\n2\n").scores().size() == 3);
}

TEST_CASE("A name with two candidates is refused") {
  const Program renamed = digits({.inputs = {{"k", {"attribute(v)"}}}});
  CountingRow("x0,x1,x2,k,v").check_refused(renamed, {"more than one way", "'k', 'v'"});
  CountingRow("x0,x1,x2,k,v").check_score(renamed, 5123, choosing("k", {"v"}));
  CountingRow("x0,x1,x2,K,V").check_refused(renamed, {"'K', 'V'"});
  CountingRow("x0,x1,x2,K,k").check_score(digits(), 5123);
  CountingRow("x0,x1,x2,x_0,x_1,x_2,k").check_refused(digits(), {"cannot tell"});

  const Program prices = digits({.features = {{"x", {"attribute(p)", "query(p)", "-attribute(age)"}}}});
  CountingRow("p,-attribute(age),k").check_refused(prices, {"matches both"});
  CountingRow("p,query(p),-attribute(age),k").check_score(prices, 4123);
  CountingRow("p,-attribute(age),k").check_score(prices, 3192, {.query = {{"p", floats({}, {9})}}});

  // These are the columns of the input that the query gives.
  CountingRow("k_0,k_1,k_2").check_refused(digits(), {"cannot tell"}, kSevenForAll);
}

TEST_CASE("A feature that a table lacks is computed from the columns of its leaves") {
  const Program signs = digits({.features = {{"x", {"attribute(p)", "query(p)", "-attribute(age)"}}}});
  CountingRow("attribute(p),query(p),attribute(age),k").check_score(signs, 4117);
  CountingRow("attribute(p),query(p),Age,k").check_score(signs, 4117);
  CountingRow("attribute(p),query(p),-attribute(age),attribute(age),k").check_score(signs, 5123);
  CountingRow("attribute(p),query(p),k")
      .check_refused(signs, {"no column for '-attribute(age)'", "Or give 'attribute(age)'"});

  const Program mixed = digits(
      {.features = {{"x", {"attribute(a) * attribute(b)", "bm25(title) + query(q)", "attribute(a)"}}}});
  const DataOptions query{.query = {{"q", floats({}, {0.5})}}};
  CountingRow("k,a,b,bm25(title)").check_score(mixed, 1647, query);
  CountingRow("k,a,b,bm25(title),q").check_score(mixed, 1692);
  CountingRow("k,a,b,bm25(title)").check_refused(mixed, {"bm25(title) + query(q)"});
  CHECK(mixed
            .evaluate({{"k", int64s({}, {0})},
                       {"a", floats({2}, {1, 2})},
                       {"b", floats({}, {3})},
                       {"bm25(title)", floats({2}, {0, 1})}},
                      query)
            .scores.to_doubles() == Scores{306, 617});
}

TEST_CASE("A column named by an input is its value, unless it is chosen for a leaf") {
  const Program doubled = digits({.features = {{"k", {"2 * attribute(k)"}}}});
  CountingRow("x0,x1,x2,k").check_score(doubled, 4123);
  CountingRow("x0,x1,x2,attribute(k)").check_score(doubled, 8123);
  CountingRow("x0,x1,x2,k").check_score(doubled, 8123, choosing("attribute(k)", {"k"}));
  CHECK(Reading(doubled, "t.csv", "x0,x1,x2,attribute(k)\n1,2,3,4\n").report().verdict == Verdict::Verified);
  check_error([&] { Reading(doubled, "t.csv", "x0,x1,x2,attribute(k)\n1,2,3,4\n1,2,3,0.25\n").report(); },
              ErrorKind::BadData, {"t.csv line 3", "expected int64, but found 0.5"});
}

TEST_CASE("A table in memory has a row for each document, and gives only the columns that are used") {
  const auto column = [](const std::string& name, const Tensor& values) {
    return Column{name, [values] { return values; }};
  };
  Table table{
      2, {column("x", floats({2, 3}, {1, 2, 3, 4, 5, 6})), column("k", int64s({2}, {7, 8})), {"unused", {}}}};
  CHECK(digits().evaluate_table(table).scores.to_doubles() == kScores);
  CHECK(digits().verify({.table = table}).documents == 2);
  table = {3, {column("x", floats({3}, {1, 2, 3}))}};
  check_error([&] { digits().evaluate_table(table, kSevenForAll); }, ErrorKind::BadData,
              {"column 'x'", "3 values in each row, but has 1"});
}

TEST_CASE("A great many inputs are matched and read, and a refusal stays short") {
  constexpr int kInputs = 100'000;
  const TemporaryFolder folder;
  RankProfile profile;
  DataOptions options{.paths = {folder / "t.csv", folder / "t.jsonl"}};
  std::string header;
  std::string row;
  std::string record;
  for (int input = 0; input < kInputs; ++input) {
    const std::string name = text("in{}", input);
    profile.inputs.push_back({name, {"attribute(" + name + ")"}, "double", ElementType::Float, {1}});
    if (input % 2 == 0) options.query[name] = floats({1}, {1});
    header += text("IN{},", input);
    row += "2,";
    record += text("{}\"{}\": 2", input > 0 ? "," : "", name);
  }
  write_file(folder / "t.csv", header + "\n" + row + "\n");
  write_file(folder / "t.jsonl", "{" + record + "}\n");
  int blocks = 0;
  {
    // Trying each column for each input would not end within the cap.
    const ResourceCap cap;
    io::read_data(io::Signature(profile), options, io::Values::OfModel, 1,
                  [&](const io::Rows& rows) { blocks += rows.documents.inputs.back().at(0) == 2 ? 1 : 0; });
  }
  CHECK(blocks == 2);

  profile.inputs = {{"x", {"attribute(x)"}, "tensor(d0[4])", ElementType::Float, {4}}};
  options.query.clear();
  check_error(
      [&] { io::read_data(io::Signature(profile), options, io::Values::OfModel, 1, [](const io::Rows&) {}); },
      ErrorKind::BadData, {text("found 'IN0..IN{}'. Choose", kInputs - 1)});
}

TEST_CASE("A last row of totals is scored only under its label") {
  const std::string table = "doc,x_0,x_1,x_2,k\na,1,2,3,7\nTotal:,1,2,3,7\n";
  Reading(digits(), "t.csv", table).check_refused({"line 3 looks like a row of totals", "--id 'doc'"});
  Reading labelled(digits(), "t.csv", table, {.id = "doc"});
  CHECK(labelled.scores().size() == 2);
  CHECK(labelled.ids.back() == "Total:");
}

TEST_CASE("Columns match features, and a query value serves every row") {
  Reading reading(named_digits(), "t.csv",
                  "doc,\"distance(field,v)\",Age,BM25(title)\n\"a,1\",3,2,1\nb,6,,4\n",
                  {.query = {{"query(k)", int64s({}, {7})}}, .id = "doc"});
  const Scores scores = reading.scores();
  REQUIRE(scores.size() == 2);
  CHECK(scores[0] == 7123);
  CHECK(scores[1] == -INFINITY);
  CHECK(reading.ids == std::vector<std::string>{"a,1", "b"});
}

TEST_CASE("A bad table is refused, with its line and column") {
  const Program program = digits();
  const auto check_refused = [&](const std::string& table, std::initializer_list<std::string_view> parts) {
    Reading(program, "t.csv", table).check_refused(parts);
  };
  const std::string start = "x_0,x_1,x_2,k\n1,2,3,7\n";
  check_refused(start + "\n4,five,6,8\n",
                {"t.csv: line 4, column 2 ('x_1')", "expected a number, but found 'five'"});
  check_refused(start + "4,5,6,8.5\n", {"line 3, column 4", "expected int64, but found 8.5"});
  check_refused(start + "4,5,6,\n", {"line 3, column 4", "int64 has no missing value"});
  check_refused(start + "4,5,6\n", {"line 3", "expected 4 cells", "found 3"});
  check_refused(start + "4,5,6,7,8\n", {"line 3", "found 5"});
  check_refused(start + "4,\"5,6,7\n", {"line 3", "never closed"});
  check_refused("x_0;x_1;x_2;k\n1,5;2;3;7\n", {"'1,5'", "--decimal-comma"});
  check_refused("x_0,x_2,label,k\n1,2,3,7\n", {"the 3 cells of 'x'", "'x_0', 'x_2', 'label'"});
  check_refused("x_0,x_1,x_2\n1,2,3\n", {"no column for 'k'"});
  check_refused("x_0,x_1,x_2,k,k\n1,2,3,7,8\n", {"columns 4 and 5"});
  check_refused("1,2,3,7\n4,5,6,8\n", {"header row"});
  check_refused("x_0,x_1,x_2,k\n", {"no documents"});
  check_refused("", {"empty"});
  check_refused(std::string("\xFF\xFEx\0", 4), {"UTF-16"});
}

TEST_CASE("A long table comes in blocks, in order, on any number of threads", "[threads]") {
  std::string table = "x_0,x_1,x_2,k,padding\n";
  Scores expected;
  for (int row = 0; row < 40'000; ++row) {
    table += text("0,0,{},0,\"{:100}\n\"\n", row, "");
    expected.push_back(row);
  }
  Reading reading(digits(), "t.csv", table);
  CHECK((reading.scores(1) == expected));
  CHECK(reading.blocks > 1);
  CHECK((reading.scores(2) == expected));
  Reading(digits(), "t.csv", table + "0,0,?,0,\n").check_refused({"line 80002, column 3"});
}

TEST_CASE("Expected scores that ONNX Runtime does not give either are blamed on the export") {
  const Report report = Reading(digits(), "t.csv", "x_0,x_1,x_2,k,prediction\n1,2,3,7,7123\n4,5,6,8,1\n",
                                {.expect = "prediction"})
                            .report();
  CHECK(report.verdict == Verdict::Mismatch);
  CHECK(report.with_reference.matches());
  check_mentions(report.text(), {"the export or an option is at fault",
                                 "t.csv line 3, cell 0: expected 1, but got 8456", "rank order: 0%"});
  Reading(digits(), "t.csv", "x_0,x_1,x_2,k,predcition\n1,2,3,7,0\n", {.expect = "prediction"})
      .check_refused({"no column 'prediction'", "did you mean 'predcition'?"});
}

}  // namespace
}  // namespace onnx2expr::testing
