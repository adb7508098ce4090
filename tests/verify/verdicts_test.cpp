#include <cmath>
#include <filesystem>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"
#include "verify/impostor.hpp"

namespace onnx2expr::testing {
namespace {

void check_against_onnx_runtime(const Report& report) {
  check_verdict(report, Verdict::Verified);
  CHECK(report.why_not_onnx_runtime == "");
}

/// `scale * sum(x) + shift`
std::string linear_model(std::string_view scale, std::string_view shift = "0") {
  return text(R"(g (float[1,3] x) => (y) <float k = {{{}}}, float b = {{{}}}> {{
      t = Tanh(x) s = ReduceSum(t) m = Mul(s, k) y = Add(m, b) }})",
              scale, shift);
}

TEST_CASE("The tolerance has no floor") {
  check_verdict(verify_impostor(linear_model("1e-9"), linear_model("1e-9")), Verdict::Verified);
  check_verdict(verify_impostor(linear_model("1e-9"), linear_model("1.001e-9")), Verdict::Mismatch);
}

TEST_CASE("Scores within the tolerance are a mismatch if their order is broken") {
  SECTION("a narrow spread around a large value") {
    check_verdict(verify_impostor(linear_model("0.01", "1000"), linear_model("0.01", "1000")),
                  Verdict::Verified);
    check_verdict(verify_impostor(linear_model("0.01", "1000"), linear_model("-0.01", "1000")),
                  Verdict::Mismatch);
  }
  SECTION("tiny scores beside large ones") {
    const auto model = [](std::string_view tiny) {
      return text(R"(g (float[1,1] x) => (y) <float k = {{{}}}> {{
          t = Tanh(x) r = Relu(t) m = Mul(t, k) y = Add(r, m) }})",
                  tiny);
    };
    check_verdict(verify_impostor(model("1e-9"), model("1e-9")), Verdict::Verified);
    check_verdict(verify_impostor(model("1e-9"), model("-1e-9")), Verdict::Mismatch);
  }
}

TEST_CASE("Expected scores are judged by their own size and order") {
  const TemporaryFolder folder;
  const auto verdict_on = [&](std::string_view shift, std::string_view rows) {
    write_file(folder / "rows.csv", rows);
    const std::string source = text("g (float[1,1] x) => (y) <float b = {{{}}}> {{ y = Add(x, b) }}", shift);
    return unverified(source).verify({.data = {.paths = {folder / "rows.csv"}, .expect = "want"}});
  };
  check_verdict(verdict_on("0", "x,want\n1e-6,1e-6\n2e-6,2e-6\n3e-6,3e-6\n"), Verdict::Verified);
  const Report reversed = verdict_on("0", "x,want\n1e-6,3e-6\n2e-6,2e-6\n3e-6,1e-6\n");
  check_verdict(reversed, Verdict::Mismatch);
  check_mentions(reversed.text(), {"the expected values differ", "0% of pairs"});
  check_verdict(verdict_on("500", "x,want\n0.01,500.01\n0.02,500.02\n0.03,500.03\n"), Verdict::Verified);
  check_verdict(verdict_on("500", "x,want\n0.01,500.021\n0.03,500.019\n"), Verdict::Mismatch);
  check_verdict(verdict_on("500", "x,want\n0.01,500.03\n0.02,500.02\n0.03,500.01\n"), Verdict::Mismatch);
}

TEST_CASE("A score that is constant or NaN on all documents is not verified, and is not written") {
  const std::map<std::string, std::string> reasons{
      {"s = ReduceSum(x) y = Softmax(s)", "the score is 1 for every document"},
      {"a = Abs(x) n = Neg(a) r = Relu(n) y = ReduceSum(r)", "the score is 0 for every document"},
      {"p = Softmax(x) y = ReduceSum(p)", "for every document"},
      {"a = Abs(x) n = Sub(minus, a) r = Sqrt(n) y = ReduceSum(r)", "the score is NaN for every document"},
      {"z = Sub(x, x) q = Div(z, z) y = ReduceSum(q)", "the score is NaN for every document"},
  };
  for (const auto& [nodes, reason] : reasons) {
    CAPTURE(nodes);
    const std::string source = text("g (float[1,5] x) => (y) <float minus = {{-1}}> {{ {} }}", nodes);
    const Report report = unverified(source).verify();
    check_verdict(report, Verdict::Inconclusive);
    check_mentions(report.json(), {R"("verdict": "inconclusive")", reason});
    check_error([&] { compile_bytes(model_from_text(source)); }, ErrorKind::Mismatch, {reason, "--data"});
  }
}

TEST_CASE("A score that reads no input is written, but not called verified") {
  const Program program = compile_bytes(model_from_text("g (float[1,5] x) => (y) { y = Size(x) }"));
  check_verdict(program.verification().value_or(Report()), Verdict::Inconclusive);
}

