#include <array>
#include <random>

#include "onnx2expr/onnx2expr.hpp"
#include "ops/operands.hpp"
#include "support/files.hpp"

namespace onnx2expr::testing {
namespace {

using enum ElementType;
using Cells = std::vector<std::int64_t>;
__extension__ using Int128 = __int128;

constexpr std::int64_t kLargestId = std::int64_t{1} << 53;

Tensor ids(const Cells& cells) { return int64s({std::ssize(cells)}, cells); }

const Tensors& large_ids() {
  static const Tensors kIds{
      {"a", ids({0, 7, -7, 3500000001, kLargestId, -kLargestId, kLargestId - 1, 1234567890123457,
                 -987654321098765})},
      {"b", ids({3, -2, 5, 3500000003, kLargestId, kLargestId - 3, kLargestId, -77, 5555555555555555})}};
  return kIds;
}

constexpr const char* kNumbers =
    "int64 k = {2654435761}, int64 gold = {-7046029254386353131}, int64 n = {97}, int64 one = {1}, int64 "
    "zero = {0}, "
    "int64 prime = {2305843009213693951}, int64 day = {86400}, int64[1] axes = {0}, int64[2] rows = {3, 3}, "
    "int64 low = {1023}, uint64 far = {33}, int64 five = {5}";

TEST_CASE("hashes of ids have every bit of ONNX Runtime's") {
  for (const char* nodes :
       {"h = Mul(a, k) y = Mod(h, n)", "p = Mul(a, gold) h = Add(p, b) r = Mod(h, prime) y = Mod(r, n)",
        "p = Mul(a, n) h = Add(p, b) y = Mod(h, day)", "h = Mul(a, b) m = Abs(h) y = Mod(m, n)",
        "h = Mul(a, k) y = Cast<to = 6>(h)", "h = Mul(a, k) y = BitwiseAnd(h, low)",
        "h = Mul(a, k) y = Less(h, zero)", "h = Mul(a, k) y = Cast<to = 1>(h)",
        "h = Add(a, one) y = Equal(h, b)", "h = Sub(a, b) y = Div(h, day)",
        "h = Mul(a, gold) q = Div(h, b) y = Mod(q, n)",
        "h = Mul(a, gold) r = Reshape(h, rows) t = Transpose(r) y = Mod(t, n)",
        "h = Mul(a, k) s = CumSum(h, zero) y = Mod(s, n)", "h = MatMul(a, b) y = Mod(h, n)",
        "h = Einsum<equation = \"i,j,i->j\">(a, b, b) y = Mod(h, n)",
        "h = Add(a, b) y = ArgMax<select_last_index = 1>(h)",
        "p = Mul(a, k) q = Add(p, one) d = Sub(q, p) y = Cast<to = 1>(d)",
        "u = Cast<to = 13>(a) s = BitShift<direction = \"RIGHT\">(u, far) x = BitwiseXor(u, s) "
        "i = Cast<to = 7>(x) h = Mul(i, gold) y = Mod(h, n)"}) {
    check_like_onnx_runtime({nodes, kNumbers}, large_ids());
  }
  check_like_onnx_runtime({"i = Cast<to = 7>(a) h = Mul(i, k) y = Mod(h, n)", kNumbers},
                          {{"a", typed(Int32, {0x1p31 - 1, -0x1p31, 1234567891, 9})}});
}

TEST_CASE("sums and products of many integers wrap around exactly") {
  const Tensors large{{"a", typed(Int32, {2000000011, -2000000033, 77})}};
  check_values({"y = MatMul(a, a)"}, large,
               {int64s({}, {static_cast<std::int32_t>((2000000011U * 2000000011U) +
                                                      (2000000033U * 2000000033U) + 5929U)})
                    .cast(Int32)});
  Cells many;
  for (std::int64_t i = 0; i < 300; ++i)
    many.push_back((i % 2 == 0 ? 1 : -1) * (kLargestId - (i * i * 987654321)));
  check_like_onnx_runtime({"h = MatMul(a, a) y = Mod(h, n)", kNumbers}, {{"a", ids(many)}});
  const Tensors three{{"a", ids({kLargestId, 1, -kLargestId + 2})}};
  check_values({"y = ReduceSum(a)"}, three, {ids({3})});
  check_values({"p = ReduceProd(a) y = Mod(p, n)", kNumbers}, three, {ids({(2 * kLargestId) % 97})});
  check_values({"h = Add(a, b) m = ReduceMax(h) y = Mod(m, n)", kNumbers},
               {{"a", ids({kLargestId, kLargestId})}, {"b", ids({0, 1})}}, {ids({(kLargestId + 1) % 97})});
}

TEST_CASE("the largest ids are sorted and shifted exactly") {
  check_like_onnx_runtime({"y, i = TopK(a, two)", "int64[1] two = {2}", 23, "y, i"}, large_ids());
  const Tensors shifts{{"a", ids({-5, kLargestId - 1, -kLargestId, 7, -7})}, {"b", ids({1, 20, 64, -1, -1})}};
  check_values({"y = BitShift<direction = \"RIGHT\">(a, b)", "", 28}, shifts,
               {ids({-3, (kLargestId - 1) >> 20, -1, 0, -1})});
  check_values({"y = BitShift<direction = \"LEFT\">(a, b)", "", 28}, shifts,
               {ids({-10, -(1 << 20), 0, 0, 0})});
}

TEST_CASE("64-bit constants fold exactly") {
  const std::string fixed =
      text("{}, int64[2] c = {{9007199254740993, -1152921504606846983}}, int64[2] d = {{1, 3}}", kNumbers);
  for (const char* nodes :
       {"h = Div(c, d)", "h = Add(c, d)", "h = Mul(c, gold)", "h = Neg(c)", "h = Abs(c)", "h = Max(c, d)",
        "h = BitwiseXor(c, gold)", "h = BitwiseNot(c)", "h = Mod(gold, c)", "h = Concat<axis = 0>(c, d)",
        "h = Gather(c, one)", "e = Sub(c, one) t = Less(e, c) h = Where(t, c, d)"}) {
    check_like_onnx_runtime({text("{} y = Mod(h, n)", nodes), fixed}, {});
  }
  check_values(
      {"h = Pow(k, five) y = Cast<to = 12>(h)", kNumbers}, {},
      {int64s({}, {2654435761U * 2654435761U * 2654435761U * 2654435761U * 2654435761U}).cast(UInt32)});
}

TEST_CASE("exported models with large integers give their stored outputs") {
  for (const auto& [name, input] : {std::pair{"hashed_ids_verified_but_wrong", "ids"},
                                    std::pair{"int64_constant_folded_in_double", "x"}}) {
    const std::string folder = shared_path(text("data/faults/{}", name));
    check_outputs(read_file(folder + "/model.onnx"),
                  {{input, read_tensor(folder + "/test_data_set_0/input_0.pb")}},
                  {read_tensor(folder + "/test_data_set_0/output_0.pb")});
  }
}

TEST_CASE("bits that are gone are not guessed") {
  const auto refused = [](const char* nodes) { return refusal(Nodes{nodes, kNumbers}.model(large_ids())); };
  CHECK_THAT(refused("p = Pow(a, five) [bucket] y = Mod(p, n)"),
             ContainsSubstring("node 'bucket' (Mod)") && ContainsSubstring("Clip or Mod"));
  CHECK_THAT(refused("p = Mul(a, k) s = Shape(a) [best] y, i = TopK(p, s)"),
             ContainsSubstring("node 'best' (TopK)") && ContainsSubstring("Cast them to double"));
}

TEST_CASE("ordinary work on ids needs no digits") {
  for (const char* nodes :
       {"i = Add(a, one) y = Gather(table, i)", "i = Mul(a, b) y = Gather(table, i)",
        "p = Mul(a, day) i = Add(p, b) u = Unsqueeze(i, axes) y = Gather(table, u)", "y = Add(a, one)",
        "s = ReduceSum(a) m = Max(s, one) y = Cast<to = 1>(m)", "p = Mul(a, b) y = Cast<to = 1>(p)",
        "s = ReduceSum(a) y = Greater(s, zero)", "i = Add(a, one) y = Less(i, b)"}) {
    CAPTURE(nodes);
    const std::string model =
        Nodes{nodes, text("{}, float[3] table = {{1, 2, 3}}", kNumbers)}.model(large_ids());
    CHECK_THAT(profile_text(model), !ContainsSubstring("floor") && !ContainsSubstring("%"));
  }
}

/// A random chain of operators on one type, with its results in 128-bit arithmetic.
class RandomProgram {
 public:
  static constexpr int kCells = 6;

