#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "data/reading.hpp"
#include "data/served_cases.hpp"

namespace onnx2expr::testing {
namespace {

Program compiled(std::string_view source, const ModelOptions& options) {
  return compile_bytes(model_from_text(source), {.model = options, .verify = false});
}

/// Scores rows [a, b] as the sum of 10a + b.
Program row_sums() {
  return compiled(R"(g (float[1,n,2] d) => (y) <float[2] w = {10, 1}> { p = Mul(d, w) y = ReduceSum(p) })",
                  {.inputs = {{"d", {"attribute(rows)", "tensor<float>(r{},x[2])"}}}});
}

/// Scores the id k as 10^k, times its weight.
Program weighted_ids() {
  const Binding tags{"attribute(tags)", "weightedset<int>"};
  return compiled(R"(g (int64[1,n] ids, float[1,n] weights) => (y) <float[3] t = {1, 10, 100}> {
      e = Gather(t, ids) p = Mul(e, weights) y = ReduceSum(p) })",
                  {.inputs = {{"ids", tags}, {"weights", tags}}});
}

Program bag_of_ids() {
  return compiled(
      R"(g (int64[1,n] ids) => (y) <float[3] t = {1, 10, 100}> { e = Gather(t, ids) y = ReduceSum(e) })",
      {.inputs = {{"ids", {"attribute(tags)", "array<int>"}}}});
}

/// Adds 1 to each row that the mask shows, and sums them.
Program masked(std::string_view size) {
  return compiled(text(R"(g (float[1,{0}] d, float[1,{0}] mask) => (y) <float one = {{1}}> {{
      s = Add(d, one) p = Mul(s, mask) y = ReduceSum(p) }})",
                       size),
                  {.inputs = {{"d", {"attribute(rows)", "tensor<float>(r{})"}}, {"mask", {"mask(d)"}}}});
}

Scores scores_of(const Program& program, const NamedTensors& inputs) {
  return program.evaluate(inputs).scores.to_doubles();
}

void check_refused(const Program& program, const NamedTensors& inputs,
                   std::initializer_list<std::string_view> parts) {
  check_error([&] { program.evaluate(inputs); }, ErrorKind::BadData, parts);
}

TEST_CASE("An input whose length varies takes regular and ragged arrays") {
  const Program program = row_sums();
  Tensor ragged =
      Tensor::from_tensors({floats({2, 2}, {1, 2, 3, 4}), floats({0}, {}), floats({1, 1, 2}, {5, 6})});
  CHECK(scores_of(program, {{"d", ragged}}) == Scores{46, 0, 56});
  CHECK(program.evaluate(std::vector{ragged}).scores.to_doubles() == Scores{46, 0, 56});
  CHECK(program.evaluate_table({3, {{"rows", [&] { return ragged; }}}}, {}).scores.to_doubles() ==
        Scores{46, 0, 56});
  CHECK(program.verify({.inputs = {{"d", ragged}}}).verdict == Verdict::Verified);
  CHECK(scores_of(program, {{"d", floats({2, 2}, {1, 2, 3, 4})}}) == Scores{46});
  CHECK(scores_of(program, {{"d", floats({1, 2, 2}, {1, 2, 3, 4})}}) == Scores{46});
  CHECK(scores_of(program, {{"d", floats({2, 1, 2}, {1, 2, 3, 4})}}) == Scores{12, 34});
  CHECK(scores_of(program, {{"d", floats({1, 2}, {1, 2}).labelled({"any"})}}) == Scores{12});
  check_refused(program, {{"d", floats({3}, {1, 2, 3})}}, {"[1,n,2]", "[3]"});
  check_refused(program, {{"d", Tensor::from_tensors({floats({1, 2}, {1, 2}), floats({1, 3}, {1, 2, 3})})}},
                {"row 1", "[1,3]"});
  check_refused(program, {{"d", floats({2, 2}, {1, 2, 3, 4}).labelled({"a", "a"})}}, {"'a' twice"});
  check_refused(digits(), {{"x", ragged}, {"k", int64s({}, {1})}}, {"'x'", "differ in length"});
}

TEST_CASE("The axis whose length varies may follow others") {
  const Program program =
      compiled(R"(g (float[1,2,n] d) => (y) <float[2,1] w = {10, 1}> { p = Mul(d, w) y = ReduceSum(p) })",
               {.inputs = {{"d", {"attribute(rows)", "tensor<float>(r{},x[2])"}}}});
  CHECK(scores_of(program, {{"d", floats({2, 3}, {1, 2, 3, 4, 5, 6})}}) == Scores{75});
  CHECK(program.verify().verdict == Verdict::Verified);
}

