#include "io/signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

#include "tensor/fail.hpp"

// A signal mask would not do: any other thread of the process may take the signal.
namespace onnx2expr::io {
namespace {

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
