#pragma once

#include <string>
#include <string_view>
#include <system_error>
#include <utility>

/// The system's calls for files and signals. They throw ErrorKind::Io, and the message names `target`.
namespace onnx2expr::io {

/// Closes an open file at the end of the scope. A negative number is none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }

 private:
  int number_;
};

/// The cause of a failure is in `errno`.
void require(bool succeeded, const std::string& target);
void require(const std::error_code& error, const std::string& target);

void write_all(const Descriptor& file, std::string_view bytes, const std::string& target);
/// Waits until a folder's names are on the disk.
void flush_folder(const std::string& folder);

/// Waits until nobody else has locked the file or folder, or, for a reader, no writer has.
void lock_for_writing(const Descriptor& file);
Descriptor lock_for_reading(const std::string& folder);

/// Where writing to `path` ends up: an absolute path with no link in it. The file need not exist.
std::string destination_of(const std::string& path);
/// Opens `path` if it is a pipe, a device or a descriptor of this process, which no rename can replace.
Descriptor open_if_stream(const std::string& path);

/// While one lives, Ctrl-C and its kin do not end the process; they do when the last one is gone.
/// A signal that the program handles or ignores is left to the program.
class DeferredSignals {
 public:
  DeferredSignals();
  ~DeferredSignals();
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

  /// Throws if the process is to end, so that work stops and is undone.
  static void require_none();
};

}  // namespace onnx2expr::io
