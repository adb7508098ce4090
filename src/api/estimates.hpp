#pragma once

#include <span>

#include "onnx/partition/cut.hpp"
#include "onnx2expr/explanation.hpp"
#include "onnx2expr/profile.hpp"
#include "vespa/target.hpp"

namespace onnx2expr {

/// `values` has the value of each of the profile's functions. The first function that holds a result of a
/// call stands for that call.
Explanation estimate_profile(const RankProfile& profile, std::span<const ir::Expr> values,
                             std::span<const ir::Call> calls, const vespa::Engine& engine);

/// Whether the function stands for a call of onnx().
bool is_call(const Explanation::Function& function);

/// How this engine calls onnx(), in a phase that scores so many hits. It refers to the engine.
partition::Wrapper wrapper_of(const vespa::Engine& engine, int hits);

/// One run of a model that we did not cut out.
double estimate_call(const ir::Call& call, const vespa::Engine& engine);

/// Such as "1.5 ms".
std::string duration(double nanoseconds);

}  // namespace onnx2expr
