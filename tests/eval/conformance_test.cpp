#include <lzma.h>
#include <simdjson.h>

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "row_harness.hpp"
#include "support/files.hpp"

namespace onnx2expr::testing {
namespace {

std::string decompress(const std::string& packed) {
  std::string text(std::size_t{64} << 20, '\0');
  std::uint64_t memory_limit = UINT64_MAX;
  std::size_t read = 0;
  std::size_t written = 0;
  REQUIRE(lzma_stream_buffer_decode(
              &memory_limit, 0, nullptr, reinterpret_cast<const std::uint8_t*>(packed.data()), &read,
              packed.size(), reinterpret_cast<std::uint8_t*>(text.data()), &written, text.size()) == LZMA_OK);
  text.resize(written);
  return text;
}

/// JSON has no number for NaN or infinity, so those are strings.
double number_in(simdjson::dom::element cell) {
  return cell.is_string() ? std::stod(std::string(cell.get_string().value())) : cell.get_double().value();
}

/// The `labels` of a mapped value are those of each row in turn.
std::pair<ir::Type, Tensor> value_in(simdjson::dom::element value) {
  const ir::Type type = ir::parse_type(value["type"].get_string().value());
  if (type.is_scalar())
    return {type, Tensor::from_doubles(ElementType::Double, {}, {number_in(value["value"])})};
  Cells cells;
  for (const simdjson::dom::element cell : value["values"].get_array()) cells.push_back(number_in(cell));
  if (type.is_dense()) return {type, Tensor::from_doubles(ElementType::Double, type.shape(), cells)};
  std::vector<std::string> labels;
  for (const std::string_view label : value["labels"].get_array()) labels.emplace_back(label);
  const Shape shape{std::ssize(cells) / type.dense_cell_count(), type.dense_cell_count()};
  return {type, Tensor::from_doubles(ElementType::Double, shape, cells).labelled(labels)};
}

/// Each line has an expression, its inputs and its result. Returns how many there are.
int check_cases(const simdjson::padded_string& lines) {
  simdjson::dom::parser parser;
  int cases = 0;
  for (auto document : parser.parse_many(lines)) {
    const simdjson::dom::element line = document.value();
    const std::string text(line["expression"].get_string().value());
    RowHarness harness;
    for (const auto [name, value] : line["inputs"].get_object()) {
      const auto [type, cells] = value_in(value);
      harness.add_input(std::string(name), type, {cells});
    }
    const auto [type, result] = value_in(line["result"]);
    const RowCells expected = rows_of(type, result);
    CAPTURE(cases, text);
    const ir::Expr folded = harness.parse_for(text, 0);
    constexpr double kTolerance = 1e-6;
    CHECK(to_string(harness.parse(text).type()) == to_string(type));
    CHECK(first_difference(harness.run(text).front(), expected, kTolerance) == "");
    CHECK(first_difference(rows_of(type, eval::evaluate(folded)), expected, kTolerance) == "");
    CHECK(first_difference(reference_rows(folded), expected, kTolerance) == "");
    ++cases;
  }
  return cases;
}

TEST_CASE("every conformance case gives the result of Vespa's C++ engine") {
  CHECK(check_cases(decompress(read_file(shared_path("data/vespa-conformance-dense.jsonl.xz")))) == 7672);
}

TEST_CASE("so does every case in a further file, which may have mapped tensors") {
  const char* const path = std::getenv("ONNX2EXPR_CONFORMANCE");  // NOLINT(concurrency-mt-unsafe)
  if (path == nullptr) SKIP("ONNX2EXPR_CONFORMANCE names no file");
  CHECK(check_cases(read_file(path)) > 0);
}

}  // namespace
}  // namespace onnx2expr::testing