TEST_CASE("Ids and their weights are joined to one set") {
  const Program program = weighted_ids();
  const Tensor ids = Tensor::from_tensors({int64s({2}, {2, 0}), int64s({1}, {1})});
  const Tensor weights = Tensor::from_tensors({floats({2}, {3, 4}), floats({1}, {5})});
  CHECK(scores_of(program, {{"ids", ids}, {"weights", weights}}) == Scores{304, 50});
  CHECK(program.evaluate(std::vector{ids, weights}).scores.to_doubles() == Scores{304, 50});
  CHECK(scores_of(program, {{"tags", floats({2}, {3, 4}).labelled({"2", "0"})}}) == Scores{304});
  CHECK(Reading(program, "t.csv", "ids,weights\n\"[2, 0]\",3 4\n[],[]\n").scores() == Scores{304, 0});
  CHECK(Reading(program, "t.jsonl", R"({"ids": [2, 0], "weights": [3, 4]})").scores() == Scores{304});
  CHECK(Reading(program, "t.jsonl", R"({"tags": {"2": 3, "0": 4}})").scores() == Scores{304});
  check_refused(program, {{"ids", int64s({2}, {1, 1})}, {"weights", floats({2}, {3, 4})}}, {"'1' twice"});
  check_refused(program, {{"ids", int64s({2}, {1, 2})}, {"weights", floats({1}, {3})}},
                {"length 1", "has 2"});
  check_refused(program, {{"ids", int64s({1}, {1})}, {"weights", floats({1}, {0.5})}}, {"whole weights"});
  check_refused(program, {{"tags", int64s({2}, {1, 2})}}, {"a list will not do"});
}

TEST_CASE("An array keeps its repeats, from every kind of data") {
  const Program program = bag_of_ids();
  CHECK(scores_of(program, {{"ids", int64s({2, 3}, {1, 1, 2, 0, 0, 0})}}) == Scores{120, 3});
  CHECK(Reading(program, "t.jsonl", R"({"fields": {"tags": [1, 1, 2]}})").scores() == Scores{120});
  CHECK(Reading(program, "t.csv", "tags\n1 1 2\n").scores() == Scores{120});
  const std::string hit = R"j({"relevance": 1, "fields": {"matchfeatures": {
      "tensorFromLabelsWithOffset(attribute(tags),key,position)": {"type": "tensor<float>(key{},position{})", "cells": [
        {"address": {"key": "1", "position": "1"}, "value": 1}, {"address": {"key": "1", "position": "0"}, "value": 1}]}}}})j";
  CHECK(Reading(program, "t.json", hit).scores() == Scores{20});
  Reading(program, "t.jsonl", R"({"fields": {"tags": [1.5]}})")
      .check_refused({"line 1", "'tags'", "whole number"});
}

TEST_CASE("Samples can be passed back") {
  for (const Program& program : {row_sums(), weighted_ids(), bag_of_ids(), masked("4")}) {
    CHECK(program.verify({.inputs = program.sample_inputs(20)}).verdict == Verdict::Verified);
    CHECK(scores_of(program, program.sample_inputs(1)).size() == 1);
    const TemporaryFolder folder;
    write_file(folder / "q.json", program.profile().sample_query());
    const Scores scores =
        Reading(program, "f.jsonl", program.profile().sample_document(), {.query_file = folder / "q.json"})
            .scores();
    CHECK(scores.at(0) > 1);
  }
}

TEST_CASE("Data for a mask that the profile supplies must agree with it") {
  for (const std::string_view size : {"4", "n"}) {
    CAPTURE(size);
    const TemporaryFolder folder;
    masked(size).write({.directory = folder.path()});
    const Program program = open_package(folder.path());
    const Tensor rows = floats({2, 4}, {1, 2, 0, 0, 3, 0, 0, 0});
    CHECK(scores_of(program, {{"d", rows}, {"mask", floats({2, 4}, {1, 1, 0, 0, 1, 1, 1, 0})}}) ==
          Scores{5, 6});
    CHECK(scores_of(program, {{"d", rows}}) == Scores{7, 7});
    check_refused(program, {{"d", rows}, {"mask", floats({1, 4}, {1, 0, 1, 0})}},
                  {"supplies the mask 'mask'"});
    CHECK(scores_of(program, {{"d", rows}, {"mask", floats({1, 4}, {1, 0, 0, 0})}}) == Scores{2, 4});
    check_refused(program, {{"d", floats({1, 3}, {1, 2, 3})}, {"mask", floats({1, 4}, {1, 0, 0, 0})}},
                  {"row 0", "shows 1 of 4 rows"});
    Reading(program, "t.csv", "d,mask\n1 0,1 0\n").check_refused({"supplies the mask"});
    Reading(program, "t.jsonl", R"({"d": [1, 0], "mask": [1, 0]})").check_refused({"supplies the mask"});
  }
}

