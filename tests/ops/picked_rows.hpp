#pragma once

#include <limits>
#include <string>
#include <vector>

#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"

/// Models with a length that depends on the data, for our evaluator and for Vespa's.
namespace onnx2expr::testing {

struct PickedRows {
  const char* name;
  /// They give y. `is_set` says where an id is not 0, and `rows` has those rows of x.
  std::string nodes;

  std::string model() const {
    return model_from_text(text(R"(
      g (float[5,2] x, int64[5] ids) => (y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 four = {{4}}, int64[1] front = {{0}}, int64[1] back = {{1}},
         int64[1] last = {{-1}}, int64[1] end = {{1000}}, float nothing = {{0}}, float[4] counters = {{0, 0, 0, 0}},
         float[4,2] table = {{1, -2, 3, 5, -7, 11, 13, 17}}> {{
        is_set = Greater(ids, zero)
        rows = Compress <axis = 0> (x, is_set)
        {}
      }})",
                                nodes));
  }
};

/// As PyTorch writes an EmbeddingBag with a padding index: a loop lists the positions of the other ids
/// between two offsets. Its carried values come in either order.
inline std::string padded_bag(bool is_list_first) {
  const auto both = [&](const char* counter, const char* list) {
    return text("{}, {}", is_list_first ? list : counter, is_list_first ? counter : list);
  };
  return text(R"(
      start = Gather(ids, one) id = Gather(ids, four) stop = Add(id, one) goes_on = Less(start, stop)
      none = Slice(front, back, end)
      {} = Loop("", goes_on, {}) <body = turn (int64 i, bool c, {}) => (more, {}) {{
        own = Gather(ids, j) is_padding = Equal(own, zero) is_kept = Not(is_padding)
        longer = If(is_kept) <
            then_branch = a () => (p) {{ added = Reshape(j, last) p = Concat <axis = 0> (list, added) }},
            else_branch = b () => (q) {{ q = Identity(list) }}>
        next = Add(j, one) more = Less(next, stop) }}>
      bag = Gather(x, listed) y = ReduceMean(bag, front))",
              both("counted", "listed"), both("start", "none"), both("j", "list"), both("next", "longer"));
}

inline std::vector<PickedRows> picked_rows_cases() {
  return {
      {"a number assigned through a mask",
       "is_low = Less(x, nothing) found = NonZero(is_low) at = Transpose(found) count = Shape <end = 1> (at) "
       "zeros = Expand(nothing, count) y = ScatterND(x, at, zeros)"},
      {"rows changed through a mask",
       "found = NonZero(is_set) at = Transpose(found) old = GatherND(x, at) new = Mul(old, old) "
       "y = ScatterND(x, at, new)"},
      {"a sum", "y = ReduceSum(rows, front)"},
      {"a mean", "y = ReduceMean(rows, front)"},
      {"a count", "y = Size(rows)"},
      {"attention",
       "weights = Softmax <axis = 0> (rows) terms = Mul(weights, rows) y = ReduceSum(terms, front)"},
      {"a product along the rows",
       "all = Concat <axis = 0> (rows, table) t = Transpose(all) y = MatMul(t, all)"},
      {"a row by its position", "all = Concat <axis = 0> (rows, table) y = Gather(all, one)"},
      {"the position of the best", "all = Concat <axis = 0> (rows, table) y = ArgMax(all)"},
      {"steps between neighbours",
       "later = Slice(rows, back, end) earlier = Slice(rows, front, last) steps = Sub(later, earlier) "
       "y = ReduceL1(steps, front)"},
      {"a bag of distinct ids",
       "distinct = Unique(ids) found = Gather(table, distinct) y = ReduceMax(found, front)"},
      {"counts of ids",
       "distinct, firsts, inverse, counts = Unique(ids) at = Unsqueeze(distinct, back) "
       "amounts = Cast <to = 1> (counts) y = ScatterND(counters, at, amounts)"},
      {"ids numbered as they come", "distinct, firsts, y = Unique <sorted = 0> (ids)"},
      {"ids numbered by size", "distinct, firsts, y = Unique(ids)"},
      {"a slice between offsets",
       "start = Gather(ids, front) stop = Gather(ids, last) bag = Slice(table, start, stop) "
       "y = ReduceSum(bag, front)"},
      {"a bag without its padding", padded_bag(false)},
      {"the same, with the list carried first", padded_bag(true)},
      {"a bincount with a least length",
       "top = ReduceMax(ids) size = Add(top, one) length = Max(size, four) zeros = Expand(nothing, length) "
       "ones = Cast <to = 1> (is_set) counts = ScatterElements <reduction = \"add\"> (zeros, ids, ones) "
       "stop = Unsqueeze(four, front) y = Slice(counts, front, stop)"},
      {"a range",
       "id = Gather(ids, one) limit = Clip(id, zero, four) steps = Range(zero, limit, one) "
       "found = Gather(table, steps) y = ReduceSum(found, front)"},
      {"the best k",
       "id = Gather(ids, back) k = Clip(id, one, four) best, at = TopK <axis = 0> (table, k) "
       "y = ReduceSum(best, front)"},
      {"a loop's turns",
       "id = Gather(ids, one) turns = Clip(id, one, four) "
       "all = Loop(turns, \"\") <body = turn (int64 i, bool c) => (d, row) { d = Identity(c) "
       "row = Gather(table, i) }> y = ReduceMean(all, front)"},
      {"branches of two lengths",
       "c = Gather(is_set, zero) all = If(c) <then_branch = a () => (p) { p = Identity(rows) }, "
       "else_branch = b () => (q) { q = Identity(table) }> y = ReduceMean(all, front)"},
      {"an id looked up as text",
       "words = Cast <to = 8> (ids) y = ai.onnx.ml.LabelEncoder <keys_strings = [\"2\", \"01\", \"x\", "
       "\"3\"], "
       "values_floats = [0.5, 1.5, 2.5, 3.5], default_float = -1.0> (words)"},
      {"an id as a category",
       "words = Cast <to = 8> (ids) y = ai.onnx.ml.OneHotEncoder <cats_strings = [\"3\", \"+1\", \"0\"]> "
       "(words)"},
  };
}

/// With no row, one, some and all. The rows that are left out hold what would spoil any sum.
inline std::vector<Tensors> picked_rows_documents() {
  constexpr double kUnset = std::numeric_limits<double>::quiet_NaN();
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  const auto document = [](const std::vector<std::int64_t>& ids, const std::vector<double>& x) {
    return Tensors{{"x", floats({5, 2}, x)}, {"ids", int64s({5}, ids)}};
  };
  return {document({0, 0, 0, 0, 0}, {1, 2, 3, 4, 5, 6, 7, 8, 9, kUnset}),
          document({0, 0, 0, 2, 0}, {kUnset, 99, -kEndless, 4, 5, 6, -7, 20, kEndless, 0}),
          document({1, 0, 3, 0, 3}, {-1, 2, kUnset, kEndless, 15, -6, 70, -80, 0.5, 19}),
          document({3, 3, 1, 2, 1}, {-1, -2, 30, -4, 5, 6, -7, 8, 9, -10})};
}

}  // namespace onnx2expr::testing
