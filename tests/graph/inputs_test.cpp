#include "graph/lowering.hpp"

namespace onnx2expr::testing {
namespace {

using Strings = std::vector<std::string>;

Shape first_shape(std::string_view source, const ModelOptions& options = {}) {
  return lowered(source, options).program.inputs.at(0).shape;
}

ModelOptions bound_to(const std::string& type) { return {.inputs = {{"x", {"attribute(v)", type}}}}; }

TEST_CASE("open sizes come from the options") {
  constexpr std::string_view kModel = "g (float[batch,n] x, float[n] w) => (y) { y = Mul(x, w) }";
  CHECK(first_shape(kModel, {.dims = {{"n", 3}}}) == Shape{1, 3});
  CHECK(first_shape(kModel, {.shapes = {{"x", {2, 5}}}}) == Shape{2, 5});
  CHECK(first_shape(kModel, bound_to("tensor<float>(k[7])")) == Shape{1, 7});
  CHECK(first_shape(kModel, {.pins = {{"w", floats({4}, {1, 2, 3, 4})}}}) == Shape{1, 4});
  CHECK(first_shape(kModel, {.features = {{"x", {"bm25(a)", "bm25(b)"}}}}) == Shape{1, 2});
  CHECK_THAT(refused(kModel), ContainsSubstring("--dim 'n=N'") && !ContainsSubstring("--dim 'batch"));
  CHECK_THAT(refused(kModel, {.dims = {{"m", 3}}}), ContainsSubstring("'batch', 'n'"));
  CHECK_THAT(refused(kModel, {.dims = {{"n", 3}}, .shapes = {{"x", {1, 4}}}}),
             ContainsSubstring("its shape is [batch,3]"));
  CHECK_THAT(refused(kModel, {.shapes = {{"z", {1}}}}), ContainsSubstring("'x', 'w'"));
}

TEST_CASE("a leading dimension defaults to 1 only if no cells mix along it") {
  const auto model = [](std::string_view nodes) {
    return text(
        "g (float[n,4] x) => (y) <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64 a = {{0}}, int64[2] "
        "rows = {{-1, 2}}, int64[2] row = {{1, -1}}> {{ {} }}",
        nodes);
  };
  for (const char* batch : {"y = Softmax(x)", "y = ReduceSum(x, one)", "t = Transpose(x) y = Exp(t)",
                            "r = Reshape(x, rows) y = Softmax(r)", "l = Log(x) y = ReduceMax(l, one)"}) {
    CAPTURE(batch);
    CHECK(first_shape(model(batch)) == Shape{1, 4});
  }
  for (const char* mixing :
       {"y = Softmax<axis = 0>(x)", "y = ReduceMean(x, zero)", "y = ReduceMax(x)",
        "t = Transpose(x) y = MatMul(x, t)", "y = CumSum(x, a)", "m = ReduceMean(x, zero) y = Sub(x, m)",
        "y = Gather(x, a)", "r = Reshape(x, row) y = Softmax(r)", "y = Trilu(x)",
        "m = ReduceMin(x) y = Sub(x, m)"}) {
    CAPTURE(mixing);
    CHECK_THAT(refused(model(mixing)),
               ContainsSubstring("no batch axis") && ContainsSubstring("--dim 'n=N'"));
    CHECK(first_shape(model(mixing), {.dims = {{"n", 3}}}) == Shape{3, 4});
  }
}

TEST_CASE("BatchNormalization in training mode mixes the rows") {
  CHECK_THAT(refused(R"(g (float[n,2,3] x) => (y) <float[2] w = {1, 2}> {
      y = BatchNormalization<training_mode = 1>(x, w, w, w, w) })"),
             ContainsSubstring("no batch axis"));
}

TEST_CASE("a pin takes the input's type and shape") {
  constexpr std::string_view kModel = "g (float[2,3] x, int64[2] s) => (y) { y = Reshape(x, s) }";
  const ir::Program program = lowered(kModel, {.pins = {{"s", floats({2}, {3, 2})}}}).program;
  CHECK(program.inputs.size() == 1);
  CHECK(program.outputs[0].shape == Shape{3, 2});
  CHECK_THAT(refused(kModel, {.pins = {{"s", floats({2}, {1.5, 4})}}}), ContainsSubstring("cannot hold"));
  CHECK_THAT(refused(kModel, {.pins = {{"s", floats({3}, {1, 2, 3})}}}), ContainsSubstring("needs 2"));
  check_outputs(model_from_text("g (float[3] x, float[3] m) => (y) { y = Mul(x, m) }"),
                {{"x", floats({3}, {1, 2, 3})}}, {floats({3}, {2, 4, 6})},
                {.pins = {{"m", floats({1}, {2})}}});
}

TEST_CASE("default bindings are distinct legal attributes, and scalars for one cell") {
  const ir::Program program =
      lowered(
          R"(g (float[2] "a/b:0", float[2] a_b_0, float[2] A_B_0, float[2] "0", float[2] "if", float[1,1] age, int64[2] ids, string[2] s) => (y) {
      y = Sum("a/b:0", a_b_0, A_B_0, "0", "if", age) })")
          .program;
  Strings features;
  for (const ir::Input& input : program.inputs) {
    for (const ir::Expr feature : input.features)
      features.push_back(feature.name() + " " + to_string(feature.type()));
  }
  CHECK(features ==
        Strings{"attribute(a_b_0) tensor<float>(d0[2])", "attribute(a_b_0_2) tensor<float>(d0[2])",
                "attribute(A_B_0_3) tensor<float>(d0[2])", "attribute(input_0) tensor<float>(d0[2])",
                "attribute(if_) tensor<float>(d0[2])", "attribute(age) double",
                "attribute(ids) tensor(d0[2])", "attribute(s_0) double", "attribute(s_1) double"});
}

