#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <string>
#include <vector>

#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Bindings = std::map<std::string, Binding>;

const Binding kRows{"attribute(d)", "tensor<float>(dt{},x[2])"};
const Binding kQueryRows{"query(q)", "tensor<float>(qt{},x[2])"};
const Binding kArray{"attribute(ids)", "array"};

Tensor wavy(const Shape& shape, double phase = 0) {
  std::vector<double> cells;
  for (std::int64_t cell = 0; cell < cell_count(shape); ++cell)
    cells.push_back(std::sin(phase + (1.7 * static_cast<double>(cell))));
  return floats(shape, cells);
}

Tensor ids(const std::vector<std::int64_t>& values) { return int64s({1, std::ssize(values)}, values); }

std::string model_of(std::string_view source) {
  return model_from_text(source,
                         {{"table", wavy({5, 2}, 0.3)},
                          {"w", wavy({2, 2}, 1)},
                          {"zero", int64s({}, {0})},
                          {"one", int64s({}, {1})},
                          {"first", int64s({1}, {0})},
                          {"second", int64s({1}, {1})},
                          {"third", int64s({1}, {2})}},
                         20);
}

Program compiled(const std::string& model, const Bindings& bindings, bool optimize = true) {
  return compile_bytes(model, {.model = {.inputs = bindings, .optimize = optimize}});
}

double score_of(const Program& program, const Tensors& inputs) {
  return program.evaluate(inputs).scores.at(0);
}

/// `padded` has what ONNX Runtime gets, where that differs.
void check_score(const std::string& model, const Bindings& bindings, const Tensors& inputs,
                 const Tensors& padded = {}) {
  const Tensor expected = run_onnx_runtime(model, padded.empty() ? inputs : padded).front();
  for (const bool optimize : {false, true}) {
    CAPTURE(optimize);
    check_close(compiled(model, bindings, optimize).evaluate(inputs).outputs.front(), expected,
                {.relative = 1e-5, .absolute = 1e-5});
  }
}

bool runs(const Program& program, std::string_view instruction) {
  return std::ranges::any_of(program.explain().functions, [&](const Explanation::Function& function) {
    return !function.is_per_query && std::ranges::contains(function.instructions, instruction);
  });
}

constexpr std::string_view kBag = R"(g (int64[1,n] ids) => (score) {
  rows = Gather (table, ids)  mean = ReduceMean (rows, second)  curved = Tanh (mean)  score = ReduceSum (curved) })";

constexpr std::string_view kMaxSim = R"(g (float[1,m,2] q, float[1,n,2] d) => (score) {
  projected = MatMul (d, w)  across = Transpose <perm = [0, 2, 1]> (projected)  pairs = MatMul (q, across)
  best = ReduceMax (pairs, third)  score = ReduceSum (best) })";

constexpr std::string_view kWithPositions = R"(g (float[1,n,2] d) => (score) {
  sizes = Shape (d)  n = Gather (sizes, one)  positions = Range (zero, n, one)  rows = Gather (table, positions)
  mixed = Mul (d, rows)  score = ReduceSum (mixed) })";

std::string masked_mean(std::string_view length, std::string_view test) {
  return model_of(text(R"(g (float[1,{0},2] d, int64[1,{0}] the_mask) => (score) {{
    is_row = Equal (the_mask, {1})  weights = Cast <to = 1> (is_row)  column = Unsqueeze (weights, third)
    curved = Exp (d)  kept = Mul (curved, column)  total = ReduceSum <keepdims = 0> (kept)  count = ReduceSum <keepdims = 0> (weights)
    score = Div (total, count) }})",
                       length, test));
}

}  // namespace

TEST_CASE("A bag of ids keeps repeats and counts a negative id from the end") {
  const std::string model = model_of(kBag);
  for (const Tensor& bag : {ids({}), ids({3}), ids({4, 0, 4, 4, 1}), ids({-1, 4, -5})})
    check_score(model, {{"ids", kArray}}, {{"ids", bag}});
  const Program program = compiled(model, {{"ids", kArray}});
  CHECK(runs(program, "MappedLookup"));
  CHECK(program.profile().fields.at(0).type == "array<long>");
}

TEST_CASE("An id outside the table reads a row of zeros, and still counts") {
  const Program program = compiled(model_of(kBag), {{"ids", kArray}});
  const Tensor table = wavy({5, 2}, 0.3);
  CHECK(std::fabs(score_of(program, {{"ids", ids({0, 77})}}) -
                  (std::tanh(table.at(0) / 2) + std::tanh(table.at(1) / 2))) < 1e-6);
}

