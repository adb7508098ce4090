#include <catch2/matchers/catch_matchers_vector.hpp>
#include <cmath>
#include <filesystem>
#include <map>

#include "data/reading.hpp"

namespace onnx2expr::testing {
namespace {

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
  CHECK(Reading(digits(), "f.jsonl", R"({"a": 1, "b": "2", "c": 3, "k": 7})", choosing("x", {"c", "b", "a"}))
            .scores() == Scores{7321});
  Reading(named_digits(), "f.jsonl", R"json({"bm25(title)": 1, "Age": 2, "distance(field,v)": 3})json",
          kSevenForAll)
      .check_refused({"no field for 'attribute(age)'", "'Age'"});
}

std::string put(std::string_view fields, std::string_view type = "d") {
  return text(R"({{"put": "id:n:{}::1", "fields": {{{}}}}})", type, fields) + "\n";
}

TEST_CASE("A feature's expression is computed over a feed") {
  const Program program =
      compile_bytes(model_from_text("g (float[1] clicks) => (y) { y = Add(clicks, clicks) }"),
                    {.model = {.features = {{"clicks", {"log(1 + attribute(clicks))"}}}}});
  Reading feed(program, "f.jsonl", put(R"("clicks": 99)") + put(R"("clicks": 0)"));
  CHECK_THAT(feed.scores(), Catch::Matchers::Approx(Scores{2 * std::log(100), 0}));
  CHECK(feed.report().verdict == Verdict::Verified);
  // A plain record is like a row of a training table.
  CHECK(Reading(program, "f.jsonl", R"({"clicks": 99})").scores() == Scores{198});
  Reading(program, "f.jsonl", "{\"attribute(clicks)\": 0}\n{\"clicks\": 99}")
      .check_refused({"line 2", "'clicks', which the first document lacks"});

  const Program mixed =
      digits({.features = {{"x", {"-attribute(a)", "attribute(a) + bm25(t)", "query(q) + 1"}}}});
  CHECK(Reading(mixed, "f.jsonl", put(R"json("a": 2, "bm25(t)": 3, "k": 1, "q": 5)json")).scores() ==
        Scores{851});
  Reading(mixed, "f.jsonl", put(R"("a": 2, "k": 1)")).check_refused({"no field for 'bm25(t)'"});
}

TEST_CASE("A field never fills a query input, nor a query input a field") {
  const Program program = compile_bytes(
      model_from_text(
          "g (float[2] user, float[2] embedding) => (y) { s = Sub(embedding, user) y = ReduceSum(s) }"),
      {.model = {.inputs = {{"user", {"query(embedding)"}}}}});
  const std::string feed = put(R"("embedding": [10, 20], "user": [7, 7])");
  Reading unset(program, "f.jsonl", feed);
  CHECK(unset.scores() == Scores{30});
  check_mentions(unset.notes, {"--query does not give 'query(embedding)'"});
  CHECK(Reading(program, "f.jsonl", feed, {.query = {{"embedding", floats({2}, {1, 2})}}}).scores() ==
        Scores{27});
  CHECK(Reading(digits({.inputs = {{"k", {"query(k)"}}}}), "f.jsonl", put(R"("x": [1, 2, 3], "k": 7)"))
            .scores() == Scores{123});
}

TEST_CASE("An unset integer is NaN to eval, and no value for the model in verify") {
  Reading reading(digits(), "f.jsonl", put(R"("x": [1, 2, 3], "k": 7)") + put(R"("x": [1, 2, 3])"));
  CHECK(reading.scores() == Scores{7123, -INFINITY});
  check_error([&] { reading.report(); }, ErrorKind::BadData, {"f.jsonl line 2: 'k'", "no missing value"});
  Reading(digits(), "f.jsonl", put(R"("x": [1, 2, 3], "k": 9007199254740993)"))
      .check_refused({"line 1", "2^53"});
  Reading(digits(), "f.jsonl", put(R"("x": [1, 2, 3], "k": 1.5)"))
      .check_refused({"field 'k'", "whole number"});
}

TEST_CASE("A field that no document has is unset, unless another field seems to be meant") {
  Reading reading(digits(), "f.jsonl", put(R"("k": 7)"));
  CHECK(reading.scores() == Scores{7000});
  check_mentions(reading.notes, {"no document has a value for 'x'"});
  Reading(digits(), "f.jsonl", put(R"("k": 7, "vector": [1, 2, 3])"))
      .check_refused({"no field for 'x'", "'vector'"});
}

TEST_CASE("The documents of a visit may come as pages, or as a stream") {
  const std::string first = R"({"id": "id:n:d::1", "fields": {"x": [1, 2, 3], "k": 7}})";
  const std::string second =
      R"({"id": "id:n:d::2", "fields": {"x": {"type": "tensor", "values": [4, 5, 6]}, "k": 8}})";
  const auto page = [](const std::string& documents) {
    return text(
        R"({{"pathId": "/document/v1/", "documents": [{}], "documentCount": 1, "continuation": "AA"}})",
        documents);
  };
  CHECK(Reading(digits(), "p.json", page(first + ",\n" + second)).scores() == kScores);
  CHECK(Reading(digits(), "p.jsonl", page(first) + "\n" + page("") + "\n" + page(second)).scores() ==
        kScores);
  CHECK(
      Reading(digits(), "p.jsonl", first + "\n{\"continuation\": {\"token\": \"AA\"}}\n" + second).scores() ==
      kScores);
}

TEST_CASE("A hit whose score is not finite ranks last, which verify expects") {
  const auto verdict = [](std::string_view cell) {
    const std::string hits = text(R"([{{"relevance": 7123, "fields": {{"x": [1, 2, 3], "k": 7}}}},
        {{"relevance": 8456, "fields": {{"x": [4, 5, 6], "k": 8}}}},
        {{"relevance": "-Infinity", "fields": {{"x": [{}, 2, 3], "k": 7}}}}])",
                                  cell);
    return Reading(digits(), "r.json", hits, {.expect = "relevance"}).report().verdict;
  };
  CHECK(verdict("null") == Verdict::Verified);
  CHECK(verdict(R"("inf")") == Verdict::Verified);
  CHECK(verdict("1") == Verdict::Mismatch);
}

TEST_CASE("A hit gives an input through the match feature that returns it") {
  const auto hit = [](std::string_view features) {
    return text(
        R"({{"root": {{"children": [{{"id": "a", "relevance": 1, "fields": {{"matchfeatures": {{{}}}}}}}]}}}})",
        features);
  };
  const std::string features =
      R"json("model_x": {"type": "tensor<float>(d0[1],d1[3])", "values": [[1, 2, 3]]}, "model_k": [[7]])json";
  CHECK(Reading(digits({.match_features = {"x", "k"}}), "r.json", hit(features)).scores() == Scores{7123});
  const Program columns = digits(
      {.features = {{"x", {"attribute(a)", "bm25(t)", "log(attribute(b))"}}}, .match_features = {"x", "k"}});
  CHECK(Reading(columns, "r.json", hit(features)).scores() == Scores{7123});
  // This one is computed from the input, and is not the input.
  Reading(digits({.match_features = {"x", "q"}}), "r.json",
          hit(R"("model_x": [1, 2, 3], "model_q": [[7000]])"))
      .check_refused({"no match feature for 'attribute(k)'"});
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

}  // namespace
}  // namespace onnx2expr::testing
