#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnx2expr/onnx2expr.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/services.hpp"

namespace onnx2expr::testing {

/// Scores x = [a, b, c] as 100a + 10b + c.
inline constexpr std::string_view kDigits =
    "g (float[1,3] x) => (y) <float[3,1] w = {100, 10, 1}> { y = MatMul(x, w) }";

/// A user's application with most kinds of declaration. The schema `item` has the profile `base`.
class ShopFolder {
 public:
  ShopFolder() {
    write("services.xml", services_xml({"brand", "item"}, {"brand"}));
    write("schemas/brand.sd", R"(schema brand {
  document brand {
    field style type tensor<float>(d0[3]) { indexing: attribute }
    field stars type int { indexing: attribute }
  }
})");
    write("schemas/common.sd", R"(schema common {
  document common {
    field price type float { indexing: summary | attribute }
    field v type tensor<bfloat16>(k[3]) { indexing: attribute }
  }
})");
    write("schemas/item.sd", R"(schema item {
  document item
      inherits common
  {
    struct offer {
      field seller type string {}
      field cost type int {}
    }
    field title type string {
      indexing: index | summary  # not an attribute
      index: enable-bm25
    }
    field colour type string { indexing: attribute }
    field list type array<int> { indexing: attribute }
    field tags type weightedset<string> { indexing: attribute }
    field labels type array<string> { indexing: attribute }
    field bits type tensor<int8>(b[1]) { indexing: attribute }
    field tokens type tensor<int8>(dt{}, b[1]) { indexing: attribute }
    field offers type array<offer> {
      struct-field cost { indexing: attribute }
    }
    field maker type reference<brand> { indexing: attribute }
  }
  import field maker.style as style {}
  import field maker.stars as stars {}
  rank-profile base {
    inputs {
      query(t) tensor<float>(k[3]): [1, 2, 4]
      query(m) tensor(i[2],j[2]): [[1, 2],
                                   [3, 4]]
      query(packed) tensor<int8>(b[1]): [5]
      query(words) tensor<float>(d0[3]): [7, 8, 0]
      query(sparse) tensor<float>(dt{})
      query(n): 10
      query(zero) double: 0
    }
    constants {
      half: 0.5
      constant(row) tensor(k[3]): [1, 0, -1]
      weights tensor<float>(k[3]): file:constants/weights.json
    }
    function scaled(value, factor) { expression: value * factor }
    function along(value, dimension) { expression: sum(value, dimension) }
    function field(name) { expression: attribute(name) }
    function two() { expression: 2 }
    function user() { expression: l2_normalize(query(t), k) }
    function inline gap() { expression: attribute(price) - query(n) }
    function inline less() { expression: query(n) - 1 }
    function inline safe() { expression: (query(n) - 1) }
    function overlap() { expression: sum(query(sparse) * attribute(tokens)) }
    function stored() { expression: file:stored }
    function cosh(value) { expression: value + 1000 }
  }
})");
    write("schemas/stored.expression", "query(n) +  # Ten.\n  1\n");
    write("constants/weights.json", R"({"values": [10, 20, 30]})");
  }

  const std::string& path() const { return folder_.path(); }
  void write(const std::string& file, std::string_view content) const { write_file(folder_ / file, content); }
  /// `head` is the name, and perhaps an `inherits` clause.
  void write_profile(const std::string& head, std::string_view body) const {
    write(text("schemas/item/{}.profile", head.substr(0, head.find(' '))),
          text("rank-profile {} {{\n{}\n}}\n", head, body));
  }

  Program compile(ModelOptions model, ProfileOptions profile = {.name = "m", .inherits = {"base"}},
                  std::string_view source = kDigits) const {
    return compile_bytes(model_from_text(source), {std::move(model), std::move(profile), package(), false});
  }
  PackageOptions package() const { return {.directory = path(), .schema = "item"}; }

 private:
  TemporaryFolder folder_;
};