TEST_CASE(
    "MaxSim is one instruction over the document, and the model's own value when either side is empty") {
  const std::string model = model_of(kMaxSim);
  const Bindings bindings{{"q", kQueryRows}, {"d", kRows}};
  for (const auto& [m, n] : std::vector<std::pair<int, int>>{{3, 7}, {1, 1}, {0, 4}, {2, 0}, {0, 0}})
    check_score(model, bindings, {{"q", wavy({1, m, 2})}, {"d", wavy({1, n, 2}, 2)}});
  const Program program = compiled(model, bindings);
  CHECK(runs(program, "BestSimilarity"));
  CHECK(!runs(program, "MapSubspaces"));
  CHECK(program.explain({.lengths = {{"n", 320}}}).per_document > 5 * program.explain().per_document);
  check_error([&] { program.explain({.lengths = {{"k", 3}}}); }, ErrorKind::BadOption,
              {"--length", "'k'", "'n'"});
}

TEST_CASE("A model that reads positions has no score for more rows than its table, or for other labels") {
  const std::string model = model_of(kWithPositions);
  check_score(model, {{"d", kRows}}, {{"d", wavy({1, 5, 2})}});
  const Program program = compiled(model, {{"d", kRows}});
  const std::optional<VariableLength>& length = program.profile().inputs.at(0).length;
  CHECK((length && length->is_ordered && length->longest == 5));

  const TemporaryFolder folder;
  std::string feed;
  for (const char* rows :
       {R"("1": [1, 2], "0": [3, 4])", R"("0": [3, 4], "2": [1, 2])", R"("a": [3, 4])",
        R"("0": [1, 1], "1": [1, 1], "2": [1, 1], "3": [1, 1], "4": [1, 1], "5": [1, 1])"}) {
    feed += text(R"({{"put": "id:a:model::1", "fields": {{"d": {{{}}}}}}})"
                 "\n",
                 rows);
  }
  write_file(folder / "feed.jsonl", feed);
  std::vector<double> scores;
  program.evaluate({.paths = {folder / "feed.jsonl"}},
                   [&](const Block& block) { scores.append_range(block.results.scores.to_doubles()); });
  REQUIRE(scores.size() == 4);
  CHECK(std::fabs(scores[0] -
                  run_onnx_runtime(model, {{"d", floats({1, 2, 2}, {3, 4, 1, 2})}}).front().at(0)) < 1e-5);
  for (const double score : std::span(scores).subspan(1)) CHECK(score == -INFINITY);
}

TEST_CASE("Two inputs with one symbol keep their own lengths, unless the model ties them") {
  const Bindings bindings{{"d", kRows}, {"e", {"attribute(e)", kRows.type}}};
  check_score(model_of(R"(g (float[1,n,2] d, float[1,n,2] e) => (score) {
    a = ReduceMean (d)  b = ReduceMean (e)  score = Sub (a, b) })"),
              bindings, {{"d", wavy({1, 2, 2})}, {"e", wavy({1, 5, 2}, 1)}});
  const std::string tied = model_of(
      "g (float[1,m,2] d, float[1,n,2] e) => (score) { both = Mul (d, e)  score = ReduceSum (both) }");
  check_score(tied, bindings, {{"d", wavy({1, 3, 2})}, {"e", wavy({1, 3, 2}, 1)}});
  const Program program = compiled(tied, bindings);
  CHECK(program.profile().inputs.at(0).shape == program.profile().inputs.at(1).shape);
}

TEST_CASE("A mask is supplied whichever of 0 and 1 marks the real rows") {
  const bool one_is_real = GENERATE(true, false);
  const std::string_view test = one_is_real ? "one" : "zero";
  const std::int64_t real = one_is_real ? 1 : 0;
  const Tensor rows = wavy({1, 3, 2});
  check_score(masked_mean("n", test), {{"d", kRows}}, {{"d", rows}},
              {{"d", rows}, {"the_mask", ids({real, real, real})}});

  std::vector<double> cells = rows.to_doubles();
  cells.resize(10);
  const Tensors padded{{"d", floats({1, 5, 2}, cells)},
                       {"the_mask", ids({real, real, real, 1 - real, 1 - real})}};
  check_score(masked_mean("5", test), {{"d", kRows}}, {{"d", rows}}, padded);
  check_score(masked_mean("5", test), {{"d", kRows}, {"the_mask", {one_is_real ? "mask(d)" : "padding(d)"}}},
              {{"d", rows}}, padded);
}

TEST_CASE("An array fills a fixed size cell by cell, and its count gives the mask") {
  const Program program = compiled(model_of(R"(g (int64[1,3] ids, float[1,3] mask) => (score) {
    rows = Gather (table, ids)  column = Unsqueeze (mask, third)  kept = Mul (rows, column)  score = ReduceSum (kept) })"),
                                   {{"ids", kArray}});
  CHECK(program.profile().inputs.at(0).features.at(2) == "attribute(ids,2)");
  CHECK(program.profile().inputs.at(1).features.at(2) == "attribute(ids).count > 2");
}