TEST_CASE("compile verifies on the user's rows, and so does a later write") {
  // No seeded document has the sum that this score waits for.
  const std::string model = model_from_text(R"(g (float[1,2] x) => (y) <float k = {1234.5}> {
      s = ReduceSum(x) e = Equal(s, k) y = Cast <to = 1> (e) })");
  check_error([&] { compile_bytes(model); }, ErrorKind::Mismatch, {"the score is 0", "--data"});
  const TemporaryFolder folder;
  write_file(folder / "rows.csv", "x_0,x_1,want\n1234,0.5,1\n1,2,0\n5,6,1\n");
  CompileOptions options{.verify_on = {.data = {.paths = {folder / "rows.csv"}}}};
  const Program program = compile_bytes(model, options);
  check_against_onnx_runtime(program.verification().value_or(Report()));
  CHECK(program.verification().value_or(Report()).documents == 3);

  options.verify_on.data.expect = "want";
  check_error([&] { compile_bytes(model, options); }, ErrorKind::Mismatch, {"rows.csv line 4"});
  std::filesystem::remove(folder / "rows.csv");
  CHECK_NOTHROW(program.write({.directory = folder / "app"}));
}

TEST_CASE("One document of the user's is enough") {
  check_against_onnx_runtime(
      unverified(linear_model("2")).verify({.inputs = {{"x", floats({1, 3}, {1, 2, 3})}}}));
}

TEST_CASE("A comparison with our own program has another name, unless the data brings expected values") {
  const Program program = unverified(
      R"(<ir_version: 10, opset_import: ["": 18, "x": 1]> g (float[1,1] x) => (y) { dead = x.Op(x) y = Neg(x) })");
  const Report report = program.verify();
  check_verdict(report, Verdict::SelfChecked);
  check_mentions(report.json(), {R"("verdict": "self-checked")"});

  const TemporaryFolder folder;
  write_file(folder / "rows.csv", "x,want\n1,-1\n2,-2\n");
  const Report checked = program.verify({.data = {.paths = {folder / "rows.csv"}, .expect = "want"}});
  check_verdict(checked, Verdict::Verified);
  check_mentions(checked.summary(), {"against the expected values"});
}

TEST_CASE("Match features are verified") {
  const auto model = [](std::string_view hidden, std::string_view side) {
    return text("g (float[1,3] x) => (y) {{ h = {}(x) side = {}(x) a = Abs(h) y = ReduceSum(a) }}", hidden,
                side);
  };
  const ModelOptions options{.match_features = {"h", "side", "x", "y"}};
  const Report report = verify_impostor(model("Identity", "Tanh"), model("Identity", "Tanh"), options);
  check_against_onnx_runtime(report);
  check_mentions(report.text(), {"  h: ", "  side: ", "  x: "});
  check_verdict(verify_impostor(model("Identity", "Tanh"), model("Neg", "Tanh"), options), Verdict::Mismatch);
  check_verdict(verify_impostor(model("Identity", "Tanh"), model("Identity", "Erf"), options),
                Verdict::Mismatch);
}

TEST_CASE("The report on many outputs is short, and shows the wrong one") {
  const auto model = [](std::string_view odd_one) {
    std::string outputs;
    std::string nodes;
    for (int output = 0; output < 300; ++output) {
      outputs += text("{}y{}", output == 0 ? "" : ", ", output);
      nodes += text(" y{} = {}(x)", output, output == 250 ? odd_one : "Neg");
    }
    return text("g (float[1,2] x) => ({}) {{{} }}", outputs, nodes);
  };
  const Report report = verify_impostor(model("Neg"), model("Abs"));
  check_verdict(report, Verdict::Mismatch);
  check_mentions(report.text(), {"  y250: ", "280 more outputs"});
  CHECK(report.text().size() < 2000);
}

TEST_CASE("No operator excuses a difference") {
  const auto model = [](std::string_view attributes) {
    return text("g (float[1,1,2,4] q, float[1,1,3,4] k) => (y) {{ y = Attention <{}> (q, k, k) }}",
                attributes);
  };
  check_against_onnx_runtime(verify_impostor(model("is_causal = 1"), model("is_causal = 1")));
  check_verdict(verify_impostor(model("is_causal = 1"), model("is_causal = 0")), Verdict::Mismatch);

  const auto quantized = [](std::string_view gain) {
    return text(R"(g (float[1,8] x) => (y) <float s = {{0.02}}, float k = {{{}}}> {{
        t = Tanh(x) q = QuantizeLinear(t, s) d = DequantizeLinear(q, s) r = ReduceSum(d) y = Mul(r, k) }})",
                gain);
  };
  check_against_onnx_runtime(verify_impostor(quantized("1.0"), quantized("1.0")));
  check_verdict(verify_impostor(quantized("1.0"), quantized("1.002")), Verdict::Mismatch);
}

