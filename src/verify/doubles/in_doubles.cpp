#include "verify/doubles/in_doubles.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "verify/compare.hpp"
#include "verify/doubles/draft.hpp"
#include "verify/random.hpp"
#include "verify/survey.hpp"
#include "verify/variants.hpp"

namespace onnx2expr::verify {
namespace {

using load::Node;

/// Another order of summing may lose several times what ONNX Runtime's did.
constexpr double kErrorMultiple = 4;

/// The plain sums of a forest that ends in a sigmoid or a softmax of one sum for each class or target. Binary
/// classifiers with a single sum have rules of their own.
std::optional<Node> sums_of_trees(const Node& node) {
  const std::string transform = node.attribute<std::string>("post_transform");
  if (!is_one_of(node, {"TreeEnsembleClassifier", "TreeEnsembleRegressor"}) ||
      (transform != "LOGISTIC" && transform != "SOFTMAX")) {
    return std::nullopt;
  }
  Node sums{
      .domain = node.domain, .op_type = "TreeEnsembleRegressor", .opset = node.opset, .inputs = node.inputs};
  for (const auto& [name, value] : node.attributes) {
    if (!name.starts_with("classlabels"))
      sums.attributes[name.starts_with("class_") ? "target" + name.substr(name.find('_')) : name] = value;
  }
  sums.attributes["post_transform"] = "NONE";
  if (node.op_type == sums.op_type) return sums;
  const auto ids = node.attribute<std::vector<std::int64_t>>("class_ids");
  const std::size_t classes = node.attribute<std::vector<std::int64_t>>("classlabels_int64s").size() +
                              node.attribute<std::vector<std::string>>("classlabels_strings").size();
  sums.attributes["n_targets"] = static_cast<std::int64_t>(classes);
  return std::set(ids.begin(), ids.end()).size() == classes ? std::optional(sums) : std::nullopt;
}

/// Whether some cell needs more than half of a float's digits.
bool has_long_numbers(const Tensor& tensor) {
  return std::ranges::any_of(tensor.to_doubles(), [](double cell) {
    int exponent = 0;
    const double digits = std::ldexp(std::frexp(cell, &exponent), 12);
    return digits != std::floor(digits);
  });
}

/// Makes the node, and its subgraphs, read `to` in place of `from`.
void redirect(Node& node, const Name& from, const Name& to) {
  std::ranges::replace(node.inputs, from, to);
  for (auto& [name, attribute] : node.attributes) {
    auto* body = std::get_if<std::shared_ptr<const load::Graph>>(&attribute);
    if (body == nullptr || !(*body)->captures.contains(from)) continue;
    load::Graph copy = **body;
    for (Node& inner : copy.nodes) redirect(inner, from, to);
    *body = std::make_shared<const load::Graph>(std::move(copy));
  }
}

class Widener : Draft {
 public:
  explicit Widener(const Subject& subject) : Draft(subject), source_(subject.model->graph) {}

  load::Graph run(const NamedTensors& inputs) && {
    const std::set<const Node*> exact = exact_nodes(source_, *this);
    const std::set<const Node*> widened = nodes_with_doubles(source_, *this, exact, inputs);

    graph().inputs.push_back(declaration_of(Name(kRoundingInput), Tensor(ElementType::Double, {})));
    for (const Node& node : source_.nodes) {
      check_defined(node, *this);
      if (exact.contains(&node)) {
        add(node);
      } else if (node.op_type == "Shrink" && !is_real(node.outputs.front())) {
        // ONNX Runtime would take the integers through a float.
        const Name shrunk = apply("Shrink", {wide(node.inputs.front())}, node.attributes);
        add({.name = node.name,
             .op_type = "Identity",
             .inputs = {cast(shrunk, type(node.outputs.front()))},
             .outputs = node.outputs});
      } else if (const std::optional<Node> sums = sums_of_trees(node)) {
        add_transform_in_doubles(node, *sums);
      } else if (widened.contains(&node)) {
        add_in_both_types(node);
      } else {
        add_with_moved_bits(without_saturation(node));
      }
    }
    return std::move(graph());
  }

