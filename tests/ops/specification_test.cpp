#include <limits>

#include "ops/operands.hpp"
#include "support/errors.hpp"

namespace onnx2expr::testing {
namespace {

using enum ElementType;

void check_refused(const Nodes& nodes, ErrorKind kind, std::initializer_list<std::string_view> parts) {
  const Tensors operands{{"x", counting({1, 2, 1, 2})},
                         {"ids", int64s({2}, {0, 1})},
                         {"bytes", typed(UInt8, {1, 2})},
                         {"words", Tensor::from_strings({1, 2}, {"a", "b"})}};
  CAPTURE(nodes.nodes);
  check_error([&] { profile_text(nodes.model(operands)); }, kind, parts);
}

TEST_CASE("an operand must have a type that its operator takes at that opset") {
  constexpr ErrorKind kBad = ErrorKind::BadModel;
  check_refused({"[s] y = Sqrt(ids)"}, kBad,
                {"node 's'", "'ids' must be float16, bfloat16, float or double", "but is int64"});
  check_refused({"y = Not(x)"}, kBad, {"'x' must be bool"});
  check_refused({"y = Where(ids, x, x)"}, kBad, {"'ids' must be bool"});
  check_refused({"y = Reshape(x, bytes)"}, kBad, {"'bytes' must be int64"});
  check_refused({"y = ReduceSum(words)"}, kBad, {"but is string"});
  check_refused({"y = ai.onnx.ml.Normalizer(words)"}, kBad, {"but is string"});
  check_refused({"y = SequenceLength(x)"}, kBad, {"'x' must be a sequence"});
  check_refused({"y = com.microsoft.Gelu(ids)"}, kBad, {"but is int64"});
  check_refused({"y = com.microsoft.QLinearConcat<axis = 0>(s, z, bytes, s, z, x, s, z)",
                 "float s = {1}, uint8 z = {0}"},
                kBad, {"'x' must be int8 or uint8"});

  check_refused({"y = Add(bytes, bytes)", "", 13}, kBad, {"at opset 13, but is uint8"});
  check_values({"y = Add(b, b)", "", 14}, {{"b", typed(UInt8, {1, 200})}}, {typed(UInt8, {2, 144})});
}

TEST_CASE("operands that share a type constraint must have one type") {
  for (const char* nodes : {"y = Add(x, ids)", "y = Max(x, x, ids)", "y = PRelu(x, ids)", "y = Gemm(x, ids)",
                            "y = Einsum<equation = \"abcd,d\">(x, ids)"}) {
    check_refused({nodes}, ErrorKind::BadModel, {"'x' and 'ids' must have one element type"});
  }
  check_values({"y = Pow(x, n)"}, {{"x", floats({1}, {3})}, {"n", int64s({1}, {2})}}, {floats({1}, {9})});
}

TEST_CASE("no attribute or input that we do not know is passed over") {
  check_refused({"y = com.microsoft.QuickGelu<beta = 2.0>(x)"}, ErrorKind::Unsupported,
                {"attribute 'beta' is not known"});
  check_refused({"y = LayerNormalization<simplified = 1>(x, x)", "", 13}, ErrorKind::Unsupported,
                {"attribute 'simplified' is not known"});
  check_refused({"y = com.microsoft.Gelu(x, x)"}, ErrorKind::Unsupported, {"more than the 1 inputs"});
  // ONNX Runtime has an operator of this name there, with another meaning.
  check_refused({"y = MeanVarianceNormalization<normalize_variance = 0>(x)", "", 8}, ErrorKind::BadModel,
                {"opset 8 does not have this operator"});
  check_refused(
      {"y = RoiAlign<coordinate_transformation_mode = \"align_corners\", sampling_ratio = 1>(x, box, image)",
       "float[1,4] box = {0, 0, 1, 1}, int64[1] image = {0}"},
      ErrorKind::BadModel, {"is 'align_corners'; expected one of"});
  check_values({"dead = com.microsoft.QuickGelu<beta = 2.0>(x) y = Neg(x)"}, {{"x", floats({1}, {1})}},
               {floats({1}, {-1})});
}

TEST_CASE("ONNX Runtime's operators in ONNX's domain run at opsets that lack them") {
  const Tensors x{{"x", floats({1, 2}, {1.5, 3})}};
  check_like_onnx_runtime({"y = ThresholdedRelu<alpha = 2.0>(x)", "", 9}, x);
  check_like_onnx_runtime({"y = LayerNormalization<axis = -1, epsilon = 0.5>(x, x, x)", "", 13}, x);
}

TEST_CASE("QuantizeLinear divides in the type of its scale") {
  // The quotient is 200.52 as a float, and 200.5 as a float16.
  const Tensors operands{{"x", typed(Float16, {20.05})}, {"s", typed(Float16, {0.1})}};
  check_values({"y = QuantizeLinear(x, s)"}, operands, {typed(UInt8, {200})});
  check_values({"y = QuantizeLinear<precision = 1>(x, s)"}, operands, {typed(UInt8, {201})});
}

TEST_CASE("strings are padded with empty ones") {
  const Tensors words{{"x", Tensor::from_strings({1, 2}, {"a", "b"})}};
  const std::string fixed =
      R"(string none = {""}, int64[4] p = {0, 1, 0, 0}, int64[2] s = {1, 3}, int64 k = {1})";
  check_values({"z = Pad(x, p) y = Equal(z, none)", fixed}, words, {typed(Bool, {1, 0, 0}).reshaped({1, 3})});
  check_values({"z = CenterCropPad(x, s) y = Equal(z, none)", fixed}, words,
               {typed(Bool, {0, 0, 1}).reshaped({1, 3})});
  check_values({"z = Trilu(x, k) y = Equal(z, none)", fixed}, words, {typed(Bool, {1, 0}).reshaped({1, 2})});
}

TEST_CASE("Scaler and Imputer have their features along the last axis") {
  const Tensors x{{"x", floats({1, 2, 3}, {0, 0, 1, 1, 0, 0})}};
  check_values({"y = ai.onnx.ml.Scaler<offset = [1.0, 2.0, 3.0], scale = [1.0, 1.0, 2.0]>(x)"}, x,
               {floats({1, 2, 3}, {-1, -2, -4, 0, -2, -6})});
  check_values({"y = ai.onnx.ml.Imputer<imputed_value_floats = [5.0, 7.0, 9.0]>(x)"}, x,
               {floats({1, 2, 3}, {5, 7, 1, 1, 7, 9})});
}

TEST_CASE("the specification counts where ONNX Runtime contradicts it") {
  check_values({"y = OneHot(i, depth, values)", "int64 depth = {2}, float[2] values = {0, 1}", 9},
               {{"i", int64s({2}, {-1, 1})}}, {floats({2, 2}, {0, 0, 0, 1})});
  check_values({R"(y = MaxPool <kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1> (x))"},
               {{"x", counting({1, 1, 5})}}, {floats({1, 1, 2}, {1, 3})});
  const Tensors x{{"x", floats({1}, {1})}};
  check_values(
      {"y = Loop(n, , x) <body = b (i, c, v) => (d, w) { d = Not(c) w = Add(v, v) }>", "int64 n = {3}"}, x,
      {floats({1}, {8})});
  check_values({"z = NonZero(one) y = Shape(z)", "float one = {1}"}, x, {int64s({2}, {0, 1})});
}

TEST_CASE("ONNX Runtime counts where the specification is silent or agrees") {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const ElementType type : {Float16, Float, Double}) {
    const Tensors operands{{"x", typed(type, {kInfinity, -kInfinity, 3})},
                           {"b", typed(type, {1}).reshaped({})}};
    check_like_onnx_runtime({"y = Clip(x, b)"}, operands);
    check_like_onnx_runtime({"y = Clip(x, , b)"}, operands);
  }
  const Tensors x{{"x", floats({1, 1, 1, 5}, {0, 3, 10, 4, 1})}};
  check_like_onnx_runtime({"z, y = Dropout(x)", "", 10}, x);
  check_like_onnx_runtime(
      {R"(y = AveragePool <kernel_shape = [2, 2, 2], strides = [3, 3, 3], dilations = [2, 2, 2],
                                               ceil_mode = 1, count_include_pad = 1> (x))"},
      {{"x", counting({1, 1, 4, 5, 4})}});
  check_like_onnx_runtime(
      {R"(y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, , s))",
       "float[4] s = {1, 1, 1, 0.7}"},
      x);
  check_like_onnx_runtime({R"(y = Resize <mode = "linear"> (x, , s))", "float[2] s = {1, 2}"},
                          {{"x", typed(Int32, {0, -3, 10}).reshaped({1, 3})}});
  check_like_onnx_runtime({"y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (x, i, s)",
                           "int64[1,1,1,5] i = {0, 3, 12, 17, 30}, int64[4] s = {1, 1, 3, 11}"},
                          x);
  check_like_onnx_runtime({"y = OneHot(i, depth, values)", "float depth = {3}, float[2] values = {0, 1}"},
                          {{"i", floats({3}, {1.5, -0.5, -1.5})}});
  check_like_onnx_runtime({R"(y = TfIdfVectorizer <mode = "TFIDF", min_gram_length = 1, max_gram_length = 1,
      max_skip_count = 0, ngram_counts = [0], ngram_indexes = [1, 0], pool_int64s = [1, 2], weights = [10.0, 100.0]> (i))"},
                          {{"i", int64s({3}, {1, 2, 2})}});
}

TEST_CASE("Upsample keeps its inputs at the opsets that deprecate it") {
  check_values({"y = Upsample(x, s)", "float[2] s = {1, 2}", 13}, {{"x", counting({1, 2})}},
               {floats({1, 4}, {0, 0, 1, 1})});
}

}  // namespace
}  // namespace onnx2expr::testing
