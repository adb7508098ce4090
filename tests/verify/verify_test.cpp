#include <algorithm>
#include <cmath>
#include <filesystem>
#include <thread>

#include "onnx/load/file.hpp"
#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "support/resource_cap.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "verify/impostor.hpp"

namespace onnx2expr::testing {
namespace {

/// Of two equal keys, ONNX counts the last and ONNX Runtime the first.
constexpr std::string_view kDisputed = R"(<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 4]>
    g (int64[1,4] x) => (y) <int64 three = {3}> {
  [shift] shifted = Sub(x, three)
  [encode] code = ai.onnx.ml.LabelEncoder <keys_int64s = [1, 1], values_floats = [5.0, 6.0]> (shifted)
  [flip] y = Neg(code) })";

TEST_CASE("compile verifies against ONNX Runtime by default") {
  const Program program = compile_bytes(model_from_text("g (float[1,3] x) => (y) { y = ReduceSum(x) }"));
  const Report report = program.verification().value_or(Report());
  check_verdict(report, Verdict::Verified);
  check_mentions(report.summary(), {"ONNX Runtime"});
  CHECK(report.with_reference.comparisons.back().name == "score");
  CHECK(report.with_reference.rank_order == 1);
}

TEST_CASE("A wrong program is a mismatch") {
  const auto scaled = [](const std::string& factor) {
    return "g (float[1,3] x) => (y) <float k = {" + factor + "}> { s = ReduceSum(x) y = Mul(s, k) }";
  };
  check_verdict(verify_impostor(scaled("1.0"), scaled("1.0")), Verdict::Verified);
  check_verdict(verify_impostor(scaled("1.0"), scaled("1.001")), Verdict::Mismatch);
  CHECK(verify_impostor(scaled("1.0"), scaled("-1.0")).with_reference.rank_order == 0);
  // NaN on one side only, for some cells.
  check_verdict(verify_impostor("g (float[3] x) => (y) { y = Sqrt(x) }",
                                "g (float[3] x) => (y) { a = Abs(x) y = Sqrt(a) }"),
                Verdict::Mismatch);
  check_verdict(verify_impostor("g (int64[3] x) => (y) <int64 k = {4}> { y = Less(x, k) }",
                                "g (int64[3] x) => (y) <int64 k = {4}> { y = LessOrEqual(x, k) }"),
                Verdict::Mismatch);
}

TEST_CASE("A mismatch stops compile, names the first node that differs, and gives a reproducer") {
  check_error([] { compile_bytes(model_from_text(kDisputed)); }, ErrorKind::Mismatch,
              {"mismatch", "Nothing was written"});

  const TemporaryFolder folder;
  const Report report = unverified(kDisputed).verify({.reproducer = folder / "small"});
  check_verdict(report, Verdict::Mismatch);
  const NodeFault fault = report.fault.value_or(NodeFault());
  CHECK(fault.node == "encode");
  CHECK(fault.difference.actual != fault.difference.expected);
  check_mentions(report.text(),
                 {"'encode' (LabelEncoder)", "input shifted = int64[1,4]", "output code", "expression: "});
  check_mentions(report.json(), {R"("verdict": "mismatch")", R"("node": "encode")"});

  CHECK(load::load_file(folder / "small/model.onnx").graph.nodes.size() == 1);
  const Program small = compile(folder / "small/model.onnx", {.verify = false});
  check_verdict(small.verify({.data = {.paths = {folder / "small"}}}), Verdict::Mismatch);
  check_error([&] { small.verify({.reproducer = folder / "small"}); }, ErrorKind::BadOption, {"not empty"});
}

TEST_CASE("Outputs that are all NaN verify nothing") {
  const Report report =
      unverified("g (float[3] x) => (y) <float k = {-100.0}> { t = Tanh(x) a = Add(t, k) y = Sqrt(a) }")
          .verify();
  check_verdict(report, Verdict::Inconclusive);
  check_mentions(report.summary(), {"'y' is NaN"});
  check_verdict(unverified("g (float[64] x) => (y) { a = Log(x) y = ReduceSum(a) }").verify(),
                Verdict::Verified);
}

TEST_CASE("Where ONNX Runtime cannot run the model, the -O0 program is the reference") {
  const ResourceCap cap;
  const std::map<std::string, std::string> models{
      {"an operator that it lacks",
       R"(<ir_version: 10, opset_import: ["": 18, "x": 1]> g (float[3] x) => (y) { dead = x.Op(x) y = Tanh(x) })"},
      {"a node that would crash it",
       R"(g (uint8[2] x, uint8 z, bool[2] c) => (y) <float s = {0.5}, uint8 k = {1}> {
           y = com.microsoft.QLinearWhere(c, x, s, z, x, s, k, s, k) })"},
      {"the same by a replaceable initializer",
       R"(g (uint8[2] x, uint8 z = {3}, bool[2] c) => (y) <float s = {0.5}, uint8 k = {1}> {
           y = com.microsoft.QLinearWhere(c, x, s, z, x, s, k, s, k) })"},
      {"an unused loop", R"(g (float[2] x) => (y) <int64 n = {1000000000000}, bool t = {1}> { y = Neg(x)
           dead = Loop(n, t, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
             d = Identity(c) w = Neg(v) }> })"},
      {"an unused loop in a branch", R"(g (float[2] x) => (y) <int64 n = {1000000000000}, bool t = {1}> {
           y = If(t) <else_branch = e () => (float[2] z) { z = Abs(x) }, then_branch = f () => (float[2] u) {
             dead = Loop(n, t, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {
               d = Identity(c) w = Neg(v) }>
             u = Neg(x) }> })"},
      {"a constant division by zero, where it would fold constants",
       R"(g (uint8[1,2] x) => (y) <int8[2,1] w = {1, 2}, int64 zero = {0}> {
           dead = Div(zero, zero) y = MatMulInteger(x, w) })"},
      {"a tensor past the limit", R"(g (float[1,1] x) => (y) <int64[2] r = {100000, 100000}> {
           t = Tile(x, r) s = Shape(t) f = Cast <to = 1> (s) y = Mul(f, x) })"},
  };
  for (const auto& [obstacle, source] : models) {
    CAPTURE(obstacle);
    const Report report = unverified(source).verify();
    check_verdict(report, Verdict::SelfChecked);
    check_mentions(report.summary(), {"the -O0 program", "ONNX Runtime cannot run this model"});
  }
}

