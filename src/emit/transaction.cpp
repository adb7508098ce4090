#include "emit/transaction.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "emit/files.hpp"
#include "tensor/fail.hpp"

// New files are written to a staging folder on the target's file system. Only renames remain for the commit,
// and each can be taken back. The bytes reach the disk before any rename, so that a power cut leaves no file
// half written, and so that a file system which reports a full disk late still does so in time.
namespace onnx2expr::emit {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStagingFolder = ".onnx2expr-staging";

void require(bool succeeded, const std::string& path) {
  if (!succeeded) fail(ErrorKind::Io, "cannot write {}: {}", path, std::generic_category().message(errno));
}

void require(const std::error_code& error, const std::string& path) {
  if (error) fail(ErrorKind::Io, "cannot write {}: {}", path, error.message());
}

void require_no_signal() {
  if (DeferredSignals::is_pending()) fail(ErrorKind::Io, "interrupted; nothing was written");
}

/// An error names `target`.
void write_content(const std::string& file, const Content& content, const std::string& target) {
  std::ofstream stream(file, std::ios::binary);
  content([&](std::string_view piece) {
    require_no_signal();
    require(stream.write(piece.data(), std::ssize(piece)).good(), target);
  });
  stream.close();
  require(!stream.fail(), target);
}

/// Waits until a file's bytes, or a folder's names, are on the disk. An error names `target`.
void flush(const std::string& path, const std::string& target) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = descriptor >= 0 && fsync(descriptor) == 0 ? 0 : errno;
  if (descriptor >= 0) close(descriptor);
  // A folder may be writable but not readable, and some file systems cannot flush one.
  if (error != EACCES && error != EINVAL) require(std::error_code(error, std::generic_category()), target);
}

}  // namespace

Transaction::~Transaction() {
  if (!is_committed_) undo();
  std::error_code ignored;
  for (const std::string& folder : staging_folders_) fs::remove_all(folder, ignored);
  // Only an empty folder goes.
  if (!is_committed_) {
    std::for_each(created_folders_.rbegin(), created_folders_.rend(),
                  [](const std::string& folder) { rmdir(folder.c_str()); });
  }
  if (lock_ >= 0) close(lock_);
}

void Transaction::open(const std::string& directory) {
  directory_ = directory;
  create_folders(directory);
  lock_ = ::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(lock_ >= 0, directory);
  // Polling keeps Ctrl-C alive. A file system without locks gives another error, and we go on unlocked.
  while (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    require_no_signal();
    usleep(10'000);
  }
  // A process that was killed outright may have left its own behind.
  const std::string staging = path_in(directory, kStagingFolder);
  std::error_code error;
  fs::remove_all(staging, error);
  fs::create_directory(staging, error);
  require(error, directory);
  staging_folders_.insert(staging_folders_.begin(), staging);
}

void Transaction::put(const std::string& path, const Content& content) {
  stage(path_in(directory_, path), staging_folders_.front(), content);
}

void Transaction::remove(const std::string& path) {
  stage(path_in(directory_, path), staging_folders_.front(), {});
}

void Transaction::put_elsewhere(const std::string& file, const Content& content) {
  std::error_code error;
  // A pipe or a terminal cannot be replaced.
  if (fs::is_other(file, error)) return write_content(file, content, file);
  const fs::path target = fs::weakly_canonical(fs::absolute(file, error), error);
  require(error, file);
  create_folders(target.parent_path());
  std::string staging = target.parent_path() / ".onnx2expr-XXXXXX";
  require(mkdtemp(staging.data()) != nullptr, file);
  staging_folders_.push_back(staging);
  stage(target, staging, content);
}

void Transaction::commit() {
  for (const Change& change : changes_) {
    if (!change.staged.empty()) flush(change.staged, change.target);
    require_no_signal();
  }
  for (Change& change : changes_) {
    if (!change.staged.empty()) create_folders(fs::path(change.target).parent_path());
    apply(change);
  }
  flush_folders();
  is_committed_ = true;
  for (const Change& change : changes_) {
    const fs::path folder = fs::path(change.target).parent_path();
    if (change.staged.empty()) rmdir(folder.c_str());
  }
}

void Transaction::create_folders(const std::string& folder) {
  fs::path partial;
  for (const fs::path& part : fs::path(folder)) {
    partial /= part;
    std::error_code error;
    if (fs::is_directory(partial, error)) continue;
    if (fs::create_directory(partial, error)) created_folders_.push_back(partial);
    require(error, partial);
  }
}

void Transaction::stage(const std::string& target, const std::string& staging_folder,
                        const Content& content) {
  require_no_signal();
  std::error_code error;
  if (fs::is_directory(target, error)) fail(ErrorKind::Io, "cannot write {}: it is a directory", target);
  const std::string stem = text("{}/{}", staging_folder, changes_.size());
  changes_.push_back({.target = target, .staged = content ? stem + ".new" : "", .backup = stem + ".old"});
  if (content) write_content(changes_.back().staged, content, target);
}

void Transaction::apply(Change& change) {
  // With a link as its backup, a file is replaced in one step, and a reader never misses it.
  const bool is_linked = !change.staged.empty() && link(change.target.c_str(), change.backup.c_str()) == 0;
  change.is_backed_up = is_linked || std::rename(change.target.c_str(), change.backup.c_str()) == 0;
  require(change.is_backed_up || errno == ENOENT, change.target);
  if (change.staged.empty()) return;
  change.is_placed = std::rename(change.staged.c_str(), change.target.c_str()) == 0;
  require(change.is_placed, change.target);
}

void Transaction::flush_folders() const {
  std::set<fs::path> folders;
  for (const Change& change : changes_) {
    if (change.is_placed || change.is_backed_up) folders.insert(fs::path(change.target).parent_path());
  }
  for (const std::string& created : created_folders_) folders.insert(fs::path(created) / "..");
  for (const fs::path& folder : folders) flush(folder, folder);
}

void Transaction::undo() noexcept {
  std::for_each(changes_.rbegin(), changes_.rend(), [](const Change& change) {
    if (change.is_placed && !change.is_backed_up) unlink(change.target.c_str());
    if (change.is_backed_up) std::rename(change.backup.c_str(), change.target.c_str());
  });
}

}  // namespace onnx2expr::emit
