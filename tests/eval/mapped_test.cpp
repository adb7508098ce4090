#include <catch2/catch_test_macros.hpp>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "ir/build.hpp"
#include "row_harness.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

using ir::parse_type;

Tensor rows(const Cells& cells, std::vector<std::string> labels = {}, std::int64_t cells_in_row = 1) {
  return Tensor::from_doubles(ElementType::Float, {std::ssize(cells) / cells_in_row, cells_in_row}, cells)
      .labelled(std::move(labels));
}

/// As `tensorFromLabelsWithOffset` gives them.
Tensor array_of(const std::vector<int>& keys) {
  std::vector<std::string> labels;
  for (const int key : keys)
    labels.insert(labels.end(), {std::to_string(key), std::to_string(labels.size() / 2)});
  return rows(Cells(keys.size(), 1), labels);
}

TEST_CASE("mapped expressions give what Vespa defines") {
  RowHarness harness;
  harness.add_input("a", parse_type("tensor(k{})"), {rows({1, 7, 3}, {"p", "2", "-1"})});
  harness.add_input("b", parse_type("tensor<float>(k{},x[2])"), {rows({1, 2, 3, 4}, {"2", "r"}, 2)});
  harness.add_input("none", parse_type("tensor<float>(j{},x[2])"), {rows({}, {}, 2)});
  for (const auto& [expression, expected] : std::vector<std::pair<std::string, std::string>>{
           {"a * b", "tensor(k{},x[2]):{2:[7,14]}"},
           {"reduce(b * rename(b, k, j), sum, x)", "tensor<float>(j{},k{}):{2:{2:5,r:11},r:{2:11,r:25}}"},
           {"merge(a, tensor(k{}):{p:10,'a b':5}, f(l,r)(l-r))", "tensor(k{}):{p:-9,2:7,-1:3,\"a b\":5}"},
           {"top(2, a)", "tensor(k{}):{{k:2}:7,{k:-1}:3}"},
           {"filter_subspaces(b, f(r)(r == 4))", "tensor<float>(k{},x[2]):{{k:r}:[3,4]}"},
           {"filter_subspaces(b, f(r)(r - 1.5))", "tensor<float>(k{},x[2]):{r:[3,4]}"},
           {"map_subspaces(b, f(r)(sum(r * r)))", "tensor<float>(k{}):{2:5,r:25}"},
           {"unpack_bits(cell_cast(b, int8){k:r}, float, little){x:8} + sum(unpack_bits(cell_cast(b, int8)))",
            "5"},
           {"concat(a, 5, x){k:p}", "tensor(x[2]):[1,5]"},
           {"tensor(i[5])(a{k:(i - 1.5)} + a{k:(i)})", "tensor(i[5]):[3,0,7,0,7]"},
           {"a{k:02} + a{k:(\"p\")} + a{k:missing}", "0"},
           {"b{x:(sum(a))}", "tensor<float>(k{}):{}"},
           {"if (sum(b) > 1, tensor(k{}):{z:sum(a)}, a)", "tensor(k{}):{z:11}"},
           {"reduce(none, max, j)", "tensor<float>(x[2]):[0,0]"},
           {"reduce(none, prod) + reduce(none, avg) + reduce(none, median) + reduce(none, count)", "0"},
           {"reduce(b * none, min, j)", "tensor<float>(k{},x[2]):{}"},
           {"reduce(sqrt(a - 2), max) + reduce(1 / a, prod) * 21", "sqrt(5) + 1"},
           {"reduce(b, median) + reduce(a, median) + reduce(b, avg)", "8"},
           {"reduce(tensor(x[2],k{}):[{a:1},{a:2,b:3}], sum, k)", "tensor(x[2]):[1,5]"},
           {"tensor(x[2],y[2],k{}):{a:[1,2,3,4]}{x:1}", "tensor(k{},y[2]):{a:[3,4]}"},
       }) {
    CAPTURE(expression);
    const ir::Expr literal = harness.parse(expected);
    CHECK(harness.parse(expression).type() == literal.type());
    CHECK(first_difference(harness.run(expression).front(), reference_rows(literal), 1e-12) == "");
  }
}

TEST_CASE("long arrays are looked up and grouped without a row for each pair") {
  // A row for each pair would be past the limit on cells.
  constexpr int kRows = 60000;
  std::vector<int> keys;
  Cells table;
  for (int at = 0; at < kRows; ++at) {
    keys.push_back(at % 2 == 0 ? 3 : at + 1000);
    table.push_back(at % 5);
  }
  double expected = 0;
  for (const int key : keys) expected += key < kRows ? table[key] : -1;
  RowHarness harness;
  harness.add_input("ids", parse_type("tensor<float>(key{},position{})"), {array_of(keys)});
  const ir::Expr ids = harness.parse("ids");
  ir::Pool& pool = ids.pool();
  const ir::Expr found =
      ir::lookup(ids, pool.constant(parse_type("tensor<float>(key{})"), rows(table)), pool.number(-1));
  ir::Program program = harness.program_of(harness.parse("reduce(reduce(ids, sum, position), max)"));
  program.score = reduce(found, ir::Aggregator::Sum, {"position"});
  const eval::Results results = eval::Evaluator(program).run(harness.inputs());
  CHECK(results.scores.at(0) == expected);
  CHECK(results.outputs.front().at(0) == kRows / 2.0);
}

TEST_CASE("documents of many lengths keep their order, on any number of threads", "[threads]") {
  std::vector<Tensor> documents;
  Cells expected;
  for (int document = 0; document < 1300; ++document) {
    documents.push_back(rows(Cells(static_cast<std::size_t>(document * 7 % 40), document)));
    expected.push_back(document * 7 % 40 * document * 3);
  }
  RowHarness harness;
  harness.add_input("d", parse_type("tensor<float>(dt{})"), documents);
  harness.add_input("q", parse_type("tensor<float>(qt{})"), {rows({1, 2})});
  const eval::Evaluator evaluator(harness.program_of(harness.parse("sum(d * q)")));
  std::vector<Cells> results(3);
  {
    std::vector<std::jthread> callers;
    callers.reserve(results.size());
    for (int threads = 0; threads < 3; ++threads)
      callers.emplace_back([&, threads] {
        results[threads] = evaluator.run(harness.inputs(), threads).outputs[0].to_doubles();
      });
  }
  for (const Cells& result : results) CHECK(first_difference(result, expected) == "");
  CHECK(evaluator.run(std::vector{Tensor::from_tensors({}), harness.inputs()[1]}).outputs[0].size() == 0);
}

TEST_CASE("a value that does not fit its mapped feature is refused") {
  RowHarness harness;
  harness.add_input("a", parse_type("tensor(j{},k{},x[2])"), {rows({})});
  const eval::Evaluator evaluator(harness.program_of(harness.parse("sum(a)")));
  const auto check_refused = [&](const Tensor& given, std::string_view message) {
    check_error([&] { evaluator.run({&given, 1}); }, ErrorKind::BadData, {message});
  };
  check_refused(rows({1, 2}, {"a", "b"}, 2), "needs ragged");
  for (const Tensor& value : {rows({1, 2}, {}, 2), rows({1, 2}, {"a"}, 2), rows({1, 2, 3}, {"a", "b"}, 3),
                              Tensor(ElementType::String, {1, 2}).labelled({"a", "b"})})
    check_refused(Tensor::from_tensors({value}), "does not fit tensor(j{},k{},x[2])");
}

}  // namespace
}  // namespace onnx2expr::testing
