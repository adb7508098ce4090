// Expressions that Vespa accepts and then computes as something else, or fails on, if written as they stand.
// What we write for each must keep its value through deployment, in both evaluators.
#include <catch2/catch_test_macros.hpp>

#include "package/programs.hpp"
#include "package/writing/package.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "vespa_java/judge.hpp"

namespace onnx2expr::testing {
namespace {

using Texts = std::vector<std::string>;

ProgramText with_inputs() {
  ProgramText program;
  program.input("x", "double").input("t", "tensor<float>(d0[2])").input("m", "tensor<float>(d0[2],d1[2])");
  return program;
}

void check_deployed(const ProgramText& program, const ProfileOptions& options = {}) {
  check_program(program.program, options,
                {{floats({}, {13}), floats({2}, {1, 3}), floats({2, 2}, {1, 2, 3, 4})},
                 {floats({}, {-2}), floats({2}, {0.5, 2}), floats({2, 2}, {0, -1, 5, 7})}});
}

void check_each(const Texts& expressions) {
  for (const std::string& expression : expressions) {
    CAPTURE(expression);
    check_deployed(with_inputs().output("y", expression));
  }
}

/// `step` applied to `h` again and again.
ProgramText chain(const std::string& start, const std::string& step, int length) {
  ProgramText program = with_inputs();
  program.weights("w", "tensor<float>(d0[2],j[2])").let("h", start);
  for (int link = 0; link < length; ++link) program.let("h", step);
  return program.output("last", "h").score("reduce(h, sum)");
}

/// The longest chain that the emitter writes without stages, which must still deploy.
void check_longest_chain(const std::string& start, const std::string& step) {
  int fits = 1;
  for (int too_long = 4096; too_long - fits > 1;) {
    const int length = (fits + too_long) / 2;
    (chain(start, step, length).profile().text().contains("m_stage1") ? too_long : fits) = length;
  }
  CAPTURE(step, fits);
  CHECK(fits >= 150);
  check_deployed(chain(start, step, fits));
}

TEST_CASE("Deployment folds constants", "[hazards]") {
  check_each({"x - 1 - 1", "x / 2 / 2", "x % 5 % 3", "t * 0", "0 * t", "tensor(d0[2])(d0 - 1 - 1)",
              "x + 1 / 0", "x * 2 * log(0)", "min(x, exp(1000))", "x + 0 / 0", "x && 2"});
}

TEST_CASE("Deployment prints text that means something else", "[hazards]") {
  check_each({"-(-x)", "!(!x)", "(m{d0:1}){d1:1}", "(t in [1, 2]) * 2", "2 * (x in [13])",
              "tensor(d0[2])(t{d0:(d0)})", "tensor(d0[2])(-(t + 1){d0:(1 - d0)})"});
}

TEST_CASE("The two parsers differ in precedence", "[hazards]") {
  check_each({"!(t{d0:(fabs(x))})", "(!t){d0:(fabs(x))}", "1 / -(t{d0:(fabs(x))})"});
  check_each({"-x ^ 2", "2 * x % 4", "x / 4 % 2", "x * 2 / 4", "x + 1 - 1", "1 < x == 1", "2 ^ x ^ 0"});
}

TEST_CASE("Java swaps or refuses a number to the left of a tensor", "[hazards]") {
  check_each({"1 < t", "1 >= t", "2 ^ t", "1 / t", "3 % t", "pow(2, t)", "1 / x", "x < t"});
}

TEST_CASE("Java takes a function to the right of a number for a number", "[hazards]") {
  for (const char* expression :
       {"2 * h", "x + 2 + h + h", "2 - h", "x == h", "max(2, h)", "x && h", "2 * if(x < 0, h, t)"}) {
    CAPTURE(expression);
    check_deployed(with_inputs().node("h", "t + 1").output("y", expression));
  }
}

TEST_CASE("Java's true equals every number but 0", "[hazards]") {
  check_deployed(with_inputs().node("h", "x + 1").output("y", "(2 * h > 1) in [2, 3]"));
}

TEST_CASE("Java takes only some literals", "[hazards]") {
  check_each({"x + 1e19", "x * 4.9e-324", "1 / (x * -0.0)", "t * tensor<float>(d0[2]):[1e-7, log(0)]",
              "tensor(k[5]):[1e-300, 1e300, -0.0, 12345678901234567890.0, 1] * x",
              "tensor<float>(k[5]):[sqrt(-1), log(0), exp(1000), 1e-40, 1] * x"});
}

TEST_CASE("Names", "[hazards]") {
  ProgramText program = with_inputs();
  for (const char* name : {"tensor", "constant", "inline", "onnx", "xgboost", "true", "123",   "1e5",
                           "a.b",    "a-b",      "x:0",    "a/b",  "blå",     "relu", "sum",   "f",
                           "if",     "value",    "query",  "d0",   "c1",      "bits", "vespa", "}"}) {
    program.output(name, text("tensor(d0[2])(d0 + x + {})", program.program.outputs.size()));
  }
  program.weights("w", "tensor<float>(k[5])").output("weighted", "w * x");
  for (const char* name :
       {"m", "unpack", "onnx", "input", "output", "value", "tensor", "file", "a-b", "and", "document"}) {
    CAPTURE(name);
    check_deployed(program, {.name = name});
  }
}

TEST_CASE("Time doubles with each nested tensor function", "[hazards]") {
  check_deployed(chain("t", "map(h, f(a)(sin(a) + 1))", 100));
  check_deployed(chain("t", "rename(reduce(h * w, sum, d0), j, d0)", 40));
  check_deployed(chain("t", "tensor<float>(d0[2])(h{d0:(1 - d0)} + 1)", 40));
  check_deployed(chain("t", "exp(h) / reduce(exp(h), sum)", 12));
}

TEST_CASE("Braces nest only three deep in a profile", "[hazards]") {
  check_deployed(chain("x * 0", "(t > 2){d0:(h)}", 8));
  check_each({"tensor(k[2])((t > 2){d0:((t > 2){d0:((t > 2){d0:((t > 2){d0:((t > 2){d0:(k)})})})})})"});
}

TEST_CASE("A long sum takes quadratic time", "[hazards]") {
  ProgramText program = with_inputs();
  program.let("h", "x");
  for (int term = 2; term < 40'000; ++term) program.let("h", text("h + x / {}", term));
  check_deployed(program.score("h"));
}

TEST_CASE("A deep chain overflows the stack", "[hazards]") {
  check_longest_chain("x", "sin(h)");
  check_longest_chain("x", "(h * 0.5) + x");
  check_longest_chain("x", "if(x < 0, h, 1)");
  check_longest_chain("t", "map(h, f(a)(sin(a) + 1))");
  check_longest_chain("t", "tensor<float>(d0[2])(h{d0:(1 - d0)})");
  check_longest_chain("t", "reduce(concat(h + 1, tensor<float>(d0[2])(0), A), max, A)");
  check_longest_chain("t", "tanh(rename(reduce(h * w, sum, d0), j, d0) + 1)");
}

TEST_CASE("A chain in stages keeps its values", "[hazards]") {
  check_deployed(chain("t", "sin(h) + cos(h)", 300));
  check_deployed(chain("x", "sin(h) + cos(h)", 300));
}

TEST_CASE("A chain in stages deploys far beyond those limits", "[hazards]") {
  // Deployment looks up the types of the operands of `max` and `&&`, each time anew.
  for (const char* start : {"t", "x"}) {
    const TemporaryFolder folder;
    const PackageOptions package{.directory = folder.path()};
    const ProgramText program = chain(start, "max(sin(h) + (h && x), h)", 2000);
    package::write_package(package::emit(program.program, {}, package).profile, package);
    CHECK(deploy(folder.path(), "model").error == "");
  }
}

}  // namespace
}  // namespace onnx2expr::testing
