#include "verify/departures.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tensor/fail.hpp"
#include "verify/diagnose.hpp"

namespace onnx2expr::verify {
namespace {

/// What ONNX Runtime 1.24 may do differently at this node, or "".
std::string_view departure_at(const load::Node& node) {
  if (!node.domain.empty()) return "";
  const std::string& op = node.op_type;
  if (op == "Attention" && node.attribute<float>("softcap") != 0) return "it masks before the softcap";
  if (op == "Attention" && node.attribute<std::int64_t>("is_causal") != 0) return "its causal mask differs";
  if (op.ends_with("Pool") && node.attribute<std::string>("auto_pad").starts_with("SAME"))
    return "it pads differently";
  if (op == "AveragePool" && node.attribute<std::int64_t>("count_include_pad") != 0)
    return "it miscounts the padding";
  if (op == "Resize" && node.attribute<std::string>("coordinate_transformation_mode") == "align_corners")
    return "it aligns corners by the rounded size";
  if (op == "MaxUnpool" && node.inputs.size() > 2) return "it reads the indices in the output's shape";
  if (op == "OneHot") return "it does not cut float indices to integers";
  if (op == "BitShift") return "a shift past the type's width has no defined result";
  if (op == "MelWeightMatrix") return "edges out of order have no defined result";
  if (op == "Erf") return "it gives 1 for NaN";
  if (op == "Clip") return "it makes an infinity finite where a bound is omitted";
  return "";
}

/// Where the node alone does not tell, the values must fit the departure too.
bool fits(const NodeFault& fault) {
  if (fault.op_type == "Erf") return std::isnan(fault.difference.actual);
  if (fault.op_type == "Clip")
    return std::isinf(fault.difference.actual) &&
           std::fabs(fault.difference.expected) >= std::numeric_limits<float>::max();
  if (fault.op_type == "OneHot")
    return !fault.inputs.front().contains("int64[") && !fault.inputs.front().contains("int32[");
  return true;
}

}  // namespace

std::optional<std::string> known_departure(const Subject& subject, const std::vector<Tensor>& document) {
  const std::vector<load::Node>& nodes = subject.model->graph.nodes;
  if (std::ranges::all_of(nodes, &std::string_view::empty, departure_at)) return std::nullopt;
  const std::optional<NodeFault> fault = diagnose(subject, document, false);
  if (!fault || !fits(*fault)) return std::nullopt;
  const std::string_view departure = departure_at(*std::ranges::find(nodes, fault->node, &load::Node::name));
  if (departure.empty()) return std::nullopt;
  return text("its values differ at node '{}' ({}), where {}", fault->node, fault->op_type, departure);
}

}  // namespace onnx2expr::verify