  RandomProgram(ElementType type, std::uint64_t seed) : type_(type), random_(seed) {
    for (const char* name : {"a", "b"}) inputs[name] = add_leaf(name, 53);
    for (const char* name : {"c", "d"}) constants[name] = add_leaf(name, 64);
    for (int step = 0; step < 4; ++step) add_step(text("v{}", step));
    // An output is the nearest double, which lacks the low bits.
    const std::string last = wires_.back().name;
    nodes += text("y = Cast<to = 12>({0}) z = Identity({0})", last);
  }

  std::vector<Tensor> expected() const {
    std::vector<double> low;
    std::vector<double> whole;
    for (const Int128 cell : wires_.back().cells) {
      low.push_back(static_cast<std::uint32_t>(cell));
      whole.push_back(static_cast<double>(cell));
    }
    return {typed(UInt32, low), typed(type_, whole)};
  }

  std::string nodes;
  Tensors inputs;
  Tensors constants;

 private:
  struct Wire {
    std::string name;
    std::array<Int128, kCells> cells{};
  };
  struct Operator {
    const char* name;
    Int128 (*compute)(Int128, Int128);
  };

  int width() const { return 8 * static_cast<int>(byte_size(type_)); }

  Int128 wrapped(Int128 number) const {
    const Int128 modulus = Int128{1} << width();
    const Int128 bits = number & (modulus - 1);
    return (type_ == Int64 || type_ == Int32) && bits >= modulus / 2 ? bits - modulus : bits;
  }

