#include <fmt/base.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "bench.hpp"
#include "eval/evaluator.hpp"
#include "rival.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::bench {
namespace {

constexpr std::size_t kDocuments = 512;
constexpr std::int64_t kKeys = 10000;

/// One ranker, as a model and as an expression. Both read the document `d` and the query `q`.
struct Ranker {
  const char* name;
  const char* model;
  const char* expression;
  const char* document_type;
  const char* query_type;
  Shape query_shape;
  std::array<std::int64_t, 2> lengths;
};

std::vector<Ranker> rankers() {
  const char* const bag = R"(g (int64[1,n] d, float[1,64] q) => (y) <int64[1] one = {1}> {
    rows = Gather(table, d)  total = ReduceSum<keepdims=0>(rows, one)  terms = Mul(total, q)  y = ReduceSum(terms, one) })";
  const char* const max_sim =
      R"(g (float[1,n,128] d, float[1,32,128] q) => (y) <int64[1] one = {1}, int64[1] two = {2}> {
    turned = Transpose<perm=[0,2,1]>(d)  pairs = MatMul(q, turned)  best = ReduceMax<keepdims=0>(pairs, two)
    y = ReduceSum(best, one) })";
  const char* const attention = R"(g (float[1,n,32] d, float[1,32] q) => (y) <int64[1] one = {1}> {
    own = MatMul(d, first)  asked = MatMul(q, first)  both = Add(own, asked)  hidden = Relu(both)
    logits = MatMul(hidden, second)  shares = Softmax<axis=1>(logits)  weighted = Mul(shares, d)
    pooled = ReduceSum<keepdims=0>(weighted, one)  terms = Mul(pooled, q)  y = ReduceSum(terms, one) })";
  return {{"bag",
           bag,
           "sum(sum(d * table, key) * q)",
           "tensor<float>(key{})",
           "tensor<float>(x[64])",
           {1, 64},
           {10, 100}},
          {"array",
           bag,
           "sum(sum(sum(d * table, key), position) * q)",
           "tensor<float>(key{},position{})",
           "tensor<float>(x[64])",
           {1, 64},
           {10, 100}},
          {"maxsim",
           max_sim,
           "sum(reduce(sum(q * d, x), max, dt))",
           "tensor<float>(dt{},x[128])",
           "tensor<float>(qt{},x[128])",
           {1, 32, 128},
           {20, 128}},
          {"attention",
           attention,
           "sum(sum(softmax(sum(relu(sum(d * first, x) + sum(q * first, x)) * second, y), h) * d, h) * q)",
           "tensor<float>(h{},x[32])",
           "tensor<float>(x[32])",
           {1, 32},
           {10, 100}}};
}

Tensor random_cells(const Shape& shape, std::mt19937& random) {
  Tensor tensor(ElementType::Float, shape);
  std::ranges::generate(tensor.mutable_cells<float>(),
                        [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return tensor;
}

/// The same document for the evaluator and for the model.
std::pair<Tensor, Tensor> random_document(const ir::Type& type, std::int64_t rows, std::mt19937& random) {
  if (!type.has("key")) {
    const Tensor cells = random_cells({rows, type.dense_cell_count()}, random);
    return {cells, cells.reshaped({1, rows, type.dense_cell_count()})};
  }
  std::vector<std::int64_t> keys;
  std::vector<std::string> labels;
  while (std::ssize(keys) < rows) {
    const auto key = static_cast<std::int64_t>(random() % kKeys);
    if (std::ranges::contains(keys, key)) continue;
    labels.push_back(std::to_string(key));
    if (type.has("position")) labels.push_back(std::to_string(keys.size()));
    keys.push_back(key);
  }
  return {testing::floats({rows}, std::vector<double>(keys.size(), 1)).labelled(labels),
          testing::int64s({1, rows}, keys)};
}

void run_ranker(const Ranker& ranker, std::int64_t length, const Settings& settings) {
  const std::string name = text("mapped/{}, about {} rows", ranker.name, length);
  std::mt19937 random(1);
  const testing::Tensors weights{{"table", random_cells({kKeys, 64}, random)},
                                 {"first", random_cells({32, 36}, random)},
                                 {"second", random_cells({36, 1}, random)}};
  ir::Program program;
  ir::Pool& pool = *program.pool;
  std::vector<std::string> keys(kKeys);
  std::ranges::generate(keys, [next = 0]() mutable { return std::to_string(next++); });
  const std::map<std::string, ir::Expr> names{
      {"d", pool.feature("attribute(d)", ir::parse_type(ranker.document_type))},
      {"q", pool.feature("query(q)", ir::parse_type(ranker.query_type))},
      {"table",
       pool.constant(ir::parse_type("tensor<float>(key{},x[64])"), weights.at("table").labelled(keys))},
      {"first", pool.constant(ir::parse_type("tensor<float>(x[32],y[36])"), weights.at("first"))},
      {"second", pool.constant(ir::parse_type("tensor<float>(y[36])"), weights.at("second"))}};
  program.score =
      vespa::parse(pool, ranker.expression, [&](const std::string& each) { return names.at(each); });
  program.inputs = {{"d", ElementType::Float, {kVariableSize}, {names.at("d")}},
                    {"q", ElementType::Float, ranker.query_shape, {names.at("q")}}};

  const Tensor query = random_cells(ranker.query_shape, random);
  const Tensor own_query = names.at("q").type().is_dense()
                               ? query
                               : Tensor::from_tensors({query.reshaped({query.shape()[1], query.shape()[2]})});
  std::vector<Tensor> documents;
  std::vector<std::array<Tensor, 2>> singles;
  std::vector<NamedTensors> for_model;
  while (documents.size() < kDocuments) {
    const std::int64_t rows = length * 3 / 4 + static_cast<std::int64_t>(random()) % (length / 2 + 1);
    const auto [own, models] = random_document(names.at("d").type(), rows, random);
    documents.push_back(own);
    singles.push_back({Tensor::from_tensors({own}), own_query});
    for_model.push_back({{"d", models}, {"q", query}});
  }

  const eval::Evaluator evaluator(program);
  const std::array all{Tensor::from_tensors(documents), own_query};
  const timing::Repeat rival =
      Rival::from_bytes(testing::model_from_text(ranker.model, weights)).repeat(for_model);
  if (!rival) fail(ErrorKind::Unsupported, "ONNX Runtime cannot run {}", name);
  const timing::Repeat one_by_one = [&](std::size_t count) {
    for (std::size_t at = 0; at < count * kDocuments; ++at) evaluator.run(singles[at % kDocuments], 1);
  };
  const timing::Repeat together = [&](std::size_t count) {
    for (; count > 0; --count) evaluator.run(all, 1);
  };
  std::vector<double> times = timing::best_times(
      {one_by_one, together, [&](std::size_t count) { rival(count * kDocuments); }}, settings.rounds);
  for (double& time : times) time /= kDocuments;
  fmt::println("{:<40}{:>14.0f}{:>12.0f}{:>14.0f}{:>8.2f}{:>8.2f}", name, times[0], times[1], times[2],
               times[2] / times[0], times[2] / times[1]);
}

}  // namespace

void run_variable_lengths(const Settings& settings) {
  if (!settings.wants("mapped/")) return;
  fmt::println("\n{:<40}{:>14}{:>12}{:>14}{:>16}", "Variable lengths, ns for each document", "one document",
               "throughput", "ONNX Runtime", "ratios");
  for (const Ranker& ranker : rankers()) {
    for (const std::int64_t length : ranker.lengths) run_ranker(ranker, length, settings);
  }
}

}  // namespace onnx2expr::bench
