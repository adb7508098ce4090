#include "confinement.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <new>
#include <thread>

#include "verify/runner/messages.hpp"

namespace onnx2expr::verify::runner {
namespace {

/// The socket alone would not do, as a fork of the parent keeps it open. Nor would PR_SET_PDEATHSIG, which
/// comes as soon as the thread that started this process ends.
void exit_with_parent(int socket) {
  const int parent = static_cast<int>(syscall(SYS_pidfd_open, getppid(), 0));
  std::array<pollfd, 2> ends{{{.fd = socket, .events = POLLRDHUP}, {.fd = parent, .events = POLLIN}}};
  while (poll(ends.data(), ends.size(), -1) < 0) continue;
  std::_Exit(0);
}

void set_limit(decltype(RLIMIT_DATA) resource, rlim_t wanted) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(resource, &limit);
}

}  // namespace

void confine(int socket) {
  // If the machine runs out of memory, this is the process to end.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  prctl(PR_SET_DUMPABLE, 0);
  // It would add up over all the models that this process serves.
  set_limit(RLIMIT_CPU, RLIM_INFINITY);
  const int nowhere = open("/dev/null", O_WRONLY);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  std::set_new_handler(exit_out_of_memory);
  std::thread(exit_with_parent, socket).detach();
}

void limit_memory(std::uint64_t bytes) { set_limit(RLIMIT_DATA, bytes); }

void exit_out_of_memory() { std::_Exit(kOutOfMemory); }

Deadline::Deadline(std::uint64_t seconds) : seconds_(static_cast<std::time_t>(seconds)) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGPROF;
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) != 0) std::abort();
  restart();
}

Deadline::~Deadline() { timer_delete(timer_); }

void Deadline::restart() {
  // The system call takes a quarter as long as a small model.
  const auto now = std::chrono::steady_clock::now();
  if (now - started_ < std::chrono::milliseconds(1)) return;
  started_ = now;
  const itimerspec once{.it_value = {.tv_sec = seconds_}};
  timer_settime(timer_, 0, &once, nullptr);
}

}  // namespace onnx2expr::verify::runner