TEST_CASE("the user's own tensor type feeds an input") {
  constexpr std::string_view kModel = "g (float[1,2,3] x) => (y) { y = Neg(x) }";
  for (const char* type : {"tensor<bfloat16>(a[2],b[3])", "tensor(x[6])", "tensor<float>(p[2],q[1],r[3])"}) {
    check_outputs(model_from_text(kModel), {{"x", floats({1, 2, 3}, {1, 2, 3, 4, 5, 6})}},
                  {floats({1, 2, 3}, {-1, -2, -3, -4, -5, -6})}, bound_to(type));
  }
  CHECK_THAT(refused(kModel, bound_to("tensor<float>(b[2],a[3])")), ContainsSubstring("sorted by name"));
  CHECK_THAT(refused(kModel, bound_to("tensor<float>(k{})")),
             ContainsSubstring("input 'x'") && ContainsSubstring("[1,2,3]"));
  CHECK_THAT(refused(kModel, bound_to("tensor<int8>(x[6])")), ContainsSubstring("fractions"));
  CHECK_THAT(refused(kModel, {.features = {{"x", {"bm25(a)"}}}}), ContainsSubstring("needs 6"));
}

std::string integer_model(std::string_view nodes) {
  return text(
      R"(g (int64[2] x) => (y) <float[5] table = {{1, 2, 3, 4, 5}}, int64[2] offsets = {{0, 2}}, int64 zero = {{0}}, int64[1] axes = {{0}},
                 int64 big = {{16777217}}, int64 five = {{5}}, float unit = {{1}}> {{ {} }})",
      nodes);
}

TEST_CASE("narrow cells for integers need the model's own proof") {
  const ModelOptions in_floats = bound_to("tensor<float>(k[2])");
  for (const char* safe :
       {"y = Gather(table, x)", "i = Add(x, offsets) y = Gather(table, i)", "y = Cast<to = 1>(x)",
        "y = Equal(x, zero)",
        "u = Unsqueeze(x, axes) g = Gather(table, u) e = Equal(x, big) y = Where(e, unit, g)"}) {
    CAPTURE(safe);
    CHECK(lowered(integer_model(safe), in_floats).notes.empty());
  }
  for (const char* unsafe :
       {"y = Equal(x, big)", "i = Mod(x, five) y = Gather(table, i)", "y = Identity(x)",
        "i = Gather(x, zero) g = Gather(table, i) e = Equal(x, big) y = Where(e, unit, g)"}) {
    CAPTURE(unsafe);
    CHECK_THAT(refused(integer_model(unsafe), in_floats),
               ContainsSubstring("change integers above 16777216"));
  }
  CHECK_THAT(refused(integer_model("y = Cast<to = 1>(x)"), bound_to("tensor<bfloat16>(k[2])")),
             ContainsSubstring("above 256"));
}

TEST_CASE("a proof for some cells does not cover the others") {
  CHECK_THAT(
      refused(
          R"(g (int64[4] x) => (y, z) <float[2] table = {1, 2}, int64[1] zero = {0}, int64[1] two = {2}, int64[1] three = {3}> {
      i = Slice(x, zero, two) y = Gather(table, i) z = Slice(x, zero, three) })",
          bound_to("tensor<float>(k[4])")),
      ContainsSubstring("change integers"));
}

