#include <cmath>

#include "onnx/builder/value.hpp"
#include "ops/operands.hpp"

namespace onnx2expr::testing {
namespace {

using enum ElementType;
using graph::kInfinity;
using graph::kNan;

constexpr Closeness kExact{0, 0};

Tensor vector(const std::vector<double>& cells) { return typed(Float, cells); }

TEST_CASE("integers divide, wrap around and combine bits as in ONNX Runtime") {
  for (const ElementType type : {Int8, Int16, Int32, UInt8, UInt16, UInt32, Int64}) {
    const graph::Range all = type == Int64 ? graph::Range::between(-0x1p26, 0x1p26) : graph::Range::of(type);
    const Tensors operands{{"a", typed(type, {7, -7, 7, -7, all.high, all.low, all.high, all.high - 2, 0})},
                           {"b", typed(type, {2, all.low < 0 ? 2.0 : 5.0, all.low < 0 ? -2.0 : 3.0,
                                              all.low < 0 ? -3.0 : 9.0, 3, 3, all.high, all.high - 6, 5})}};
    for (const char* op :
         {"Add", "Sub", "Mul", "Div", "Mod", "Mod<fmod = 1>", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}) {
      CAPTURE(to_string(type));
      check_like_onnx_runtime({text("y = {}(a, b)", op)}, operands);
    }
  }
  check_values({"y = Neg(a)"}, {{"a", typed(Int8, {-128, 5})}}, {typed(Int8, {-128, -5})});
  check_values({"y = Abs(a)"}, {{"a", typed(Int32, {-0x1p31, -5})}}, {typed(Int32, {-0x1p31, 5})});
  check_values({"y = Div(a, b)"}, {{"a", typed(Int32, {5, -5})}, {"b", typed(Int32, {0, 2})}},
               {typed(Int32, {0, -2})});
  check_values(
      {"y = ReduceProd(a)"}, {{"a", typed(Int32, {2000000011, 2000000033, -77})}},
      {typed(Int32, {static_cast<double>(static_cast<std::int32_t>(2000000011U * 2000000033U * -77U))})});
  check_like_onnx_runtime({"y = BitShift<direction = \"LEFT\">(a, b)"},
                          {{"a", typed(UInt32, {0xffffffff, 3})}, {"b", typed(UInt32, {31, 30})}});
  check_like_onnx_runtime({"y = ReduceMean(a)"}, {{"a", typed(Int32, {-7, 2, 0})}});
}

TEST_CASE("large ids stay distinct") {
  const Tensor ids = int64s({2}, {16777216, 16777217});
  check_values({"y = Equal(a, b)"}, {{"a", ids}, {"b", int64s({}, {16777217})}}, {typed(Bool, {0, 1})});
  check_values({"i = Sub(a, base) y = Gather(x, i)", "int64 base = {16777216}"},
               {{"a", ids}, {"x", vector({5, 6})}}, {vector({5, 6})});
  check_values({"y = Where(c, a, b)"},
               {{"c", typed(Bool, {0, 1})}, {"a", int64s({}, {16777217})}, {"b", int64s({2}, {1, 2})}},
               {int64s({2}, {1, 16777217})});
  check_values({"y = Concat<axis = 0>(a, b)"}, {{"a", ids}, {"b", int64s({2}, {1, 2})}},
               {int64s({4}, {16777216, 16777217, 1, 2})});
  check_values({"y = ArgMax(a)"}, {{"a", ids}}, {int64s({1}, {1})});
  check_values({"y = Cast<to = 6>(a)", "int64[2] a = {9223372036854775807, 9007199254740993}"}, {},
               {typed(Int32, {-1, 1})});
}

TEST_CASE("Cast truncates, wraps and rounds as in ONNX Runtime") {
  for (const int to : {3, 5, 6, 7, 9})
    check_like_onnx_runtime({text("y = Cast<to = {}>(a)", to)},
                            {{"a", vector({-2.7, -0.5, 0, 0.5, 2.7, 127.9})}});
  for (const int to : {2, 3, 4, 5, 6, 12})
    check_like_onnx_runtime({text("y = Cast<to = {}>(a)", to)},
                            {{"a", int64s({5}, {-1, 200, 70000, -0x123456789, 1LL << 31})}});
  const std::vector<double> hard{
      0.1,    1 + 0x1p-11, 1 + (3 * 0x1p-11), 1 + 0x1p-8, -1 - (3 * 0x1p-8), 65519, 65520, -1e30,
      3.4e38, 0x1p-25,     3 * 0x1p-25,       1e-40,      kInfinity,         kNan};
  for (const auto& [to, type] : {std::pair{10, Float16}, std::pair{16, BFloat16}}) {
    const Nodes round_trip{text("h = Cast<to = {}>(a) y = Cast<to = 1>(h)", to)};
    check_values(round_trip, {{"a", vector(hard)}}, {vector(hard).cast(type).cast(Float)}, kExact);
    check_values(round_trip, {{"a", floats({}, {0.1})}}, {floats({}, {0.1}).cast(type).cast(Float)}, kExact);
  }
  for (const Shape& shape : {Shape{}, Shape{1}}) {
    const Tensor tenth = Tensor::from_doubles(Double, shape, {0.1});
    check_values({"f = Cast<to = 1>(a) y = Cast<to = 11>(f)"}, {{"a", tenth}},
                 {tenth.cast(Float).cast(Double)}, kExact);
    check_like_onnx_runtime({"q = Div(a, b) y = Floor(q)"},
                            {{"a", floats(shape, {1})}, {"b", floats(shape, {0.1})}});
  }
}

TEST_CASE("BitCast reads and writes every kind of float") {
  const Tensor numbers =
      vector({0, 1, -2.5, 0x1p-149, 0x1p-126, 0x1.fffffep127, 0x1.fffffep-1, 8, kInfinity, -kInfinity});
  const Tensor bits = Tensor::borrow(Int32, numbers.shape(), numbers.bytes().data());
  check_values({"y = BitCast<to = 6>(a)", "", 26}, {{"a", numbers}}, {bits});
  check_values({"y = BitCast<to = 1>(a)", "", 26}, {{"a", bits}}, {numbers}, kExact);
}

TEST_CASE("Round sends halves to the even neighbour") {
  check_values({"y = Round(a)"},
               {{"a", vector({0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 0.49999997, 8388609, 1e30, kInfinity, kNan})}},
               {vector({0, 2, 2, 0, -2, -2, 0, 8388609, 1e30, kInfinity, kNan})}, kExact);
}

TEST_CASE("inverse hyperbolic functions keep their accuracy at both ends") {
  const std::vector<double> cells{1e-20, -1e-5, 0.3, -1e30, 3, 1};
  for (const char* op : {"Asinh", "Acosh", "Atanh"})
    check_like_onnx_runtime({text("y = {}(a)", op)}, {{"a", vector(cells)}}, {1e-6, 0});
}

TEST_CASE("selection is not multiplication") {
  const Tensor mask = typed(Bool, {1, 0, 1});
  check_values({"m = Where(c, x, low) y = Softmax(m)"},
               {{"c", mask}, {"x", vector({1, kNan, 1})}, {"low", floats({}, {-kInfinity})}},
               {vector({0.5, 0, 0.5})});
  check_values({"y = Where(c, a, b)"},
               {{"c", mask}, {"a", vector({kInfinity, kNan, 3})}, {"b", vector({kNan, 2, -kInfinity})}},
               {vector({kInfinity, 2, 3})});
  check_values({"y = Trilu(a)"}, {{"a", floats({2, 2}, {1, 2, kNan, 4})}}, {floats({2, 2}, {1, 2, 0, 4})});
  check_values({"y = CumSum(a, axis)", "int64 axis = {0}"}, {{"a", vector({1, 2, kInfinity})}},
               {vector({1, 3, kInfinity})});
}

TEST_CASE("NaN passes through maxima and minima, wherever it stands") {
  const Tensors pair{{"a", vector({kNan, 1, 2, -kInfinity})}, {"b", vector({1, kNan, kInfinity, 0})}};
  check_values({"y = Max(a, b)"}, pair, {vector({kNan, kNan, kInfinity, 0})});
  check_values({"y = Min(a, b)"}, pair, {vector({kNan, kNan, 2, -kInfinity})});
  check_values({"y = Max(a, b)"}, {{"a", floats({}, {kNan})}, {"b", vector({1, 2})}}, {vector({kNan, kNan})});
  check_values({"y = Min(a, b)"}, {{"a", floats({}, {0})}, {"b", vector({kNan, 2})}}, {vector({kNan, 0})});
  const Tensors rows{
      {"a", floats({4, 3}, {kNan, 1, 2, 1, kNan, 2, 1, 2, kNan, kInfinity, -kInfinity, 3e38})}};
  check_values({"y = ReduceMax<keepdims = 0>(a, axes)", "int64[1] axes = {1}"}, rows,
               {vector({kNan, kNan, kNan, kInfinity})});
  check_values({"y = ReduceMin<keepdims = 0>(a, axes)", "int64[1] axes = {1}"}, rows,
               {vector({kNan, kNan, kNan, -kInfinity})});
  check_values({"y = ArgMax<axis = 1, keepdims = 0>(a)"}, rows, {int64s({4}, {0, 1, 2, 0})});
  check_values({"y = ReduceLogSumExp(a)"}, {{"a", vector({-kInfinity, -kInfinity})}}, {vector({-kInfinity})});
}

TEST_CASE("ties go to the first cell") {
  const Tensors row{{"a", floats({1, 9}, {3, -kInfinity, 3, 1, 7, -kInfinity, 1, 7, 3})}};
  for (const int k : {1, 4, 8, 9}) {
    for (const int largest : {0, 1})
      check_like_onnx_runtime(
          {text("v, i = TopK<largest = {}>(a, k)", largest), text("int64[1] k = {{{}}}", k), 23, "v, i"},
          row);
  }
  check_like_onnx_runtime(
      {"v, i = TopK(a, k)", "int64[1] k = {3}", 23, "v, i"},
      {{"a", vector({-kInfinity, 1, -kInfinity, -kInfinity, -kInfinity, -kInfinity, -kInfinity})}});
  for (const char* op : {"ArgMax<axis = 1>", "ArgMin<axis = 1>", "ArgMax<axis = 1, select_last_index = 1>"})
    check_like_onnx_runtime({text("y = {}(a)", op)}, row);
}

TEST_CASE("Range counts its steps as ONNX Runtime does") {
  for (const char* bounds :
       {"float a = {0.1}, float b = {1.0}, float c = {0.3}",
        "float a = {0.7}, float b = {1000.7}, float c = {250}",
        "int64 a = {7}, int64 b = {-3}, int64 c = {-4}", "int64 a = {7}, int64 b = {7}, int64 c = {1}"}) {
    check_like_onnx_runtime({"y = Range(a, b, c)", bounds}, {});
  }
}

TEST_CASE("strings compare") {
  check_values({"y = Equal(a, b)"},
               {{"a", Tensor::from_strings({3}, {"red", "green", ""})},
                {"b", Tensor::from_strings({3}, {"red", "blue", "red"})}},
               {typed(Bool, {1, 0, 0})});
}

}  // namespace
}  // namespace onnx2expr::testing
