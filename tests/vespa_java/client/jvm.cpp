#include "vespa_java/jvm.hpp"

#include <fcntl.h>
#include <google/protobuf/json/json.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace onnx2expr::testing {
namespace {

/// Names a file with the arguments for `java`.
constexpr const char* kHarnessVariable = "ONNX2EXPR_JAVA_HARNESS";

/// A Java process that answers a line with a line.
class Jvm {
 public:
  explicit Jvm(const std::string& argument_file) {
    std::array<int, 2> requests{};
    std::array<int, 2> answers{};
    if (pipe2(requests.data(), O_CLOEXEC) != 0 || pipe2(answers.data(), O_CLOEXEC) != 0) {
      throw std::runtime_error("cannot open a pipe");
    }
    posix_spawn_file_actions_t redirections;
    posix_spawn_file_actions_init(&redirections);
    posix_spawn_file_actions_adddup2(&redirections, requests[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&redirections, answers[1], STDOUT_FILENO);
    std::string program = "java";
    std::string argument = "@" + argument_file;
    const std::array<char*, 3> arguments{program.data(), argument.data(), nullptr};
    const int status = posix_spawnp(&process_, "java", &redirections, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&redirections);
    if (status != 0) throw std::runtime_error("cannot start java");

    close(requests[0]);
    close(answers[1]);
    requests_ = fdopen(requests[1], "w");
    answers_ = fdopen(answers[0], "r");
    std::signal(SIGPIPE, SIG_IGN);
  }

  ~Jvm() {
    std::fclose(requests_);
    waitpid(process_, nullptr, 0);
    std::fclose(answers_);
  }

  std::string ask(const std::string& request) {
    std::fprintf(requests_, "%s\n", request.c_str());
    std::fflush(requests_);
    std::string answer;
    for (int c = std::getc(answers_); c != '\n'; c = std::getc(answers_)) {
      if (c == EOF) throw std::runtime_error("the Java harness has ended");
      answer += static_cast<char>(c);
    }
    return answer;
  }

 private:
  pid_t process_ = 0;
  std::FILE* requests_ = nullptr;
  std::FILE* answers_ = nullptr;
};

}  // namespace

void require_harness() {
  if (std::getenv(kHarnessVariable) == nullptr) SKIP("needs Vespa's jars: run `tools/dev java`");
}

judge::Answer ask_vespa(const judge::Request& request) {
  require_harness();
  static Jvm jvm(std::getenv(kHarnessVariable));

  namespace json = google::protobuf::json;
  std::string line;
  judge::Answer answer;
  if (!json::MessageToJsonString(request, &line, {.always_print_fields_with_no_presence = true}).ok() ||
      !json::JsonStringToMessage(jvm.ask(line), &answer).ok()) {
    throw std::runtime_error("a message to or from the Java harness is malformed");
  }
  return answer;
}

}  // namespace onnx2expr::testing