TEST_CASE("valid values are worked back from gathers and masks") {
  const auto valid = [](std::string_view nodes) {
    const ir::Interval interval =
        lowered(integer_model(nodes)).program.inputs[0].valid.value_or(ir::Interval{-1, -1});
    return std::vector{interval.low, interval.high};
  };
  CHECK(valid("y = Gather(table, x)") == std::vector<double>{0, 4});
  CHECK(valid("i = Add(x, offsets) y = Gather(table, i)") == std::vector<double>{0, 2});
  CHECK(valid("i = Cast<to = 6>(x) u = Unsqueeze(i, axes) y = Gather(table, u)") ==
        std::vector<double>{0, 4});
  CHECK(valid("y = Cast<to = 9>(x)") == std::vector<double>{0, 1});
  CHECK(valid("m = Cast<to = 1>(x) y = Sub(unit, m)") == std::vector<double>{0, 1});
  CHECK(valid("y = Neg(x)") == std::vector<double>{-1, -1});
}

TEST_CASE("ids that reach an index by arithmetic get values that keep it in range") {
  const auto valid = [](std::string_view nodes, std::string_view second = "b") {
    const graph::Lowered result = lowered(
        text("g (int64[2] a, int64[2] {}) => (y) <float[8] table = {{1, 2, 3, 4, 5, 6, 7, 8}}, int64 two = "
             "{{2}}, int64 "
             "eight = {{8}}, int64 zero = {{0}}, int64 k = {{2654435761}}> {{ {} y = Gather(table, i) }}",
             second, nodes));
    CHECK(result.notes.empty());
    std::vector<double> ends;
    for (const ir::Input& input : result.program.inputs) {
      if (input.valid) ends.append_range(std::vector{input.valid->low, input.valid->high});
    }
    return ends;
  };
  using Ends = std::vector<double>;
  CHECK(valid("i = Mul(a, b)") == Ends{0, 7, 0, 1});
  CHECK(valid("i = Mul(the_mask, a)", "the_mask") == Ends{0, 7, 0, 1});
  CHECK(valid("i = Add(a, two)") == Ends{-2, 5});
  CHECK(valid("i = Sub(eight, a)") == Ends{1, 8});
  CHECK(valid("i = Sub(a, b)") == Ends{3, 7, 0, 3});
  CHECK(valid("p = Mul(a, two) i = Add(p, b)") == Ends{0, 1, 0, 3});
  CHECK(valid("i = Mod<fmod = 1>(a, eight)") == Ends{0, 0x1p53});
  // A hash takes any id, and a test for padding does not make it a mask.
  CHECK(valid("h = Mul(a, k) m = Mod(h, eight) e = Equal(a, zero) i = Where(e, zero, m)").empty());
}

TEST_CASE("a pin keeps all 64 bits, or is refused") {
  constexpr std::string_view kModel = "g (int64[1] x, int64[1] n) => (y) { y = Mod(x, n) }";
  check_outputs(model_from_text(kModel), {{"n", int64s({1}, {10})}}, {int64s({1}, {3})},
                {.pins = {{"x", int64s({1}, {9007199254740993})}}});
  CHECK_THAT(refused(kModel, {.pins = {{"x", Tensor::from_doubles(ElementType::Double, {1}, {1e18})}}}),
             ContainsSubstring("lost its low bits"));
  CHECK_THAT(refused(kModel, {.pins = {{"x", Tensor::from_doubles(ElementType::UInt64, {1}, {0x1p63})}}}),
             ContainsSubstring("cannot hold"));
}

TEST_CASE("a message about many inputs or nodes lists a few") {
  std::string inputs = "float[2,n] x";
  std::string nodes;
  std::string outputs = "y";
  for (int i = 0; i < 500; ++i) {
    inputs += text(", float[2,n] x{}", i);
    nodes += text("[draw{0}] y{0} = Bernoulli(x) ", i);
    outputs += text(", y{}", i);
  }
  const std::string model = text("g ({}) => ({}) {{ y = Neg(x) {} }}", inputs, outputs, nodes);
  const std::vector<std::string> notes = lowered(model, {.dims = {{"n", 1}}, .score = "y:0"}).notes;
  REQUIRE(notes.size() == 1);
  for (const std::string& message : {refused(model), refused(model, {.dims = {{"n", 1}}}), notes[0]}) {
    CHECK(message.size() < 6000);
    CHECK_THAT(message, ContainsSubstring("and 48"));
  }
}

