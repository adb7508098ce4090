#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "io/content.hpp"
#include "io/guard.hpp"
#include "io/system.hpp"

namespace onnx2expr::io {

/// The order of a commit. Each step is on the disk before the next begins, so a process that is killed has
/// done all of some steps and a part of one.
enum class Step : std::uint8_t {
  /// What the next run needs to know in order to clean up.
  Announce,
  /// New files that nothing refers to yet.
  Prepare,
  /// Readers see all the changes of this step, or none.
  Switch,
  Follow,
  /// Removes the files that nothing refers to any more.
  Clean,
  Close,
};

/// The one way to change files: all the changes happen at `commit`, or none does. A file that is replaced
/// keeps its mode, and its owner where we may give it away. Throws ErrorKind::Io, or RefusedOutput.
class Transaction {
 public:
  /// `inputs` are as for a Guard.
  explicit Transaction(const std::vector<std::string>& inputs = {}) : guard_(inputs) {}
  /// Undoes whatever was not committed, and removes its own traces.
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Creates the folder if need be, and waits until nobody else has it. Paths are then relative to it, and
  /// the caller must know that the files are its own to change.
  void open(const std::string& directory);
  /// A new file takes the mode of `predecessor`, if there is one. That may be an absolute path.
  void put(const std::string& path, const Content& content, Step step = Step::Follow,
           const std::string& predecessor = "");
  void remove(const std::string& path, Step step = Step::Clean);

  /// A file that the user named, as for an OutputFile. It needs no `open`, and may be anywhere.
  void put_named(const std::string& file, const Content& content, const OutputRecognizer& is_earlier_output);

  /// When it returns, the changes are on the disk.
  void commit();

 private:
  struct Change {
    Step step;
    /// Absolute, with no link among its folders.
    std::string target;
    /// Empty for a removal.
    std::string staged;
    std::string backup;
    bool is_backed_up = false;
    bool is_placed = false;
  };

  std::string target_of(const std::string& path) const;
  std::string open_staging_beside(const std::string& target);
  void create_folders(const std::string& folder);
  void stage(Step step, const std::string& target, const std::string& staging_folder, const Content& content,
             const std::string& predecessor);
  void take_step(std::span<Change> changes);
  void apply_at_once(std::span<Change> changes);
  static bool build_stand_in(std::span<const Change> changes, const std::string& folder,
                             const std::string& stand_in);
  static void take_away(Change& change, const std::string& place);
  static void apply(Change& change, const std::string& place);
  void undo() noexcept;

  /// First, so that it outlives the cleaning up.
  DeferredSignals signals_;
  Guard guard_;
  std::string directory_;
  std::vector<Descriptor> locks_;
  std::vector<std::string> staging_folders_;
  std::vector<std::string> created_folders_;
  std::vector<Change> changes_;
  bool is_committed_ = false;
};

/// Writes files into a folder that the user named, by their paths in it.
void write_files(const std::string& directory, const std::map<std::string, std::string>& files,
                 const std::vector<std::string>& inputs = {});

}  // namespace onnx2expr::io
