// Runs ONNX Runtime for the library, so that a crash, a hang or a lack of memory ends only this process.
// src/verify/runner/messages.hpp describes the requests, which come over a socket on standard input.
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "confinement.hpp"
#include "model.hpp"

namespace onnx2expr::verify::runner {
namespace {

constexpr int kSocket = STDIN_FILENO;
constexpr std::size_t kDocumentsForAThread = 16;

std::string receive() {
  std::optional<std::string> message = receive_message(kSocket);
  if (!message) std::_Exit(0);
  return std::move(*message);
}

std::string load(std::optional<Model>& model, const Ort::Env& environment, std::uint64_t seconds) try {
  const std::string loading = receive();
  const std::string source = receive();
  const Deadline deadline(seconds);
  model.emplace(environment, Reader(loading), source);
  return "";
} catch (const std::exception& error) {
  return reason_of(error);
}

Writer run(Model& model, std::uint64_t seconds) {
  const std::string message = receive();
  std::vector<std::string_view> documents;
  for (Reader reader(message); !reader.is_done();) documents.push_back(reader.get_text());

  std::vector<std::string> replies(documents.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    Deadline deadline(seconds);
    Writer reply;
    for (std::size_t document = next++; document < documents.size(); document = next++) {
      deadline.restart();
      reply.clear();
      model.run(Reader(documents[document]), reply);
      replies[document] = reply.bytes();
    }
  };
  static const std::size_t kCores = std::thread::hardware_concurrency();
  std::vector<std::jthread> others;
  while (others.size() + 1 < std::min(kCores, documents.size() / kDocumentsForAThread))
    others.emplace_back(work);
  work();
  others.clear();

  Writer all;
  for (const std::string& reply : replies) all.put_text(reply);
  return all;
}

[[noreturn]] void serve() {
  confine(kSocket);
  // Microsoft's build would report to Microsoft, and keep an id of the machine in the user's home.
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL, "onnx2expr");
  send_message(kSocket, Ort::GetVersionString());

  std::optional<Model> model;
  while (true) {
    const auto [task, allowance] = Reader(receive()).get<Request>();
    if (task == Task::Unload) {
      model.reset();
      malloc_trim(0);
      continue;
    }
    limit_memory(allowance.bytes);
    if (task == Task::Load) {
      send_message(kSocket, load(model, environment, allowance.seconds));
    } else if (task == Task::Describe) {
      send_message(kSocket, model.value().describe().bytes());
    } else {
      send_message(kSocket, run(model.value(), allowance.seconds).bytes());
    }
  }
}

}  // namespace
}  // namespace onnx2expr::verify::runner

int main() {
  if (!isfdtype(STDIN_FILENO, S_IFSOCK)) {
    std::fputs("onnx2expr starts this program by itself, to run ONNX Runtime.\n", stderr);
    return 2;
  }
  onnx2expr::verify::runner::serve();
}
