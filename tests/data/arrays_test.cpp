#include <zip.h>

#include <map>

#include "data/reading.hpp"
#include "io/data/documents.hpp"
#include "onnx/load/file.hpp"

namespace onnx2expr::testing {
namespace {

std::string npy(std::string_view type, std::string_view shape, const Tensor& cells,
                bool is_column_major = false) {
  const std::string header = text("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type,
                                  is_column_major ? "True" : "False", shape);
  return text("\x93NUMPY{:c}{:c}{:c}{:c}", 1, 0, header.size(), 0) + header +
         std::string(reinterpret_cast<const char*>(cells.bytes().data()), cells.bytes().size());
}

std::string npz(const std::map<std::string, std::string>& arrays) {
  const TemporaryFolder folder;
  zip_t* archive = zip_open((folder / "a.npz").c_str(), ZIP_CREATE, nullptr);
  for (const auto& [name, bytes] : arrays) {
    zip_file_add(archive, (name + ".npy").c_str(), zip_source_buffer(archive, bytes.data(), bytes.size(), 0),
                 0);
  }
  REQUIRE(zip_close(archive) == 0);
  return read_file(folder / "a.npz");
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