 private:
  Name finite_or_zero(const Name& value) {
    return apply("Where", {apply("Less", {size_of(value), number(INFINITY)}), value, number(0)});
  }

  Name largest_of(const Name& value) {
    return apply("ReduceMax", {size_of(finite_or_zero(value))}, {{"keepdims", std::int64_t{0}}});
  }

  /// Up to `kErrorMultiple` times the error, for each cell of the value. A sine of a huge multiple of the
  /// cell's logarithm serves as a random number, since ONNX Runtime's own would differ from run to run.
  Name shift_for(const Name& value, const Name& error) {
    const Name frequency =
        times(Name(kRoundingInput), 1e9 + (1e6 * static_cast<double>(graph().nodes.size())));
    const Name logarithm = apply("Log", {apply("Add", {size_of(value), error})});
    const Name share = apply("Sin", {apply("Mul", {logarithm, frequency})});
    return finite_or_zero(apply("Mul", {times(error, kErrorMultiple), share}));
  }

  Name moved(const Name& value, const Name& error) { return apply("Add", {value, shift_for(value, error)}); }

  /// About the error, but another for each cell of a value of this shape, so that equal cells move apart.
  Name varied(Name error, const Shape& shape) {
    Shape line;
    for (const std::int64_t size : shape | std::views::reverse) {
      line.insert(line.begin(), is_variable(size) ? 1 : size);
      Tensor factors(ElementType::Double, line);
      for (double& factor : factors.mutable_cells<double>()) factor = random_.between(0.875, 1.125);
      if (size > 1) error = apply("Mul", {error, constant(factors)});
      line.front() = 1;
    }
    return error;
  }

  Name last_bits_of(const Name& value) {
    return varied(times(size_of(wide(value)), last_bit(type(value))), shape(value));
  }

  /// ONNX Runtime's own subtracts from 1, and so loses small results even in doubles.
  Name sigmoid(const Name& value) {
    return apply("Div", {number(1), apply("Add", {number(1), apply("Exp", {apply("Neg", {value})})})});
  }

  Node without_saturation(Node node) {
    const auto is_signed = [&](const Name& name) {
      return is_tensor(name) && type(name) == ElementType::Int8;
    };
    const std::vector<load::WeightInputs> places = load::byte_weights_of(node);
    if (places.empty() || !is_signed(node.inputs[places.front().weights]) || is_signed(node.inputs.front()))
      return node;
    return load::with_unsigned_weights(std::move(node), *this);
  }

  /// The sums of one product are alike, so any of them could have lost as much as the worst. And long weights
  /// round in some order of the terms, even if they cancel exactly in ONNX Runtime's.
  Name loss_in_any_order(Node product, const Name& loss) {
    Name pooled = apply("Max", {loss, times(largest_of(loss), 0.5)});
    const auto weights = source_.initializers.find(product.inputs[1]);
    if (weights == source_.initializers.end() || !has_long_numbers(std::get<Tensor>(weights->second)))
      return pooled;
    const double bit = last_bit(type(product.inputs[1]));
    for (Name& input : product.inputs) input = input.empty() ? input : size_of(wide(input));
    return apply(
        "Max", {pooled, times(size_of(apply(product.op_type, product.inputs, product.attributes)), bit / 8)});
  }

  void add_in_both_types(const Node& node) {
    Node narrow = node;
    Node widened = node;
    widened.name = fresh_name();
    for (Name& input : widened.inputs) {
      if (is_real(input)) input = wide(input);
    }
    for (std::size_t output = 0; output < node.outputs.size(); ++output) {
      const Name& value = node.outputs[output];
      if (value.empty()) continue;
      if (is_tensor(value)) narrow.outputs[output] = fresh_name();
      if (is_real(value) || !is_tensor(value)) widened.outputs[output] = fresh_name();
    }
    add(narrow);
    if (node.op_type == "Sigmoid") {
      widened.outputs = {sigmoid(widened.inputs.front())};
    } else {
      add(widened);
    }
    for (const auto& [value, rounded, precise] :
         std::views::zip(node.outputs, narrow.outputs, widened.outputs)) {
      if (!is_real(value)) continue;
      const Name exact = cast(precise, ElementType::Double);
      Name loss = size_of(apply("Sub", {cast(rounded, ElementType::Double), exact}));
      if (is_one_of(node, {"MatMul", "Gemm"})) loss = loss_in_any_order(node, loss);
      // A step that rounds at all may be off by a last bit, however lucky it was here.
      const Name bit = apply("Mul", {apply("Sign", {loss}), times(size_of(exact), last_bit(type(value)))});
      define(value, moved(exact, apply("Add", {loss, bit})));
    }
  }

