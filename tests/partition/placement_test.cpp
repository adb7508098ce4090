// Which nodes go to onnx(), and what is refused.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "partition/models.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

using Names = std::vector<std::string>;

TEST_CASE("A model that is faster as expressions has no part") {
  const Program program = compile_with_parts(
      model_from_text("g (float[1,16] x) => (y) { h = MatMul(x, w) r = Relu(h) y = ReduceSum(r) }",
                      {{"w", weights({16, 8})}}));
  CHECK(program.profile().parts.empty());
  CHECK(program.profile().placement() == "the whole model runs as ranking expressions");
}

TEST_CASE("An operator that only ONNX Runtime has goes to onnx(), between expressions") {
  const bool optimize = GENERATE(false, true);
  const Program program = compile_bytes(with_inverse(), {.model = {.optimize = optimize}});
  REQUIRE(program.profile().parts.size() == 1);
  CHECK(program.profile().parts[0].nodes == Names{"invert"});
  CHECK(program.profile().placement() ==
        R"(onnx() runs node "invert" for each document; ranking expressions run the rest)");
  check_close(program.evaluate(NamedTensors{{"x", floats({2, 2, 2}, {1, 2, 3, 4, 0, 0, 0, 0})}}).outputs[0],
              floats({2}, {8.0 / 34, 0.25}));
}

TEST_CASE("Expressions alone, and a stateless model, refuse such an operator") {
  check_error([] { compile_bytes(with_inverse(), {.model = {.onnx = OnnxUse::Never}}); },
              ErrorKind::Unsupported, {"Inverse"});
  check_error([] { compile_bytes(with_inverse(), {.profile = {.name = "m", .stateless = true}}); },
              ErrorKind::Unsupported, {"Inverse"});
}

TEST_CASE("Two such operators with an expression between them give the right values") {
  const Program program =
      compile_bytes(model_from_text(R"(g (float[2,2] x) => (y) <float[2,2] four = {4, 0, 0, 4}> {
    a = Add(x, four) b = com.microsoft.Inverse(a) c = Add(b, four) d = com.microsoft.Inverse(c) y = Add(d, a) })"));
  CHECK(program.profile().parts.size() == 2);
  check_close(program.evaluate(NamedTensors{{"x", floats({2, 2}, {0, 0, 0, 0})}}).outputs[0],
              floats({2, 2}, {4 + (1 / 4.25), 0, 0, 4 + (1 / 4.25)}));
}

TEST_CASE("Layers that onnx() runs faster go there") {
  const Program program = compile_with_parts(convolutions());
  REQUIRE(program.profile().parts.size() == 1);
  const RankProfile::Part& part = program.profile().parts[0];
  CHECK(!part.is_per_query);
  CHECK(std::ranges::contains(part.nodes, "conv1"));
  CHECK(std::ranges::contains(part.nodes, "conv2"));
  CHECK(program.profile().constants.empty());

  const Explanation costs = program.explain();
  CHECK(costs.per_document >= part.nanoseconds);
  CHECK(costs.per_document < 1.05 * costs.onnx_per_document);
  check_mentions(costs.text(), {program.profile().placement(), "\"conv1\""});
}

TEST_CASE("The query's tower runs once for each query") {
  const Program program =
      compile_with_parts(convolutions(), {.model = {.inputs = {{"image", {"query(image)"}}}}});
  REQUIRE(program.profile().parts.size() == 1);
  CHECK(program.profile().parts[0].is_per_query);
  CHECK(!std::ranges::contains(program.profile().parts[0].nodes, "match"));
  const Explanation costs = program.explain();
  CHECK(costs.per_query >= program.profile().parts[0].nanoseconds);
  CHECK(costs.per_document < costs.per_query / 10);
}

TEST_CASE("With no package in view, a profile that needs no file has none") {
  CHECK(compile_bytes(convolutions()).profile().parts.empty());
}

TEST_CASE("Expressions alone say when onnx() would be faster") {
  const Program program = compile_bytes(convolutions(), {.model = {.onnx = OnnxUse::Never}});
  REQUIRE(program.notes().size() == 1);
  check_mentions(program.notes()[0], {"without --onnx never"});
}

TEST_CASE("A phase that would take absurdly long as expressions is refused, with the figure") {
  CompileOptions options{.model = {.onnx = OnnxUse::Never},
                         .profile = {.name = "m", .phase = Phase::Global, .rerank_count = 1000},
                         .verify = false};
  check_error([&] { compile_bytes(convolutions(), options); }, ErrorKind::Limit,
              {"the global phase is estimated to take", " s for 1000 hits", "without --onnx never"});
  options.model.onnx.reset();
  CHECK(compile_bytes(convolutions(), options).profile().parts.size() == 1);
}

TEST_CASE("A match feature inside a part is one of its outputs") {
  const Program program = compile_with_parts(convolutions(), {.model = {.match_features = {"flatten"}}});
  CHECK(program.profile().match_features.size() == 1);
  CHECK(program.profile().parts.size() == 1);
}

TEST_CASE("What onnx() cannot take either is refused, with both reasons") {
  const auto refuse = [](const std::string& source, std::initializer_list<std::string_view> parts) {
    check_error([&] { compile_bytes(model_from_text(source)); }, ErrorKind::Unsupported, parts);
  };
  refuse("g (float[1,2] x) => (y) { r = RandomUniformLike(x) y = Add(x, r) }", {"RandomUniformLike"});
  refuse("g (float[1,2] x) => (y) { y = com.microsoft.NoSuchThing(x) }",
         {"NoSuchThing", "onnx() feature is no way out"});
  refuse(R"(g (string[1] s) => (y) { b = RegexFullMatch <pattern = "a.*"> (s) y = Cast <to = 1> (b) })",
         {"RegexFullMatch", "'s', which holds strings"});
}

}  // namespace
}  // namespace onnx2expr::testing
