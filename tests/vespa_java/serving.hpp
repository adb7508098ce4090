#pragma once

#include <map>
#include <string>
#include <vector>

/// The whole way through Vespa: deploy a package, feed it, and search. Skips the test if the harness is
/// absent.
namespace onnx2expr::testing {

/// A query that matches all the documents of a schema.
struct Search {
  std::string schema;
  std::string profile;
  /// The JSON body. A feature that needs terms is 0 unless it is given, as in "ranking.features.bm25(title)".
  std::string query = "{}";
};

struct Hit {
  std::string id;
  /// The score of the profile's last phase.
  double relevance = 0;
  /// The cells of each match feature that has no mapped dimension.
  std::map<std::string, std::vector<double>> match_features;
};

struct SearchResult {
  /// Starts with "query: " or "ranking: ". Empty if the search succeeds.
  std::string error;
  /// In the feed's order, without those that a `rank-score-drop-limit` drops.
  std::vector<Hit> hits;
  /// What the global phase takes for each hit, if that was asked for.
  double nanoseconds = 0;
};

struct Served {
  /// Starts with "deployment: ", "container: " or "feed: ". Empty if Vespa gets as far as searching.
  std::string error;
  std::vector<std::string> warnings;
  /// One for each search.
  std::vector<SearchResult> results;
};

/// `feed` is a JSON array of puts and updates, or has one on each line. Only benchmarks ask for times.
Served serve(const std::string& directory, const std::string& feed, const std::vector<Search>& searches,
             bool timed = false);

/// The relevance of each hit, in the feed's order. Fails the test if Vespa refuses anything.
std::vector<double> vespa_scores(const std::string& directory, const std::string& feed, const Search& search);

/// Whether Vespa's C++ code ranks, as under `tools/dev vespa apps`. Only then does a deployment check the
/// rank set-up, which refuses an unknown feature.
bool has_content_node();

}  // namespace onnx2expr::testing
