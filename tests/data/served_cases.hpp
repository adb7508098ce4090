#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "support/files.hpp"
#include "tensor/fail.hpp"

/// Small applications, and the scores that Vespa returns. tests/data checks `eval` against them, and
/// tests/vespa_java checks them against Vespa.
namespace onnx2expr::testing {

inline constexpr double kLast = -HUGE_VAL;

struct ServedCase {
  std::string name;
  /// Of the attribute `f`.
  std::string field_type = "double";
  /// The lines of the profile's `inputs`.
  std::string inputs;
  std::string first_phase;
  /// The members of the query's body.
  std::string query;
  /// The JSON of `f` in each document, which is empty to leave it unset, and the document's score.
  std::vector<std::pair<std::string, double>> documents;

  /// Writes the schema `item`, with the profile `p`.
  void write(const std::string& directory) const {
    write_file(directory + "/schemas/item.sd", text(R"(schema item {{
  document item {{
    field f type {} {{
      indexing: attribute
    }}
  }}
  rank-profile p {{
    inputs {{
      query(unused) double
      {}
    }}
    first-phase {{
      expression: {}
    }}
  }}
}}
)",
                                                    field_type, inputs, first_phase));
  }

  std::string feed() const {
    std::string lines;
    int id = 0;
    for (const auto& [value, score] : documents)
      lines += text(R"({{"put": "id:n:item::{}", "fields": {{{}}}}})", ++id,
                    value.empty() ? "" : "\"f\": " + value) +
               "\n";
    return lines;
  }

  std::string body() const { return "{" + query + "}"; }

  std::vector<double> scores() const {
    std::vector<double> all;
    for (const auto& [value, score] : documents) all.push_back(score);
    return all;
  }
};

inline std::vector<ServedCase> field_cases() {
  const std::string or_nine = "if(isNan(attribute(f)), 9, attribute(f))";
  const std::string cells = "reduce(attribute(f) * tensor(x[2]):[10, 1], sum)";
  const auto of = [](std::string type, std::string expression, decltype(ServedCase::documents) documents) {
    return ServedCase{.name = expression + " of " + type,
                      .field_type = type,
                      .first_phase = expression,
                      .documents = std::move(documents)};
  };
  return {
      of("bool", or_nine, {{"", 0}, {"true", 1}, {"1", 0}, {R"("TRUE")", 1}, {R"("yes")", 0}, {"null", 0}}),
      of("byte", or_nine, {{"", 9}, {"-128", 9}, {"127", 127}}),
      of("int", or_nine,
         {{"", 9}, {"null", 9}, {"-2147483648", 9}, {R"("+12")", 12}, {"16777217", 16777217}}),
      of("long", or_nine, {{"", 9}, {"-9223372036854775808", 9}, {"4503599627370497", 4503599627370497}}),
      of("float", or_nine, {{"", 9}, {"0.1", 0.1F}, {"16777217", 16777216}, {R"("2f")", 2}, {R"("NaN")", 9}}),
      of("double", or_nine, {{"", 9}, {"0.1", 0.1}}),
      of("double", "1 / attribute(f)", {{"", kLast}, {"0", kLast}, {"-0.0", kLast}, {"4", 0.25}}),
      of("double", "attribute(f).count", {{"", 1}, {"5", 1}}),
      of("string", R"((attribute(f) == "") + 2 * (attribute(f) == "12") + 4 * (attribute(f) == 12))",
         {{"", 1}, {R"("")", 1}, {R"("12")", 2}, {"12", 2}, {R"("a")", 0}}),
      of("array<int>", "attribute(f,1)", {{"", 0}, {"[4]", 0}, {"[4, 5, 6]", 5}}),
      of("array<float>", "attribute(f) + 10 * attribute(f).count + 100 * attribute(f,0).count",
         {{"", 0}, {"[]", 0}, {"[4, 5, 6]", 30}}),
      of("array<string>", R"((attribute(f,1) == "b") + 2 * (attribute(f,1) == 0))",
         {{"", 2}, {R"(["b"])", 2}, {R"(["a", "b"])", 1}}),
      of("weightedset<string>",
         "attribute(f,k).weight + 100 * attribute(f,k).contains + 1000 * attribute(f).count",
         {{"", 0}, {R"({"j": 3})", 1000}, {R"({"j": 3, "k": -7})", 2093}}),
      of("weightedset<long>", "attribute(f,12) + 100 * attribute(f,12).weight",
         {{"", 0}, {R"({"012": 3})", 312}}),
      of("tensor<float>(x[2])", cells,
         {{"", 0},
          {"[1, 2]", 12},
          {R"("0102")", 12},
          {R"("3F804000")", 12},
          {R"({"values": "3F80000040000000"})", 12},
          {R"("3FF00000000000004000000000000000")", 12},
          {R"([{"address": {"x": 1}, "value": 2}])", 2},
          {R"({"cells": {"0": 1}})", 10}}),
      of("tensor<int8>(x[2])", cells, {{"", 0}, {R"("FF02")", -8}}),
      of("tensor<bfloat16>(x[2])", cells, {{"[0, 259]", 258}}),
  };
}

