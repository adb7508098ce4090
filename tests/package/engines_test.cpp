// The text that lets Java run the content nodes' functions. tests/vespa_java checks its values there.
#include <catch2/catch_test_macros.hpp>

#include "package/programs.hpp"
#include "package/read_back.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::testing {
namespace {

ProgramText with_output(const std::string& expression) {
  ProgramText text;
  text.input("t", "tensor<float>(k[6])", "t").input("s", "double", "query(s)").output("y", expression);
  return text;
}

std::string text_of(const std::string& expression) {
  return expressions_of(with_output(expression).profile()).at("m_y");
}

TEST_CASE("a function with a form for C++ alone is written for each engine, and reads back as C++ runs it") {
  const std::string relu = "reduce(concat(t, tensor<float>(k[6])(0), j), max, j)";
  const std::string for_java = "join(t, tensor<float>(k[6])(0), f(a,b)(if(a < b, b, a)))";
  const ProgramText text = with_output(relu);
  CHECK(text_of(relu) == "if(m_on_content_node, " + relu + ", " + for_java + ")");
  CHECK(vespa::print(package::read_back(text.profile()).outputs[0].value) == relu);
  CHECK(text_of("pow(t, s)").starts_with("if(m_on_content_node, pow(t, query(s)), join("));
  CHECK(text_of("pow(t, 3)") == "pow(t, 3)");

  const RankProfile stateless = package::emit(text.program, {.name = "m", .stateless = true}).profile;
  CHECK(!stateless.text().contains("concat"));
}

TEST_CASE("max and min keep a NaN in Java, and a formula of scalars stays one") {
  CHECK(text_of("max(t, 0)") == "join(t, 0, f(a,b)(max(a, b)))");
  CHECK(text_of("min(s, 1)") == "m_one * (if(query(s) > 1, 1, query(s)) * 1)");
  CHECK(text_of("min(t{k:0}, 1)") == "m_one * join(t{k:0}, 1, f(a,b)(min(a, b)))");
  // An index table must stay one.
  CHECK(text_of("tensor(j[3])(t{k:(max(j - 1, 0))})") == "tensor(j[3])(t{k:(max(j - 1, 0))})");
}

TEST_CASE("nested clamps do not make the text grow exponentially") {
  ProgramText text = with_output("s");
  text.let("h", "s");
  for (int level = 0; level < 60; ++level) text.let("h", "min(max(h * 2, -1), 1)");
  CHECK(text.output("z", "h").profile().text().size() < 10'000);
}

TEST_CASE("only a result that Java could overwrite gets a factor") {
  CHECK(text_of("1 / s") == "m_one * (1 / query(s))");
  CHECK(text_of("sigmoid(reduce(t, sum))") == "sigmoid(reduce(t, sum, k))");
  CHECK(text_of("s in [1, 2]") == "query(s) in [1, 2]");
}

}  // namespace
}  // namespace onnx2expr::testing
