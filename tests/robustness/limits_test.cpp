// The limits of docs/limits.md, through the public API. `check_error` caps the memory and the time of each.
#include <filesystem>

#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/ml_models.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using Parts = std::initializer_list<std::string_view>;

void check_bytes_refused(const std::string& model, Parts parts, ErrorKind kind = ErrorKind::Limit) {
  const TemporaryFolder folder;
  write_file(folder / "m.onnx", model);
  // onnx() has few of these limits.
  check_error([&] { compile(folder / "m.onnx", {.model = {.onnx = OnnxUse::Never}}); }, kind, parts);
}

void check_refused(const std::string& source, Parts parts, ErrorKind kind = ErrorKind::Limit) {
  CAPTURE(source);
  check_bytes_refused(model_from_text(source), parts, kind);
}

/// With one support vector in all.
std::string svm(const std::string& input_type, std::int64_t classes, bool has_probabilities) {
  const std::vector<double> for_pairs(classes * (classes - 1) / 2, 1);
  std::vector<std::int64_t> labels;
  for (std::int64_t label = 0; label < classes; ++label) labels.push_back(label);
  std::vector<std::int64_t> vectors(classes);
  vectors.front() = 1;
  std::string attributes =
      text("{}, {}, {}, {}, support_vectors = [1.0]", ints_attribute("classlabels_ints", labels),
           ints_attribute("vectors_per_class", vectors), floats_attribute("rho", for_pairs),
           floats_attribute("coefficients", std::vector<double>(classes - 1, 1)));
  if (has_probabilities)
    attributes +=
        text(", {}, {}", floats_attribute("prob_a", for_pairs), floats_attribute("prob_b", for_pairs));
  return ml_model(input_type, "label, scores", "SVMClassifier", attributes);
}

TEST_CASE("A file past 2 GiB is refused unread") {
  const TemporaryFolder folder;
  const std::string path = folder / "large";
  write_file(path, "");
  std::filesystem::resize_file(path, std::uintmax_t{1} << 31);
  check_error([&] { compile(path); }, ErrorKind::Limit, {path, "2 GiB", "external data"});
  check_error([&] { read_tensor(path); }, ErrorKind::Limit, {path, "2 GiB"});
}

TEST_CASE("An opset newer than those that are known is refused") {
  check_refused(R"(<ir_version: 10, opset_import: ["": 30]> g (float x) => (y) { y = Neg(x) })",
                {"m.onnx", "opset 30", "29"}, ErrorKind::Unsupported);
  check_refused(R"(<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 6]>
                   g (float[1,1] x) => (y) { y = ai.onnx.ml.Binarizer(x) })",
                {"m.onnx", "opset 6", "5"}, ErrorKind::Unsupported);
}

TEST_CASE("A tensor with too many cells or axes is refused") {
  check_refused("g (float[32768,32769] x) => (y) { y = ReduceSum(x) }", {"m.onnx", "'x'", "1073741824"});
  check_refused("g (float[1,1] x) => (y) <int64[2] s = {32768, 32769}> { [big] y = Expand(x, s) }",
                {"m.onnx", "'big'", "1073741824"});
  check_refused("g (float[32768,1] a, float[1,32769] b) => (y) { [big] p = Pow(a, b) y = ReduceMax(p) }",
                {"m.onnx", "1073741824"});
  check_refused(R"(g (float[1] x) => (y) <int64[1] n = {65}> {
                     s = ConstantOfShape <value = int64[1] {1}> (n) [deep] y = Reshape(x, s) })",
                {"m.onnx", "'deep'", "64 axes"});
  check_refused(R"(g (float[1] x) => (y) <int64[1] n = {33554433}> {
                     s = ConstantOfShape <value = int64[1] {1}> (n) [long] y = Reshape(x, s) })",
                {"m.onnx", "'long'", "33554432"});
}

