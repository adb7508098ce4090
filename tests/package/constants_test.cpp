#include "app/constants/constants.hpp"

#include <simdjson.h>

#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>
#include <set>
#include <sstream>

#include "package/programs.hpp"
#include "support/files.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using ir::parse_type;

constexpr std::array kFormats{ConstantFormat::Json, ConstantFormat::JsonLz4, ConstantFormat::Tbf};

Tensor cells_of(const ir::Type& type, const std::vector<double>& values) {
  return Tensor::from_doubles(element_type(type.cell()), type.shape(), values);
}

/// Any finite cells, subnormal ones included.
Tensor random_bits(const ir::Type& type) {
  std::mt19937 random(5);
  Tensor bits(element_type(type.cell()), type.shape());
  for (std::byte& byte : bits.mutable_bytes()) byte = static_cast<std::byte>(random());
  std::vector<double> values = bits.to_doubles();
  std::ranges::replace_if(values, [](double value) { return !std::isfinite(value); }, -0.0);
  return cells_of(type, values);
}

std::string encoded(const ir::Type& type, const Tensor& value, ConstantFormat format) {
  return io::bytes_of(app::encode_constant(type, value, format));
}

std::string as_tbf(const ir::Type& type, const Tensor& value) {
  return encoded(type, value, ConstantFormat::Tbf);
}

std::string bytes_of_hex(std::string_view hex) {
  std::string bytes;
  for (std::size_t digit = 2; digit < hex.size(); digit += 2)
    bytes += static_cast<char>(std::stoi(std::string(hex.substr(digit, 2)), nullptr, 16));
  return bytes;
}

TEST_CASE("every format keeps every bit") {
  for (const char* written : {"tensor(x[200],y[1],z[50])", "tensor<float>(x[70000])",
                              "tensor<bfloat16>(a[1],b[3000])", "tensor<int8>(a[300],b[1])"}) {
    CAPTURE(written);
    const ir::Type type = parse_type(written);
    const Tensor value = random_bits(type);
    for (const ConstantFormat format : kFormats)
      CHECK(app::decode_constant(type, encoded(type, value, format), format) == value);
    CHECK(app::decode_json(type, app::encode_inline(type, value)) == value);
  }
}

TEST_CASE("every format keeps a mapped tensor's labels, whatever their bytes") {
  const std::vector<std::string> labels{"a \"b\" 'c'", "{#}\\",    "bl\xc3\xa5", "cells",
                                        "007",         "\n\t\x01", "1:1",        std::string(200, 'x')};
  for (const char* written : {"tensor(k{})", "tensor<float>(j{},k{})", "tensor<int8>(a[2],k{},x[3])",
                              "tensor<bfloat16>(j{},k{},x[1])"}) {
    CAPTURE(written);
    const ir::Type type = parse_type(written);
    ir::Dimensions dimensions = type.dense_part().dimensions();
    dimensions.push_back({"A", std::ssize(labels) / type.mapped_part().rank()});
    const Tensor value = random_bits({type.cell(), dimensions}).labelled(labels);
    Shape no_rows = value.shape();
    no_rows.front() = 0;
    const Tensor empty(value.element_type(), no_rows);
    for (const ConstantFormat format : kFormats) {
      CHECK(app::decode_constant(type, encoded(type, value, format), format) == value);
      CHECK(app::decode_constant(type, encoded(type, empty, format), format) == empty);
    }
    CHECK(!app::can_be_inline(type, value));
  }
}

TEST_CASE("a mapped tensor is written in the forms that both of Vespa's engines read") {
  const auto json_of = [](const char* type, const Shape& shape, const std::vector<std::string>& labels) {
    const Tensor value = Tensor::from_doubles(ElementType::Double, shape, {1, 2}).labelled(labels);
    return encoded(parse_type(type), value, ConstantFormat::Json);
  };
  CHECK(json_of("tensor(k{})", {2}, {"", "a"}) == "{\"cells\":{\"\":1,\n\"a\":2}}\n");
  CHECK(json_of("tensor(k{},x[1],y[2])", {1, 1, 2}, {}) == "{\"blocks\":{\"0\":[[1,2]]}}\n");
  CHECK(json_of("tensor(j{},k{},x[2])", {1, 2}, {"a", "b"}) ==
        "{\"blocks\":[{\"address\":{\"j\":\"a\",\"k\":\"b\"},\"values\":[1,2]}]}\n");
  CHECK_THAT(error_of([&] { json_of("tensor(j{},k{},x[2])", {1, 2}, {"a", ""}); }),
             ContainsSubstring("empty label"));

  const ir::Type type = parse_type("tensor(k{},x[2])");
  const Tensor value =
      Tensor::from_doubles(ElementType::Double, {2, 2}, {1, 2, 3, 4}).labelled({"type", "it's {#}"});
  CHECK(app::can_be_inline(type, value));
  CHECK(!app::can_be_inline(parse_type("tensor(a[2],k{})"), value));
  CHECK(app::encode_inline(type, value) == R"({"type":[1,2],"it's {#}":[3,4]})");
  CHECK(app::decode_json(type, app::encode_inline(type, value)) == value);
  CHECK_THAT(error_of([&] { app::decode_json(type, R"({"blocks":{"a":[1,2],"a":[3,4]}})"); }),
             ContainsSubstring("two rows have the labels 'a'"));
}

TEST_CASE("JSON is nested as the shape, and spells what a long or a float would lose") {
  const ir::Type type = parse_type("tensor<float>(a[1],b[2],c[4])");
  // Read through a double, this float's shortest digits, 7.038531e-26, give its neighbour.
  const double misread = std::bit_cast<float>(0x15ae43fdU);
  const Tensor value = cells_of(type, {0.1, -0.0, 3, misread, NAN, INFINITY, -INFINITY, 0x1p40});
  const std::string json = encoded(type, value, ConstantFormat::Json);
  CHECK(json == R"({"values":[[[0.1,-0.0,3,7.038530691851209e-26],
["nan","inf","-inf",1099511627776.0]]]}
)");
  CHECK(app::decode_json(type, json) == value);
}

