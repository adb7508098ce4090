#include <future>

#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/ml_models.hpp"

namespace onnx2expr::testing {
namespace {

/// Networks, a forest, and an operator that libonnx defines by a function.
std::vector<std::string> varied_models() {
  const RandomTrees trees{.categorical = 1};
  return {read_file("models/ranker.onnx"), read_file("models/two_tower.onnx"),
          read_file("models/category_attention.onnx"), trees.make().regressor(trees.input_type()),
          model_from_text("g (float[1,2,2,2] x) => (y) { y = MeanVarianceNormalization(x) }")};
}

/// Runs `work` on three threads at once and then alone, so that the threads meet whatever is set up on first
/// use.
template <class Work>
void check_same_on_threads(const Work& work) {
  std::array<std::future<decltype(work())>, 3> runs;
  for (auto& run : runs) run = std::async(std::launch::async, work);
  for (auto& run : runs) run.wait();
  const auto alone = work();
  for (auto& run : runs) CHECK((run.get() == alone));
}

TEST_CASE("Threads that compile and verify at once get the same text", "[threads]") {
  for (const std::string& model : varied_models())
    check_same_on_threads([&] { return compile_bytes(model).profile().text(); });
}

TEST_CASE("Threads may call any method of one program at once", "[threads]") {
  for (const std::string& model : varied_models()) {
    const Program program = compile_bytes(model, {.verify = false});
    const TemporaryFolder folder;
    check_same_on_threads([&] {
      const NamedTensors inputs = program.sample_inputs(300);
      program.write({.directory = folder.path()});
      return std::tuple(program.evaluate(inputs).outputs, program.explain().per_document,
                        program.verify().verdict, program.profile().manifest());
    });
    const Program stored = open_package(folder.path());
    check_same_on_threads([&] { return stored.evaluate(stored.sample_inputs(300)).outputs; });
  }
}

}  // namespace
}  // namespace onnx2expr::testing
