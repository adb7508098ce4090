#include <zip.h>

#include <cmath>
#include <filesystem>
#include <ranges>

#include "io/data/data.hpp"
#include "onnx/load/file.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Scores = std::vector<double>;
using Files = std::map<std::string, std::string>;

/// Scores x = [a, b, c] and k as 100a + 10b + c + 1000k, so that a score shows where each value went.
Program digits(const ModelOptions& options = {}) {
  return compile_bytes(
      model_from_text(
          R"(g (float[1,3] x, int64[1,1] k) => (y) <float[3,1] w = {100, 10, 1}, float t = {1000}> {
    p = MatMul(x, w) f = Cast <to = 1> (k) q = Mul(f, t) y = Add(p, q) })"),
      {.model = options, .verify = false});
}

Program named_digits() {
  return digits({.inputs = {{"k", {"query(k)"}}},
                 .features = {{"x", {"bm25(title)", "attribute(age)", "distance(field,v)"}}}});
}

class Reading {
 public:
  Reading(const Program& program, const std::string& name, const std::string& contents,
          DataOptions options = {})
      : program_(program), options_(std::move(options)) {
    write_file(folder_ / name, contents);
    options_.paths = {folder_ / name};
    options_.on_note = [this](const std::string& note) { notes += note; };
  }

  Scores scores(int threads = 0) {
    Scores all;
    program_.evaluate(
        options_,
        [&](const Block& block) {
          all.append_range(block.results.scores.cells<double>());
          ids.append_range(block.ids);
          ++blocks;
        },
        threads);
    return all;
  }
  Report report() const { return program_.verify({.data = options_}); }
  void check_refused(std::initializer_list<std::string_view> parts) {
    check_error([&] { scores(); }, ErrorKind::BadData, parts);
  }

  std::string notes;
  std::vector<std::string> ids;
  int blocks = 0;

 private:
  TemporaryFolder folder_;
  Program program_;
  DataOptions options_;
};

std::string npy(std::string_view type, std::string_view shape, const Tensor& cells,
                bool is_column_major = false) {
  const std::string header = text("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
                                  is_column_major ? "True" : "False", shape);
  return text("\x93NUMPY{:c}{:c}{:c}{:c}", 1, 0, header.size(), 0) + header +
         std::string(reinterpret_cast<const char*>(cells.bytes().data()), cells.bytes().size());
}

std::string npz(const Files& arrays) {
  const TemporaryFolder folder;
  zip_t* archive = zip_open((folder / "a.npz").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, bytes] : arrays) {
    zip_file_add(archive, (name + ".npy").c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0),
                 0);
  }
  REQUIRE(zip_close(archive) == 0);
  return read_file(folder / "a.npz");
}

const Scores kScores{7123, 8456};
const DataOptions kSevenForAll{.query = {{"k", int64s({}, {7})}}};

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

/// Scores its one input as the number with those four digits.
Program four_digits() {
  return compile_bytes(
      model_from_text(
          "g (float[1,4] input) => (y) <float[4,1] w = {1000, 100, 10, 1}> { y = MatMul(input, w) }"),
      {.verify = false});
}

