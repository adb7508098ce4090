#include <algorithm>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <sstream>

#include "stored/towers.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

using Vector = std::vector<double>;

std::vector<Vector> vectors_in(const std::string& feed, const std::string& field) {
  const std::string start = text(R"("{}":{{"values":")", field);
  std::vector<Vector> vectors;
  for (std::size_t at = feed.find(start); at != std::string::npos; at = feed.find(start, at)) {
    Vector& vector = vectors.emplace_back();
    for (at += start.size(); feed[at] != '"'; at += 8)
      vector.push_back(
          std::bit_cast<float>(static_cast<std::uint32_t>(std::stoul(feed.substr(at, 8), nullptr, 16))));
  }
  return vectors;
}

Vector last_list_in(const std::string& query) {
  std::istringstream cells(query.substr(query.rfind('[') + 1));
  Vector vector;
  for (std::string cell; std::getline(cells, cell, ',');) vector.push_back(std::stod(cell));
  return vector;
}

double dot(const Vector& left, const Vector& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

double nearness(const std::string& metric, const Vector& query, const Vector& document) {
  REQUIRE(query.size() == document.size());
  if (metric == "angular") return dot(query, document) / std::sqrt(dot(document, document));
  return metric == "euclidean" ? (2 * dot(query, document)) - dot(document, document) : dot(query, document);
}

TEST_CASE("The nearest documents under the declared metric are the model's top hits") {
  const std::string norms =
      "n = ReduceL2(u, last)  m = ReduceL2(v, last)  p = Mul(u, v)  s = ReduceSum(p, last) ";
  const std::string distance = "e = Sub(u, v)  f = Mul(e, e)  s = ReduceSum(f, last) ";
  using Case = std::pair<std::string, std::string>;
  const auto [head, metric] = GENERATE_COPY(
      Case{kDot, "dotproduct"}, Case{"t = Transpose(v)  s = MatMul(u, t)  y = Sigmoid(s)", "dotproduct"},
      Case{"p = Mul(u, v)  s = ReduceMean(p, last)  r = Exp(s)  y = Sub(one, r)", "dotproduct"},
      Case{"p = Mul(u, v)  s = ReduceSum(p, last)  bias = MatMul(b, wb)  z = Sub(s, bias)  y = Tanh(z)",
           "dotproduct"},
      Case{norms + "both = Mul(n, m)  least = Max(both, tiny)  y = Div(s, least)", "angular"},
      Case{norms + "z = Div(s, m)  y = Div(z, n)", "angular"},
      Case{"i = LpNormalization(u)  j = LpNormalization(v)  p = Mul(i, j)  y = ReduceSum(p, last)",
           "angular"},
      Case{distance + "r = Sqrt(s)  y = Neg(r)", "euclidean"},
      Case{distance + "r = Add(s, one)  y = Div(one, r)", "euclidean"},
      Case{"e = Sub(v, u)  f = Add(e, one)  r = ReduceL2(f, last)  y = Sub(one, r)", "euclidean"});
  CAPTURE(head);
  const Towers app(towers(head), {.optimize = GENERATE(true, false), .retrieve = true});
  const RankProfile::Retrieval& retrieval = app.profile().retrieval.value();
  CHECK(retrieval.metric == metric);
  CHECK(read_file(app.directory + "/schemas/m.sd").contains("distance-metric: " + metric));

  std::vector<InputValues> documents;
  for (int seed = 0; seed < 50; ++seed) documents.push_back({weights({1, 4}, 0), weights({1, 4}, 11 * seed)});
  const std::string feed = feed_for(app.profile(), documents);
  const std::string query = Retriever(app.directory).query(kQuery);
  const Vector scores = app.scores(feed, query);
  std::vector<std::pair<double, double>> hits;
  for (const auto& [vector, score] : std::views::zip(vectors_in(app.prepared(feed), retrieval.field), scores))
    hits.emplace_back(nearness(metric, last_list_in(query), vector), score);
  REQUIRE(hits.size() == documents.size());
  std::ranges::sort(hits);
  CHECK(hits.front().second < hits.back().second - 0.01);
  for (const auto& [farther, nearer] : std::views::pairwise(hits))
    CHECK(farther.second <= nearer.second + 1e-5);
}

TEST_CASE("A score that no index can serve is refused with what stands in the way") {
  const auto refuses = [](const std::string& head, std::initializer_list<std::string_view> parts) {
    check_error([&] { const Towers app(towers(head), {.retrieve = true}); }, ErrorKind::BadOption, parts);
  };
  refuses("[meet] p = Mul(u, v)  h = Relu(p)  y = MatMul(h, top)", {"dot product", "meet"});
  refuses("p = Mul(u, v)  s = ReduceSum(p, last)  y = Sin(s)", {"does not simply rise"});
  refuses("p = Mul(u, v)  s = ReduceSum(p, last)  y = Add(s, extra)", {"attribute(extra)", "not stored"});
  refuses("e = Sub(u, v)  y = ReduceL2(e, last)", {"farthest"});
  refuses("y = ReduceSum(v, last)", {"query"});
}

TEST_CASE("A query keeps its own conditions and parameters") {
  const Towers app(towers(kDot), {.retrieve = true});
  const Retriever retriever(app.directory);
  const std::string nearest =
      text("({{targetHits: 7}}nearestNeighbor({0}, {0}))", app.profile().retrieval->field);
  const auto with = [&](const std::string& members) {
    return retriever.query(with_replaced(kQuery, "{", "{" + members), 7);
  };
  check_mentions(with(""), {"select * from m where " + nearest + '"', R"("ranking.profile":"m")",
                            "[[0.5, -1, 2, 0.25]]"});
  check_mentions(
      with(R"("yql": "select * from m WHERE a contains \"x limit (\" or b > 1 order by b limit 3",)"),
      {"from m where " + nearest + R"( and (a contains \"x limit (\" or b > 1) order by b limit 3")"});
  check_mentions(with(R"("yql": "select id from m limit 3;",)"), {"from m where " + nearest + " limit 3;"});
  check_mentions(with(R"("query": "shoes",)"), {nearest + " and (userQuery())"});
  CHECK(!with(R"("ranking": {"profile": "mine"},)").contains("ranking.profile"));
  CHECK(retriever.query(with("")) == with(""));
  check_error([&] { retriever.query(R"({"hits": 3})"); }, ErrorKind::BadData, {"input.query(q)"});
  check_error([&] { const Retriever other(Towers(towers(kDot)).directory); }, ErrorKind::BadOption,
              {"--retrieve"});
}

}  // namespace
}  // namespace onnx2expr::testing