TEST_CASE("ONNX Runtime stays the reference for a loop that is used") {
  const Program program = unverified(R"(g (float[2] x) => (y) <int64 n = {3}, bool t = {1}> {
    e = SequenceEmpty()
    s = Loop(n, t, e) <body = b (int64 i, bool c, seq(float) v) => (bool d, seq(float) w) {
      d = Identity(c) w = SequenceInsert(v, x) }>
    y = ConcatFromSequence <axis = 0> (s) })");
  const Report report = program.verify();
  check_verdict(report, Verdict::Verified);
  CHECK(report.why_not_onnx_runtime == "");
}

TEST_CASE("A program is verified against the model that was compiled, whatever becomes of its file") {
  const TemporaryFolder folder;
  write_file(folder / "m.onnx", model_from_text("g (float[1,3] x) => (y) { y = ReduceSum(x) }"));
  const Program program = compile(folder / "m.onnx");
  write_file(folder / "m.onnx", model_from_text("g (float[1,3] x) => (y) { y = ReduceMean(x) }"));
  check_verdict(program.verify(), Verdict::Verified);
  CHECK_NOTHROW(program.write({.directory = folder / "app"}));
  std::filesystem::remove(folder / "m.onnx");
  CHECK(program.verify().why_not_onnx_runtime == "");
}

TEST_CASE("Writing into a schema that lacks a field is refused, with the lines to add") {
  const TemporaryFolder folder;
  write_file(folder / "schemas/item.sd", "schema item {\n  document item {\n  }\n}\n");
  const Program program = unverified("g (float[1,3] x) => (y) { y = ReduceSum(x) }");
  check_error([&] { program.write({.directory = folder.path(), .schema = "item"}); }, ErrorKind::BadOption,
              {"lacks fields", "field x"});
  CHECK_FALSE(std::filesystem::exists(folder / "onnx2expr"));
}

