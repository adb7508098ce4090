#include "verify/impostor.hpp"

#include <catch2/catch_test_macros.hpp>

#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "support/models.hpp"
#include "verify/verifier.hpp"

namespace onnx2expr::testing {

Program unverified(std::string_view source, const ModelOptions& options, int opset) {
  return compile_bytes(model_from_text(source, {}, opset), {.model = options, .verify = false});
}

Report verify_impostor_bytes(const std::string& bytes, const std::string& impostor,
                             const ModelOptions& options) {
  const load::Model model = load::load_bytes(bytes);
  const graph::Lowered lowered = ops::lower_in_detail(model, options);
  const ir::Program shipped = shipped_program(impostor, options);
  const eval::Evaluator evaluator(shipped);
  verify::Verifier verifier(
      {.model = &model, .lowered = &lowered, .shipped = &shipped, .evaluator = &evaluator});
  verifier.add_samples(0);
  return verifier.finish(false);
}

Report verify_impostor(std::string_view source, std::string_view impostor, const ModelOptions& options) {
  return verify_impostor_bytes(model_from_text(source), model_from_text(impostor), options);
}

void check_verdict(const Report& report, Verdict verdict) {
  INFO(report.text());
  CHECK(report.verdict == verdict);
  CHECK(report.text().contains("verified") == (verdict == Verdict::Verified));
}

}  // namespace onnx2expr::testing