TEST_CASE("Ids of the query and of the document can be compared") {
  const std::string model = model_of(R"(g (int64[1,m] wanted, int64[1,n] ids) => (score) {
    column = Unsqueeze (wanted, third)  same = Equal (column, ids)  hits = Cast <to = 1> (same)  score = ReduceSum (hits) })");
  check_score(model, {{"wanted", {"labels(query(wanted))", "tensor<float>(term{})"}}, {"ids", kArray}},
              {{"wanted", ids({5, 123456789012, -3})}, {"ids", ids({123456789012, 8, -3, -3})}});
}

TEST_CASE("An EmbeddingBag leaves out its padding index") {
  const std::string model = model_of(R"(g (int64[n] ids) => (score) <int64[0] none = {}> {
    rows = Gather (table, ids)  n = Size (ids)  starts = Less (zero, n)
    last, kept = Loop ("", starts, zero, none) <body = each (int64 turn, bool going, int64 at, int64[?] list) => (bool more, int64 next, int64[?] longer) {
      id = Gather (ids, at)  is_padding = Equal (id, one)  counts = Not (is_padding)
      longer = If (counts) <then_branch = adding () => (int64[?] with) { item = Reshape (at, second)  with = Concat <axis = 0> (list, item) },
                            else_branch = leaving () => (int64[?] without) { without = Identity (list) }>
      next = Add (at, one)  more = Less (next, n) }>
    picked = Gather (rows, kept)  mean = ReduceMean (picked, first)  score = ReduceSum (mean) })");
  for (const std::vector<std::int64_t>& bag : {std::vector<std::int64_t>{3, 1, 0, 3, 1}, {1}, {2}})
    check_score(model, {{"ids", kArray}}, {{"ids", int64s({std::ssize(bag)}, bag)}});
  CHECK(runs(compiled(model, {{"ids", kArray}}), "MappedLookup"));
}

TEST_CASE("A sparse tensor is declared with fast-search, and gives its labels or its cells as asked") {
  const std::string model = model_of(kBag);
  const auto bound = [](const char* feature) { return Bindings{{"ids", {feature, "tensor<float>(id{})"}}}; };
  check_score(model, bound("labels(attribute(bag))"), {{"ids", ids({4, 2})}});
  check_score(model, bound("cells(attribute(bag))"), {{"ids", ids({4, 2, 2})}});
  CHECK(compiled(model, bound("labels(attribute(bag))")).profile().fields.at(0).wants_fast_search);
  check_error([&] { compiled(model, bound("attribute(bag)")); }, ErrorKind::BadOption,
              {"labels(attribute(bag))", "cells(attribute(bag))"});
}

TEST_CASE("What cannot be done along a variable axis is refused with the way out") {
  const auto refuses = [](std::string_view source, const Bindings& bindings, ErrorKind kind,
                          std::initializer_list<std::string_view> parts) {
    check_error([&] { compiled(model_of(source), bindings); }, kind, parts);
  };
  refuses("g (float[1,n,2] d) => (score) { [twice] all = Concat <axis = 1> (d, d)  score = ReduceSum (all) }",
          {{"d", kRows}}, ErrorKind::Unsupported, {"node 'twice'", "Give 'n' a fixed size"});
  refuses(
      "g (float[1,n,2] d) => (score) { [rest] all = Slice (d, second, third, second)  score = ReduceSum "
      "(all) }",
      {{"d", kRows}}, ErrorKind::Unsupported, {"node 'rest'", "Give 'n' a fixed size"});
  refuses("g (float[1,n,2] d) => (each) { each = Relu (d) }", {{"d", kRows}}, ErrorKind::Unsupported,
          {"output 'each'", "varies"});
  refuses(
      "g (int64[1,n] ids) => (score) <int64 five = {5}> { [hashing] small = Mod (ids, five)  rows = Gather "
      "(table, small)  score = ReduceSum (rows) }",
      {{"ids", kArray}}, ErrorKind::Unsupported, {"node 'hashing'", "labels", "before feeding"});
  refuses(
      "g (int64[1,n] ids) => (score) { small = Clip (ids, zero, one)  rows = Gather (table, small)  score = "
      "ReduceSum (rows) }",
      {{"ids", kArray}}, ErrorKind::Unsupported, {"labels", "before feeding"});
  refuses(
      "g (int64[1,n] ids) => (score) { rows = Gather (table, ids)  head = Gather <axis = 1> (rows, zero)  "
      "score = ReduceSum (head) }",
      {{"ids", {"attribute(ids)", "weightedset"}}}, ErrorKind::Unsupported,
      {"order of input 'ids'", "array"});
  refuses("g (float[1,n] d) => (score) { score = ReduceSum (d) }", {{"d", kArray}}, ErrorKind::BadOption,
          {"fractions", "tensor<float>(i{})"});
  refuses("g (float[1,4,2] d) => (score) { score = ReduceMean (d) }", {{"d", kRows}}, ErrorKind::BadOption,
          {"mask(d)", "padded(attribute(d))"});
  refuses("g (float[1,n,3] d) => (score) { score = ReduceMean (d) }", {{"d", kRows}}, ErrorKind::BadOption,
          {"input 'd'", "[2]"});
}

}  // namespace onnx2expr::testing
