#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

/// What the library and the runner, the program in tools/runner, say to each other over a socket.
///
/// The runner starts with ONNX Runtime's version. Then it takes a `Request`, and the messages of its task:
///
///   Load    `Loading`, with a name and ZipMap classes for each output; then the model's bytes or path.
///           The reply is why the model does not load, or empty.
///   Run     A text for each document, which holds a name and a tensor for each input. The reply has a text
///           for each too, which holds why it is rejected, or else "" and a tensor for each output.
///   Describe  No message. The reply has a name, a type, a flag and a shape for each input and output that is
///   a
///           tensor. The flag says whether the rank is known, and a size that is not known is negative.
///   Unload  No message, and no reply.
///
/// A tensor is ONNX's number for its type, its shape, and a text with its bytes or a text for each string.
namespace onnx2expr::verify::runner {

enum class Task : std::uint64_t { Load, Run, Describe, Unload };

struct Allowance {
  /// Of processor time, to load the model or to run one document. Past it, SIGPROF ends the runner.
  std::uint64_t seconds = 0;
  /// Past it, the runner exits with `kOutOfMemory`.
  std::uint64_t bytes = 0;
};

inline constexpr int kOutOfMemory = 12;

struct Request {
  Task task{};
  Allowance allowance;
};

/// How much ONNX Runtime may change a model when it loads it.
enum class Rewrites : std::uint8_t {
  None,
  /// Those that keep products of bytes exact.
  ForBytes,
  /// Constants are folded, which settles the shapes.
  Basic,
  /// As in Vespa.
  All,
};

struct Loading {
  bool is_path = false;
  Rewrites rewrites = Rewrites::None;
};

class Writer {
 public:
  template <class Plain>
    requires std::has_unique_object_representations_v<Plain>
  void put(const Plain& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put_text(std::string_view text) {
    put(text.size());
    bytes_.append(text);
  }
  void put_numbers(const std::vector<std::int64_t>& numbers) {
    put(numbers.size());
    for (const std::int64_t number : numbers) put(number);
  }

  std::string_view bytes() const { return bytes_; }
  void clear() { bytes_.clear(); }

 private:
  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class Plain>
  Plain get() {
    Plain value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string_view get_text() { return take(get<std::size_t>()); }
  std::vector<std::int64_t> get_numbers() {
    std::vector<std::int64_t> numbers(get<std::size_t>());
    for (std::int64_t& number : numbers) number = get<std::int64_t>();
    return numbers;
  }

  bool is_done() const { return rest_.empty(); }

 private:
  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw std::length_error("a message of ONNX Runtime's process is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

/// Calls `transfer(done, left)`, which is a `send` or a `recv`, until `size` bytes have moved.
bool transfer_all(std::size_t size, const auto& transfer) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t moved = transfer(done, size - done);
    if (moved > 0) {
      done += static_cast<std::size_t>(moved);
    } else if (moved == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

/// False if the other side is gone.
inline bool send_message(int socket, std::string_view message) {
  const auto send_all = [&](const char* bytes, std::size_t size) {
    return transfer_all(size, [&](std::size_t done, std::size_t left) {
      return send(socket, bytes + done, left, MSG_NOSIGNAL);
    });
  };
  const std::size_t size = message.size();
  return send_all(reinterpret_cast<const char*>(&size), sizeof size) && send_all(message.data(), size);
}

/// Empty if the other side is gone.
inline std::optional<std::string> receive_message(int socket) {
  const auto receive_all = [&](char* bytes, std::size_t size) {
    return transfer_all(size, [&](std::size_t done, std::size_t left) {
      return recv(socket, bytes + done, left, MSG_WAITALL);
    });
  };
  std::size_t size = 0;
  if (!receive_all(reinterpret_cast<char*>(&size), sizeof size)) return std::nullopt;
  std::string message(size, '\0');
  if (!receive_all(message.data(), size)) return std::nullopt;
  return message;
}

}  // namespace onnx2expr::verify::runner
