#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

/// For a model that was compiled with `ModelOptions::store`, and written as a package. `name` picks one of
/// several, as "NAME" or "SCHEMA.NAME". Copies share the model, and several threads may use one at once.
namespace onnx2expr {

struct FeedOptions {
  /// Gives partial updates of the stored fields alone, in place of whole documents.
  bool update = false;
  /// 0 is one for each core.
  int threads = 0;
  /// Called with the documents so far and the share of the current file that is read. The calls come one at
  /// a time, from any of the threads.
  std::function<void(std::int64_t documents, double share)> on_progress;
};

struct FeedSummary {
  /// Those that got their stored fields.
  std::int64_t documents = 0;
  /// What the user should know of the rest, and of how the files were read.
  std::vector<std::string> notes;
};

/// Adds the stored fields to documents. It takes Vespa's feed operations and the output of `vespa visit`, as
/// JSON Lines or as an array, and gives JSON Lines in the same order.
class Feeder {
 public:
  explicit Feeder(const std::string& directory, const std::string& name = "");

  /// Streams the files into one, which appears whole or not at all.
  FeedSummary write(const std::vector<std::string>& paths, const std::string& output,
                    const FeedOptions& options = {}) const;
  /// A batch in memory.
  std::string prepare(std::string_view documents, const FeedOptions& options = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Writes queries that find a model's top hits. The model was compiled with `ModelOptions::retrieve`.
class Retriever {
 public:
  static constexpr int kUsualTargetHits = 100;

  explicit Retriever(const std::string& directory, const std::string& name = "");

  /// From the JSON body of a query that has the model's inputs: the same with `nearestNeighbor`, its vector,
  /// and the rank profile unless it names one. Each content node finds `target_hits` documents to rank.
  std::string query(const std::string& body, int target_hits = kUsualTargetHits) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace onnx2expr
