#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "io/data/names.hpp"
#include "io/data/query.hpp"
#include "io/data/rows.hpp"
#include "onnx2expr/data.hpp"

namespace onnx2expr::io {

/// Whether values of this shape are the slot's cells for one document.
bool fits(Shape shape, const Slot& slot);
/// The number of documents in an array of this shape, for a slot. Throws if the shapes do not fit.
std::int64_t documents_in(const Shape& shape, const Slot& slot);

/// The cells that keep a block at a few megabytes.
inline constexpr std::int64_t kCellsInBlock = 1 << 20;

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

  Intake(const Signature& signature, const DataOptions& options, Values wanted, int threads, Take take);

  const Signature& signature() const { return *signature_; }
  const DataOptions& options() const { return *options_; }
  int threads() const { return threads_; }
  const ModelNames& model_names() const { return model_names_; }
  const std::vector<Choice>& choices() const { return choices_; }
  /// The program's features that neither the query gives nor the user chose columns for, in the order of the
  /// inputs.
  const std::vector<Slot>& open_slots() const { return open_slots_; }
  bool is_wholly_open(std::size_t input) const { return is_wholly_open_[input]; }
  /// The user chose a column for a leaf of the slot's formula, and so wants it computed.
  bool has_chosen_leaf(const Slot& slot) const;
  /// A query input that nothing gives has its default, if one is declared or the whole query is known. A
  /// stored field is then unset.
  bool may_default(const Slot& slot) const;
  /// Documents in a block that takes a few megabytes.
  std::int64_t block_size() const { return block_size_; }
  /// What a row's mapped values take in memory, counted as cells. `block_size` cannot foresee that.
  std::int64_t ragged_cells(const Documents& block, std::int64_t row) const;
  std::int64_t documents_read() const { return documents_read_; }

  /// Comes before a file's blocks. `derived` is as in Match, and `read` says what the file holds.
  void prepare(const std::vector<Slot>& derived, Values read);
  /// That of an input's tensor in a block of a file that holds such values.
  ElementType element_type(std::size_t input, Values read) const;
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
  void share(const Slot& slot, const std::string& name, const Tensor& value);
  bool keeps_text(const Slot& slot) const;
  /// Places the features that have formulas, and drops the leaves.
  void compute(Rows& rows) const;
  Tensor as_wanted(std::size_t input, const Tensor& values, const Rows& rows) const;

  const Signature* signature_;
  const DataOptions* options_;
  Values wanted_;
  int threads_;
  Take take_;
  ModelNames model_names_;
  QueryBody body_;
  std::vector<std::int64_t> input_cells_;
  std::vector<Slot> open_slots_;
  std::vector<bool> is_wholly_open_;
  std::vector<Choice> choices_;
  std::set<std::size_t> chosen_inputs_;
  /// What the query gives.
  std::vector<Part> given_;
  std::set<std::string> noted_defaults_;
  std::int64_t block_size_ = 1;
  std::int64_t documents_read_ = 0;

  // For the file that is being read.
  std::vector<ElementType> types_;
  /// What the query gives, and the defaults, in the types of a block.
  std::vector<Part> shared_;
  std::vector<Slot> computed_;
  /// The inputs of the leaves that `computed_` needs.
  std::set<std::size_t> leaves_;
};

}  // namespace onnx2expr::io