DataOptions choosing(const std::string& name, const std::vector<std::string>& columns) {
  return {.columns = {{name, columns}}};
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
  CountingRow("p,query(p),attribute(age),k").check_refused(prices, {"no column for '-attribute(age)'"});
  check_error([&] { prices.evaluate_table({}, {.query = {{"p", floats({}, {1})}}}); }, ErrorKind::BadOption,
              {"matches both"});

  // These are the columns of the input that the query gives.
  CountingRow("k_0,k_1,k_2").check_refused(digits(), {"cannot tell"}, kSevenForAll);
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

TEST_CASE("An integer past 2^53 is refused in every format, with its place") {
  const Program program =
      compile_bytes(model_from_text("g (int64[1] k) => (y) { y = Cast <to = 11> (k) }"), {.verify = false});
  constexpr std::int64_t kLimit = std::int64_t{1} << 53;
  CHECK(Reading(program, "t.csv", text("k\n{}\n{}\n", kLimit, -kLimit)).scores() == Scores{0x1p53, -0x1p53});
  for (const std::string id : {"9007199254740993", "-9007199254740993", "9007199254740993.0",
                               "9.007199254740993e15", "18446744073709551615"}) {
    Reading(program, "t.csv", "k\n1\n" + id).check_refused({"line 3, column 1", id, "2^53"});
    Reading(program, "t.csv", "k\n[" + id + "]").check_refused({"line 2", "2^53"});
    for (const std::string& value : {id, '"' + id + '"', '[' + id + ']'})
      Reading(program, "t.jsonl", "{\"k\": 1}\n{\"k\": " + value + "}")
          .check_refused({"line 2: field 'k'", "2^53"});
    check_error([&] { program.evaluate_table({}, {.query = {{"k", Tensor::from_strings({1}, {id})}}}); },
                ErrorKind::BadData, {"query value 'k'", "2^53"});
  }

  const Tensor ids = Tensor::from_int64s(ElementType::Int64, {2}, {1, kLimit + 1});
  Reading(program, "k.npy", npy("<i8", "(2,)", ids)).check_refused({"'k': row 1: 9007199254740993"});
  Reading(program, "k.npz", npz({{"k", npy("<u8", "(2,)", ids)}})).check_refused({"row 1", "2^53"});
  for (const Tensor& values : {ids, ids.cast(ElementType::Double), io::cells_from(ids, 1, {1})}) {
    check_error([&] { program.evaluate({{"k", values}}); }, ErrorKind::BadData, {"'k': row", "2^53"});
    check_error([&] { program.evaluate(std::vector{values}); }, ErrorKind::BadData, {"'k': row", "2^53"});
  }
  const TemporaryFolder folder;
  write_file(folder / "input_0.pb", load::serialize("k", ids));
  check_error([&] { program.verify({.data = {.paths = {folder.path()}}}); }, ErrorKind::BadData,
              {"row 1", "2^53"});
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
    io::read_data(profile, options, 1,
                  [&](const io::Rows& rows) { blocks += rows.documents.inputs.back().at(0) == 2 ? 1 : 0; });
  }
  CHECK(blocks == 2);

  profile.inputs = {{"x", {"attribute(x)"}, "tensor(d0[4])", ElementType::Float, {4}}};
  options.query.clear();
  check_error([&] { io::read_data(profile, options, 1, [](const io::Rows&) {}); }, ErrorKind::BadData,
              {text("found 'IN0..IN{}'. Choose", kInputs - 1)});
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
  CHECK(std::isnan(scores[1]));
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

TEST_CASE("Text categories reach the model as they are written") {
  const Program program = compile_bytes(model_from_text(R"(g (string[1] c) => (y) {
    y = ai.onnx.ml.LabelEncoder <keys_strings = ["é", "a, b", " x", "12"], values_floats = [1.0, 2.0, 3.0, 4.0], default_float = 9.0> (c) })"));
  CHECK(Reading(program, "t.csv", "c\né\n\"a, b\"\n\" x\"\n12\naverage\n").scores() == Scores{1, 2, 3, 4, 9});
  CHECK(Reading(program, "t.jsonl", "{\"c\": \"\\u00e9\"}\n{\"c\": \"12\"}\n{}\n").scores() ==
        Scores{1, 4, 9});
  CHECK(Reading(program, "t.npy",
                npy("<U2", "(2,)", Tensor::from_int64s(ElementType::Int32, {4}, {0xe9, 0, '1', '2'})))
            .scores() == Scores{1, 4});
  Reading(program, "t.csv", "c\n x\n").check_refused({"line 2", "space"});
  Reading(program, "t.csv", "c\n\xE9\n").check_refused({"line 2", "UTF-8"});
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

TEST_CASE("NumPy arrays match inputs by name") {
  const Program program = digits();
  const Tensor rows = floats({6}, {1, 2, 3, 4, 5, 6});
  const std::string x = npy("<f4", "(2, 3)", rows);
  const std::string k = npy("<i8", "(2,)", int64s({2}, {7, 8}));
  CHECK(Reading(program, "a.npz", npz({{"x", x}, {"k", k}, {"unused", k}})).scores() == kScores);
  const std::string by_position = npz({{"arr_0", x}, {"arr_1", k}});
  Reading(program, "a.npz", by_position).check_refused({"'arr_0', 'arr_1'", "--columns"});
  CHECK(Reading(program, "a.npz", by_position, {.columns = {{"x", {"arr_0"}}, {"k", {"arr_1"}}}}).scores() ==
        kScores);
  CHECK(Reading(program, "a.npz", npz({{"arr_0", x}}), kSevenForAll).scores() == Scores{7123, 7456});
  Reading(program, "a.npz", npz({{"labels", x}}), kSevenForAll).check_refused({"no array for 'x'"});
  Reading(program, "k.npy", x, kSevenForAll).check_refused({"no array for 'x'"});
  Reading with_ids(program, "a.npz", npz({{"x", x}, {"k", k}}), {.id = "k"});
  CHECK(with_ids.scores() == kScores);
  CHECK(with_ids.ids == std::vector<std::string>{"7", "8"});
  CHECK(Reading(program, "a.npy", npy("<f8", "(2, 1, 3)", rows.cast(ElementType::Double)), kSevenForAll)
            .scores() == Scores{7123, 7456});
  CHECK(Reading(program, "a.npy", npy("<f4", "(2, 3)", floats({6}, {1, 4, 2, 5, 3, 6}), true), kSevenForAll)
            .scores() == Scores{7123, 7456});

  Reading(program, "a.npy", x).check_refused({"no array for 'x', 'k'"});
  Reading(program, "a.npy", npy("<f4", "(3, 2)", rows), kSevenForAll)
      .check_refused({"needs shape [1,3]", "[3,2]"});
  Reading(program, "a.npy", x.substr(0, x.size() - 1), kSevenForAll).check_refused({"cut short"});
  Reading(program, "a.npy", npy("<f4", "(9999999999, 3)", rows), kSevenForAll).check_refused({"cut short"});
  Reading(program, "a.npy", npy("|O", "(2, 3)", rows), kSevenForAll).check_refused({"'|O'", "astype"});
  Reading(program, "a.npz", npz({{"x", x}, {"k", npy("<i8", "(3,)", int64s({3}, {1, 2, 3}))}}))
      .check_refused({"holds 3 documents"});
  Reading(program, "a.npz", x).check_refused({"zip archive"});
}

TEST_CASE("An array for one feature never passes for the whole input") {
  const Program program = digits({.pins = {{"k", int64s({1}, {7})}},
                                  .features = {{"x", {"bm25(title)", "attribute(age)", "query(boost)"}}}});
  const Tensor three = floats({3}, {1, 2, 3});
  check_error([&] { program.evaluate({{"bm25(title)", three}}); }, ErrorKind::BadData,
              {"no array for 'attribute(age)', 'query(boost)'"});
  check_error([&] { program.evaluate({{"age", three}}); }, ErrorKind::BadData,
              {"no array for 'bm25(title)'"});
  CHECK(program.evaluate({{"", three}}).scores.to_doubles() == Scores{7123});
  CHECK(program.evaluate({{"bm25(title)", three}, {"age", three}, {"boost", floats({}, {9})}})
            .scores.to_doubles() == Scores{7119, 7229, 7339});
}

TEST_CASE("A feed may have a tensor in any of Vespa's forms") {
  Reading reading(digits(), "feed.jsonl", R"({"put": "id:n:d::1", "fields": {"x": [1, 2, 3], "k": 7}}
{"put": "id:n:d::2", "fields": {"x": {"values": [[4, 5, 6]]}, "k": 8, "title": "t"}}

{"remove": "id:n:d::9"}
{"id": "id:n:d::3", "fields": {"x": {"values": "3F8000004000000040400000"}, "k": 0}}
{"put": "id:n:d::4", "fields": {"x": {"cells": [{"address": {"d0": "0", "d1": "1"}, "value": 5}]}, "k": 0}}
{"put": "id:n:d::5", "fields": {"k": 1}}
)");
  CHECK(reading.scores() == Scores{7123, 8456, 123, 50, 1000});
  CHECK(reading.ids.back() == "id:n:d::5");
  CHECK(Reading(digits(), "FEED.JSON", "[\n{\"fields\": {\"x\": [1, 2, 3], \"k\": 7}}\n]").scores() ==
        Scores{7123});

  Reading(digits(), "f.jsonl", "\n{\"x\": [1, 2], \"k\": 7}")
      .check_refused({"line 2: field 'x'", "expected 3 values, but found 2"});
  Reading(digits(), "f.jsonl", "{\"x\": [1, 2, 3], \"k\": 7}\n{\"x\": [1,").check_refused({"line 2", "JSON"});
  Reading(digits(), "f.jsonl", R"({"vector": [1, 2, 3], "k": 7})")
      .check_refused({"no field for 'x'", "'vector'"});
}

TEST_CASE("A field is read as Vespa reads it, and a record that says two things is refused") {
  const Program renamed = digits({.inputs = {{"k", {"attribute(v)"}}}});
  const std::string both = R"({"x": [1, 2, 3], "k": 7, "v": 8})";
  CHECK(Reading(renamed, "f.jsonl", R"({"fields": )" + both + "}").scores() == Scores{8123});
  CHECK(Reading(digits(), "f.jsonl", R"({"x": [1, 2, 3], "k": 7, "root": 1, "remove": false})").scores() ==
        Scores{7123});
  Reading(renamed, "f.jsonl", both).check_refused({"'k' and 'v'", "--columns"});
  CHECK(Reading(renamed, "f.jsonl", both, choosing("k", {"k"})).scores() == Scores{7123});
  Reading(digits(), "f.jsonl", R"({"x": [1, 2, 3], "k": 7, "k": 8})").check_refused({"different values"});
  Reading(digits({.inputs = {{"k", {"query(k)"}}}}), "f.jsonl", R"({"fields": )" + both + "}")
      .check_refused({"no field for 'query(k)'"});
  CHECK(Reading(digits(), "f.jsonl", R"({"a": 1, "b": "2", "c": 3, "k": 7})", choosing("x", {"c", "b", "a"}))
            .scores() == Scores{7321});
  Reading(named_digits(), "f.jsonl", R"json({"bm25(title)": 1, "Age": 2, "distance(field,v)": 3})json",
          kSevenForAll)
      .check_refused({"no field for 'attribute(age)'", "'Age'"});
}

TEST_CASE("A long line of JSON is read whole, and one past the limit is refused") {
  const std::string document = R"({"x": [1, 2, 3], "k": 7})";
  for (const std::size_t length : {4094, 4095, 4096, 8190, 100'000}) {
    const std::string line = text("{:{}}", document, length);
    CHECK(Reading(digits(), "f.jsonl", line + "\n" + line).scores() == Scores{7123, 7123});
  }

  const TemporaryFolder folder;
  const std::map<std::string, std::string_view> limits{{document, "line 2: it is longer than the limit"},
                                                       {"[", "4 GiB"}};
  for (const auto& [first_line, message] : limits) {
    write_file(folder / "f.json", first_line + "\n");
    std::filesystem::resize_file(folder / "f.json", std::uintmax_t{5} << 30);
    check_error([&] { digits().evaluate({.paths = {folder / "f.json"}}, [](const Block&) {}); },
                ErrorKind::Limit, {message});
  }
}

TEST_CASE("A saved query result is checked against its own relevance") {
  const TemporaryFolder folder;
  write_file(folder / "query.json", R"json({"yql": "select * from d", "input.query(k)": 7})json");
  const auto result = [](int relevance) {
    return text(R"json({{"root": {{"id": "toplevel", "relevance": 1, "children": [
      {{"id": "a", "relevance": 7123, "fields": {{"matchfeatures": {{"bm25(title)": 1, "attribute(age)": 2, "distance(field,v)": 3}}}}}},
      {{"id": "b", "relevance": {}, "fields": {{"age": 5, "matchfeatures": {{"bm25(title)": 4, "distance(field,v)": 6}}}}}}]}}}})json",
                relevance);
  };
  const DataOptions options{.query_file = folder / "query.json", .expect = "relevance"};
  CHECK(Reading(named_digits(), "result.json", result(7456), options).report().verdict == Verdict::Verified);
  CHECK(Reading(named_digits(), "result.json", result(7000), options).report().verdict == Verdict::Mismatch);
  Reading(named_digits(), "result.json", result(7456))
      .check_refused({"no match feature for 'query(k)'", "--query"});
}

