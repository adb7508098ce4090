#include "verify/onnx_runtime.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <limits>
#include <thread>

#include "onnx/load/file.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"

namespace onnx2expr::testing {
namespace {

using verify::OnnxRuntime;
using verify::Outcome;

constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kEndless = std::int64_t{1} << 60;

/// Crashes on the lowest integer divided by -1, and rejects a zero divisor.
const char* const kDivision = "g (int64[1] a, int64[1] b) => (y) { y = Div(a, b) }";
/// Gives b after a turns.
const char* const kLoop = R"(g (int64[1] a, int64[1] b) => (y) <bool t = {1}> {
    y = Loop(a, t, b) <body = turn (int64 i, bool c, int64[1] v) => (bool d, int64[1] w) {
      d = Identity(c) w = Identity(v) }> })";
/// Gives b as the largest of a copies.
const char* const kCopies = "g (int64[1] a, int64[1] b) => (y) { t = Expand(b, a) y = ReduceMax(t) }";

OnnxRuntime loaded(const std::string& source) {
  return OnnxRuntime(load::load_bytes(model_from_text(source)));
}

Tensors pair(std::int64_t a, std::int64_t b) { return {{"a", int64s({1}, {a})}, {"b", int64s({1}, {b})}}; }

bool gives(const Outcome& outcome, std::int64_t value) {
  return outcome.failure.empty() && !outcome.is_fatal && outcome.outputs == std::vector{int64s({1}, {value})};
}

void check_fatal(const Outcome& outcome, const std::string& words) {
  CHECK(outcome.is_fatal);
  CHECK(outcome.outputs.empty());
  check_mentions(outcome.failure, {words});
}

/// Those that have not ended.
std::vector<pid_t> runners_of(pid_t parent) {
  std::vector<pid_t> runners;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t process = 0;
    pid_t its_parent = 0;
    std::string name;
    char state = 0;
    std::ifstream(entry.path() / "stat") >> process >> name >> state >> its_parent;
    if (name.starts_with("(onnx2expr-run") && its_parent == parent && state != 'Z')
      runners.push_back(process);
  }
  return runners;
}

bool has_ended(pid_t process) {
  std::string state = "Z";
  std::string skipped;
  std::ifstream("/proc/" + std::to_string(process) + "/stat") >> skipped >> skipped >> state;
  return state == "Z";
}

bool comes_true(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 3000 && !condition(); ++attempt)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return condition();
}

