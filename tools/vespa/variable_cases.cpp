#include "variable_cases.hpp"

#include <bit>
#include <cstddef>

#include "tensor/fail.hpp"

namespace onnx2expr::in_vespa {
namespace {

constexpr std::size_t kTableRows = 10000;

VariableCase bag(std::size_t ids, const std::string& collection, Store store) {
  const bool is_array = collection.starts_with("array");
  const std::string type = collection.empty() ? "tensor<float>(key{})"
                           : is_array         ? "tensor<float>(key{},position{})"
                                              : "tensor(key{})";
  const std::string counts = is_array             ? "reduce(ids,sum,position)"
                             : collection.empty() ? "ids"
                                                  : "cell_cast(ids,float)";
  const std::string field = !collection.empty()          ? collection
                            : store == Store::FastSearch ? "fast-search"
                                                         : "tensor";
  return {
      .name = text("bag of {}, {}", ids, field),
      .graph =
          R"(g (float[1,64] q, int64[1,n] ids, float[10000,64] table) => (float[1,1] y) <int64[1] one = {1}> {
            rows = Gather(table, ids)  pooled = ReduceSum <keepdims = 0> (rows, one)
            products = Mul(pooled, q)  y = ReduceSum(products, one) })",
      .weights = {{"table", {{kTableRows, 64}, {.type = "tensor<float>(key{},x[64])", .rows = kTableRows}}}},
      .inputs = {{.name = "q", .is_query = true, .values = {.type = "tensor<float>(x[64])"}},
                 {.name = "ids",
                  .values = {.type = type, .rows = ids, .keys_below = kTableRows, .store = store},
                  .collection = collection}},
      .by_hand = {{"by hand", {{"score", text("reduce(reduce({}*table,sum,key)*q,sum)", counts)}}}}};
}

VariableCase max_sim(std::size_t tokens, const std::string& cell) {
  return {
      .name = text("MaxSim, {} {} tokens", tokens, cell),
      .graph =
          R"(g (float[1,m,128] q, float[1,n,128] d) => (float[1,1] y) <int64[1] one = {1}, int64[1] two = {2}> {
            columns = Transpose <perm = [0, 2, 1]> (d)  pairs = MatMul(q, columns)
            best = ReduceMax <keepdims = 0> (pairs, two)  y = ReduceSum(best, one) })",
      .inputs = {{.name = "q",
                  .is_query = true,
                  .values = {.type = "tensor<float>(qt{},x[128])", .rows = 32}},
                 {.name = "d", .values = {.type = text("tensor<{}>(dt{{}},x[128])", cell), .rows = tokens}}},
      .by_hand = {{"by hand",
                   {{"score", text("reduce(reduce(reduce(q*{},sum,x),max,dt),sum,qt)",
                                   cell == "float" ? "d" : "cell_cast(d,float)")}}}}};
}

using Functions = std::map<std::string, std::string>;

/// The query's share of the first layer is ready before the first document. The `max` of a concat is Vespa's
/// fastest ReLU.
Functions attention_over_rows() {
  return {{"rows", "history"},
          {"slopes", "rename(of_item,(a,b),(x,k)) + rows*rename(of_both,(a,b),(x,k))"},
          {"offsets", "reduce(rows*rename(of_row,(a,b),(x,k)),sum,x)"},
          {"zeros", "tensor<float>(k[32])(0)"},
          {"score",
           "reduce(reduce(reduce(concat(reduce(slopes*item,sum,x)+offsets,zeros,c),max,c)*out,sum,k)"
           "*reduce(rows*item,sum,x),sum)"}};
}

/// The query makes the history dense, so that the first layer is one product of a vector and a matrix.
Functions padded_attention(std::size_t size) {
  Functions functions = attention_over_rows();
  const std::size_t cells = size * 32;
  functions["rows"] = text("tensor<float>(h[{}],x[16])(history{{h:(h),x:(x)}})", size);
  functions["matrix"] = text("tensor<float>(x[16],y[{}])(slopes{{h:(y/32),k:(y%32),x:(x)}})", cells);
  functions["biases"] = text("tensor<float>(y[{}])(offsets{{h:(y/32),k:(y%32)}})", cells);
  functions["zeros"] = text("tensor<float>(y[{}])(0)", cells);
  functions["hidden"] = "reduce(concat(reduce(matrix*item,sum,x)+biases,zeros,c),max,c)";
  functions["score"] = text(
      "reduce(reduce(tensor<float>(h[{}],k[32])(hidden{{y:(h*32+k)}})*out,sum,k)*reduce(rows*item,sum,x),"
      "sum)",
      size);
  return functions;
}

VariableCase attention(std::size_t length) {
  const Weights layer{{16, 32}, {.type = "tensor<float>(a[16],b[32])"}};
  const std::size_t padded = std::bit_ceil(length);
  return {.name = text("attention, history of {}", length),
          .graph = R"(g (float[1,n,16] history, float[1,16] item, float[16,32] of_row, float[16,32] of_item,
                         float[16,32] of_both, float[32] out) => (float[1,1] y) <int64[1] one = {1}, int64[1] two = {2}> {
            both = Mul(history, item)  a = MatMul(history, of_row)  b = MatMul(item, of_item)  c = MatMul(both, of_both)
            sum = Sum(a, b, c)  hidden = Relu(sum)  logits = MatMul(hidden, out)  weights = Unsqueeze(logits, two)
            weighted = Mul(history, weights)  interest = ReduceSum <keepdims = 0> (weighted, one)
            products = Mul(interest, item)  y = ReduceSum(products, one) })",
          .weights = {{"of_row", layer},
                      {"of_item", layer},
                      {"of_both", layer},
                      {"out", {{32}, {.type = "tensor<float>(k[32])"}}}},
          .inputs = {{.name = "history",
                      .is_query = true,
                      .values = {.type = "tensor<float>(h{},x[16])", .rows = length}},
                     {.name = "item", .values = {.type = "tensor<float>(x[16])"}}},
          .by_hand = {{"by hand", attention_over_rows()},
                      {text("by hand, padded to {}", padded), padded_attention(padded)}}};
}

}  // namespace

std::string VariableInput::feature() const {
  if (collection.empty()) return source();
  return collection.starts_with("array") ? text("tensorFromLabelsWithOffset({},key,position)", source())
                                         : text("tensorFromWeightedSet({},key)", source());
}

std::vector<VariableCase> variable_cases() {
  std::vector<VariableCase> cases;
  for (const std::size_t ids : {10U, 100U}) {
    cases.push_back(bag(ids, "", Store::Tensor));
    cases.push_back(bag(ids, "", Store::FastSearch));
    cases.push_back(bag(ids, "weightedset<int>", Store::Integers));
    cases.push_back(bag(ids, "array<int>", Store::Integers));
  }
  for (const std::size_t tokens : {20U, 128U}) {
    for (const char* cell : {"float", "bfloat16"}) cases.push_back(max_sim(tokens, cell));
  }
  for (const std::size_t length : {10U, 30U, 100U}) cases.push_back(attention(length));
  return cases;
}

}  // namespace onnx2expr::in_vespa
