// Whole models and ONNX's node tests, deployed and evaluated by Vespa's Java code.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "models/cases.hpp"
#include "node/cases.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "opt/optimize.hpp"
#include "package/emit.hpp"
#include "package/writing/package.hpp"
#include "support/files.hpp"
#include "support/peer.hpp"
#include "vespa/target.hpp"
#include "vespa_java/judge.hpp"
#include "vespa_java/jvm.hpp"

namespace onnx2expr::testing {
namespace {

void check_model(const ModelCase& model, ModelOptions options, const ProfileOptions& profile) {
  options.onnx = OnnxUse::Never;
  const TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  const Program program = compile(
      model.path(),
      {.model = options, .profile = profile, .package = package, .verify = false, .limits_time = false});
  program.write(package);
  check_package(folder.path(), examples_of(model, program.profile()), tolerance_of(model));
}

void check_node_test(const NodeCase& test, ir::Program program, Phase phase) {
  if (phase == Phase::Global && !program.score)
    program.score = program.pool->number(0);  // A phase needs one.
  const TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  package::write_package(package::emit(program, {.phase = phase}, package).profile, package);
  check_package(folder.path(), {{test.inputs, test.expected}}, {test.relative, test.absolute});
}

template <class ProgramOf>
void check_node_tests(Phase phase, const ProgramOf& program_of) {
  require_harness();
  int checked = 0;
  for (const std::string& name : node_test_names()) {
    CAPTURE(name);
    const NodeCase test = lower_node_test(name);
    if (!test.program) continue;  // The node suite sees to it that none in scope is refused.
    // A string input is refused in the global phase.
    const bool has_strings =
        std::ranges::contains(test.program->inputs, ElementType::String, &ir::Input::element_type);
    // So is a loop of hundreds of turns, which passes Vespa's limit on feature depth there.
    const bool is_long_loop = name.starts_with("test_logcumsumexp") && name.ends_with("float16_expanded");
    if (phase == Phase::Global && (has_strings || is_long_loop)) continue;
    CHECK_NOTHROW(check_node_test(test, program_of(*test.program), phase));
    ++checked;
  }
  if (checked == 0) SKIP("no node test is in " << node_tests_folder());
}

TEST_CASE("Each ranking model deploys, and gives the outputs of its test data", "[models]") {
  require_harness();
  for (const ModelCase& model : model_cases(shared_path("data/models"))) {
    DYNAMIC_SECTION(model.name) {
      ModelOptions options = model.options_with_query();
      SECTION("first phase") { check_model(model, options, {}); }
      SECTION("stateless") { check_model(model, model.options, {.stateless = true}); }
      SECTION("global phase") {
        options.score = model.score_output + ":0";
        check_model(model, options, {.phase = Phase::Global});
      }
      SECTION("-O0") {
        options.optimize = false;
        check_model(model, options, {});
      }
    }
  }
}

TEST_CASE("Each node test gives its outputs in the text for the content nodes", "[nodes]") {
  check_node_tests(Phase::First,
                   [](const ir::Program& program) { return opt::optimize(program, *vespa::content_node()); });
}

TEST_CASE("Each node test gives its outputs in the global phase", "[nodes-global]") {
  check_node_tests(Phase::Global,
                   [](const ir::Program& program) { return opt::optimize(program, *vespa::java()); });
}

TEST_CASE("Each node test gives its outputs in the global phase at -O0", "[nodes-O0]") {
  check_node_tests(Phase::Global, [](const ir::Program& program) { return program; });
}

}  // namespace
}  // namespace onnx2expr::testing
