#include <lzma.h>
#include <simdjson.h>

#include <catch2/catch_test_macros.hpp>
#include <map>

#include "support/files.hpp"
#include "support/harness.hpp"
#include "vespa/parse.hpp"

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

std::pair<ir::Type, Cells> value_in(simdjson::dom::element value) {
  const ir::Type type = ir::parse_type(value["type"].get_string().value());
  if (type.is_scalar()) return {type, {number_in(value["value"])}};
  Cells cells;
  for (const simdjson::dom::element cell : value["values"].get_array()) cells.push_back(number_in(cell));
  return {type, cells};
}

TEST_CASE("every conformance case gives the result of Vespa's C++ engine") {
  const simdjson::padded_string lines(
      decompress(read_file(shared_path("data/vespa-conformance-dense.jsonl.xz"))));
  simdjson::dom::parser parser;
  int cases = 0;
  for (auto document : parser.parse_many(lines)) {
    const simdjson::dom::element line = document.value();
    const std::string text(line["expression"].get_string().value());
    Harness harness;
    std::map<std::string, ir::Expr> constants;
    for (const auto [name, value] : line["inputs"].get_object()) {
      const auto [type, cells] = value_in(value);
      harness.add_input(std::string(name), type, cells);
      constants[std::string(name)] =
          harness.pool().constant(type, Tensor::from_doubles(ElementType::Double, type.shape(), cells));
    }
    const auto [type, expected] = value_in(line["result"]);
    CAPTURE(cases, text);
    const ir::Expr expression = harness.parse(text);
    const ir::Expr folded =
        vespa::parse(harness.pool(), text, [&](const std::string& name) { return constants[name]; });
    constexpr double kTolerance = 1e-6;
    CHECK(to_string(expression.type()) == to_string(type));
    CHECK(first_difference(harness.run(expression), expected, kTolerance) == "");
    CHECK(first_difference(eval::evaluate(folded).to_doubles(), expected, kTolerance) == "");
    CHECK(first_difference(harness.reference(expression), expected, kTolerance) == "");
    ++cases;
  }
  CHECK(cases == 7672);
}

}  // namespace
}  // namespace onnx2expr::testing