  /// Adds a copy of the node that reads these operands in place of its own, and returns its outputs.
  std::vector<Name> add_copy(Node copy, const std::map<Name, Name>& operands, bool names_other_outputs) {
    copy.name = fresh_name();
    for (const auto& [operand, in_doubles] : operands)
      redirect(copy, operand, cast(in_doubles, type(operand)));
    for (Name& output : copy.outputs) {
      if (is_real(output) || !(names_other_outputs || output.empty())) output = fresh_name();
    }
    add(copy);
    return copy.outputs;
  }

  void add_with_moved_bits(const Node& node) {
    std::set<Name> reads;
    if (!is_tree(node)) reads.insert_range(node.reads());
    std::map<Name, Name> operands;
    std::map<Name, Name> above;
    std::map<Name, Name> below;
    for (const Name& operand : reads) {
      // Such a constant decides a shape.
      const bool is_scale = is_one_of(node, {"Resize", "Upsample"}) && !varies(operand);
      if (!is_real(operand) || is_scale) continue;
      operands[operand] = moved(wide(operand), last_bits_of(operand));
      if (!varies(operand) && reads.size() > 1) continue;
      const Name step = shift_for(wide(operand), number(last_bit(type(operand))));
      above[operand] = apply("Add", {wide(operand), step});
      below[operand] = apply("Sub", {wide(operand), step});
    }
    const std::vector<Name> results = add_copy(node, operands, true);
    const std::vector<Name> higher = above.empty() ? results : add_copy(node, above, false);
    const std::vector<Name> lower = above.empty() ? results : add_copy(node, below, false);
    for (std::size_t output = 0; output < results.size(); ++output) {
      const Name& value = node.outputs[output];
      if (!is_real(value)) continue;
      const Name result = cast(results[output], ElementType::Double);
      // A small cell may be a difference of large ones, as a probability is from 1.
      const Name bit = times(largest_of(result), last_bit(type(value)));
      // A kernel that rounds near 1 on the way, as for exp(x) - 1, climbs in stairs where it should be
      // straight.
      const Name sides =
          apply("Add", {cast(higher[output], ElementType::Double), cast(lower[output], ElementType::Double)});
      const Name stair = largest_of(apply("Sub", {times(sides, 0.5), result}));
      define(value,
             moved(result, varied(apply("Add", {bit, times(stair, 1 / kErrorMultiple)}), shape(value))));
    }
  }

  void add_transform_in_doubles(const Node& node, Node sums) {
    if (node.outputs.size() > 1 || !is_real(node.outputs.back())) add_copy(node, {}, true);
    if (!is_real(node.outputs.back())) return;
    sums.name = fresh_name();
    sums.outputs = {sums.name};
    add(sums);
    const Name totals = cast(sums.name, ElementType::Double);
    const Name rounded = moved(totals, times(largest_of(totals), last_bit(ElementType::Float)));
    const bool is_softmax = node.attribute<std::string>("post_transform") == "SOFTMAX";
    define(node.outputs.back(), is_softmax ? apply("Softmax", {rounded}) : sigmoid(rounded));
  }

  const load::Graph& source_;
  Random random_{0};
};

}  // namespace

load::Graph in_doubles(const Subject& subject, const NamedTensors& inputs) {
  return Widener(subject).run(inputs);
}

}  // namespace onnx2expr::verify
