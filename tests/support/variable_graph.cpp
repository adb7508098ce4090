#include "support/variable_graph.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "support/onnx_text.hpp"
#include "tensor/fail.hpp"
#include "verify/random.hpp"

namespace onnx2expr::testing {
namespace {

using Name = std::string;

constexpr std::int64_t kVocabulary = 23;
constexpr std::int64_t kPositions = 40;

/// A float tensor of shape [1, n, width]; or of [1, width], if it has no axis.
struct Wire {
  Name name;
  std::int64_t width = 0;
  /// The input that has the axis.
  Name axis;
  bool has_order = true;
};

class Drawing {
 public:
  explicit Drawing(std::uint64_t seed) : random_(seed) {}

  VariableGraph run() && {
    const std::int64_t width = some_width();
    pooled_.push_back({"context", width});
    bind("context", text("float[1,{}]", width), pick(2) == 0, text("tensor<float>(x[{}])", width));
    for (std::int64_t source = 0, count = 1 + pick(3); source < count; ++source)
      add_source(text("in{}", source), source > 0 && pick(2) == 0);
    for (std::int64_t step = pick(7); step > 0; --step) {
      const Wire x = one_of(rows_);
      pick(5) == 0 ? pooled_.push_back(pool(x)) : rows_.push_back(transform(x));
    }
    for (std::size_t back = 1; back <= std::min<std::size_t>(rows_.size(), 2); ++back)
      pooled_.push_back(pool(rows_[rows_.size() - back]));
    Wire all = pooled_[0];
    for (const Wire& part : std::span(pooled_).subspan(1))
      all = {node(text("Concat <axis = 1> ({}, {})", all.name, part.name)), all.width + part.width};
    nodes_ += text("  score = Identity ({})\n", linear(all, 1).name);
    graph_.description = text("g ({}) => (score) {{\n{}}}", inputs_, nodes_);
    graph_.model = model_from_text(graph_.description, constants_, 20);
    return std::move(graph_);
  }

 private:
  std::int64_t pick(std::int64_t count) {
    return static_cast<std::int64_t>(random_.whole_between(0, static_cast<double>(count - 1)));
  }
  std::int64_t some_width() { return std::array{2, 4, 6, 16, 32}[pick(5)]; }
  Wire one_of(const std::vector<Wire>& wires) { return wires[pick(std::ssize(wires))]; }

  Name node(const std::string& call) {
    Name name = text("v{}", ++count_);
    nodes_ += text("  {} = {}\n", name, call);
    return name;
  }
  Name constant(const Tensor& value) { return constants_.emplace(text("c{}", ++count_), value).first->first; }
  Name integers(const std::vector<std::int64_t>& values) {
    return constant(int64s({std::ssize(values)}, values));
  }
  Name integer(std::int64_t value) { return constant(int64s({}, {value})); }
  Name number(double value) { return constant(floats({}, {value})); }
  Name weights(const Shape& shape, double scale = 1) {
    std::vector<double> cells(static_cast<std::size_t>(cell_count(shape)));
    std::ranges::generate(cells, [&] { return random_.bell() * scale; });
    return constant(floats(shape, cells));
  }

  void bind(const Name& input, std::string_view declared, bool is_query, const std::string& type) {
    inputs_ += text("{}{} {}", inputs_.empty() ? "" : ", ", declared, input);
    graph_.options.inputs[input] = {text("{}({})", is_query ? "query" : "attribute", input), type};
  }

  void add_source(const Name& input, bool is_query) {
    const std::int64_t width = some_width();
    const auto embedded = [&](const Name& ids) {
      return node(text("Gather ({}, {})", weights({kVocabulary, width}), ids));
    };
    const std::int64_t kind = pick(is_query ? 3 : 7);
    const bool is_set = kind == 6 || (kind > 3 && pick(3) == 0);
    Wire rows{input, width, input, !is_set};
    if (kind < 2) {
      // The mapped dimension's name may sort before or after the other.
      bind(input, text("float[1,n_{},{}]", input, width), is_query,
           text("tensor<{}>({}{{}},x[{}])", pick(4) == 0 ? "bfloat16" : "float", kind == 0 ? "t" : "z",
                width));
    } else if (kind < 4) {
      bind(input, text("float[1,n_{}]", input), is_query, "tensor<float>(t{})");
      rows = linear({unsqueezed(input, 2), 1, input}, width);
    } else if (kind == 5) {
      bind(input, text("string[1,n_{}]", input), false, is_set ? "weightedset" : "array");
      rows.name = embedded(node(text(
          R"(ai.onnx.ml.LabelEncoder <keys_strings = ["a", "b c", "7", "é"], values_int64s = [3, 1, 22, 3], default_int64 = 5> ({}))",
          input)));
    } else {
      bind(input, text("int64[1,n_{}]", input), false, is_set ? "weightedset" : "array");
      rows.name = embedded(input);
      if (pick(3) == 0) {
        const Name is_real = node(text("Not ({})", node(text("Equal ({}, {})", input, integer(0)))));
        rows.name =
            node(text("Mul ({}, {})", rows.name, unsqueezed(node(text("Cast <to = 1> ({})", is_real)), 2)));
      }
    }
    if (kind == 6) {
      bind(input + "_weights", text("float[1,n_{}]", input), false, "weightedset");
      graph_.options.inputs[input + "_weights"] = graph_.options.inputs[input];
      rows.name = node(text("Mul ({}, {})", rows.name, unsqueezed(input + "_weights", 2)));
    }
    rows_.push_back(rows);
  }

