#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "onnx2expr/data.hpp"
#include "verify/data/slots.hpp"
#include "verify/rows.hpp"

namespace onnx2expr::verify {

/// The number of documents in an array of this shape, for a slot. Throws if the shapes do not fit.
std::int64_t documents_in(const Shape& shape, const Slot& slot);

/// `what` is "column", "array" or "field".
[[noreturn]] void refuse_missing(const std::vector<Slot>& missing, std::string_view what,
                                 const std::vector<std::string>& found);

/// What every reader needs: which values to look for, blocks to put them in, and where to hand those.
class Intake {
 public:
  using Take = std::function<void(Rows& rows)>;

  /// `query` has the values that all documents share.
  Intake(const RankProfile& profile, const DataOptions& options, const NamedTensors& query, int threads,
         Take take);

  const RankProfile& profile() const { return *profile_; }
  const DataOptions& options() const { return *options_; }
  int threads() const { return threads_; }
  /// The features that the query does not give.
  const std::vector<Slot>& open_slots() const { return open_slots_; }
  bool is_wholly_open(std::size_t input) const;
  /// Documents in a block that takes a few megabytes.
  std::int64_t block_size() const;
  std::int64_t documents_read() const { return documents_read_; }

  /// A block with the query's values filled in.
  Rows new_block(std::int64_t count, std::string source) const;
  /// Where a slot's cells for a row begin, in its input's tensor.
  std::int64_t offset_of(const Slot& slot, std::int64_t row) const {
    return (row * input_cells_[slot.input]) + slot.first;
  }
  /// `values` holds the slot's cells for each document, or for one.
  void place(const Slot& slot, const Tensor& values, Documents& documents) const;
  /// Hands over the first `count` rows. `progress` is how much of the file has been read.
  void deliver(Rows& rows, std::int64_t count, double progress);

  void note(const std::string& note) const;

 private:
  void share(const Slot& slot, const Tensor& value);

  const RankProfile* profile_;
  const DataOptions* options_;
  int threads_;
  Take take_;
  std::vector<std::int64_t> input_cells_;
  std::vector<Slot> open_slots_;
  std::vector<std::pair<Slot, Tensor>> shared_;
  std::int64_t documents_read_ = 0;
};

}  // namespace onnx2expr::verify
