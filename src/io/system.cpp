#include "io/system.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <mutex>
#include <optional>

#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

namespace fs = std::filesystem;

/// Where the kernel gives up too.
constexpr int kMostLinks = 40;

/// /dev/stdout and /dev/fd/N lead into this folder, whose links stand for open files and not for names.
bool is_own_descriptor(const fs::path& path) { return path.parent_path() == text("/proc/{}/fd", getpid()); }

void lock(const Descriptor& file, int kind) {
  // Polling keeps Ctrl-C alive. A file system without locks gives another error, and we go on unlocked.
  while (flock(file.number(), kind | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    DeferredSignals::require_none();
    usleep(10'000);
  }
}

// A signal mask would not do: any other thread of the process may take the signal.
constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ};

// Signals belong to the process, so this state does too.
std::mutex holders_mutex;
int holders = 0;
std::atomic<int> pending_signal = 0;

void remember(int number) {
  // A file past its size limit then fails to write, as on a full disk.
  if (number != SIGXFSZ) pending_signal = number;
}

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int number : kSignals) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void require(bool succeeded, const std::string& target) {
  if (!succeeded) fail(ErrorKind::Io, "cannot write {}: {}", target, std::generic_category().message(errno));
}

void require(const std::error_code& error, const std::string& target) {
  if (error) fail(ErrorKind::Io, "cannot write {}: {}", target, error.message());
}

void write_all(const Descriptor& file, std::string_view bytes, const std::string& target) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.number(), bytes.data(), bytes.size());
    require(written >= 0 || errno == EINTR, target);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void flush_folder(const std::string& folder) {
  const Descriptor opened(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  // A folder may be writable but not readable, and some file systems cannot flush one.
  require((opened && fsync(opened.number()) == 0) || errno == EACCES || errno == EINVAL, folder);
}

void lock_for_writing(const Descriptor& file) { lock(file, LOCK_EX); }

Descriptor lock_for_reading(const std::string& folder) {
  Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened) lock(opened, LOCK_SH);
  return opened;
}

std::string destination_of(const std::string& path) {
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  require(error, path);
  // One link at a time, since the last may lead to a file that is not there yet.
  for (int links = 0; links < kMostLinks; ++links) {
    place = fs::weakly_canonical(place.parent_path(), error) / place.filename();
    require(error, path);
    if (is_own_descriptor(place) || !fs::is_symlink(place, error)) return place.lexically_normal();
    place = place.parent_path() / fs::read_symlink(place, error);
    require(error, path);
  }
  fail(ErrorKind::Io, "cannot write {}: {}", path, std::generic_category().message(ELOOP));
}

Descriptor open_if_stream(const std::string& path) {
  const fs::path place = destination_of(path);
  // A copy shares the position, so the bytes follow those that the shell or this process has written.
  const std::optional<int> own =
      is_own_descriptor(place) ? parse_all<int>(place.filename().native()) : std::nullopt;
  if (std::error_code error; !own && !fs::is_other(path, error)) return Descriptor();
  Descriptor stream(own ? fcntl(*own, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_WRONLY | O_CLOEXEC));
  require(static_cast<bool>(stream), path);
  return stream;
}

DeferredSignals::DeferredSignals() {
  const std::scoped_lock lock(holders_mutex);
  if (holders++ == 0) replace_handlers(SIG_DFL, remember);
}

DeferredSignals::~DeferredSignals() {
  const std::scoped_lock lock(holders_mutex);
  if (--holders > 0) return;
  replace_handlers(remember, SIG_DFL);
  if (const int number = pending_signal.exchange(0); number != 0) kill(getpid(), number);
}

void DeferredSignals::require_none() {
  if (pending_signal != 0) fail(ErrorKind::Io, "interrupted; nothing was written");
}

}  // namespace onnx2expr::io