TEST_CASE("Products of bytes neither saturate in the reference nor crash it") {
  const std::string weights = "int8[4,1] w = {127, 127, 127, 127}";
  for (const std::string& nodes : std::vector<std::string>{
           "y = MatMulInteger(x, w)",
           "y = MatMulInteger(x, w, zero)",
           R"(y = MatMulInteger(x, w, zero, ""))",
           "v = Identity(w) y = MatMulInteger(x, v)",
           "v = Constant <value = int8[4,1] {127, 127, 127, 127}> () y = MatMulInteger(x, v)",
           "y = com.microsoft.MatMulIntegerToFloat(x, w, one, one)",
           "f = Cast <to = 1> (x) y = com.microsoft.DynamicQuantizeMatMul(f, w, one)",
           R"(a = DequantizeLinear(x, one) b = DequantizeLinear(w, one) y = MatMul(a, b)
              other = MatMulInteger(x, w))",
           R"(y = If(t) <then_branch = a () => (int32[1,1] p) <int8[4,1] v = {127, 127, 127, 127}> {
                p = MatMulInteger(x, v) },
              else_branch = b () => (int32[1,1] q) { q = Constant <value = int32[1,1] {0}> () }>)",
       }) {
    CAPTURE(nodes);
    const std::string source =
        text("g (uint8[1,4] x) => (y) <{}, uint8 zero = {{0}}, float one = {{1}}, bool t = {{1}}> {{ {} }}",
             weights, nodes);
    const Report report = unverified(source).verify();
    check_verdict(report, Verdict::Verified);
    CHECK(report.why_not_onnx_runtime == "");
  }
}

TEST_CASE("An integer division by zero does not end the process") {
  for (const std::string op : {"Div", "Mod"}) {
    const Program program =
        unverified("g (int64[2] a, int64[2] b) => (y) { d = Sub(a, b) y = " + op + "(a, d) }");
    check_verdict(program.verify(), Verdict::Verified);
    check_error([&] { program.verify({.inputs = {{"a", int64s({2}, {1, 2})}, {"b", int64s({2}, {0, 2})}}}); },
                ErrorKind::BadData, {"row 0", "zero"});
  }
}

TEST_CASE("Seeded inputs are valid, varied and repeatable") {
  const Program program = compile_bytes(model_from_text(
      "g (int64[1,8] ids) => (y) { y = Gather(table, ids) }", {{"table", floats({3}, {5, 6, 7})}}));
  const Tensor ids = program.sample_inputs(100, 1).at("ids");
  CHECK(ids.shape() == Shape{100, 8});
  const auto [lowest, highest] = std::ranges::minmax(ids.cells<std::int64_t>());
  CHECK((lowest >= -3 && lowest <= 0 && highest == 2));
  CHECK(ids == program.sample_inputs(100, 1).at("ids"));
  CHECK(ids != program.sample_inputs(100, 2).at("ids"));
  check_error(
      [&] {
        program.verify(
            {.inputs = {{"ids", int64s({2, 8}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0})}}});
      },
      ErrorKind::BadData, {"row 1", "not valid for the model"});
}

TEST_CASE("An input that Vespa stores as bfloat16 raises no false alarm") {
  const Program program = unverified("g (float[1,16] x) => (y) { y = ReduceSumSquare(x) }",
                                     {.inputs = {{"x", {"attribute(v)", "tensor<bfloat16>(x[16])"}}}});
  check_verdict(program.verify(), Verdict::Verified);
  // Vespa cuts 1.007 to 1, where rounding would give 1.0078.
  const Tensors inputs{{"x", floats({16}, std::vector(16, 1.007))}};
  check_verdict(program.verify({.inputs = inputs}), Verdict::Verified);
  CHECK(program.evaluate(inputs).scores.at(0) == 16);
}

TEST_CASE("Classes keep their order through a ZipMap, whatever their labels") {
  const Program program =
      unverified(R"(g (float[1,1] x) => (string[1] label, seq(map(string, float)) scores) {
    label, p = ai.onnx.ml.LinearClassifier <classlabels_strings = ["z", "a", "m"], coefficients = [1.0, -1.0, 0.5],
                                            intercepts = [0.0, 0.0, 0.25]> (x)
    scores = ai.onnx.ml.ZipMap <classlabels_strings = ["z", "a", "m"]> (p) })",
                 {.score = "scores=m"});
  const Report report = program.verify();
  check_verdict(report, Verdict::Verified);
  CHECK(report.why_not_onnx_runtime == "");
  CHECK(program.evaluate({{"x", floats({2}, {2, -2})}}).scores.to_doubles() == std::vector{1.25, -0.75});
}

