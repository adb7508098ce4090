#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "io/data/ragged.hpp"
#include "ir/operators.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/models.hpp"
#include "tensor/fail.hpp"
#include "verify/impostor.hpp"
#include "verify/reference.hpp"
#include "verify/sample.hpp"

namespace onnx2expr::testing {
namespace {

ModelOptions two_axes() {
  return {.inputs = {{"q", {"query(q)", "tensor<float>(qt{},x[2])"}},
                     {"d", {"attribute(d)", "tensor<float>(dt{},x[2])"}}}};
}

/// `last` makes y of the sum s, and of n, which is the length of d.
std::string sums(std::string_view last) {
  return text(
      R"(g (float[1,m,2] q, float[1,k,2] d) => (y) <int64 one = {{1}}, float zero = {{0}}, float many = {{99}}> {{
      a = ReduceSum(q) b = ReduceSum(d) s = Add(a, b) h = Shape(d) g = Gather(h, one) n = Cast <to = 1> (g) {} }})",
      last);
}

TEST_CASE("Samples have lengths from none to hundreds, and labels in any order") {
  const ir::Program program = shipped_program(model_from_text(sums("y = Identity(s)")), two_axes());
  const io::Documents documents = verify::sample_documents(program, 64, 0);
  std::set<std::int64_t> lengths;
  std::set<bool> are_equal;
  bool has_other_labels = false;
  for (std::int64_t document = 0; document < documents.count; ++document) {
    const Tensor& rows = io::ragged_cell(documents.inputs[1], document);
    const std::int64_t length = rows.shape().front();
    lengths.insert(length);
    if (length > 2)
      are_equal.insert(length == io::ragged_cell(documents.inputs[0], document).shape().front());
    has_other_labels |= length > 0 && !std::ranges::contains(rows.labels(), "0");
  }
  for (const std::int64_t length : {0, 1, 2}) CHECK(lengths.contains(length));
  CHECK(*lengths.rbegin() >= 100);
  CHECK(are_equal.size() == 2);
  CHECK(has_other_labels);
}

TEST_CASE("A program that is wrong only for some lengths is a mismatch") {
  const std::string model = sums("y = Identity(s)");
  check_verdict(verify_impostor(model, model, two_axes()), Verdict::Verified);
  for (const std::string_view test : {"c = Equal(n, zero)", "c = Greater(n, many)"}) {
    CAPTURE(test);
    check_verdict(verify_impostor(model, sums(text("{} y = Where(c, many, s)", test)), two_axes()),
                  Verdict::Mismatch);
  }
}

TEST_CASE("A mismatch names its node, also behind a variable axis") {
  // Of two equal keys, ONNX counts the last and ONNX Runtime the first.
  const Program program = unverified(R"(<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 4]>
      g (float[1,n] d) => (y) {
    s = ReduceSum(d) g = Sign(s) k = Cast <to = 7> (g)
    [encode] code = ai.onnx.ml.LabelEncoder <keys_int64s = [1, 1], values_floats = [5.0, 6.0]> (k)
    y = Neg(code) })",
                                     {.inputs = {{"d", {"attribute(d)", "tensor<float>(i{})"}}}});
  const TemporaryFolder folder;
  const Report report = program.verify({.reproducer = folder / "small"});
  check_verdict(report, Verdict::Mismatch);
  CHECK(report.fault.value_or(NodeFault()).node == "encode");
}

TEST_CASE("The second look runs a document of any length in doubles") {
  const load::Model model =
      load::load_bytes(model_from_text("g (float[1,n] d) => (y) <float big = {16777216}> { a = Add(d, big) b "
                                       "= Sub(a, big) y = ReduceSum(b) }"));
  const graph::Lowered lowered =
      ops::lower_in_detail(model, {.inputs = {{"d", {"attribute(d)", "tensor<float>(i{})"}}}});
  verify::Reference reference({.model = &model, .lowered = &lowered, .shipped = &lowered.program});
  for (const Tensor& rows : {floats({2}, {0.5, 0.25}), floats({3}, {0.25, 0.25, 0.25})}) {
    // In floats, the sum is 0.
    const verify::Uncertainty found = reference.second_look({Tensor::from_tensors({rows})}, {{0}, {0}},
                                                            [](const verify::Uncertainty&) { return false; });
    CHECK(found.precise.front().front() == 0.75);
  }
}

Report verify_on(const Program& program, std::string_view value) {
  const TemporaryFolder folder;
  write_file(folder / "f.jsonl",
             text("{{\"fields\": {{\"d\": {{\"0\": 7, \"1\": 1}}}}}}\n{{\"fields\": {{\"d\": {}}}}}", value));
  return program.verify({.data = {.paths = {folder / "f.jsonl"}}});
}

TEST_CASE("A padded model gets zeros after a short document, and the first rows of a long one") {
  const Program program =
      unverified(R"(g (float[1,3] d) => (y) <float[3] w = {1, 2, 3}> { p = Mul(d, w) y = ReduceSum(p) })",
                 {.inputs = {{"d", {"padded(attribute(d))", "tensor<float>(i{})"}}}});
  check_verdict(program.verify(), Verdict::Verified);
  check_verdict(verify_on(program, R"({"3": 1, "2": 5, "1": 3, "0": 2})"), Verdict::Verified);
  check_error([&] { verify_on(program, R"({"0": 1, "2": 1})"); }, ErrorKind::BadData,
              {"line 2", "'d'", "the positions 0 to 1"});
}

TEST_CASE("A document that is too short for the model is an error") {
  const Program program =
      unverified("g (float[1,n] d) => (y) <int64[1] k = {2}> { v, i = TopK(d, k) y = ReduceSum(v) }",
                 {.inputs = {{"d", {"attribute(d)", "tensor<float>(i{})"}}}});
  check_verdict(program.verify(), Verdict::Verified);
  check_error([&] { verify_on(program, R"({"a": 1})"); }, ErrorKind::BadData, {"line 2", "at least 2"});
}

TEST_CASE("The keys of a large vocabulary are drawn, and are found by the hashes in hits") {
  std::string keys;
  std::string values;
  for (int key = 0; key < 300; ++key) {
    keys += text(R"({}"k{}")", key > 0 ? "," : "", key);
    values += text("{}{}.0", key > 0 ? "," : "", key);
  }
  const Program program = unverified(text(R"(g (string[1] s) => (y) {{
      y = ai.onnx.ml.LabelEncoder <keys_strings = [{}], values_floats = [{}], default_float = -1.0> (s) }})",
                                          keys, values));
  const Tensor scores = program.evaluate(program.sample_inputs(40)).scores;
  CHECK(std::set(std::from_range, scores.to_doubles()).size() > 20);
  CHECK(std::ranges::contains(scores.to_doubles(), -1));

  const TemporaryFolder folder;
  std::string hits;
  for (const int key : {5, 250}) {
    hits += text(R"j({{"relevance": {}, "fields": {{"matchfeatures": {{"attribute(s)": {}}}}}}})j", key,
                 ir::string_value(text("k{}", key))) +
            "\n";
  }
  write_file(folder / "hits.jsonl", hits);
  check_verdict(program.verify({.data = {.paths = {folder / "hits.jsonl"}, .expect = "relevance"}}),
                Verdict::Verified);
}

}  // namespace
}  // namespace onnx2expr::testing