TEST_CASE("Expected scores that ONNX Runtime does not give either are blamed on the export") {
  const Report report = Reading(digits(), "t.csv", "x_0,x_1,x_2,k,prediction\n1,2,3,7,7123\n4,5,6,8,1\n",
                                {.expect = "prediction"})
                            .report();
  CHECK(report.verdict == Verdict::Mismatch);
  CHECK(report.with_reference.matches());
  check_mentions(report.text(), {"the export to ONNX is at fault",
                                 "t.csv line 3, cell 0: expected 1, but got 8456", "rank order: 0%"});
  Reading(digits(), "t.csv", "x_0,x_1,x_2,k,predcition\n1,2,3,7,0\n", {.expect = "prediction"})
      .check_refused({"no column 'prediction'", "did you mean 'predcition'?"});
}

TEST_CASE("A test-data folder has its pinned inputs, its batch and its outputs") {
  const TemporaryFolder folder;
  const auto put = [&](const std::string& name, const Tensor& value) {
    write_file(folder / name, load::serialize("", value));
  };
  put("input_0.pb", floats({2, 3}, {1, 2, 3, 4, 5, 6}));
  put("input_1.pb", int64s({1, 1}, {7}));
  put("output_0.pb", floats({2, 1}, {7123, 7456}));
  const VerifyOptions options{.data = {.paths = {folder.path()}}};
  CHECK(digits().verify(options).verdict == Verdict::Verified);
  CHECK(digits({.pins = {{"k", int64s({1}, {7})}}}).verify(options).documents == 2);
  check_error([&] { digits({.pins = {{"k", int64s({1}, {8})}}}).verify(options); }, ErrorKind::BadData,
              {"'k' is pinned to another value"});
  put("output_0.pb", floats({2, 1}, {7123, 7400}));
  CHECK(digits().verify(options).verdict == Verdict::Mismatch);
}

}  // namespace
}  // namespace onnx2expr::testing
