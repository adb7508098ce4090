#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace onnx2expr::verify::runner {

/// Makes this process end with its parent or with the socket, and die quietly and without a core file.
void confine(int socket);

void limit_memory(std::uint64_t bytes);
[[noreturn]] void exit_out_of_memory();

/// Ends the process when the thread that made it has used too much processor time. Unlike the time on the
/// clock, that does not depend on how busy the machine is.
class Deadline {
 public:
  explicit Deadline(std::uint64_t seconds);
  ~Deadline();
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  /// Gives the thread its whole time again.
  void restart();

 private:
  std::time_t seconds_;
  timer_t timer_{};
  std::chrono::steady_clock::time_point started_;
};

}  // namespace onnx2expr::verify::runner