  Tensor add_leaf(const std::string& name, int most_bits) {
    Wire wire{name};
    const std::uint64_t bits = random_() % 2 == 0 ? most_bits : 1 + (random_() % most_bits);
    Tensor cells(type_ == UInt64 ? UInt64 : Int64, {kCells});
    for (std::size_t i = 0; i < kCells; ++i) {
      const Int128 size = i == 0 && bits < 64 ? Int128{1} << bits : Int128{random_() >> (64 - bits)};
      wire.cells[i] = wrapped(type_ != UInt64 && random_() % 3 == 0 ? -size : size);
      cells.mutable_cells<std::uint64_t>()[i] = static_cast<std::uint64_t>(wire.cells[i]);
    }
    wires_.push_back(wire);
    return cells.cast(type_);
  }

  void add_step(const std::string& name) {
    static constexpr auto kOperators =
        std::to_array<Operator>({{"Add", [](Int128 a, Int128 b) { return a + b; }},
                                 {"Sub", [](Int128 a, Int128 b) { return a - b; }},
                                 {"Mul", [](Int128 a, Int128 b) { return a * static_cast<std::int64_t>(b); }},
                                 {"Div", [](Int128 a, Int128 b) { return b == 0 ? 0 : a / b; }},
                                 {"Mod<fmod = 1>", [](Int128 a, Int128 b) { return b == 0 ? 0 : a % b; }},
                                 {"Mod", [](Int128 a, Int128 b) { return b == 0 ? 0 : ((a % b) + b) % b; }},
                                 {"Max", [](Int128 a, Int128 b) { return std::max(a, b); }},
                                 {"Min", [](Int128 a, Int128 b) { return std::min(a, b); }},
                                 {"BitwiseAnd", [](Int128 a, Int128 b) { return a & b; }},
                                 {"BitwiseOr", [](Int128 a, Int128 b) { return a | b; }},
                                 {"BitwiseXor", [](Int128 a, Int128 b) { return a ^ b; }}});
    const Operator& op = kOperators[random_() % kOperators.size()];
    const Wire left = wires_.size() == 4 ? wires_[random_() % 4] : wires_.back();
    const Wire right = wires_[random_() % wires_.size()];
    Wire result{name};
    for (std::size_t i = 0; i < kCells; ++i)
      result.cells[i] = wrapped(op.compute(left.cells[i], right.cells[i]));
    nodes += text("{} = {}({}, {}) ", name, op.name, left.name, right.name);
    wires_.push_back(result);
  }

  ElementType type_;
  std::mt19937_64 random_;
  std::vector<Wire> wires_;
};

TEST_CASE("random integer programs agree with 128-bit arithmetic") {
  for (const ElementType type : {Int64, UInt64, Int32, UInt32}) {
    for (std::uint64_t seed = 0; seed < (byte_size(type) == 8 ? 60 : 15); ++seed) {
      const RandomProgram program(type, seed);
      CAPTURE(to_string(type), seed, program.nodes);
      Tensors operands = program.inputs;
      operands.insert(program.constants.begin(), program.constants.end());
      check_outputs(Nodes{program.nodes, "", 23, "y, z"}.model(operands, program.constants), program.inputs,
                    program.expected());
    }
  }
}

}  // namespace
}  // namespace onnx2expr::testing
