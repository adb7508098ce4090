#include <catch2/catch_test_macros.hpp>
#include <map>
#include <sstream>

#include "eval/evaluator.hpp"
#include "node/cases.hpp"
#include "opt/optimize.hpp"
#include "package/emit.hpp"
#include "package/read_back.hpp"
#include "support/files.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::testing {
namespace {

struct Verdict {
  std::string refusal;
  std::string fault;
  std::vector<std::string> pins;

  bool is_right() const { return refusal.empty() && fault.empty(); }
};

/// How the written text's results differ from the test's; "" if they agree.
std::string fault_of(const NodeCase& test, const ir::Program& program) {
  const ir::Program shipped = package::read_back(package::emit(program, {}).profile);
  const std::vector<Tensor> actual = eval::Evaluator(shipped).run(test.inputs, 1).outputs;
  for (std::size_t output = 0; output < test.expected.size(); ++output) {
    const std::string difference =
        verify::first_difference(actual.at(output), test.expected[output], {test.relative, test.absolute});
    if (!difference.empty()) return text("output {}: {}", output, difference);
  }
  return "";
}

Verdict judge(const std::string& name) {
  CAPTURE(name);
  Verdict verdict;
  std::string_view stage = "reading";
  try {
    const NodeCase test = lower_node_test(name);
    if (!test.program) return {test.refusal};
    for (const auto& [input, value] : test.options.pins) verdict.pins.push_back(input);
    stage = "-O0";
    verdict.fault = fault_of(test, *test.program);
    if (verdict.fault.empty()) {
      stage = "optimized";
      verdict.fault = fault_of(test, opt::optimize(*test.program, *vespa::content_node()));
    }
  } catch (const std::exception& error) {
    verdict.fault = error.what();
  }
  if (!verdict.fault.empty()) verdict.fault = text("{}: {}", stage, verdict.fault);
  return verdict;
}

const std::map<std::string, Verdict>& verdicts() {
  static const std::map<std::string, Verdict> kVerdicts = [] {
    std::map<std::string, Verdict> all;
    for (const std::string& name : node_test_names()) all[name] = judge(name);
    return all;
  }();
  if (kVerdicts.empty()) SKIP("no node test is in " << node_tests_folder() << "; build with tools/dev");
  return kVerdicts;
}

TEST_CASE("each of ONNX's node tests is right at -O0 and optimized, or is out of scope and refused") {
  int right = 0;
  std::string faults;
  for (const auto& [name, verdict] : verdicts()) {
    right += verdict.is_right() ? 1 : 0;
    if (!verdict.fault.empty() || (is_in_scope(name) && !verdict.is_right()))
      faults += text("{}: {}{}\n", name, verdict.refusal, verdict.fault);
  }
  INFO(faults);
  CHECK(faults.empty());
  SUCCEED(right << " of " << verdicts().size() << " are right");
}

TEST_CASE("PyTorch's exports from 2018 and ONNX's small models are right") {
  std::string faults;
  for (const char* suite : {"pytorch-converted", "pytorch-operator", "simple"}) {
    for (const std::string& name : node_test_names(suite)) {
      const Verdict verdict = judge(name);
      const bool is_inexpressible = name.contains("strnorm") || name.contains("gradient");
      if (verdict.is_right() == is_inexpressible)
        faults += text("{}: {}{}\n", name, verdict.refusal, verdict.fault);
    }
  }
  INFO(faults);
  CHECK(faults.empty());
}

TEST_CASE("no node test that the shared list has in scope is refused, or needs more pins than it names") {
  std::istringstream table(read_file(shared_path("data/node-scope.tsv")));
  std::string faults;
  for (std::string name, main_op, scope, reason, pins; table >> name >> main_op >> scope >> reason >> pins;) {
    if (scope != "in" || !verdicts().contains(name)) continue;
    const Verdict& verdict = verdicts().at(name);
    if (!verdict.refusal.empty()) faults += text("{}: {}\n", name, verdict.refusal);
    for (const std::string& pin : verdict.pins) {
      if (!text(",{},", pins).contains(text(",{},", pin)))
        faults += text("{}: needs a pin for {}\n", name, pin);
    }
  }
  INFO(faults);
  CHECK(faults.empty());
}

}  // namespace
}  // namespace onnx2expr::testing