TEST_CASE("Seeded documents find faults that show only on inputs like real ones") {
  struct Case {
    std::string inputs;
    std::string right;
    std::string wrong;
  };
  const std::map<std::string, Case> cases{
      {"large ids",
       {"int64[1,2] x", "y = Mod(x, prime)",
        "f = Cast <to = 1> (x) i = Cast <to = 7> (f) y = Mod(i, prime)"}},
      {"negative ids", {"int32[1,2] x", "y = Identity(x)", "y = Abs(x)"}},
      {"huge values", {"float[1,2] x", "y = Identity(x)", "y = Min(x, thousand)"}},
      {"tiny values", {"float[1,2] x", "y = Identity(x)", "a = Add(x, one) y = Sub(a, one)"}},
      {"timestamps",
       {"float[1,2] x", "a, b = Split <axis = 1, num_outputs = 2> (x) d = Sub(a, b) y = Div(d, thousand)",
        "s = Div(x, thousand) a, b = Split <axis = 1, num_outputs = 2> (s) y = Sub(a, b)"}},
      {"an empty mask",
       {"bool[1,8] x", "m = Cast <to = 1> (x) s = ReduceSum(m) y = Identity(s)",
        "m = Cast <to = 1> (x) s = ReduceSum(m) y = Max(s, one)"}},
      {"missing values",
       {"float[1,4] x", "n = IsNaN(x) y = Where(n, one, x)", "n = IsNaN(x) y = Where(n, thousand, x)"}},
      {"the range of a scaler",
       {"float[1,2] x", "d = Sub(x, year) s = Div(d, ten) y = Tanh(s)", "d = Sub(x, year) y = Sign(d)"}},
      {"a special value", {"float[1,2] x", "e = Equal(x, year) y = Where(e, one, x)", "y = Identity(x)"}},
  };
  for (const auto& [kind, test] : cases) {
    CAPTURE(kind);
    const auto model = [&](const std::string& nodes) {
      return text(R"(g ({}) => (y) <int64 prime = {{97}}, float one = {{1}}, float ten = {{10}},
          float thousand = {{1000}}, float year = {{2020}}> {{ {} }})",
                  test.inputs, nodes);
    };
    check_against_onnx_runtime(verify_impostor(model(test.right), model(test.right)));
    check_verdict(verify_impostor(model(test.right), model(test.wrong)), Verdict::Mismatch);
  }
}

TEST_CASE("A right program is not refused where ONNX Runtime is the imprecise side") {
  const std::map<std::string, std::string> models{
      {"tiny sigmoids", R"(g (float[1,3] x) => (y) <float b = {-17}, float[3,1] w = {1, 20, -5}> {
           t = Tanh(x) a = Add(t, b) s = Sigmoid(a) y = MatMul(s, w) })"},
      {"rare events", R"(g (float[1,2] x) => (y) <int64 positive = {1}> { t = Tanh(x)
           label, p = ai.onnx.ml.LinearClassifier <classlabels_ints = [0, 1], coefficients = [-1.0, -0.5, 1.0, 0.5],
                      intercepts = [12.0, -12.0], post_transform = "LOGISTIC"> (t)
           y = Gather <axis = 1> (p, positive) })"},
      {"a sum that is too long for a float", R"(g (float[1,4] x) => (y) <int64[2] r = {1000, 500}> {
           t = Tile(x, r) y = ReduceSum(t) })"},
      {"a normalization far from zero", R"(g (float[1,1,8] x) => (y) <float far = {2000},
           float[8] gain = {1, 2, 3, 4, 5, 6, 7, 8}> { a = Add(x, far)
           y = com.microsoft.SkipLayerNormalization(a, x, gain) })"},
      {"an exponential unit on tiny values", "g (float[1,4] x) => (y) { y = Selu(x) }"},
      {"a normalization of timestamps", R"(g (float[1,64] x, float[64] gain) => (y) {
           y = LayerNormalization(x, gain) })"},
      {"a product that underflows", "g (float[1,12] x) => (y) { y = ReduceProd(x) }"},
      {"binary trees with a base value for each class", R"(g (float[1,1] x) => (label, p) {
           label, p = ai.onnx.ml.TreeEnsembleClassifier <classlabels_int64s = [0, 1], base_values = [-1.5, 1.5],
             post_transform = "LOGISTIC", nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
             nodes_modes = ["BRANCH_GT", "LEAF", "LEAF"], nodes_values = [0.2, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
             nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0, 0, 0], class_nodeids = [1, 1, 2, 2],
             class_ids = [0, 1, 0, 1], class_weights = [-0.5, 0.5, 2.0, -2.0]> (x) })"},
      {"a sigmoid that is small even for doubles", R"(g (float[1,3] x) => (y) <float b = {-70}> {
           t = Tanh(x) a = Add(t, b) y = Sigmoid(a) })"},
      {"bytes that saturate", "g (uint8[2,8] x, int8[8,3] w) => (y) { y = MatMulInteger(x, w) }"},
      {"points far outside an image", R"(g (float[1,1,2,2] x, float[1,2,2,2] grid) => (y) {
           y = GridSample <mode = "cubic", padding_mode = "border"> (x, grid) })"},
      {"a total that does not fit", "g (int32[1,4] x) => (y) { y = ReduceSum(x) }"},
      {"weights that cancel", R"(g (float[1,4] x) => (y) <float[4,1] w = {0.3, -0.1, 0.7, -0.9}> {
           y = MatMul(x, w) })"},
      {"nearest neighbours on timestamps", R"(g (float[1,1] x) => (y) <int64[1] k = {2},
           float[1,5] known = {-1.5, -0.25, 0.5, 1, 2}, float[5] labels = {3, 1, 4, 15, 9}> {
           s = ai.onnx.ml.Scaler <offset = [1.7e9], scale = [0.00001]> (x)
           d = Sub(s, known) squares = Mul(d, d) near, which = TopK <largest = 0> (squares, k)
           votes = Gather(labels, which) y = ReduceMean(votes) })"},
      {"a cast that is undefined for large values", R"(g (float[1,2] x) => (y) <float k = {100}> {
           m = Mul(x, k) y = Cast <to = 6> (m) })"},
  };
  for (const auto& [kind, source] : models) {
    CAPTURE(kind);
    for (const bool optimize : {false, true})
      check_against_onnx_runtime(unverified(source, {.optimize = optimize}).verify());
  }
}

