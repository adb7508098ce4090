#pragma once

#include <functional>
#include <optional>

#include "onnx/builder/builder.hpp"

/// A selection is an axis whose length depends on the data, but has a bound. It has that many slots, and a
/// mask says which of them hold its rows, in their order. The other slots hold anything.
///
/// A variable size stands for it in shapes. So cellwise work needs to know nothing of the mask, and an
/// operation that has no rule for a selection refuses it.
namespace onnx2expr::graph {

/// A length that may be larger than this counts as having no bound.
inline constexpr double kMostSlotsForLength = 0x1p16;

/// The size of the rows at which a Bool vector is true. Equal masks get one size. In a prefix, the rows come
/// first.
std::int64_t selection_where(const Value& is_picked, bool is_prefix = false);
/// The selection whose length an integer of one cell is known to be.
std::optional<std::int64_t> selection_counted_by(const Value& length);
/// As `sizes_in`, for a list that may also have lengths that depend on the data. Each must have a bound, or
/// else be 1 at the least: then the selection is open, and only the rows that it always has are known.
Integers bounded_sizes_in(const Value& list);
/// A short list of integers as a constant, if it holds only the fixed sizes of a shape that has a selection.
Value with_fixed_sizes_known(const Value& list);

bool is_selection(const Value& x, std::int64_t axis);
bool has_selection(const Value& x);
/// The size itself, unless it is a selection.
std::int64_t slot_count(Builder& builder, std::int64_t size);
/// A Bool for each slot. All are true, unless the size is a selection.
Value mask_of(Builder& builder, std::int64_t size);
/// A Bool for each cell in the slots of a shape.
Value mask_of(Builder& builder, const Shape& shape);
/// 0, 1, 2... along a selection.
Value positions_in(Builder& builder, std::int64_t size);

/// With each selection's slots as a plain axis.
Value slots_of(const Value& x);
/// The same slots under another shape that has as many. It undoes `slots_of`.
Value with_shape(const Value& x, const Shape& shape);
/// With slots along these axes only, and the filler in those that hold no row.
Value filled(const Value& x, const Integers& axes, double filler);
/// For an operation along these axes that keeps the shape, and on which the filler has no effect.
Value on_slots(const Value& x, const Integers& axes, double filler,
               const std::function<Value(const Value&)>& operation);

/// The slices at which a Bool vector is true. The vector may be shorter or longer than the axis.
Value compress(const Value& x, const Value& condition, std::int64_t axis, bool is_prefix = false);
/// As ONNX's Slice, with bounds that are Int64 scalars.
Value slice_between(const Value& x, int axis, const Value& start, const Value& end, std::int64_t step);

/// From a caller who knows that the model is invalid unless the lengths are equal. Moves the rows of each
/// selection to the slots of the wanted size.
Value conformed(const Value& x, int axis, std::int64_t size);
Value conformed(const Value& x, const Shape& shape);
/// Operands that broadcast, with one size wherever a selection meets another size.
Values with_common_lengths(Values operands);
/// Two tensors in slots of one number, and the shape that the choice between them has. `choose` picks one of
/// two masks. Empty if the shapes are too unlike.
struct Alternatives {
  Value first;
  Value second;
  Shape shape;
};
std::optional<Alternatives> in_common_slots(const Value& first, const Value& second,
                                            const std::function<Value(const Value&, const Value&)>& choose);

}  // namespace onnx2expr::graph
