#pragma once

#include <sys/types.h>

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "verify/runner/messages.hpp"

namespace onnx2expr::verify::runner {

/// Why a runner ended before it replied.
struct Death {
  std::string message;
  /// It used up its time or its memory, which is far slower to repeat than a crash.
  bool is_exhaustion = false;
};

/// One runner, as a child of this process. For one thread at a time.
class Process {
 public:
  /// Throws an Error of the kind Io if the runner cannot be started.
  Process();
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// A runner that an earlier model has left, or null. Starting one takes longer than most verifications.
  static std::unique_ptr<Process> take_idle();
  static void leave_idle(std::unique_ptr<Process> process);
  /// ONNX Runtime's.
  static std::string version();

  /// The reply is empty if the runner has died.
  std::optional<std::string> ask(const Request& request, std::initializer_list<std::string_view> messages);
  /// After `ask` got no reply to a request with this allowance.
  Death death(const Allowance& allowance);

 private:
  bool send(const Request& request) const;
  /// Returns the status, as of `waitpid`.
  int end();

  pid_t parent_;
  pid_t child_ = 0;
  int socket_ = -1;
  bool owes_reply_ = false;
};

}  // namespace onnx2expr::verify::runner
