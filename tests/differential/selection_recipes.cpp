#include <utility>

#include "differential/recipes.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

/// Nodes that pick rows of a matrix by the data, work on them, and end in a tensor of a fixed size.
class Chain {
 public:
  explicit Chain(Draft& node)
      : node_(node), x_(node.operand({Float, Float, Float, Double, Int32, Int64}, 2, 2)) {
    for (int mask = 0; mask < 2; ++mask)
      node.given(Tensor::from_int64s(Bool, {rows()}, node.list(rows(), 0, 1)));
    for (int bound = 0; bound < 2; ++bound)
      node.given(Tensor::from_int64s(Int64, {1}, node.list(1, -rows() - 1, rows() + 1)));
  }

  /// `source` is one of the ways to pick rows.
  void draw(std::int64_t source) && {
    std::string value = picked(source);
    for (std::int64_t steps = node_.between(0, 3); steps > 0; --steps) value = changed(value);
    value = ended(value);
    node_.nodes(text("{} $y = Identity({})", nodes_, value));
  }

  static constexpr std::int64_t kSources = 8;

 private:
  std::int64_t rows() const { return x_.shape()[0]; }
  std::int64_t columns() const { return x_.shape()[1]; }
  bool is_float() const { return is_floating(x_.element_type()); }

  std::string name() { return text("$v{}_", names_++); }
  template <class... Arguments>
  std::string add(fmt::format_string<Arguments...> call, Arguments&&... arguments) {
    const std::string result = name();
    nodes_ += text("{} = {} ", result, text(call, std::forward<Arguments>(arguments)...));
    return result;
  }
  std::string list(const Integers& cells) { return add("Constant <value_ints = {}> ()", to_string(cells)); }
  std::string number(std::int64_t cell) { return add("Constant <value_int = {}> ()", cell); }
  const char* mask() { return node_.one_of({"$1", "$2"}); }
  std::string length(const std::string& x) { return add("Gather({}, {})", add("Shape({})", x), number(0)); }
  std::string positions(const std::string& condition) {
    return add("Transpose({})", add("NonZero({})", condition));
  }
  std::string is_positive(const std::string& x) {
    const std::string first = add("Gather <axis = 1> ({}, {})", x, number(0));
    return add("Greater({}, {})", first, add("CastLike({}, $0)", number(0)));
  }
  std::string sliced(const std::string& x) {
    const std::string start = node_.chance(60) ? "$3" : list({node_.between(-2, 1)});
    const std::string end = node_.chance(60) ? "$4" : list({node_.one_of<std::int64_t>({-1, 3, INT64_MAX})});
    return add("Slice({}, {}, {}, {}, {})", x, start, end, list({0}),
               list({node_.one_of({1, 1, 1, 2, -1, -2})}));
  }
  std::string distinct(const std::string& x) {
    const std::vector<std::string> outputs{name(), name(), name(), name()};
    nodes_ += text("{}, {}, {}, {} = Unique <axis = 0, sorted = {}> ({}) ", outputs[0], outputs[1],
                   outputs[2], outputs[3], node_.between(0, 1), x);
    const std::int64_t used = node_.between(0, 3);
    if (used == 0) return outputs[0];
    if (used == 3) return add("Mul({}, {})", outputs[0], as_column(outputs[3]));
    return add("Add({}, {})", used == 1 ? outputs[0] : x, as_column(outputs[used]));
  }
  std::string as_column(const std::string& integers) {
    return add("CastLike({}, $0)", add("Unsqueeze({}, {})", integers, list({1})));
  }
  std::string bounded() { return add("Clip({}, {}, {})", add("Squeeze($3)"), number(0), number(rows())); }

  std::string picked(std::int64_t source) {
    switch (source) {
      case 0: return add("Compress <axis = 0> ($0, {})", mask());
      case 1: return add("GatherND($0, {})", positions(mask()));
      case 2: return distinct(add("Gather($0, {})", list(node_.list(rows() + 1, 0, rows() - 1))));
      case 3: return sliced("$0");
      case 4:
        return add("Gather($0, {})",
                   add("Range({}, {}, {})", number(0), bounded(), number(node_.between(1, 2))));
      case 5:
        return add(
            "If({0}) <then_branch = a () => ({2}a) {{ {2}a = Identity({1}) }}, "
            "else_branch = b () => ({2}b) {{ {2}b = Concat <axis = 0> ($0, $0) }}>",
            add("Less($3, $4)"), picked(node_.between(0, 4)), name());
      case 6:
        return add(
            "Loop({0}, \"\") <body = turn (int64 {1}i, bool {1}c) => ({1}d, {1}r) {{ "
            "{1}d = Identity({1}c) {1}r = Gather($0, {1}i) }}>",
            bounded(), name());
      default:
        return add("Expand({}, {})", add("Gather($0, {})", number(0)),
                   add("Concat <axis = 0> ({}, {})", add("ReduceSum({})", add("Cast <to = 7> ({})", mask())),
                       list({columns()})));
    }
  }