/// Runs `work` in a fork of this process, which exits with 0 if it returns true.
pid_t in_fork(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("The reference is the pinned ONNX Runtime, and is not loaded into this process") {
  const std::string version = OnnxRuntime::name().substr(std::string("ONNX Runtime ").size());
  check_mentions(read_file("environment.yml"), {"onnxruntime==" + version + "\n"});
  CHECK(loaded(kDivision).run(pair(6, 3)) == std::vector{int64s({1}, {2})});
  std::ifstream maps("/proc/self/maps");
  REQUIRE(maps);
  for (std::string line; std::getline(maps, line);) CHECK_FALSE(line.contains("libonnxruntime"));
}

#ifdef __x86_64__
TEST_CASE("A crash of ONNX Runtime is the result for that document alone") {
  std::vector<Tensors> documents;
  for (std::int64_t document = 0; document < 1000; ++document) documents.push_back(pair(document * 3, 3));
  documents[0] = documents[500] = documents[501] = documents[999] = pair(kLowest, -1);
  documents[700] = pair(1, 0);
  const OnnxRuntime runtime = loaded(kDivision);
  const std::vector<Outcome> outcomes = runtime.run_each(documents);
  REQUIRE(outcomes.size() == documents.size());
  for (const int document : {0, 500, 501, 999}) check_fatal(outcomes[document], "ONNX Runtime crashed (");
  CHECK_FALSE(outcomes[700].is_fatal);
  check_mentions(outcomes[700].failure, {"division by zero"});
  std::int64_t right = 0;
  for (std::int64_t document = 0; document < 1000; ++document) right += gives(outcomes[document], document);
  CHECK(right == 995);

  check_error([&] { runtime.run(pair(kLowest, -1)); }, ErrorKind::Unsupported, {"crashed"});
  check_error([&] { runtime.run(pair(1, 0)); }, ErrorKind::BadData, {"division by zero"});
}

TEST_CASE("A crash of ONNX Runtime leaves no core file, and no file is put in the user's home") {
  const TemporaryFolder folder;
  const load::Model model = load::load_bytes(model_from_text(kDivision));
  const pid_t user = in_fork([&] {
    rlimit core{};
    getrlimit(RLIMIT_CORE, &core);
    core.rlim_cur = core.rlim_max;
    setrlimit(RLIMIT_CORE, &core);
    std::filesystem::current_path(folder.path());
    clearenv();
    setenv("HOME", folder.path().c_str(), 1);
    return OnnxRuntime(model).run_each(std::vector{pair(kLowest, -1)}).at(0).is_fatal;
  });
  CHECK(status_of(user) == 0);
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE("Where every document crashes ONNX Runtime, few are tried") {
  const std::vector<Outcome> outcomes = loaded(kDivision).run_each(std::vector(10'000, pair(kLowest, -1)));
  REQUIRE(outcomes.size() == 10'000);
  CHECK_FALSE(outcomes[31].failure.contains("not tried"));
  check_fatal(outcomes[32], "not tried");
}
#endif

TEST_CASE("A crash while a model loads is a refusal of the model") {
  check_error(
      [] {
        loaded(R"(g (uint8[2] x, uint8 z, bool[2] c) => (y) <float s = {0.5}, uint8 k = {1}> {
                    y = com.microsoft.QLinearWhere(c, x, s, z, x, s, k, s, k) })");
      },
      ErrorKind::Unsupported, {"crashed"});
  CHECK(loaded(kDivision).run(pair(6, 3)) == std::vector{int64s({1}, {2})});
}

TEST_CASE("A hang of ONNX Runtime is a result, and is waited out only twice") {
  std::vector<Tensors> documents(1000, pair(kEndless, 7));
  documents[1] = pair(1000, 7);
  const OnnxRuntime runtime = loaded(kLoop);
  const std::vector<Outcome> outcomes = runtime.run_each(documents);
  REQUIRE(outcomes.size() == documents.size());
  check_fatal(outcomes[0], "did not finish in 2 seconds");
  CHECK(gives(outcomes[1], 7));
  CHECK(outcomes[2].failure == outcomes[0].failure);
  check_fatal(outcomes[3], "not tried");
  check_fatal(outcomes[999], "not tried");
  CHECK(runtime.run(pair(3, 8)) == std::vector{int64s({1}, {8})});
}

TEST_CASE("A lack of memory in ONNX Runtime is a result") {
  const std::vector<Outcome> outcomes =
      loaded(kCopies).run_each(std::vector{pair(10, 1), pair(600'000'000, 2), pair(1'000'000, 3)});
  CHECK(gives(outcomes.at(0), 1));
  check_fatal(outcomes.at(1), "MiB of memory");
  CHECK(gives(outcomes.at(2), 3));
}

TEST_CASE("Strings, empty tensors and large ones reach ONNX Runtime and come back") {
  const OnnxRuntime runtime =
      loaded("g (string[n] s, float[m] x) => (t, y) { t = Identity(s) y = Identity(x) }");
  const Tensor strings = Tensor::from_strings({3}, {"", std::string("a\0b", 3), "\xff\n"});
  const std::vector<Tensors> documents{
      {{"s", strings}, {"x", floats({0}, {})}},
      {{"s", Tensor::from_strings({0}, {})}, {"x", floats({5'000'000}, std::vector(5'000'000, 0.25))}},
      {{"s", strings}, {"x", floats({1}, {2})}}};
  const std::vector<Outcome> outcomes = runtime.run_each(documents);
  for (std::size_t document = 0; document < documents.size(); ++document) {
    const std::vector expected{documents[document].at("s"), documents[document].at("x")};
    CHECK((outcomes.at(document).outputs == expected));
  }
  CHECK(runtime.run_each({}).empty());
}

TEST_CASE("One runner serves many models, and is replaced if it is killed") {
  loaded(kDivision);
  const std::vector<pid_t> before = runners_of(getpid());
  REQUIRE_FALSE(before.empty());
  for (int model = 0; model < 10; ++model) loaded(kCopies).run(pair(2, 2));
  check_error([] { loaded("g (bfloat16[1] a) => (y) { y = Det(a) }"); }, ErrorKind::Unsupported, {"Det"});
  CHECK(runners_of(getpid()) == before);

  for (const pid_t runner : before) kill(runner, SIGKILL);
  CHECK(loaded(kDivision).run(pair(6, 3)) == std::vector{int64s({1}, {2})});
}

TEST_CASE("A fork starts a runner of its own, which ends with it even while busy") {
  const load::Model model = load::load_bytes(model_from_text(kLoop));
  const OnnxRuntime ours(model);
  loaded(kDivision);
  CHECK(status_of(in_fork([&] { return OnnxRuntime(model).run(pair(1, 5)).at(0).at(0) == 5; })) == 0);

  // With these weights, the loop has a minute before its own limit would end it.
  const load::Model heavy =
      load::load_bytes(model_from_text(kLoop, {{"weights", Tensor(ElementType::UInt8, {60 << 20})}}));
  const pid_t parent = in_fork([&] { return OnnxRuntime(heavy).run(pair(kEndless, 5)).empty(); });
  REQUIRE(comes_true([&] { return !runners_of(parent).empty(); }));
  const pid_t runner = runners_of(parent).front();
  std::this_thread::sleep_for(std::chrono::seconds(1));
  CHECK_FALSE(has_ended(runner));
  kill(parent, SIGKILL);
  status_of(parent);
  CHECK(comes_true([&] { return has_ended(runner); }));
  CHECK(ours.run(pair(1, 6)) == std::vector{int64s({1}, {6})});
}

TEST_CASE("Threads share a model in ONNX Runtime, or load their own", "[threads]") {
  // The runner must outlive the thread that starts it.
  const OnnxRuntime shared = std::async(std::launch::async, loaded, kDivision).get();
  std::vector<std::future<bool>> threads;
  for (std::int64_t thread = 1; thread <= 6; ++thread) {
    threads.push_back(std::async(std::launch::async, [&shared, thread] {
      const std::vector documents(300, pair(thread * 7, 7));
      const auto is_right = [&](const Outcome& outcome) { return gives(outcome, thread); };
      return std::ranges::all_of(shared.run_each(documents), is_right) &&
             std::ranges::all_of(loaded(kDivision).run_each(documents), is_right);
    }));
  }
  for (std::future<bool>& thread : threads) CHECK(thread.get());
}

}  // namespace onnx2expr::testing
