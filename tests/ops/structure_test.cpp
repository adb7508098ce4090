#include "ops/operands.hpp"

namespace onnx2expr::testing {
namespace {

TEST_CASE("each opset has its own meaning") {
  const Tensors x{{"x", counting({2, 3, 2})}};
  for (const int opset : {11, 13, 18, 27}) {
    const Nodes softmax{"y = Softmax(x)", "", opset};
    const Nodes sum = opset < 13 ? Nodes{"y = ReduceSum<axes = [1]>(x)", "", opset}
                                 : Nodes{"y = ReduceSum(x, a)", "int64[1] a = {1}", opset};
    for (const Nodes& nodes : {softmax, sum}) {
      Nodes known = nodes;
      known.opset = std::min(opset, 23);
      check_values(nodes, x, run_onnx_runtime(known.model(x), x));
    }
  }
  CHECK_THAT(refusal(Nodes{"y = Softmax(x)", "", 30}.model(x)), ContainsSubstring("opset 30"));
}

TEST_CASE("the forms of early opsets") {
  const Tensors x{{"x", counting({2, 3})}};
  check_values({"y = Add<broadcast = 1, axis = 0>(x, b)", "float[2] b = {10, 20}", 6}, x,
               {floats({2, 3}, {10, 11, 12, 23, 24, 25})});
  check_values({"y = Reshape<shape = [3, 0, -1]>(x)", "", 1}, {{"x", counting({3, 2})}},
               {counting({3, 2, 1})});
  check_values({"y = Tile(x, n, axis)", "float n = {2}, float axis = {0}", 1}, x,
               {floats({4, 3}, {0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5})});
  check_values({"y = Pad<paddings = [0, 1, 0, 0], value = 9.0>(x)", "", 1}, x,
               {floats({2, 4}, {9, 0, 1, 2, 9, 3, 4, 5})});
  check_values({"y = Cast<to = \"INT64\">(x)", "", 1}, x, {counting({2, 3}).cast(ElementType::Int64)});
  check_values({"y = Concat(x, x)", "", 1}, {{"x", counting({2, 1})}}, {floats({2, 2}, {0, 0, 1, 1})});
  for (const char* nodes : {"y = Clip<min = 1.0>(x)", "y = Slice<starts = [1], ends = [9], axes = [1]>(x)",
                            "y, z = Split<axis = 1, split = [1, 2]>(x)", "y, i = TopK<k = 2>(x)",
                            "u = Unsqueeze<axes = [0, 3]>(x) y = Squeeze<axes = [0]>(u)",
                            "y = Pad<pads = [1, 0, 0, 2], mode = \"edge\">(x)"}) {
    check_like_onnx_runtime({nodes, "", 9}, x);
  }
}

TEST_CASE("a value may be used twice, and have many axes") {
  for (const char* nodes :
       {"y = MatMul(x, x)", "t = Transpose(x) y = Sub(x, t)", "h = MatMul(x, w) y = Gemm<transB = 1>(h, w)",
        "y = Einsum<equation = \"ii,ij,kj\">(x, w, x)"}) {
    check_like_onnx_runtime({nodes}, {{"x", counting({2, 2})}, {"w", floats({2, 2}, {1, -2, 3, 5})}});
  }
  const Tensors deep{{"x", counting({2, 1, 3, 1, 1, 1, 1, 1, 1, 2, 2})}, {"v", counting({2})}};
  for (const char* nodes : {"y = Transpose(x)", "y = Add(x, v)", "y = MatMul(x, v)",
                            "y = ArgMax<axis = 2, keepdims = 0>(x)", "y = Concat<axis = 10>(x, x)"}) {
    check_like_onnx_runtime({nodes}, deep);
  }
}

TEST_CASE("omitted inputs and several outputs") {
  const Tensors x{{"x", counting({5})}};
  check_values({"y = Clip(x, \"\", high)", "float high = {2}"}, x, {floats({5}, {0, 1, 2, 2, 2})});
  check_values({"a, b, c = Split<num_outputs = 3>(x)", "", 23, "a, b, c"}, x,
               {floats({2}, {0, 1}), floats({2}, {2, 3}), floats({1}, {4})});
}

TEST_CASE("slices and pads past the ends") {
  const Tensors x{{"x", counting({2, 4})}};
  for (const char* bounds :
       {"int64[1] s = {-1}, int64[1] e = {-9223372036854775807}, int64[1] t = {-1}",
        "int64[1] s = {9}, int64[1] e = {0}, int64[1] t = {-2}",
        "int64[1] s = {1}, int64[1] e = {9223372036854775807}, int64[1] t = {9223372036854775807}"}) {
    check_like_onnx_runtime(
        {"m = Concat<axis = 0>(e) y = Slice(x, s, m, a, t)", text("{}, int64[1] a = {{1}}", bounds)}, x);
  }
  check_like_onnx_runtime({"y = Pad(x, p)", "int64[4] p = {1, -1, -1, 2}"}, x);
  const Tensors row{{"x", counting({3})}};
  check_values({"y = Pad<mode = \"reflect\">(x, p)", "int64[2] p = {5, 3}"}, row,
               {floats({11}, {1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1})});
  check_values({"y = Pad<mode = \"wrap\">(x, p)", "int64[2] p = {4, 1}"}, row,
               {floats({8}, {2, 0, 1, 2, 0, 1, 2, 0})});
}

TEST_CASE("scatters with repeated and partial indices") {
  const Tensors operands{{"x", counting({3, 3})},
                         {"i", int64s({2, 3}, {0, 0, -1, 1, -2, 1})},
                         {"u", floats({2, 3}, {-5, 6, 7, 8, -9, 2})}};
  for (const char* mode : {"none", "add", "mul", "max", "min"}) {
    check_like_onnx_runtime({text("y = ScatterElements<axis = 1, reduction = \"{}\">(x, i, u)", mode)},
                            operands);
  }
}

TEST_CASE("tensors with no cells fold away") {
  const Tensors x{{"x", counting({2, 3})}};
  const std::string fixed = "int64[1] zero = {0}, int64[1] one = {1}";
  for (const char* nodes : {"y = Concat<axis = 1>(e, x)", "s = ReduceSum(e, one) y = Add(x, s)",
                            "t = Transpose(e) y = MatMul(e, t)", "r = Exp(e) y = Shape(r)"}) {
    check_like_onnx_runtime({text("e = Slice(x, zero, zero, one) {}", nodes), fixed}, x);
  }
}

TEST_CASE("If on a run-time condition is an if") {
  const Nodes branch{
      "y = If(c) <then_branch = t () => (a) { a = Exp(x) }, else_branch = e () => (b) { b = Neg(x) }>"};
  for (const double condition : {0, 1})
    check_like_onnx_runtime(branch, {{"x", counting({3})}, {"c", typed(ElementType::Bool, {condition})}});
  const Tensors operands{{"x", counting({3})}, {"c", typed(ElementType::Bool, {1})}};
  CHECK_THAT(profile_text(branch.model(operands)), ContainsSubstring("if("));
  CHECK_THAT(refusal(Nodes{"y = If(c) <then_branch = t () => (a) { a = Exp(x) }, else_branch = e () => (b) { "
                           "b = ReduceSum(x) }>"}
                         .model(operands)),
             ContainsSubstring("output 'y' has a length that depends on the data"));
  CHECK_THAT(refusal(Nodes{"y = If(c) <then_branch = t () => (a) { a = Exp(x) }, else_branch = e () => (b) { "
                           "b = ReduceSum <keepdims = 0> (x) }>"}
                         .model(operands)),
             ContainsSubstring("between the shapes [3] and []"));
}

TEST_CASE("loops unroll") {
  const Tensors x{{"x", floats({2}, {1, 2})}};
  const std::string fixed = "int64 n = {5}, bool go = {1}, float limit = {10}, int64 two = {2}";
  check_values({"y = Loop(n, go, x) <body = b (i, c, v) => (d, w) { w = Add(v, v) s = ReduceSum<keepdims = "
                "0>(w) d = Less(s, limit) }>",
                fixed},
               x, {floats({2}, {4, 8})});
  check_values({"y, z = Loop(\"\", go, x) <body = b (i, c, v) => (d, w, s) { w = Add(v, x) s = Identity(v) d "
                "= Less(i, two) }>",
                fixed, 23, "y, z"},
               x, {floats({2}, {4, 8}), floats({3, 2}, {1, 2, 2, 4, 3, 6})});
  CHECK_THAT(refusal(Nodes{"y = Loop(\"\", go, x) <body = b (i, c, v) => (d, w) { w = Add(v, v) s = "
                           "ReduceSum(w) d = Less(s, limit) }>",
                           fixed}
                         .model(x)),
             ContainsSubstring("known at compile time"));
  check_values({"y, z = Scan(x, m) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], "
                "scan_output_axes = [-1], "
                "body = b (s, r) => (t, o) { t = Add(s, r) o = Identity(t) }>",
                "", 23, "y, z"},
               {{"x", floats({2}, {1, 2})}, {"m", counting({2, 3})}},
               {floats({2}, {4, 14}), floats({2, 3}, {3, 4, 4, 7, 11, 14})});
}

TEST_CASE("sequences and optionals inside the graph") {
  const Tensors operands{{"x", counting({3, 2})}, {"i", int64s({}, {-2})}};
  for (const char* nodes :
       {"s = SplitToSequence<keepdims = 0>(x) y = SequenceAt(s, i)",
        "s = SplitToSequence(x, two) t = SequenceInsert(s, x, zero) u = SequenceErase(t) y = "
        "ConcatFromSequence<axis = 0>(u)",
        "s = SequenceConstruct(x, x) t = SequenceMap<body = b (float[3,2] v) => (float[3,2] w) { w = Neg(v) "
        "}>(s) y = ConcatFromSequence<axis = 1, new_axis = 1>(t)",
        "s = SequenceEmpty() t = SequenceInsert(s, x) y = SequenceLength(t)",
        "o = Optional(x) y = OptionalGetElement(o)"}) {
    check_like_onnx_runtime({nodes, "int64 zero = {0}, int64 two = {2}"}, operands);
  }
  CHECK_THAT(refusal(Nodes{"y = SequenceConstruct(x)"}.model(operands)), ContainsSubstring("not a tensor"));
}

TEST_CASE("an output whose shape depends on data compiles only from constants") {
  const Tensors x{{"x", floats({2, 2}, {0, 3, 4, 0})}};
  const Nodes non_zero{"y = NonZero(x)"};
  check_outputs(non_zero.model(x, x), {}, {int64s({2, 2}, {0, 1, 1, 0})});
  CHECK_THAT(refusal(non_zero.model(x)), ContainsSubstring("depends on the data"));
}

}  // namespace
}  // namespace onnx2expr::testing
