#include "vespa/boundaries/extent.hpp"

#include <algorithm>

#include "tensor/fail.hpp"
#include "vespa/deployment.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::vespa {
namespace {

int most_steps(ContainerUse container) {
  return container == ContainerUse::None ? deployment::kPathStepsToStage : deployment::kPathSteps;
}

}  // namespace

bool is_tensor_function(Expr node) {
  if (is_joined_extreme(node)) return true;
  // For Java, the printer writes these as `map` and `join`.
  if (node.is(ir::UnaryOp::Erf)) return !node.uses_parameter();
  if (node.is(BinaryOp::Pow) && !node[1].is(Kind::Number)) return !node.uses_parameter();
  if (node.is(Kind::Unary) || node.is(Kind::If)) return false;
  // The printer may write these two as `map` or `join`.
  if (node.is(Kind::In)) return !node.is_scalar();
  if (node.is(Kind::Binary))
    return !node.is_scalar() && node[0].is_scalar() && !node.is(BinaryOp::Add) && !node.is(BinaryOp::Mul);
  return true;
}

int steps_to(Expr node, Expr inline_operand, ContainerUse container) {
  if (node.is(Kind::Generate)) {
    return container == ContainerUse::Evaluates ? deployment::kStepsPerGenerateInContainer
                                                : deployment::kStepsPerGenerate;
  }
  const bool has_parentheses =
      inline_operand && inline_operand.is_operator() && (node.is_operator() || node.is(Kind::Peek));
  return (is_tensor_function(node) ? deployment::kStepsPerTensorFunction : 1) +
         static_cast<int>(has_parentheses);
}

bool continues_sum(Expr node) {
  return node.is(BinaryOp::Add) && node[0].is(BinaryOp::Add) && !node[1].is(Kind::Number);
}

bool is_full(const Extent& extent) {
  return extent.nesting >= deployment::kNestingToCut || extent.terms >= deployment::kTermsToCut ||
         extent.tensor_nesting >= deployment::kTensorNestingToCut || extent.braces >= deployment::kBraces;
}

Extent called(const Extent& body, Extent& largest) {
  const Extent call{.terms = 1,
                    .function_depth = body.function_depth + 1,
                    .path_steps = body.path_steps + deployment::kStepsPerFunction,
                    .follows_stage = body.follows_stage};
  largest.terms += body.terms;
  largest.nesting = std::max(largest.nesting, body.nesting);
  largest.tensor_nesting = std::max(largest.tensor_nesting, body.tensor_nesting);
  largest.function_depth = std::max(largest.function_depth, call.function_depth);
  largest.path_steps = std::max(largest.path_steps, call.path_steps);
  largest.follows_stage |= call.follows_stage;
  ++largest.functions;
  return call;
}

bool fits(const Extent& extent, ContainerUse container) {
  return extent.function_depth <= deployment::kFunctionDepth && extent.path_steps <= most_steps(container);
}

void require_fit(const Extent& extent, ContainerUse container) {
  const bool stages_would_help = container != ContainerUse::None && !fits(extent, container);
  const std::string_view remedy =
      stages_would_help ? "Rank with it in the first or second phase, in a schema that has no global phase"
                        : "Use fewer layers or steps";
  const auto require = [&](std::int64_t found, std::int64_t limit, std::string_view what) {
    if (found <= limit) return;
    fail(ErrorKind::Limit,
         "the model does not fit Vespa's limit on {}: it needs {}, and the limit is {}. {}, or run it with "
         "onnx()",
         what, found, limit, remedy);
  };
  require(extent.function_depth, deployment::kFunctionDepth,
          "feature depth (functions that each need the one before)");
  require(extent.path_steps, most_steps(container),
          "the depth of a function chain (steps through operations that each need the one before)");
  if (extent.follows_stage)
    require(extent.functions, deployment::kStagedFunctions, "the functions of a deep function chain");
  require(extent.nesting, deployment::kNesting, "nesting in one expression");
  require(extent.tensor_nesting, deployment::kTensorNesting, "nested tensor functions in one expression");
  require(extent.terms, deployment::kTerms, "the size of expressions (operations and operands)");
}

}  // namespace onnx2expr::vespa