TEST_CASE("What would unroll to too much is refused") {
  check_refused(R"(g (float[2] x) => (y) <int64 n = {1000}> {
      [outer] y = Loop(n, "", x) <body = a (i, c, v) => (c, w) {
        w = Loop(n, "", v) <body = b (j, d, s) => (d, t) { t = Neg(s) }> }> })",
                {"m.onnx", "'outer'", "200000"});
  check_refused(R"(g (float s, float[200000] x) => (y) {
      [scan] y = Scan(s, x) <num_scan_inputs = 1, body = b (v, e) => (w) { w = Add(v, e) }> })",
                {"m.onnx", "'scan'", "200000"});
  check_refused(
      "g (float[4097,1,1] x, float[1,1,1] w) => (y) { [steps] y = RNN <hidden_size = 1> (x, w, w) }",
      {"m.onnx", "'steps'", "4097", "4096"});
  check_refused("g (float[4097,4097] x) => (y) { [rows] y = Det(x) }", {"m.onnx", "'rows'", "4097", "4096"});
  check_refused("g (string[200001] x) => (y) { y = Equal(x, x) }", {"m.onnx", "'x'", "200000"});
  check_refused("g (float[200001] x) => (y) { [parts] s = SplitToSequence(x) y = SequenceLength(s) }",
                {"m.onnx", "'parts'", "200000"});
}

TEST_CASE("Layers that each keep to their limit are refused if they lower to too much in all") {
  // Tensors with no cells count too, and are the quickest to make.
  check_refused(R"(g (float[200000,0] x) => (y) <int64 n = {100}> {
      [all] last, y = Loop(n, "", x) <body = b (i, c, v) => (c, v, count) {
        parts = SplitToSequence(v) count = SequenceLength(parts) }> })",
                {"m.onnx", "'all'", "4194304 operations"});
}

TEST_CASE("Trees and support vectors that are too many to write out are refused") {
  TreeModel stump;
  stump.add_stump("LT", 0, false, 1, 2);
  check_bytes_refused(stump.regressor("float[8388609,1]"), {"m.onnx", "TreeEnsembleRegressor", "16777216"});
  check_bytes_refused(svm("float[1,1]", 513, false), {"m.onnx", "SVMClassifier", "67108864"});
  check_bytes_refused(svm("float[667,1]", 3, true), {"m.onnx", "SVMClassifier", "2000"});
}

TEST_CASE("Expression text nests up to its limit") {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '(') + "7" + std::string(depth, ')');
  };
  CHECK(evaluate_expression(nested(1000)) == "7");
  check_error([&] { evaluate_expression(nested(1'000'000)); }, ErrorKind::Limit, {"1000"});
  check_error([] { evaluate_expression("tensor(k[33554433]):[1]"); }, ErrorKind::Limit, {"33554432"});
}

TEST_CASE("Intermediate values past 32 GiB are refused before any is made") {
  std::string product = "1";
  for (int i = 2; i < 8; ++i) product += text(" * cell_order(tensor(a[32768],b[32768])(a * {} + b), max)", i);
  check_error([&] { evaluate_expression(text("reduce({}, sum)", product)); }, ErrorKind::Limit,
              {"34359738368 bytes at once"});
}

TEST_CASE("A row of a table that never ends is refused") {
  const TemporaryFolder folder;
  const std::string path = folder / "rows.csv";
  write_file(path, "x\n1\n\"" + std::string(4 << 20, '1'));
  std::filesystem::resize_file(path, std::uintmax_t{1} << 32);
  const Program program = compile_bytes(model_from_text("g (float[1] x) => (y) { y = Neg(x) }"));
  check_error([&] { program.evaluate({.paths = {path}}, [](const Block&) {}); }, ErrorKind::Limit,
              {path, "line 3", "64 MiB"});
}

TEST_CASE("A lack of memory below the limits is an Error") {
  if (!ResourceCap::kCapsMemory)
    SKIP("under a sanitizer, memory has no cap, and a lack of it ends the process");
  const std::string model =
      model_from_text("g (float[1,1] x) => (y) <int64[2] s = {32768, 32768}> { y = Expand(x, s) }");
  const Program program = compile_bytes(model, {.verify = false, .limits_time = false});
  const std::initializer_list<std::string_view> parts{"more memory than is available"};
  check_error([&] { program.evaluate(program.sample_inputs()); }, ErrorKind::Limit, parts);
  check_error([&] { program.sample_inputs(1 << 30); }, ErrorKind::Limit, parts);
  check_error([&] { compile_bytes(model, {.limits_time = false}); }, ErrorKind::Limit, parts);
  check_error([] { evaluate_expression("tensor(a[32768],b[32768])(a + b)"); }, ErrorKind::Limit, parts);
}

}  // namespace
}  // namespace onnx2expr::testing
