#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "eval/plan/forests.hpp"
#include "eval/plan/schedule.hpp"
#include "ir/program.hpp"

namespace onnx2expr::eval {

/// How one of a program's inputs arrives.
struct Feed {
  /// One that ConvertKernel reads.
  ElementType type = ElementType::Float;
  bool per_document = false;

  bool operator==(const Feed&) const = default;
};

/// A program's kernels for blocks of so many documents, with inputs that arrive in one way.
class Plan {
 public:
  /// Each of the program's outputs, and then its score: one document's cells after another's.
  struct Result {
    ElementType type = ElementType::Float;
    std::int64_t bytes_per_document = 0;
  };

  Plan(const ir::Program& program, Forests& forests, std::vector<Feed> feeds, std::int64_t block,
       int threads);

  const std::vector<Feed>& feeds() const { return feeds_; }
  std::int64_t block() const { return block_; }
  const std::vector<Result>& results() const { return results_; }
  /// The most that a block's values take at one time.
  std::size_t live_bytes() const { return schedule_.document.live_bytes; }
  std::size_t constant_bytes() const;

  /// There is at least one block of documents. Several threads may run one plan at once.
  void run(std::span<const std::byte* const> inputs, std::span<std::byte* const> results,
           std::int64_t documents, int threads) const;

 private:
  struct Workspace {
    Memory shared;
    Memory work;
    std::vector<std::byte*> regions;
  };
  class Lease;

  void run_blocks(Workspace& workspace, std::span<const std::byte* const> inputs,
                  std::span<std::byte* const> results, std::int64_t documents, Window blocks,
                  int threads) const;

  std::vector<Feed> feeds_;
  std::int64_t block_;
  /// For each input; 0 if it is shared.
  std::vector<std::int64_t> input_strides_;
  std::vector<Result> results_;
  Schedule schedule_;

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace onnx2expr::eval
