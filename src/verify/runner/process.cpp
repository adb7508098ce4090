#include "verify/runner/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <utility>

#include "tensor/fail.hpp"

namespace onnx2expr::verify::runner {
namespace {

/// One verification has a few models loaded at once.
constexpr std::size_t kMostIdle = 4;

/// libexec/ is beside the folder of the library or the program that holds this code.
std::string find_runner() {
  Dl_info symbol;
  link_map* binary = nullptr;
  dladdr1(reinterpret_cast<void*>(&find_runner), &symbol, reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP);
  // The program itself has no name there.
  const char* const path = *binary->l_name == '\0' ? "/proc/self/exe" : binary->l_name;
  std::error_code reported_by_spawn;
  return std::filesystem::canonical(path, reported_by_spawn).parent_path().parent_path() /
         "libexec/onnx2expr-runner";
}

/// Found as the library loads, since the path to it may be relative to the working directory of that time.
const std::string kRunnerPath = find_runner();

[[noreturn]] void fail_to_start(std::string_view reason) {
  fail(ErrorKind::Io, "cannot start {}, which runs ONNX Runtime: {}", kRunnerPath, reason);
}

/// Starts the runner with the socket as its standard input. Returns an error number.
int spawn(pid_t& child, int socket) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  // A process group of its own keeps Ctrl-C, which a Python program may well survive, from the runner.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);

  std::string path = kRunnerPath;
  const std::array<char*, 2> arguments{path.data(), nullptr};
  const int error = posix_spawn(&child, path.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

struct Shared {
  std::mutex mutex;
  std::vector<std::unique_ptr<Process>> idle;
  std::string version;
};

/// Never destroyed, since other threads may outlive `main`.
Shared& shared() {
  static Shared* const kShared = [] {
    std::atexit([] {
      while (Process::take_idle()) continue;
    });
    return new Shared;
  }();
  return *kShared;
}

}  // namespace

Process::Process() : parent_(getpid()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_to_start(std::generic_category().message(errno));
  // If standard output is closed, the socket must not take its place.
  socket_ = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int error = socket_ < 0 ? errno : spawn(child_, ends[1]);
  for (const int original : ends) close(original);

  std::optional<std::string> version = error == 0 ? receive_message(socket_) : std::nullopt;
  if (!version) {
    end();
    fail_to_start(error != 0 ? std::generic_category().message(error) : "it ended at once");
  }
  const std::scoped_lock lock(shared().mutex);
  shared().version = std::move(*version);
}

Process::~Process() { end(); }

int Process::end() {
  int status = 0;
  // After a fork, the runner still serves the process that started it.
  if (child_ != 0 && parent_ == getpid()) {
    shutdown(socket_, SHUT_RDWR);
    while (waitpid(child_, &status, 0) < 0 && errno == EINTR) continue;
  }
  child_ = 0;
  if (socket_ >= 0) close(std::exchange(socket_, -1));
  return status;
}

std::unique_ptr<Process> Process::take_idle() {
  const std::scoped_lock lock(shared().mutex);
  std::vector<std::unique_ptr<Process>>& idle = shared().idle;
  std::erase_if(idle, [](const std::unique_ptr<Process>& process) { return process->parent_ != getpid(); });
  if (idle.empty()) return nullptr;
  std::unique_ptr<Process> process = std::move(idle.back());
  idle.pop_back();
  return process;
}

void Process::leave_idle(std::unique_ptr<Process> process) {
  if (process->owes_reply_ || !process->send({.task = Task::Unload})) return;
  const std::scoped_lock lock(shared().mutex);
  if (shared().idle.size() < kMostIdle) shared().idle.push_back(std::move(process));
}

std::string Process::version() {
  const auto known = [] {
    const std::scoped_lock lock(shared().mutex);
    return shared().version;
  };
  if (known().empty()) leave_idle(std::make_unique<Process>());
  return known();
}

bool Process::send(const Request& request) const {
  Writer message;
  message.put(request);
  return send_message(socket_, message.bytes());
}

std::optional<std::string> Process::ask(const Request& request,
                                        std::initializer_list<std::string_view> messages) {
  // A reply is left unread if there was no memory for it. It must not pass for the next one.
  if (std::exchange(owes_reply_, true) || !send(request)) return std::nullopt;
  for (const std::string_view message : messages) {
    if (!send_message(socket_, message)) return std::nullopt;
  }
  std::optional<std::string> reply = receive_message(socket_);
  owes_reply_ = !reply;
  return reply;
}

Death Process::death(const Allowance& allowance) {
  const int status = end();
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (signal == SIGPROF)
    return {text("ONNX Runtime did not finish in {} seconds of processor time", allowance.seconds), true};
  if (WIFEXITED(status) && WEXITSTATUS(status) == kOutOfMemory)
    return {text("ONNX Runtime needs more than the {} MiB of memory that it may use", allowance.bytes >> 20),
            true};
  if (signal == SIGKILL)
    return {"ONNX Runtime was killed, as happens when the machine runs out of memory", true};
  if (signal != 0) return {text("ONNX Runtime crashed ({})", strsignal(signal))};
  return {"ONNX Runtime ended without an answer"};
}

}  // namespace onnx2expr::verify::runner