TEST_CASE("The tolerance follows the model's element types") {
  const auto tolerance = [](const std::string& nodes) {
    const std::string source = "g (float[2] x) => (y) <float s = {0.1}> { " + nodes + " }";
    return verify::relative_tolerance(load::load_bytes(model_from_text(source)).graph);
  };
  CHECK(tolerance("y = Neg(x)") == 1e-4);
  CHECK(tolerance("h = Cast <to = 10> (x) y = Cast <to = 1> (h)") == 1e-2);
  CHECK(tolerance("q = QuantizeLinear(x, s) y = DequantizeLinear(q, s)") == 1e-4);
}

TEST_CASE("Rounding steps that grow from layer to layer raise no false alarm, and hide no fault") {
  constexpr int kWidth = 256;
  constexpr int kLayers = 16;
  std::vector<double> weights;
  for (int cell = 0; cell < kWidth * kWidth; ++cell) weights.push_back(0.25 * std::sin(1.0 * cell * cell));
  const auto model_ending_in = [&](std::string_view last) {
    std::string source = text("g (float[4,{}] v0) => (y) {{", kWidth);
    for (int layer = 0; layer < kLayers; ++layer) {
      source += text(
          " q{0}, s{0}, z{0} = DynamicQuantizeLinear(v{0}) d{0} = DequantizeLinear(q{0}, s{0}, z{0})"
          " p{0} = MatMul(d{0}, w) v{1} = Tanh(p{0})",
          layer, layer + 1);
    }
    return model_from_text(source + text(" y = {}(v{}) }}", last, kLayers),
                           {{"w", floats({kWidth, kWidth}, weights)}});
  };
  const Report report = compile_bytes(model_ending_in("Identity"), {.verify = false}).verify();
  check_verdict(report, Verdict::Verified);
  CHECK(report.unstable_documents > 0);
  check_mentions(report.summary(), {"rounding decides"});
  check_verdict(verify_impostor_bytes(model_ending_in("Identity"), model_ending_in("Neg")),
                Verdict::Mismatch);
}

TEST_CASE("Rank order counts the pairs that are swapped or tied") {
  verify::RankOrder order;
  // The last two tie in the expected scores, which leaves five pairs.
  for (const auto& [actual, expected] : {std::pair{2.0, 1.0}, {1.0, 2.0}, {9.0, 3.0}, {8.0, 3.0}, {NAN, 4.0}})
    order.add(actual, expected);
  CHECK(order.agreement() == 0.8);
  verify::RankOrder tied;
  for (const auto& [actual, expected] : {std::pair{0.0, 1.0}, {0.0, 2.0}, {0.0, 2.0}, {1.0, 3.0}})
    tied.add(actual, expected);
  CHECK(tied.agreement() == 0.6);
}

TEST_CASE("Threads compile at once, and share a program", "[threads]") {
  const std::string model = model_from_text("g (float[1,4] x) => (y) { t = Tanh(x) y = ReduceSum(t) }");
  const Program shared = compile_bytes(model, {.verify = false});
  const Tensors inputs = compile_bytes(model).sample_inputs(200);
  struct Outcome {
    std::string text;
    Tensor scores;
    Verdict verdict = Verdict::Mismatch;
  };
  std::vector<Outcome> outcomes(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(outcomes.size());
    for (Outcome& outcome : outcomes) {
      threads.emplace_back([&] {
        outcome = {compile_bytes(model).profile().text(), shared.evaluate(inputs).scores,
                   shared.verify().verdict};
      });
    }
  }
  for (const Outcome& outcome : outcomes) {
    CHECK(outcome.text == shared.profile().text());
    CHECK(outcome.scores == shared.evaluate(inputs, 1).scores);
    CHECK(outcome.verdict == Verdict::Verified);
  }
}

}  // namespace
}  // namespace onnx2expr::testing