TEST_CASE("A fault in a long recurrent layer is reported in little memory") {
  const ResourceCap cap;
  constexpr std::int64_t kUnits = 8;
  for (const auto& [op, gates] : {std::pair{"GRU", 3}, {"LSTM", 4}}) {
    std::vector<double> weights;
    for (std::int64_t cell = 0; cell < gates * kUnits * kUnits; ++cell)
      weights.push_back(8 * std::sin(static_cast<double>(cell * cell)));
    const std::string source =
        text(R"(g (float[40,1,{0}] x) => (y) {{ all, y = {1} <hidden_size = {0}> (x, w, w) }})", kUnits, op);
    const std::string bytes = model_from_text(source, {{"w", floats({1, gates * kUnits, kUnits}, weights)}});
    const Report report = verify_impostor_bytes(
        bytes, model_from_text(text(
                   "g (float[40,1,{}] x) => (y) <int64[1] a = {{0}}> {{ y = ReduceSum(x, a) }}", kUnits)));
    check_verdict(report, Verdict::Mismatch);
    CHECK(report.text().size() < 4096);
    CHECK(compile_bytes(bytes, {.verify = false}).verify().verdict != Verdict::Mismatch);
  }
}

TEST_CASE("The shared faults of verification stay fixed") {
  for (const std::string name :
       {"falls_back_to_O0_seeded_index", "falls_back_to_O0_embeddingbag_mean", "skiplayernorm_false_mismatch",
        "tree_logistic_dropped", "attention_all_keys_masked", "attention_causal_nonpad"}) {
    CAPTURE(name);
    const std::string folder = shared_path("data/faults/" + name);
    const Program program = compile(folder + "/model.onnx");
    check_against_onnx_runtime(program.verification().value_or(Report()));
    check_against_onnx_runtime(program.verify({.data = {.paths = {folder}}}));
  }
  const ResourceCap cap;
  const std::string recurrent = shared_path("data/faults/recurrent_verify_runs_out_of_memory/model.onnx");
  CHECK(compile(recurrent, {.verify = false}).verify().verdict != Verdict::Mismatch);
}

TEST_CASE("ONNX Runtime stays the reference where only some documents are invalid") {
  const Tensors table{{"table", floats({5}, {3, 1, 4, 15, 9})}};
  for (const std::string source : {
           "g (int64[1,4] ids, int64[1,4] mask) => (y) { i = Mul(ids, mask) e = Gather(table, i) y = "
           "ReduceSum(e) }",
           "g (int64[1,4] a, int64[1,4] b) => (y) { i = Sub(a, b) e = Gather(table, i) y = ReduceSum(e) }",
           "g (int64[1,4] a, int64[1,1] n) => (y) { s = ReduceSum(a) q = Div(s, n) y = Cast <to = 1> (q) }",
       }) {
    CAPTURE(source);
    check_against_onnx_runtime(compile_bytes(model_from_text(source, table), {.verify = false}).verify());
  }
}

}  // namespace
}  // namespace onnx2expr::testing
