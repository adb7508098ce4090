#include <cmath>

#include "onnx/builder/value.hpp"
#include "ops/operands.hpp"

namespace onnx2expr::testing {
namespace {

using enum ElementType;

Nodes newest(const std::string& nodes, const std::string& fixed = "") { return {nodes, fixed, 29}; }

TEST_CASE("an operator or an attribute exists from its own opset") {
  const Tensors x{{"x", counting({1, 1, 2, 2})}};
  CHECK_THAT(refusal(Nodes{"y = Log1p(x)", "", 28}.model(x)),
             ContainsSubstring("opset 28 does not have this operator"));
  CHECK_THAT(refusal(Nodes{R"(y = SpaceToDepth <blocksize = 2, mode = "CRD"> (x))", "", 27}.model(x)),
             ContainsSubstring("no attribute 'mode'"));
  CHECK_THAT(refusal(Nodes{"y = Gemm(x, w)", "float[2,1] w = {1, 2}", 28}.model(x)),
             ContainsSubstring("rank 2"));
  CHECK_THAT(refusal(newest("y = ReduceLogSum(n)").model({{"n", int64s({1}, {1})}})),
             ContainsSubstring("but is int64"));
  CHECK_THAT(refusal(newest("y = Cast <to = 27> (x)").model(x)),
             ContainsSubstring("no cells for float6e2m3"));
}

TEST_CASE("Log1p and Expm1 are accurate at every size") {
  std::vector<double> cells;
  std::vector<double> logarithms;
  std::vector<double> powers;
  for (int exponent = -60; exponent < 0; ++exponent) {
    for (const double sign : {-1.3, 1.3}) {
      cells.push_back(std::ldexp(sign, exponent));
      logarithms.push_back(std::log1p(cells.back()));
      powers.push_back(std::expm1(cells.back()));
    }
  }
  const Tensors x{{"x", typed(Double, cells)}};
  check_values(newest("y = Log1p(x)"), x, {typed(Double, logarithms)}, {1e-12, 0});
  check_values(newest("y = Expm1(x)"), x, {typed(Double, powers)}, {1e-12, 0});
}

TEST_CASE("Unpack undoes Pack, up to groups of 53 bits") {
  const Tensors x{{"x", typed(UInt8, {6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 0, 5, 3})}};
  for (const char* packing :
       {"bits = 3", "bits = 7", "radix = 7, group_size = 2", "radix = 7, group_size = 18"}) {
    for (const int storage : {2, 12}) {
      check_values(
          newest(text("p = Pack <{0}, output_type = {1}> (x) y = Unpack <{0}> (p, n)", packing, storage),
                 "int64 n = {21}"),
          x, {x.at("x")});
    }
  }
  CHECK_THAT(refusal(newest("y = Pack <radix = 7, group_size = 19> (x)").model(x)),
             ContainsSubstring("53 bits"));
  CHECK_THAT(refusal(newest("y = Pack <radix = 7, bits = 3> (x)").model(x)),
             ContainsSubstring("either bits"));
  CHECK_THAT(refusal(newest("y = Unpack <bits = 8> (x, n)", "int64 n = {20}").model(x)),
             ContainsSubstring("expected 20 words for 20 codes, found 21"));
}

TEST_CASE("DequantizePacked reads signed bytes, and refuses a format that needs a codebook") {
  // The scale is 0.5 as a float16.
  std::vector<double> block{0x00, 0x38};
  std::vector<double> weights;
  for (int code = -16; code < 16; ++code) {
    block.push_back((code + 256) % 256);
    weights.push_back(code * 0.5);
  }
  const Tensors x{{"x", typed(UInt8, block)}};
  const auto model = [&](std::string_view format) {
    return newest(text(R"(y = DequantizePacked <format = "{}", shape = [32]> (x))", format)).model(x, x);
  };
  check_outputs(model("gguf:q8_0"), {}, {typed(Float, weights)});
  CHECK_THAT(refusal(model("gguf:q4_0")), ContainsSubstring("x of shape [18]"));
  CHECK_THAT(refusal(model("gguf:iq2_s")), ContainsSubstring("'gguf:iq2_s' is not supported"));
}

TEST_CASE("ScatterND with no coordinates updates the whole tensor") {
  const Tensors operands{{"x", floats({2}, {1, 2})}, {"u", floats({2, 2}, {2, 4, 6, 9})}};
  check_values(newest(R"(y = ScatterND <reduction = "mean"> (x, i, u))", "int64[2,0] i = {}"), operands,
               {floats({2}, {3, 5})});
}

}  // namespace
}  // namespace onnx2expr::testing
