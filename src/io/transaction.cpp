#include "io/transaction.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <ranges>
#include <set>
#include <tuple>

#include "io/checksum.hpp"
#include "io/files.hpp"
#include "tensor/fail.hpp"

// New files are written to a staging folder on the target's file system. Only renames remain for the commit,
// and each can be taken back. The bytes reach the disk before any rename, so that a power cut leaves no file
// half written, and so that a file system which reports a full disk late still does so in time.
namespace onnx2expr::io {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStagingFolder = ".onnx2expr-staging";

std::string folder_of(const std::string& file) { return fs::path(file).parent_path(); }

void copy_mode(const std::string& from, const Descriptor& to, const std::string& target) {
  struct stat status{};
  if (stat(from.c_str(), &status) != 0) return;
  // Only root may give a file away, and only a member may give it to a group.
  std::ignore = fchown(to.number(), static_cast<uid_t>(-1), status.st_gid);
  std::ignore = fchown(to.number(), status.st_uid, static_cast<gid_t>(-1));
  // A file system without modes, such as FAT, refuses.
  require(fchmod(to.number(), status.st_mode & ALLPERMS) == 0 || errno == EPERM || errno == ENOTSUP, target);
}

void write_content(const Descriptor& file, const Content& content, const std::string& target) {
  content([&](std::string_view piece) {
    DeferredSignals::require_none();
    write_all(file, piece, target);
  });
}

bool swap_places(const std::string& first, const std::string& second) {
  return renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE) == 0;
}

/// The path that `file` has once `folder`, which holds it, is at `new_place`.
std::string moved(const std::string& file, const std::string& folder, const std::string& new_place) {
  return new_place + file.substr(folder.size());
}

}  // namespace

Transaction::~Transaction() {
  if (!is_committed_) undo();
  std::error_code ignored;
  for (const std::string& folder : staging_folders_) fs::remove_all(folder, ignored);
  if (is_committed_) return;
  // Only an empty folder goes.
  for (const std::string& folder : std::views::reverse(created_folders_)) rmdir(folder.c_str());
}