TEST_CASE("outputs have the types that onnx() gives") {
  const auto type_of = [](int element_type) {
    return to_string(lowered(text("g (bool[1,2] x) => (y) {{ y = Cast<to = {}>(x) }}", element_type))
                         .program.outputs[0]
                         .value.type());
  };
  for (const int narrow : {1, 2, 4, 5, 10}) CHECK(type_of(narrow) == "tensor<float>(d0[1],d1[2])");
  for (const int wide : {6, 7, 11, 12, 13}) CHECK(type_of(wide) == "tensor(d0[1],d1[2])");
  CHECK(type_of(3) == "tensor<int8>(d0[1],d1[2])");
  CHECK(type_of(16) == "tensor<bfloat16>(d0[1],d1[2])");
}

TEST_CASE("the score is a named cell, or the only one") {
  const auto cell = [](std::string_view source, const std::string& score) {
    const graph::ScoreCell chosen =
        lowered(source, {.score = score}).score_cell.value_or(graph::ScoreCell{9, 9});
    return Shape{static_cast<std::int64_t>(chosen.output), chosen.offset};
  };
  constexpr std::string_view kOutputs =
      R"(g (float[1,3] v) => (x, "x:0", "x:1") { x = Neg(v) "x:0" = ReduceSum(v) "x:1" = Exp(v) })";
  CHECK(cell(kOutputs, "x:0") == Shape{1, 0});
  CHECK(cell(kOutputs, "x:2") == Shape{0, 2});
  CHECK(cell(kOutputs, "x:1:2") == Shape{2, 2});
  CHECK(lowered(kOutputs).score_choices.size() == 7);
  CHECK_THAT(refused(kOutputs, {.score = "logit"}), ContainsSubstring("'x', 'x:0', 'x:1'"));
  for (const char* wrong : {"x", "x:3", "x:-1", "x:", "x=spam"})
    CHECK_THAT(refused(kOutputs, {.score = wrong}), ContainsSubstring("'x:2'"));
  CHECK(cell("g (float[1,3] v) => (y) { y = ReduceSum(v) }", "") == Shape{0, 0});

  constexpr std::string_view kClassifier = R"(g (float[1,1] v) => (label, classes) {
      label, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, -1.0], intercepts = [0.0, 0.0], classlabels_strings = ["ham", "spam"]>(v)
      classes = ai.onnx.ml.ZipMap<classlabels_strings = ["ham", "spam"]>(scores) })";
  CHECK(cell(kClassifier, "") == Shape{1, 1});
  CHECK(cell(kClassifier, "classes=ham") == Shape{1, 0});
  CHECK_THAT(refused(kClassifier, {.score = "label"}), ContainsSubstring("classes=spam"));
}

TEST_CASE("with a score, an output that cannot be expressed is left out") {
  constexpr std::string_view kModel = "g (float[1] x) => (sample, y) { sample = Bernoulli(x) y = Neg(x) }";
  const graph::Lowered result = lowered(kModel, {.score = "y"});
  CHECK(result.program.outputs.size() == 1);
  CHECK_THAT(result.notes.at(0), ContainsSubstring("output 'sample' is left out"));
  CHECK_THAT(refused(kModel), ContainsSubstring("Bernoulli"));
}

TEST_CASE("a mistyped name gets a suggestion") {
  constexpr std::string_view kModel =
      "g (float[1,tokens] query) => (logits) { hidden = Neg(query) logits = Abs(hidden) }";
  const auto suggests = [](std::string_view name) {
    return ContainsSubstring(text("did you mean '{}'", name));
  };
  const std::map<std::string, std::int64_t> dims{{"tokens", 2}};
  CHECK_THAT(refused(kModel, {.dims = {{"tokns", 2}}}), suggests("tokens"));
  CHECK_THAT(refused(kModel, {.shapes = {{"qeury", {1, 2}}}}), suggests("query"));
  CHECK_THAT(refused(kModel, {.dims = dims, .score = "logit:1"}), suggests("logits"));
  CHECK_THAT(refused(kModel, {.dims = dims, .match_features = {"hiden"}}), suggests("hidden"));
}

TEST_CASE("a match feature is a value or a node") {
  constexpr std::string_view kModel = "g (float[2] x) => (y) { [side] s = Exp(x) h = Neg(x) y = Abs(h) }";
  const ir::Program program = lowered(kModel, {.match_features = {"h", "side"}}).program;
  REQUIRE(program.match_features.size() == 2);
  CHECK(program.match_features[0].value.is(ir::UnaryOp::Neg));
  CHECK(program.match_features[1].value.is(ir::UnaryOp::Exp));
  CHECK_THAT(refused(kModel, {.match_features = {"z"}}), ContainsSubstring("no such node or value"));
}

}  // namespace
}  // namespace onnx2expr::testing
