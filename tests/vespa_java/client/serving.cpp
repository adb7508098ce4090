#include "vespa_java/serving.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "vespa_java/jvm.hpp"

namespace onnx2expr::testing {
namespace {

SearchResult result_in(const judge::Result& message) {
  SearchResult result{.error = message.error(), .nanoseconds = message.nanoseconds()};
  for (const judge::Hit& sent : message.hits()) {
    Hit& hit = result.hits.emplace_back(Hit{.id = sent.id(), .relevance = sent.relevance()});
    for (const auto& [name, value] : sent.match_features())
      hit.match_features[name].assign(value.cells().begin(), value.cells().end());
  }
  return result;
}

}  // namespace

Served serve(const std::string& directory, const std::string& feed, const std::vector<Search>& searches,
             bool timed) {
  judge::Request request;
  request.set_directory(directory);
  request.set_feed(feed);
  request.set_timed(timed);
  for (const Search& search : searches) {
    judge::Search& message = *request.add_searches();
    message.set_schema(search.schema);
    message.set_profile(search.profile);
    message.set_query(search.query);
  }
  const judge::Answer answer = ask_vespa(request);
  Served served{.error = answer.error(), .warnings = {answer.warnings().begin(), answer.warnings().end()}};
  for (const judge::Result& result : answer.search_results()) served.results.push_back(result_in(result));
  return served;
}

std::vector<double> vespa_scores(const std::string& directory, const std::string& feed,
                                 const Search& search) {
  const Served served = serve(directory, feed, {search});
  REQUIRE(served.error == "");
  REQUIRE(served.results.at(0).error == "");
  std::vector<double> scores;
  for (const Hit& hit : served.results.at(0).hits) scores.push_back(hit.relevance);
  return scores;
}

bool has_content_node() { return std::getenv("ONNX2EXPR_CONTENT_NODE") != nullptr; }

}  // namespace onnx2expr::testing