TEST_CASE("a number in JSON is cut to its cell as Vespa cuts it") {
  const auto read = [](const char* type) {
    return app::decode_json(parse_type(type), R"({"values":[1.999,200]})").to_doubles();
  };
  CHECK(read("tensor<bfloat16>(x[2])") == std::vector{1.9921875, 200.0});
  CHECK(read("tensor<int8>(x[2])") == std::vector{1.0, -56.0});
}

TEST_CASE("the binary format is Vespa's") {
  const ir::Type type = parse_type("tensor<float>(d0[1])");
  CHECK(as_tbf(type, cells_of(type, {2})) == bytes_of_hex("0x0601010264300140000000"));
  const ir::Type wide = parse_type("tensor<int8>(x[300])");
  CHECK(as_tbf(wide, random_bits(wide)).starts_with(bytes_of_hex("0x06030101788000012C")));
}

TEST_CASE("the fields of an addressed cell may come in any order") {
  const ir::Type type = parse_type("tensor<float>(x[2],y[2])");
  const std::string json =
      R"({"cells":[{"value":5,"note":[1],"address":{"y":"0","x":1}},{"address":{"x":0,"y":1},"value":7}]})";
  CHECK(app::decode_json(type, json) == cells_of(type, {0, 7, 5, 0}));
}

TEST_CASE("a constant that does not fit its type is an error, never zeros") {
  const ir::Type type = parse_type("tensor<float>(x[2],y[2])");
  for (const char* json :
       {"", "{}", "3", R"({"values":[1,2,3,4]})", R"({"values":[[1,2]]})", R"({"values":[[1,2],[3,4,5]]})",
        R"({"values":[[1,2],[3,"four"]]})", R"({"cells":[{"address":{"x":2,"y":0},"value":1}]})",
        R"({"cells":[{"address":{"x":1},"value":1}]})", R"({"cells":[{"address":{"x":1,"y":0}}]})",
        R"({"cells":[{"address":{"x":"1","y":0   con  }$"val":6}]})"}) {
    CAPTURE(json);
    CHECK(error_of([&] { app::decode_json(type, json); }) != "no error");
  }
  for (const ConstantFormat format : kFormats) {
    const std::string bytes = encoded(type, cells_of(type, {1, 2, 3, 4}), format);
    for (std::size_t length = 0; length + 1 < bytes.size(); ++length)
      CHECK(error_of([&] { app::decode_constant(type, bytes.substr(0, length), format); }) != "no error");
  }
  const std::string bytes = as_tbf(type, cells_of(type, {1, 2, 3, 4}));
  CHECK_THAT(error_of([&] { app::decode_tbf(parse_type("tensor<float>(x[2],z[2])"), bytes); }),
             ContainsSubstring("not a tensor<float>(x[2],z[2])"));
}

TEST_CASE("Vespa's sample files read alike, and the binary one is written alike") {
  const std::string folder = shared_path("data/vespa-formats");
  const ir::Type type = parse_type("tensor(x[2],y[2])");
  const Tensor expected = cells_of(type, {1, 2, 3, 4});
  for (const ConstantFormat format : kFormats) {
    const std::string file = folder + "/dense" + std::string(app::extension_of(format));
    CHECK(app::format_of_file(file) == format);
    CHECK(app::decode_constant(type, read_file(file), format) == expected);
  }
  CHECK(as_tbf(type, expected) == read_file(folder + "/dense.tbf"));
}

TEST_CASE("each case of Vespa's binary format is read in all its forms, and written in one") {
  std::istringstream lines(read_file(shared_path("data/vespa-formats/binary-format-cases.json")));
  simdjson::dom::parser parser;
  int cases = 0;
  for (std::string line; std::getline(lines, line);) {
    const simdjson::dom::element sample = parser.parse(line);
    std::string_view written;
    if (sample["tensor"]["type"].get(written) != simdjson::SUCCESS) continue;
    CAPTURE(written);
    const ir::Type type = parse_type(written);
    const Tensor value = app::decode_json(type, simdjson::minify(sample["tensor"].value()));
    std::set<std::string> forms;
    for (const std::string_view hex : sample["binary"].get_array()) forms.insert(bytes_of_hex(hex));
    for (const std::string& form : forms) {
      // The rows of a mapped tensor may come in any order.
      CHECK(forms.contains(as_tbf(type, app::decode_tbf(type, form))));
      if (type.is_dense()) CHECK(app::decode_tbf(type, form) == value);
    }
    CHECK(forms.contains(as_tbf(type, value)));
    ++cases;
  }
  CHECK(cases >= 8);
}

}  // namespace
}  // namespace onnx2expr::testing
