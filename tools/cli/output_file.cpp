#include "output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <tuple>
#include <utility>

#include "console.hpp"
#include "onnx2expr/error.hpp"

namespace onnx2expr::cli {
namespace {

namespace fs = std::filesystem;

// A signal handler can reach nothing but globals.
std::atomic<const char*> open_draft = nullptr;

extern "C" void remove_draft_and_stop(int signal) {
  if (const char* draft = open_draft.load()) unlink(draft);  // NOLINT(bugprone-signal-handler): lock-free
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

/// Waits until a file's bytes, or a folder's names, are on the disk.
std::error_code flush(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return {errno, std::generic_category()};
  const std::error_code error(fsync(descriptor) == 0 ? 0 : errno, std::generic_category());
  close(descriptor);
  return error;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  std::error_code error;
  if (!fs::exists(path_, error) || fs::is_regular_file(path_, error)) {
    // Through a link, it is the target that is replaced.
    if (const fs::path target = fs::canonical(path_, error); !error) path_ = target;
    draft_ = path_ + ".draft-" + std::to_string(getpid());
    open_draft = draft_.c_str();
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      if (std::signal(signal, remove_draft_and_stop) == SIG_IGN)
        static_cast<void>(std::signal(signal, SIG_IGN));
    }
  }
  file_.open(draft_.empty() ? path_ : draft_, std::ios::binary);
  if (!file_) open_draft = nullptr;
  check();
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
  open_draft = nullptr;
}

void OutputFile::check() const {
  if (!file_)
    throw Error(ErrorKind::Io, "cannot write " + path_ + ": " + std::generic_category().message(errno));
}

void OutputFile::write(std::string_view bytes) {
  if (path_.empty()) {
    print_result(bytes);
    return;
  }
  file_ << bytes;
  check();
}

void OutputFile::overwrite_start(std::string_view bytes) {
  file_.seekp(0);
  write(bytes);
}

void OutputFile::commit() {
  if (path_.empty()) return;
  file_.close();
  check();
  if (draft_.empty()) return;
  std::error_code error = flush(draft_);
  if (!error) fs::rename(draft_, path_, error);
  if (error) throw Error(ErrorKind::Io, "cannot write " + path_ + ": " + error.message());
  // The file is whole and in place, so a folder that cannot be flushed is no failure.
  std::ignore = flush(fs::path(path_).replace_filename("."));
}

}  // namespace onnx2expr::cli
