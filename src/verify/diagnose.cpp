#include "verify/diagnose.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "ir/walk.hpp"
#include "onnx/load/file.hpp"
#include "onnx/ops/ops.hpp"
#include "tensor/fail.hpp"
#include "verify/compare.hpp"
#include "verify/variants.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::verify {
namespace {

using graph::LoweredValue;

/// Each exposed value is a function, and Vespa limits their chains.
constexpr std::size_t kValuesAtOnce = 64;
constexpr std::int64_t kShownCells = 8;
constexpr std::size_t kShownTerms = 64;
constexpr std::size_t kShownCharacters = 600;

std::string preview(const std::string& name, const Tensor& value) {
  std::string cells;
  for (std::int64_t cell = 0; cell < std::min(value.size(), kShownCells); ++cell) {
    if (cell > 0) cells += ", ";
    if (value.element_type() == ElementType::String) {
      cells += text("\"{}\"", value.cells<std::string>()[static_cast<std::size_t>(cell)]);
    } else {
      cells += is_floating(value.element_type())
                   ? text("{:.9g}", value.at(cell))
                   : text("{}", io::cells_from(value, cell, {}).to_int64s().front());
    }
  }
  return text("{} = {}{} {{{}{}}}", name, to_string(value.element_type()), to_string(value.shape()), cells,
              value.size() > kShownCells ? ", ..." : "");
}

class Diagnosis {
 public:
  Diagnosis(const Subject& subject, const std::vector<Tensor>& document)
      : subject_(subject), tolerance_(relative_tolerance(graph())), inputs_(subject.model_inputs(document)) {
    for (const auto& [input, value] : std::views::zip(subject.shipped->inputs, document))
      document_.emplace(input.name, value);
    std::vector<std::string> names;
    for (const LoweredValue& value : subject.lowered->values) {
      const bool is_tensor = value.node->op_type != "ZipMap" && value.output.value;
      if (!is_tensor || value.output.element_type == ElementType::String) continue;
      candidates_.push_back(&value);
      names.push_back(value.output.name);
    }
    expected_ = values_in(graph(), names, inputs_);
  }

  std::optional<NodeFault> find(bool wants_reproducer) const {
    std::optional<Finding> finding;
    for (const auto values : candidates_ | std::views::chunk(kValuesAtOnce)) {
      if (!finding) finding = first_wrong(values);
    }
    // Exposing every value can keep the optimizer from the faulty rewrite, so walk up from the outputs too.
    if (!finding) finding = walk_up();
    if (!finding) return std::nullopt;
    const LoweredValue& value = *finding->value;
    NodeFault fault{.node = value.node->name,
                    .op_type = value.node->op_type,
                    .output = value.output.name,
                    .difference = finding->difference,
                    .expression = expression_of(value)};
    for (const std::string& input : value.node->inputs) {
      if (const Tensor* known = known_value(input)) fault.inputs.push_back(preview(input, *known));
    }
    if (wants_reproducer) fault.reproducer = reproducer(value);
    return fault;
  }

 private:
  struct Finding {
    const LoweredValue* value;
    Difference difference;
  };

  const load::Graph& graph() const { return subject_.model->graph; }

  const Tensor* known_value(const std::string& name) const {
    if (const auto found = expected_.find(name); found != expected_.end()) return &found->second;
    const auto initializer = graph().initializers.find(name);
    return initializer != graph().initializers.end() ? std::get_if<Tensor>(&initializer->second) : nullptr;
  }

  std::optional<Finding> first_wrong(std::span<const LoweredValue* const> values) const {
    ir::Program program = subject_.lowered->program;
    program.score = {};
    program.match_features.clear();
    program.outputs.clear();
    for (const LoweredValue* value : values) program.outputs.push_back(value->output);
    const std::vector<Tensor> actual = Variant(program, subject_.target).run(document_);
    for (std::size_t position = 0; position < values.size(); ++position) {
      if (const auto found =
              first_mismatch(actual[position], expected_.at(values[position]->output.name), tolerance_)) {
        return Finding{values[position], *found};
      }
    }
    return std::nullopt;
  }

  std::optional<Finding> walk_up() const {
    std::set<std::string> names;
    for (const load::ValueInfo& output : graph().outputs) names.insert(output.name);
    std::optional<Finding> finding;
    for (auto value = candidates_.rbegin(); value != candidates_.rend(); ++value) {
      if (!names.contains((*value)->output.name)) continue;
      if (const auto found = first_wrong({&*value, 1})) {
        finding = found;
        names = {std::from_range, (*value)->node->reads()};
      }
    }
    return finding;
  }