TEST_CASE("Lists in memory feed a padded model that reads an array") {
  const Program program =
      compiled(R"(g (int64[1,3] ids, float[1,3] mask) => (y) <float[3] t = {1, 10, 100}> {
      e = Gather(t, ids) p = Mul(e, mask) y = ReduceSum(p) })",
               {.inputs = {{"ids", {"attribute(tags)", "array<int>"}}, {"mask", {"mask(ids)"}}}});
  Tensor lists = Tensor::from_tensors({int64s({2}, {1, 2}), floats({0}, {}), int64s({4}, {0, 0, 1, 2})});
  for (const char* name : {"ids", "tags"}) {
    CHECK(scores_of(program, {{name, lists}}) == Scores{110, 0, 12});
    CHECK(scores_of(program, {{name, int64s({2, 1}, {1, 2})}}) == Scores{10, 100});
    CHECK(program.evaluate_table({3, {{name, [&] { return lists; }}}}, {}).scores.to_doubles() ==
          Scores{110, 0, 12});
    CHECK(program.verify({.inputs = {{name, lists}}}).verdict == Verdict::Verified);
  }
  CHECK(scores_of(program, {{"ids", int64s({1, 3}, {1, 2, 0})}, {"mask", floats({1, 3}, {1, 1, 0})}}) ==
        Scores{110});
  check_refused(program, {{"ids", floats({1}, {0.5})}}, {"'ids': row 0", "0.5"});
  CHECK(Reading(program, "f.jsonl", program.profile().sample_document()).scores() == Scores{30});
}

TEST_CASE("A manifest has a new format only for inputs whose length varies") {
  check_mentions(digits().profile().manifest(), {R"("format_version": 1)"});
  const Program program = weighted_ids();
  check_mentions(program.profile().manifest(), {R"("format_version": 3)", R"("reads_labels": true)"});
  const TemporaryFolder folder;
  program.write({.directory = folder.path()});
  const Program opened = open_package(folder.path());
  CHECK(opened.profile().inputs.at(1).shape == program.profile().inputs.at(1).shape);
  CHECK(scores_of(opened, {{"ids", int64s({2}, {2, 0})}, {"weights", floats({2}, {3, 4})}}) == Scores{304});
}

TEST_CASE("Long documents come in small blocks") {
  std::string ids = "0";
  for (int id = 1; id < 10000; ++id) ids += ",0";
  std::string feed;
  for (int document = 0; document < 14; ++document) feed += text("{{\"fields\": {{\"tags\": [{}]}}}}\n", ids);
  Reading reading(bag_of_ids(), "t.jsonl", feed);
  CHECK(reading.scores() == Scores(14, 10000));
  CHECK(reading.blocks > 1);
}

TEST_CASE("A mapped value that Vespa would refuse, or count at will, is an error") {
  const auto check = [](const std::string& type, const std::string& feature, const std::string& value,
                        std::string_view part) {
    const ServedCase served{
        .field_type = type, .first_phase = text("sum({})", feature), .documents = {{value, 0}}};
    const TemporaryFolder folder;
    served.write(folder.path());
    Reading(open_package(folder.path()), "f.jsonl", served.feed()).check_refused({"field 'f'", part});
  };
  check("tensor(k{},x[2])", "attribute(f)", R"({"a": [1]})", "label 'a': expected 2 values");
  check("tensor(k{},x[2])", "attribute(f)", "[[1, 2]]", "'address'");
  check("tensor(k{})", "attribute(f)", R"([{"address": {"j": "a"}, "value": 1}])", "no dimension 'j'");
  check("tensor(k{})", "attribute(f)", R"("{a:1")", "expected '}'");
  check("tensor(j{},k{})", "attribute(f)", R"({"a": 1})", "each with its address");
  check("array<string>", "tensorFromLabels(attribute(f))", R"(["a", "a"])", "'a' twice");
  check("array<byte>", "tensorFromLabels(attribute(f))", "[300]", "does not fit");
  check("weightedset<int>", "tensorFromWeightedSet(attribute(f))", R"({"a": 1})", "whole number");
}

}  // namespace
}  // namespace onnx2expr::testing