  Name unsqueezed(const Name& x, std::int64_t axis) {
    return node(text("Unsqueeze ({}, {})", x, integers({axis})));
  }
  Name reduced(std::string_view op, const Name& x, std::int64_t axis, bool keeps = false) {
    return node(text("Reduce{} <keepdims = {}> ({}, {})", op, keeps ? 1 : 0, x, integers({axis})));
  }
  Name length_of(const Wire& x) {
    return node(text("Gather ({}, {})", node(text("Shape ({})", x.name)), integer(1)));
  }
  Name positions_of(const Wire& x) {
    return node(text("Range ({}, {}, {})", integer(0), length_of(x), integer(1)));
  }
  /// [1, n, width], as `Shape` gives it.
  Name shape_of(const Wire& x, std::int64_t width) {
    return node(text("Concat <axis = 0> ({}, {}, {})", integers({1}), unsqueezed(length_of(x), 0),
                     integers({width})));
  }
  static Wire with(Wire x, Name name, std::int64_t width = 0) {
    return {std::move(name), width > 0 ? width : x.width, std::move(x.axis), x.has_order};
  }

  Wire linear(const Wire& x, std::int64_t width) {
    const Name product = node(text("MatMul ({}, {})", x.name,
                                   weights({x.width, width}, 1 / std::sqrt(static_cast<double>(x.width)))));
    return with(x, pick(3) == 0 ? product : node(text("Add ({}, {})", product, weights({width}))), width);
  }
  Wire of_width(const Wire& x, std::int64_t width) {
    return x.width == width && pick(4) > 0 ? x : linear(x, width);
  }
  Wire neighbour(const Wire& x) {
    std::vector<Wire> same = rows_;
    std::erase_if(same, [&](const Wire& other) { return other.axis != x.axis; });
    return one_of(same);
  }
  /// [1, n, m]: the product of each row of `x` with each of `y`.
  Name pairs(const Wire& x, const Wire& y) {
    if (pick(2) == 0) return node(text(R"(Einsum <equation = "bik,bjk->bij"> ({}, {}))", x.name, y.name));
    return node(text("MatMul ({}, {})", x.name, node(text("Transpose <perm = [0, 2, 1]> ({})", y.name))));
  }