  std::string expression_of(const LoweredValue& value) const {
    std::map<std::uint32_t, std::string> names;
    for (const LoweredValue* other : candidates_) names.emplace(other->output.value.id(), other->output.name);
    // A shared node is printed each time, so a recurrent layer's text would double with every step.
    const ir::Expr root = value.output.value;
    std::map<std::uint32_t, std::size_t> terms;
    for (const ir::Expr node : ir::postorder({&root, 1})) {
      std::size_t count = 1;
      for (const ir::Expr operand : node.operands()) count += terms.at(operand.id());
      if (count > kShownTerms) names.emplace(node.id(), "...");
      terms[node.id()] = names.contains(node.id()) ? 1 : count;
    }
    std::string printed = vespa::print(root, [&](ir::Expr node) -> std::string_view {
      const auto name = names.find(node.id());
      if (name != names.end()) return name->second;
      return node.is(ir::Kind::Constant) && node.value().size() > kShownCells ? "constant(...)" : "";
    });
    return printed.size() > kShownCharacters ? printed.substr(0, kShownCharacters) + "..." : printed;
  }

  /// The value's node, and the nodes up to `depth` steps before it. What they read becomes the inputs.
  load::Graph cut(const LoweredValue& value, std::size_t depth) const {
    load::Graph part{.outputs = {declaration_of(value.output.name, expected_.at(value.output.name))}};
    std::map<std::string, std::size_t> distances{{value.output.name, 0}};
    for (auto node = graph().nodes.rbegin(); node != graph().nodes.rend(); ++node) {
      std::optional<std::size_t> distance;
      for (const std::string& output : node->outputs) {
        const auto read = distances.find(output);
        if (read == distances.end() || (read->second > depth && expected_.contains(output))) continue;
        distance = std::min(distance.value_or(read->second), read->second);
      }
      if (!distance) continue;
      for (const std::string& output : node->outputs) distances.erase(output);
      for (const std::string& name : node->reads()) distances.emplace(name, *distance + 1);
      part.nodes.insert(part.nodes.begin(), *node);
    }
    for (const auto& [name, distance] : distances) {
      const Tensor* known = known_value(name);
      if (known == nullptr) continue;
      if (varies(name)) {
        part.inputs.push_back(declaration_of(name, *known));
      } else {
        part.initializers.emplace(name, *known);
      }
    }
    return part;
  }

  bool varies(const std::string& name) const {
    if (inputs_.contains(name)) return !subject_.lowered->fixed_inputs.contains(name);
    return std::ranges::any_of(candidates_, [&](const LoweredValue* value) {
      return value->output.name == name && value->output.value.uses_features();
    });
  }

  bool shows_fault(const std::string& bytes, const Tensor& expected) const {
    const load::Model model = load::load_bytes(bytes);
    const std::vector<Tensor> actual = Variant(ops::lower(model, {}), subject_.target).run(expected_);
    return first_mismatch(actual.front(), expected, tolerance_).has_value();
  }

  std::map<std::string, std::string> reproducer(const LoweredValue& value) const {
    const Tensor& expected = expected_.at(value.output.name);
    std::size_t depth = 0;
    while (depth < graph().nodes.size() && !shows_fault(load::serialize(cut(value, depth)), expected)) {
      depth = (2 * depth) + 1;
    }
    const load::Graph part = cut(value, depth);
    std::map<std::string, std::string> files{
        {"model.onnx", load::serialize(part)},
        {"test_data_set_0/output_0.pb", load::serialize(value.output.name, expected)}};
    for (std::size_t input = 0; input < part.inputs.size(); ++input) {
      const std::string& name = part.inputs[input].name;
      files[text("test_data_set_0/input_{}.pb", input)] = load::serialize(name, expected_.at(name));
    }
    return files;
  }

  Subject subject_;
  double tolerance_;
  /// As the model takes them, and as the program does.
  NamedTensors inputs_;
  NamedTensors document_;
  /// ONNX Runtime's value for each input and candidate.
  NamedTensors expected_;
  std::vector<const LoweredValue*> candidates_;
};

}  // namespace

std::optional<NodeFault> diagnose(const Subject& subject, const std::vector<Tensor>& document,
                                  bool wants_reproducer) {
  try {
    return Diagnosis(subject, document).find(wants_reproducer);
  } catch (const Error&) {
    // The mismatch stands, and is reported without its node.
    return std::nullopt;
  }
}

}  // namespace onnx2expr::verify
