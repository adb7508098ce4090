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

inline std::vector<ServedCase> mapped_cases() {
  const std::string sparse = "tensor(k{}):{a:1,b:10,cells:100,'7':1000}";
  const std::string mixed = "tensor(k{},x[2]):{a:[1,10],b:[100,1000]}";
  const std::string two = "tensor(j{},k{}):{{j:a,k:b}:1,{j:b,k:a}:10}";
  const auto field = [](const std::string& type, const std::string& weights, const std::string& feature,
                        const std::vector<std::pair<std::string, double>>& documents) {
    return ServedCase{.name = text("{} of {}", feature, type),
                      .field_type = type,
                      .first_phase = text("sum({} * {})", feature, weights),
                      .documents = documents};
  };
  const auto query = [](const std::string& type, const std::string& weights, const std::string& value,
                        double score) {
    return ServedCase{.name = value,
                      .inputs = "query(q) " + type,
                      .first_phase = text("attribute(f) + sum(query(q) * {})", weights),
                      .query = value.empty() ? "" : R"j("input.query(q)": )j" + value,
                      .documents = {{"0", score}}};
  };
  const std::string ids = "tensor(k{}):{'7':1,'-3':10,'9007199254740993':100}";
  return {
      field(
          "tensor(k{})", sparse, "attribute(f)",
          {{"", 0},
           {"{}", 0},
           {R"({"a": 2, "7": 3, "other": 5})", 3002},
           {R"({"cells": 4})", 400},
           {R"j({"type": "tensor(k{})", "cells": {"b": 2}})j", 20},
           {R"({"cells": [{"address": {"k": 7}, "value": 2}, {"address": {"k": "a"}, "value": "3"}]})", 2003},
           {R"([{"address": {"k": "b"}, "value": 2}])", 20}}),
      field(
          "tensor<float>(k{},x[2])", mixed, "attribute(f)",
          {{"", 0},
           {R"({"b": [3, 4], "a": [1, 2]})", 4321},
           {R"({"blocks": {"b": [3, 4]}})", 4300},
           {R"({"blocks": [{"address": {"k": "a"}, "values": [1, 2]}]})", 21},
           {R"({"cells": [{"address": {"x": "1", "k": "b"}, "value": 5}, {"address": {"x": 0, "k": "a"}, "value": 6}]})",
            5006},
           {R"({"a": "3F80000040000000"})", 21}}),
      field("tensor<int8>(k{},x[2])", mixed, "attribute(f)", {{R"({"a": "FF02", "b": [1.9, -2.9]})", -1881}}),
      field("tensor<bfloat16>(k{},x[2])", mixed, "attribute(f)",
            {{R"({"a": [259, 0], "b": "3F804000"})", 2358}}),
      field("tensor(j{},k{})", two, "attribute(f)",
            {{R"({"cells": [{"address": {"k": "a", "j": "b"}, "value": 2}]})", 20}}),
      field("array<long>", ids, "tensorFromLabels(attribute(f),k)",
            {{"", 0}, {"[]", 0}, {R"([-3, "007"])", 11}, {"[9007199254740993, 9007199254740992]", 100}}),
      field("int", ids, "tensorFromLabels(attribute(f),k)", {{"", 0}, {"-3", 10}}),
      field("string", sparse, "tensorFromLabels(attribute(f),k)", {{"", 0}, {R"("b")", 10}}),
      field("array<string>", "tensor(i{},k{}):{{i:0,k:a}:1,{i:1,k:b}:10,{i:2,k:a}:100}",
            "tensorFromLabelsWithOffset(attribute(f),k,i)",
            {{"", 0}, {R"(["a", "b", "a"])", 111}, {R"(["b", "a", "a"])", 100}}),
      field("weightedset<int>", ids, "tensorFromWeightedSet(attribute(f),k)",
            {{"", 0}, {R"({"07": 4, "-3": -2})", -16}}),
      field("weightedset<string>", sparse, "tensorFromWeightedSet(attribute(f),k)",
            {{R"({"a": 4, "07": 2, "7": 3})", 3004}}),
      query("tensor(k{})", sparse, "", 0),
      query("tensor(k{})", sparse, R"({"a": 2, "cells": 3})", 302),
      query("tensor(k{})", sparse, R"({"cells": {"a": 2}})", 2),
      query("tensor(k{})", sparse, R"("{b:2, '7':3}")", 3020),
      query("tensor(k{})", sparse, R"("{{k:a}:2, {k:'b'}:3}")", 32),
      query("tensor<float>(k{},x[2])", mixed, R"("tensor<float>(k{},x[2]):{b:[3, 4]}")", 4300),
      query("tensor<float>(k{},x[2])", mixed, R"({"blocks": {"a": [1, 2]}})", 21),
      query("tensor<int8>(k{},x[2])", mixed, R"("{a:FF02}")", 19),
      query("tensor(j{},k{})", two, R"("{a:{b:2, a:9}, b:{a:3}}")", 32),
  };
}

inline std::vector<ServedCase> served_cases() {
  std::vector<ServedCase> cases = field_cases();
  cases.append_range(query_cases());
  cases.append_range(mapped_cases());
  return cases;
}

}  // namespace onnx2expr::testing