  Wire transform(const Wire& x) {
    const auto same = [&](const std::string& call) { return with(x, node(call)); };
    const auto some = [&](std::initializer_list<std::string_view> ops) {
      return ops.begin()[pick(std::ssize(ops))];
    };
    switch (pick(x.has_order ? 19 : 16)) {
      case 0: return linear(x, some_width());
      case 1:
        return with(
            x, node(text("{} ({})",
                         some({"Relu", "Tanh", "Sigmoid", "Gelu", "LeakyRelu", "Abs", "Softplus", "Neg"}),
                         linear(x, x.width).name)));
      case 2:
        return same(text("{} ({}, {})", some({"Add", "Mul", "Sub", "Max"}), x.name,
                         of_width(neighbour(x), x.width).name));
      case 3:
        return same(text("{} ({}, {})", some({"Add", "Mul", "Min"}),
                         unsqueezed(of_width(one_of(pooled_), x.width).name, 1), x.name));
      case 4: return beside_context(x);
      case 5:
        return same(text("LayerNormalization <epsilon = 0.01> ({}, {}, {})", x.name, weights({x.width}),
                         weights({x.width})));
      case 6:
        return same(text("Div ({}, {})", x.name,
                         node(text("Add ({}, {})", reduced("L2", x.name, 1 + pick(2), true), number(0.1)))));
      case 7: return same(text("{} <axis = {}> ({})", some({"Softmax", "LogSoftmax"}), 1 + pick(2), x.name));
      case 8:
        return same(
            text("Sub ({}, {})", x.name, reduced(some({"Mean", "Max", "Min"}), x.name, 1 + pick(2), true)));
      case 9: {
        const Wire others = of_width(one_of(rows_), x.width);
        return same(
            text("MatMul ({}, {})", node(text("Softmax <axis = 2> ({})", pairs(x, others))), others.name));
      }
      case 10:
        return same(text("Mul ({}, {})", node(text("Softmax <axis = 1> ({})", linear(x, 1).name)), x.name));
      case 11: {
        const std::int64_t start = pick(x.width);
        return with(x,
                    node(text("Slice ({}, {}, {}, {})", x.name, integers({start}), integers({x.width}),
                              integers({2}))),
                    x.width - start);
      }
      case 12: {
        const Name heads =
            node(text("Reshape ({}, {})", of_width(x, 6).name, integers({1, pick(2) - 1, 2, 3})));
        return with(
            x, reduced(some({"Sum", "Max"}), node(text("Transpose <perm = [0, 3, 1, 2]> ({})", heads)), 1),
            2);
      }
      case 13: {
        const Name fill = node(text("ConstantOfShape <value = float[1] {{0.5}}> ({})", shape_of(x, 2)));
        return with(x, node(text("Concat <axis = 2> ({}, {})", x.name, fill)), x.width + 2);
      }
      case 14:
        return same(text("Div ({}, {})", x.name,
                         node(text("Sqrt ({})", node(text("Cast <to = 1> ({})", length_of(x)))))));
      case 15:
        return with(x, node(text("Gather <axis = 2> ({}, {})", x.name, integers({pick(x.width), -1, 0}))), 3);
      case 16:
        return same(text("Add ({}, {})", x.name,
                         node(text("Gather ({}, {})", weights({kPositions, x.width}), positions_of(x)))));
      case 17: {
        const Name decay =
            node(text("Pow ({}, {})", number(0.9), node(text("Cast <to = 1> ({})", positions_of(x)))));
        return same(text("Mul ({}, {})", x.name, unsqueezed(decay, 1)));
      }
      default: return same(text("CumSum ({}, {})", x.name, integer(1)));
    }
  }

  /// A layer over each row, a repeated vector, and their product.
  Wire beside_context(const Wire& x) {
    const Name vector = unsqueezed(of_width(one_of(pooled_), x.width).name, 1);
    const Name repeated = node(pick(2) == 0 ? text("Tile ({}, {})", vector, shape_of(x, 1))
                                            : text("Expand ({}, {})", vector, shape_of(x, x.width)));
    const Name all = node(text("Concat <axis = 2> ({}, {}, {})", x.name, repeated,
                               node(text("Mul ({}, {})", x.name, repeated))));
    return linear(with(x, all, 3 * x.width), some_width());
  }

  Wire pool(const Wire& x) {
    constexpr std::array kPlain{"Sum", "Sum", "Mean", "Mean",      "Max",
                                "Min", "L1",  "L2",   "SumSquare", "LogSumExp"};
    switch (pick(x.has_order ? 9 : 7)) {
      case 0: return {reduced("Prod", node(text("Sigmoid ({})", x.name)), 1), x.width};
      case 1:
        return {reduced(pick(2) == 0 ? "Sum" : "Mean",
                        reduced("Max", pairs(x, of_width(one_of(rows_), x.width)), 2, true), 1),
                1};
      case 2: {
        const Name best = text("v{}", ++count_);
        nodes_ += text("  {0}, {0}_at = TopK <axis = 1, largest = {1}> ({2}, {3})\n", best, pick(2), x.name,
                       integers({1 + pick(3)}));
        return {reduced("Mean", best, 1), x.width};
      }
      case 7: return {node(text("Gather <axis = 1> ({}, {})", x.name, integer(pick(4) - 2))), x.width};
      case 8: {
        // Equal rows may tie, and then it does not matter which is taken.
        const Name best = node(text("ArgMax <axis = 1> ({})", x.name));
        return {node(text("Squeeze ({}, {})", node(text("GatherElements <axis = 1> ({}, {})", x.name, best)),
                          integers({1}))),
                x.width};
      }
      default: return {reduced(kPlain[pick(std::ssize(kPlain))], x.name, 1), x.width};
    }
  }

  verify::Random random_;
  VariableGraph graph_;
  std::string inputs_;
  std::string nodes_;
  Tensors constants_;
  int count_ = 0;
  std::vector<Wire> rows_;
  std::vector<Wire> pooled_;
};

}  // namespace

VariableGraph variable_graph(std::uint64_t seed) { return Drawing(seed).run(); }

}  // namespace onnx2expr::testing
