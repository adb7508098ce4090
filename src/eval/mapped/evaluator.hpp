#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "eval/mapped/bucket.hpp"

namespace onnx2expr::eval::mapped {

/// Runs a program that reads or makes mapped tensors. It works out each document's labels first, and then
/// runs the documents whose rows have the same extents together, as one dense program.
class Evaluator {
 public:
  explicit Evaluator(ir::Program program);
  ~Evaluator();

  Results run(std::span<const Tensor> inputs, int threads) const;

 private:
  struct Workspace;
  class Run;

  struct ByExtents {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name
    bool operator()(std::span<const Extent> left, std::span<const Extent> right) const {
      return std::ranges::lexicographical_compare(left, right);
    }
  };

  struct Cached {
    std::shared_ptr<const Bucket> bucket;
    std::uint64_t last_use = 0;
  };

  std::shared_ptr<const Bucket> bucket_for(std::span<const Extent> extents) const;
  std::unique_ptr<Workspace> take_workspace() const;
  void give_back(std::unique_ptr<Workspace> workspace) const;

  /// After the constructor, only its caches of constants change, under the mutex.
  mutable Source source_;
  std::vector<Outcome> constant_outcomes_;
  /// How many mapped features of a document the program reads.
  int lengths_ = 0;

  mutable std::mutex mutex_;
  mutable std::map<std::vector<Extent>, Cached, ByExtents> buckets_;
  mutable std::uint64_t uses_ = 0;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace onnx2expr::eval::mapped