inline std::vector<ServedCase> query_cases() {
  const auto of = [](std::string inputs, std::string expression, std::string query, double score) {
    return ServedCase{.name = text("{} as '{}' for {{{}}}", expression, inputs, query),
                      .inputs = inputs,
                      .first_phase = expression,
                      .query = query,
                      .documents = {{"5", score}}};
  };
  const auto string_case = [&](const std::string& json, double score) {
    return of("query(c) string", R"(if(query(c) == "30d", 100, if(query(c) == "d", 200, query(c))))",
              R"json("input.query(c)": )json" + json, score);
  };
  const std::string matrix = "query(m) tensor(x[2],y[2])";
  const std::string cells = "reduce(query(m) * tensor(x[2],y[2]):[[1000, 100], [10, 1]], sum)";
  const auto matrix_case = [&](const std::string& json, double score) {
    return of(matrix, cells, R"json("input.query(m)": )json" + json, score);
  };
  return {
      of("", "query(f) + attribute(f)", "", 5),
      of("query(f) double: 0.5", "query(f) + attribute(f)", "", 5.5),
      of("query(f) double: 0.5", "query(f)", R"json("input": {"query(f)": 0.1})json", 0.1),
      of("query(f) double", "query(f)", R"json("ranking.features.query(f)": "2F")json", 2),
      of("", "query(f)", R"json("ranking": {"properties": {"f": 3}})json", 3),
      of("", R"(query(f) == "true")", R"json("input.query(f)": true)json", 1),
      of("", "now + attribute(f)", R"json("ranking.features.now": 100)json", 105),
      of("", "attribute(f)", R"json("ranking.features.attribute(f)": 2)json", 2),
      of(matrix, cells, "", 0),
      of(matrix + ": [[1, 2], [3, 4]]", cells, "", 1234),
      matrix_case("[[1, 2], [3, 4]]", 1234),
      matrix_case(R"("[1, 2, 3, 4]")", 1234),
      matrix_case(R"("{{x:1,y:0}:3, {y:1,x:0}:2}")", 230),
      matrix_case(R"("tensor(y[2],x[2]):[[1, 2], [3, 4]]")", 1324),
      matrix_case(R"({"values": [1, 2, 3, 4]})", 1234),
      string_case(R"("30d")", 30),
      string_case(R"("3D")", 3),
      string_case(R"(" 2F ")", 2),
      string_case(R"("01")", 1),
      string_case(R"("0x1p3d")", 8),
      string_case(R"("")", 0),
      string_case(R"("'30d")", 100),
      string_case(R"("d")", 200),
      string_case(R"("inf")", kLast),
  };
}

inline std::vector<ServedCase> served_cases() {
  std::vector<ServedCase> cases = field_cases();
  cases.append_range(query_cases());
  return cases;
}

}  // namespace onnx2expr::testing