/// Expressions in the profile `base`, with their values for a query that gives no input.
inline std::vector<std::pair<std::string, double>> expressions_with_values() {
  return {
      {"sum(query(t))", 7},
      {"count(query(t) * floor(0)) + count((min(0, 1)) * query(t)) + count(query(t) * (floor(0) + 0))", 7},
      {"sum(max(query(m), i) * tensor(j[2]):[10, 1])", 34},
      {"max(query(t), k) + min(query(n), 3) + avg(query(m)) + count(query(t)) + prod(query(t))", 20.5},
      {"sum(argmax(query(t)) * range(k[3])) + sum(argmin(query(m), i) * query(m))", 5},
      {"sum(diag(i[2],j[2]) * query(m))", 5},
      {"sum(l1_normalize(query(m), j)) + sum(softmax(query(m), i))", 4},
      {"sum(l2_normalize(tensor(k[2]):[3, 4], k))", 1.4},
      {"euclidean_distance(query(t), tensor(k[3]):[1, 5, 0], k)", 5},
      {"cosine_similarity(tensor(k[2]):[3, 4], tensor(k[2]):[0, 2], k)", 0.8},
      {"matmul(query(t), constant(row), k) + xw_plus_b(query(t), constant(weights), 1, k)", 168},
      {"sum(expand(query(t), z), z){k:2}", 4},
      {"sum(unpack_bits(query(packed)) * range(b[8]))", 12},
      {"sum(unpack_bits(query(packed), double, little) * range(b[8]))", 2},
      {"query(t)[1] + query(t){2} + query(t){k:query(zero) + 1}", 8},
      {"(tensor(i[2],j[2]):[1, 2, 3, 4]){i:1,j:0}", 3},
      {"switch(query(n)) { case 1: 5, case 10: 6, default: 7 }", 6},
      {"scaled(query(n) + 1, scaled(2, half)) + sum(scaled(query(t), two))", 25},
      {"along(query(m), i){j:1}", 6},
      {"stored + $n + rankingExpression(two) + two()", 25},
      {"cosh(1)", 1001},
      {"sum(tokenInputIds(6, query(words), query(words)) * range(d1[6]))",
       7 + (2 * 8) + (3 * 102) + (4 * 7) + (5 * 8)},
      {"sum(tokenTypeIds(9, query(words), query(words))) * 10 + sum(tokenAttentionMask(9, query(words)))",
       34},
      {"(less - 2) + (2 * less) + (20 - safe) + if(query(n) in [10], 1, 0)", 37},
      // Deployment rewrites these, and changes their values.
      {"query(n) - 3 - 2", 9},
      {"query(n) - two - 2", 6},
      {"query(n) / 8 / 4", 5},
      {"query(n) - 3 - half", 7.5},
      {"query(n) - 3 - 2 * query(n)", -13},
      {"sqrt(-query(n)) * 0", 0},
      {"query(n) && 5", 5},
      {"query(zero) || query(n)", 10},
      {"sum(map(query(t), f(a)(a - 3 - 2)))", -8},
  };
}

/// Text that deployment refuses or regroups, with the value that it seems to have.
inline std::vector<std::pair<std::string, double>> misread_expressions() {
  return {{"20 - less", 11},           {"-less", -9},      {"2 * (query(n) in [10])", 2},
          {"max(query(t))", 4},        {"--query(n)", 10}, {"query(m){i:0}{j:1}", 2},
          {"query(n) in [10] && 1", 1}};
}

/// Two parents that Vespa lets no profile have, with the words that name what they share.
struct Conflict {
  std::string first;
  std::string second;
  std::string cause;
};

inline std::vector<Conflict> conflicts() {
  return {
      {"first-phase { expression: 1 }", "first-phase { expression: 1 }", "first-phase expression"},
      {"function f1() { expression: 1 }", "function f1() { expression: 1 }", "function 'f1'"},
      {"constants { c: 1 }", "constants { c: 1 }", "constant 'c'"},
      {"inputs { query(q): 1 }", "inputs { query(q): 2 }", "query(q)"},
      {"rank-properties { a: 1 }", "rank-properties { b: 1 }", "rank-properties"},
      {"summary-features: now", "summary-features { attribute(price) }", "summary-features"},
      {"first-phase { keep-rank-count: 5 }", "first-phase { keep-rank-count: 6 }", "keep-rank-count"},
      {"num-threads-per-search: 1", "num-threads-per-search: 2", "num-threads-per-search"},
      {"inputs { query(q): 1 }", "inputs { query(q) double: 1 }", ""},
      {"rank-properties { a: 1 }", "rank-properties { a: 1 }", ""},
      {"summary-features: now attribute(price)", "summary-features { attribute(price)\n now }", ""},
      {"first-phase { expression: 1 }", "first-phase { keep-rank-count: 6 }", ""},
      {"second-phase { expression: 1 }", "second-phase { expression: 2 }", ""},
  };
}

inline constexpr std::string_view kUserType = R"x(<query-profile-type id="root" inherits="native">
  <!-- <field name="ranking.features.query(user)" type="tensor(z[9])"/> -->
  <field name="ranking.features.query(user)" type="tensor&lt;float&gt;(d0[3])"/>
</query-profile-type>)x";

}  // namespace onnx2expr::testing
