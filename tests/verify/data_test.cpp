#include <zip.h>

#include <cmath>
#include <filesystem>

#include "load/file.hpp"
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
           "Features, March,,\n\nsep=,\nx0,x1,x2,k,\n\n1,2,3,7,\n,,,,\n4,5,6,8\n\n",
           "\"k\",\"note\",\"x_2\",\"x_1\",\"x_0\"\n\"7.0\",\"a, \"\"b\"\"\nc\",3e0,+2,1.\n8,5\" "
           "disk,6,5,4\n",
           ",label,f2,f0,f1,k\n0,9,3,1,2,7\n1,9,6,4,5,8\n",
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

TEST_CASE("Columns that the model does not name are taken in order, with a note") {
  Reading reading(digits(), "t.csv", "age,clicks,k,price\n1,2,7,3\n4,5,8,6\n");
  CHECK(reading.scores() == kScores);
  check_mentions(reading.notes, {"in the file's order"});
}

TEST_CASE("A last row of totals gets a note") {
  Reading reading(digits(), "t.csv", "doc,x_0,x_1,x_2,k\na,1,2,3,7\nTotal:,1,2,3,7\n");
  CHECK(reading.scores().size() == 2);
  check_mentions(reading.notes, {"line 3 looks like a row of totals"});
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
  check_refused("x_0,x_2,label,k\n1,2,3,7\n", {"no column for 'x_1'", "'label'"});
  check_refused("f0,f2,label,k\n1,2,3,7\n", {"no column for 'x'"});
  check_refused("x_0,x_1,x_2,k,k\n1,2,3,7,8\n", {"columns 4 and 5"});
  check_refused("1,2,3,7\n4,5,6,8\n", {"header row"});
  check_refused("x_0,x_1,x_2,k\n", {"no documents"});
  check_refused("", {"empty"});
  check_refused(std::string("\xFF\xFEx\0", 4), {"UTF-16"});
}

TEST_CASE("Text categories reach the model as they are written") {
  const Program program = compile_bytes(model_from_text(R"(g (string[1] c) => (y) {
    y = ai.onnx.ml.LabelEncoder <keys_strings = ["é", "a, b", " x", "12"], values_floats = [1.0, 2.0, 3.0, 4.0], default_float = 9.0> (c) })"));
  CHECK(Reading(program, "t.csv", "c\né\n\"a, b\"\n\" x\"\n12\nother\n").scores() == Scores{1, 2, 3, 4, 9});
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
  CHECK(Reading(program, "a.npz", npz({{"arr_0", x}, {"arr_1", k}})).scores() == kScores);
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
  CHECK(program.evaluate({{"rows", three}}).scores.to_doubles() == Scores{7123});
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
  Reading(named_digits(), "result.json", result(7456)).check_refused({"no match feature for 'k'", "--query"});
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
