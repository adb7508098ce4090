#pragma once

#include <string>
#include <vector>

#include "emit/content.hpp"
#include "emit/signals.hpp"

namespace onnx2expr::emit {

/// Changes to files that all happen at `commit`, or not at all. Throws ErrorKind::Io.
class Transaction {
 public:
  Transaction() = default;
  /// Undoes whatever was not committed, and removes its own traces.
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Creates the folder if need be, and waits until no other transaction has it. Paths are then relative to
  /// it.
  void open(const std::string& directory);
  void put(const std::string& path, const Content& content);
  void remove(const std::string& path);
  /// Needs no `open`: the file may be anywhere, even on another file system.
  void put_elsewhere(const std::string& file, const Content& content);

  /// When it returns, the changes are on the disk.
  void commit();

 private:
  struct Change {
    std::string target;
    /// Empty for a removal.
    std::string staged;
    std::string backup;
    bool is_backed_up = false;
    bool is_placed = false;
  };

  void create_folders(const std::string& folder);
  void stage(const std::string& target, const std::string& staging_folder, const Content& content);
  static void apply(Change& change);
  void flush_folders() const;
  void undo() noexcept;

  /// First, so that it outlives the cleaning up.
  DeferredSignals signals_;
  std::string directory_;
  int lock_ = -1;
  std::vector<std::string> staging_folders_;
  std::vector<std::string> created_folders_;
  std::vector<Change> changes_;
  bool is_committed_ = false;
};

}  // namespace onnx2expr::emit
