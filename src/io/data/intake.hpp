#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "io/data/names.hpp"
#include "io/data/rows.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::io {

/// Whether values of this shape are the slot's cells for one document.
bool fits(Shape shape, const Slot& slot);
/// The number of documents in an array of this shape, for a slot. Throws if the shapes do not fit.
std::int64_t documents_in(const Shape& shape, const Slot& slot);

/// What every reader needs: which values to look for, blocks to put them in, and where to hand those.
class Intake {
 public:
  using Take = std::function<void(Rows& rows)>;

  using Part = std::pair<Slot, Tensor>;

  /// An entry of `DataOptions::columns`.
  struct Choice {
    std::string name;
    /// One, or those features of an input that the query does not give.
    std::vector<Slot> slots;
    std::vector<std::string> items;
  };

  /// `query_body` has values by feature, for what the options' own query does not give.
  Intake(const RankProfile& profile, const DataOptions& options, const NamedTensors& query_body, int threads,
         Take take);

  const RankProfile& profile() const { return *profile_; }
  const DataOptions& options() const { return *options_; }
  int threads() const { return threads_; }
  const ModelNames& model_names() const { return model_names_; }
  const std::vector<Choice>& choices() const { return choices_; }
  /// The features that neither the query gives nor the user chose columns for, in the order of the inputs.
  const std::vector<Slot>& open_slots() const { return open_slots_; }
  bool is_wholly_open(std::size_t input) const { return is_wholly_open_[input]; }
  /// Documents in a block that takes a few megabytes.
  std::int64_t block_size() const { return block_size_; }
  std::int64_t documents_read() const { return documents_read_; }

  /// A block with the query's values filled in.
  Rows new_block(std::int64_t count, std::string source) const;
  /// Where a slot's cells for a row begin, in its input's tensor.
  std::int64_t offset_of(const Slot& slot, std::int64_t row) const {
    return (row * input_cells_[slot.input]) + slot.first;
  }
  /// Each part has a slot's cells for each document, or for one.
  void place(const std::vector<Part>& parts, Documents& documents) const;
  /// Hands over the first `count` rows. `progress` is how much of the file has been read.
  void deliver(Rows& rows, std::int64_t count, double progress);

  void note(const std::string& note) const;

 private:
  void share(const Slot& slot, const Tensor& value);

  const RankProfile* profile_;
  const DataOptions* options_;
  int threads_;
  Take take_;
  ModelNames model_names_;
  std::vector<std::int64_t> input_cells_;
  std::vector<Slot> open_slots_;
  std::vector<bool> is_wholly_open_;
  std::vector<Choice> choices_;
  std::vector<Part> shared_;
  std::int64_t block_size_ = 1;
  std::int64_t documents_read_ = 0;
};

}  // namespace onnx2expr::io