void Transaction::open(const std::string& directory) {
  create_folders(directory);
  std::error_code error;
  directory_ = fs::canonical(directory, error);
  require(error, directory);
  guard_.add_application(directory_);
  const Descriptor& lock = locks_.emplace_back(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  require(static_cast<bool>(lock), directory);
  lock_for_writing(lock);
  // A process that was killed outright may have left its own behind.
  const std::string staging = path_in(directory_, kStagingFolder);
  fs::remove_all(staging, error);
  fs::create_directory(staging, error);
  require(error, directory);
  staging_folders_.insert(staging_folders_.begin(), staging);
}

void Transaction::put(const std::string& path, const Content& content, Step step,
                      const std::string& predecessor) {
  stage(step, target_of(path), staging_folders_.front(), content,
        predecessor.empty() || predecessor.starts_with('/') ? predecessor : path_in(directory_, predecessor));
}

void Transaction::remove(const std::string& path, Step step) {
  stage(step, target_of(path), staging_folders_.front(), {}, "");
}

void Transaction::put_named(const std::string& file, const Content& content,
                            const OutputRecognizer& is_earlier_output) {
  guard_.require_free(file, is_earlier_output);
  if (const Descriptor stream = open_if_stream(file)) return write_content(stream, content, file);
  const std::string target = destination_of(file);
  if (std::ranges::contains(changes_, target, &Change::target))
    throw RefusedOutput(text("{} is another of the files to write; choose another path", file));
  create_folders(folder_of(target));
  stage(Step::Follow, target, open_staging_beside(target), content, "");
}

void Transaction::commit() {
  DeferredSignals::require_none();
  std::ranges::stable_sort(changes_, {}, &Change::step);
  const auto in_one_step = [](const Change& first, const Change& next) { return first.step == next.step; };
  for (const auto changes : changes_ | std::views::chunk_by(in_one_step)) take_step(changes);
  is_committed_ = true;
}

std::string Transaction::target_of(const std::string& path) const {
  const fs::path file = path_in(directory_, path);
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(file.parent_path(), error);
  require(error, file);
  return folder / file.filename();
}

/// The folder of a named file is not ours to lock. So the file has a staging folder of its own, under a name
/// that the next run finds again.
std::string Transaction::open_staging_beside(const std::string& target) {
  const std::string name = text("{} {}", geteuid(), fs::path(target).filename().native());
  std::string staging = text("{}/{}-{}", folder_of(target), kStagingFolder, checksum_of(content_of(name)));
  for (;;) {
    const bool is_new = mkdir(staging.c_str(), S_IRWXU) == 0;
    require(is_new || errno == EEXIST, target);
    Descriptor lock(::open(staging.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    require(lock || errno == ENOENT, target);
    if (lock) lock_for_writing(lock);
    // The run that we waited for removes it.
    struct stat locked{};
    struct stat named{};
    if (!lock || fstat(lock.number(), &locked) != 0 || lstat(staging.c_str(), &named) != 0 ||
        locked.st_ino != named.st_ino) {
      continue;
    }
    if (is_new) {
      locks_.push_back(std::move(lock));
      staging_folders_.push_back(staging);
      return staging;
    }
    std::error_code error;
    fs::remove_all(staging, error);
    require(error, staging);
  }
}

void Transaction::create_folders(const std::string& folder) {
  fs::path partial;
  for (const fs::path& part : fs::path(folder)) {
    partial /= part;
    std::error_code error;
    if (fs::is_directory(partial, error)) continue;
    const bool is_new = fs::create_directory(partial, error);
    require(error, partial);
    if (!is_new) continue;
    created_folders_.push_back(partial);
    flush_folder(partial / "..");
  }
}

void Transaction::stage(Step step, const std::string& target, const std::string& staging_folder,
                        const Content& content, const std::string& predecessor) {
  DeferredSignals::require_none();
  guard_.require_no_input(target);
  std::error_code error;
  if (fs::is_directory(target, error)) fail(ErrorKind::Io, "cannot write {}: it is a directory", target);
  const std::string stem = text("{}/{}", staging_folder, changes_.size());
  const Change& change = changes_.emplace_back(step, target, content ? stem + ".new" : "", stem + ".old");
  if (!content) return;
  const Descriptor file(::open(change.staged.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
  require(static_cast<bool>(file), target);
  copy_mode(fs::exists(target, error) ? target : predecessor, file, target);
  write_content(file, content, target);
  require(fsync(file.number()) == 0 || errno == EINVAL, target);
}

void Transaction::take_step(std::span<Change> changes) {
  for (const Change& change : changes) {
    if (!change.staged.empty()) create_folders(folder_of(change.target));
  }
  if (changes.front().step == Step::Switch && changes.size() > 1) {
    apply_at_once(changes);
  } else {
    for (Change& change : changes) apply(change, change.target);
  }
  std::set<std::string> folders;
  for (const Change& change : changes) {
    if (change.is_placed || change.is_backed_up) folders.insert(folder_of(change.target));
  }
  for (const std::string& folder : folders) flush_folder(folder);
  for (const Change& change : changes) {
    if (change.staged.empty()) rmdir(folder_of(change.target).c_str());
  }
}

/// One rename can change only one name. So a copy of the files' common folder, with the changes made, stands
/// in for it while they are made in the real one. The real one then returns: a shell or an editor may be in
/// it.
void Transaction::apply_at_once(std::span<Change> changes) {
  std::string folder = folder_of(changes.front().target);
  const auto is_inside = [&](const Change& change) { return change.target.starts_with(folder + "/"); };
  while (folder != "/" && !std::ranges::all_of(changes, is_inside)) folder = folder_of(folder);
  const std::string aside = staging_folders_.front() + "/folder";
  const bool has_stand_in = folder.starts_with(directory_ + "/") && build_stand_in(changes, folder, aside) &&
                            swap_places(folder, aside);
  const auto place_of = [&](const Change& change) {
    return has_stand_in ? moved(change.target, folder, aside) : change.target;
  };
  try {
    // Not every file system can exchange folders. There a reader may miss a file, but never sees old with
    // new.
    for (Change& change : std::views::reverse(changes)) take_away(change, place_of(change));
    for (Change& change : changes) apply(change, place_of(change));
  } catch (...) {
    if (has_stand_in) swap_places(folder, aside);
    throw;
  }
  require(!has_stand_in || swap_places(folder, aside), folder);
  if (has_stand_in) flush_folder(folder_of(folder));
}

/// Its files are hard links, so it takes no room. False if they cannot be made.
bool Transaction::build_stand_in(std::span<const Change> changes, const std::string& folder,
                                 const std::string& stand_in) {
  std::vector<std::string> folders{stand_in};
  try {
    fs::create_directory(stand_in, folder);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      const std::string copy = moved(entry.path(), folder, stand_in);
      if (entry.is_directory() && !entry.is_symlink()) {
        fs::create_directory(folders.emplace_back(copy), entry);
      } else {
        fs::create_hard_link(entry, copy);
      }
    }
    for (const Change& change : changes) {
      const std::string copy = moved(change.target, folder, stand_in);
      fs::remove(copy);
      if (!change.staged.empty()) fs::create_hard_link(change.staged, copy);
    }
  } catch (const fs::filesystem_error&) {
    return false;
  }
  for (const std::string& created : folders) flush_folder(created);
  return true;
}

void Transaction::take_away(Change& change, const std::string& place) {
  if (change.is_backed_up) return;
  change.is_backed_up = std::rename(place.c_str(), change.backup.c_str()) == 0;
  require(change.is_backed_up || errno == ENOENT, change.target);
}

void Transaction::apply(Change& change, const std::string& place) {
  // With a link as its backup, a file is replaced in one step, and a reader never misses it.
  if (!change.staged.empty() && link(place.c_str(), change.backup.c_str()) == 0) change.is_backed_up = true;
  take_away(change, place);
  if (change.staged.empty()) return;
  change.is_placed = std::rename(change.staged.c_str(), place.c_str()) == 0;
  require(change.is_placed, change.target);
}

void Transaction::undo() noexcept {
  for (const Change& change : std::views::reverse(changes_)) {
    if (change.is_placed && !change.is_backed_up) unlink(change.target.c_str());
    if (!change.is_backed_up) continue;
    // A folder goes with its last file.
    if (change.staged.empty()) mkdir(folder_of(change.target).c_str(), ACCESSPERMS);
    std::rename(change.backup.c_str(), change.target.c_str());
  }
}

void write_files(const std::string& directory, const std::map<std::string, std::string>& files,
                 const std::vector<std::string>& inputs) {
  const Guard guard(inputs);
  // Their names tell that they are earlier outputs.
  for (const auto& [path, bytes] : files)
    guard.require_free(path_in(directory, path), [](std::string_view) { return true; });
  Transaction transaction;
  transaction.open(directory);
  for (const auto& [path, bytes] : files) transaction.put(path, [&](const Sink& sink) { sink(bytes); });
  transaction.commit();
}

}  // namespace onnx2expr::io
