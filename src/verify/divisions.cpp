#include "verify/divisions.hpp"

#include <algorithm>
#include <map>

#include "tensor/fail.hpp"

namespace onnx2expr::verify {
namespace {

using Constants = std::map<std::string, Tensor>;

bool divides(const load::Node& node) {
  return node.domain.empty() && (node.op_type == "Div" || node.op_type == "Mod") && node.inputs.size() == 2;
}

void add_constants(const load::Graph& graph, Constants& constants) {
  for (const auto& [name, value] : graph.initializers) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) constants[name] = *tensor;
  }
  for (const load::Node& node : graph.nodes) {
    if (node.op_type != "Constant" || node.attributes.empty() || node.outputs.empty()) continue;
    if (const auto* tensor = std::get_if<Tensor>(&node.attributes.begin()->second))
      constants[node.outputs.front()] = *tensor;
  }
}

bool holds(const Tensor& values, double wanted) { return std::ranges::contains(values.to_doubles(), wanted); }

bool is_plainly_safe(const load::Node& division, const Constants& constants) {
  const auto dividend = constants.find(division.inputs[0]);
  if (dividend != constants.end() && !is_integer(dividend->second.element_type())) return true;
  const auto divisor = constants.find(division.inputs[1]);
  if (divisor == constants.end()) return false;
  return !is_integer(divisor->second.element_type()) ||
         (!holds(divisor->second, 0) && !holds(divisor->second, -1));
}

[[noreturn]] void refuse_unchecked(const load::Node& division) {
  fail(ErrorKind::Unsupported, "node '{}' may divide integers by zero, which would end the process",
       division.name);
}

void require_safe_subgraphs(const load::Node& node, const Constants& outer) {
  for (const load::Graph* body : node.subgraphs()) {
    Constants constants = outer;
    add_constants(*body, constants);
    for (const load::Node& inner : body->nodes) {
      if (divides(inner) && !is_plainly_safe(inner, constants)) refuse_unchecked(inner);
      require_safe_subgraphs(inner, constants);
    }
  }
}

}  // namespace

DivisionGuard::DivisionGuard(const Subject& subject)
    : operands_{.pool = subject.lowered->program.pool, .inputs = subject.lowered->program.inputs} {
  Constants constants = subject.lowered->fixed_inputs;
  add_constants(subject.model->graph, constants);
  std::map<std::string, const expr::Output*> computed;
  for (const graph::LoweredValue& value : subject.lowered->values)
    computed[value.output.name] = &value.output;

  for (const load::Node& node : subject.model->graph.nodes) {
    require_safe_subgraphs(node, constants);
    if (!divides(node) || is_plainly_safe(node, constants)) continue;
    const auto result = computed.find(node.outputs.front());
    if (result != computed.end() && !is_integer(result->second->element_type)) continue;
    const auto operand = [&](const std::string& name) -> Operand {
      if (constants.contains(name)) return constants.at(name);
      const auto input = std::ranges::find(operands_.inputs, name, &expr::Input::name);
      if (input != operands_.inputs.end()) return static_cast<std::size_t>(input - operands_.inputs.begin());
      if (!computed.contains(name)) refuse_unchecked(node);
      operands_.outputs.push_back(*computed.at(name));
      return operands_.inputs.size() + operands_.outputs.size() - 1;
    };
    divisions_.push_back({node.name, operand(node.inputs[0]), operand(node.inputs[1])});
  }
  if (!divisions_.empty()) evaluator_.emplace(operands_);
}

void DivisionGuard::reject_unsafe(const Documents& documents, std::vector<std::string>& rejections) const {
  if (!evaluator_) return;
  for (std::int64_t document = 0; document < documents.count; ++document) {
    std::vector<Tensor> values = document_at(operands_.inputs, documents, document);
    values.append_range(evaluator_->run(values).outputs);
    const auto value_of = [&](const Operand& operand) -> const Tensor& {
      return std::holds_alternative<Tensor>(operand) ? std::get<Tensor>(operand)
                                                     : values[std::get<std::size_t>(operand)];
    };
    for (const Division& division : divisions_) {
      const Tensor& divisor = value_of(division.divisor);
      if (!is_integer(divisor.element_type())) continue;
      const double lowest = divisor.element_type() == ElementType::Int32 ? -0x1p31 : -0x1p63;
      if (holds(divisor, 0) || (holds(divisor, -1) && holds(value_of(division.dividend), lowest))) {
        rejections[static_cast<std::size_t>(document)] =
            text("node '{}' divides an integer by zero, or the lowest one by -1", division.node);
      }
    }
  }
}

}  // namespace onnx2expr::verify
