#pragma once

#include <string_view>

#include "onnx/builder/builder.hpp"
#include "onnx/builder/cellwise.hpp"
#include "onnx/builder/indexing.hpp"
#include "onnx/builder/movement.hpp"
#include "onnx/builder/reduction.hpp"
#include "onnx/builder/rows.hpp"
#include "onnx/builder/scalar.hpp"
#include "onnx/graph/context.hpp"
#include "onnx/graph/registry.hpp"

/// What a file of operators includes: the builder, and the pieces that several families share.
namespace onnx2expr::ops {

using namespace graph;  // NOLINT(google-build-using-namespace): operators are written in the builder's words.

/// Each throws unless the value, which the message calls `name`, fits.
Value expect_rank(const Value& value, std::string_view name, int rank);
Value expect_rank_from(const Value& value, std::string_view name, int lowest_rank);
Value expect_shape(const Value& value, std::string_view name, const Shape& shape);
/// The size of each of `parts` equal parts; throws if there is none.
std::int64_t divide_evenly(std::int64_t size, std::int64_t parts, std::string_view parts_name);
/// Refuses an operator that would be written out more often than the limit allows.
void check_unrolled_steps(std::int64_t count);

/// An input that gives the shape of a new tensor. Its sizes may depend on the data.
Shape input_shape(const Context& op, int position);

/// `addend` may be absent.
Value plus_optional(const Value& x, const Value& addend);
/// A vector along axis 1 of `x`, ready to broadcast. An absent value stays absent.
Value per_channel(const Value& vector, const Value& x);
/// The axes and the sizes after batch and channel.
Integers spatial_axes(const Value& x);
Shape spatial_shape(const Value& x);
Shape joined(Shape front, const Shape& back);

Value p_norm(const Value& x, double p, const Integers& axes, bool keep_axes = false);

}  // namespace onnx2expr::ops