  std::string changed(const std::string& x) {
    const auto other = [&] { return picked(node_.between(0, kSources - 1)); };
    switch (node_.between(0, 11)) {
      case 0: return add("Sub({}, {})", x, add("CastLike({}, $0)", length(x)));
      case 1: return add("Concat <axis = 0> ({}, {})", x, node_.chance(50) ? "$0" : other());
      case 2: return sliced(x);
      case 3: return add("Compress <axis = 0> ({}, {})", x, node_.chance(70) ? is_positive(x) : mask());
      case 4: return add("GatherND({}, {})", x, positions(is_positive(x)));
      case 5: return distinct(x);
      case 6: return add("CumSum <reverse = {}> ({}, {})", node_.between(0, 1), x, number(0));
      case 7:
        return add("Reshape({}, {})", add("Reshape({}, {})", add("Transpose({})", x), list({-1})),
                   node_.chance(50) ? list({-1, columns()}) : add("Shape({})", x));
      case 8: return add("Add({}, {})", x, other());
      case 9: return add("Max({}, {})", x, add("ReduceSum({}, {})", x, list({node_.between(0, 1)})));
      case 10:
        return add("ScatterND({}, {}, {})", x, add("Unsqueeze($3, {})", list({1})),
                   add("Gather($0, {})", list({0})));
      default: return add("Abs({})", x);
    }
  }

  std::string ended(const std::string& x) {
    switch (node_.between(0, 9)) {
      case 0: return add("{}({}, {})", node_.one_of({"ReduceSum", "ReduceMax", "ReduceMin"}), x, list({0}));
      case 1: return is_float() ? add("ReduceMean({})", x) : add("Shape({})", x);
      case 2: return add("ArgMax <select_last_index = {}> ({})", node_.between(0, 1), x);
      case 3: {
        // Sums of 64-bit inputs may be past 2^53, which TopK refuses.
        if (x_.element_type() == Int64) return add("ArgMin({})", x);
        const std::vector<std::string> best{name(), name()};
        nodes_ += text("{}, {} = TopK <axis = 0, largest = {}> ({}, {}) ", best[0], best[1],
                       node_.between(0, 1), x, list({node_.between(1, 2)}));
        return node_.one_of(best);
      }
      case 4: return add("Gather({}, {})", x, node_.chance(50) ? "$4" : list({0, -1}));
      case 5: return add("MatMul({}, {})", add("Transpose({})", x), x);
      case 6:
        return add("ScatterND <reduction = \"{}\"> ($0, {}, {})", node_.one_of({"none", "add", "max"}),
                   positions(mask()), x);
      case 7:
        if (is_float()) return add("ReduceMax({})", add("Softmax <axis = 0> ({})", x));
        [[fallthrough]];
      default: {
        const std::string weights = as_column(add("Range({}, {}, {})", number(0), length(x), number(1)));
        return add("ReduceSum({}, {})", add("Mul({}, {})", x, weights), list({0}));
      }
    }
  }

  Draft& node_;
  Tensor x_;
  std::string nodes_;
  int names_ = 0;
};

template <std::int64_t kSource>
void chain_from(Draft& node) {
  Chain(node).draw(kSource);
}

/// The one output of Unique whose length is fixed.
void distinct_numbers(Draft& node) {
  const Tensor x = node.operand({Float, Double, Int64, Int8}, 1, 2);
  const std::string axis = node.chance(50) ? text(", axis = {}", node.between(-x.rank(), x.rank() - 1)) : "";
  node.nodes(text("$distinct, $firsts, $y = Unique <sorted = {}{}> ($0)", node.between(0, 1), axis));
}

void distances(Draft& node) {
  const Tensor a = node.operand({Float, Double}, 2, 2);
  // ONNX Runtime subtracts products, which leaves little of a small distance.
  node.ranged(a.element_type(), {node.between(1, 5), a.shape()[1]}, 20, 30);
  node.word("metric", {"euclidean", "sqeuclidean"});
}

}  // namespace

void add_selection_recipes(Recipes& recipes) {
  constexpr int kTraits = kJumps | kExact;
  constexpr int kSince = 18;
  recipes.add("compressed_rows", kTraits, chain_from<0>, kSince);
  recipes.add("nonzero_rows", kTraits, chain_from<1>, kSince);
  recipes.add("unique_rows", kTraits, chain_from<2>, kSince);
  recipes.add("sliced_rows", kTraits, chain_from<3>, kSince);
  recipes.add(
      "any_rows", kTraits, [](Draft& node) { Chain(node).draw(node.between(4, Chain::kSources - 1)); },
      kSince);
  recipes.add("Unique", kTraits, distinct_numbers, 11);
  recipes.add("com.microsoft.CDist", kSmooth, distances);
}

}  // namespace onnx2expr::testing
