#include "onnx/ops/ops.hpp"

#include "onnx/graph/registry.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::ops {

#define FAMILY(name) void register_##name(graph::Registry&);
#include "onnx/ops/families.def"
#undef FAMILY

namespace {

const graph::Registry& registry() {
  static const graph::Registry kRegistry = [] {
    graph::Registry all;
#define FAMILY(name) register_##name(all);
#include "onnx/ops/families.def"
#undef FAMILY
    return all;
  }();
  return kRegistry;
}

std::string supported_section(const std::vector<Operator>& operators, const std::string& domain) {
  std::string names;
  std::string notes;
  for (const Operator& entry : operators) {
    if (entry.domain != domain || !entry.supported) continue;
    names += text("{}{}", names.empty() ? "" : ", ", entry.name);
    if (!entry.note.empty()) notes += text("| {} | {} |\n", entry.name, entry.note);
  }
  if (names.empty()) return "";
  return text("\n## {}\n\n{}.\n{}{}", domain, names,
              notes.empty() ? "" : "\n| Operator | Note |\n|---|---|\n", notes);
}

std::string refused_section(const std::vector<Operator>& operators) {
  std::map<std::string, std::string> names_by_reason;
  for (const Operator& entry : operators) {
    if (entry.supported) continue;
    std::string& names = names_by_reason[entry.note];
    names += text("{}{}", names.empty() ? "" : ", ", entry.name);
  }
  std::string section = "\n## Refused\n\n| Operators | Why, and what to do |\n|---|---|\n";
  for (const auto& [reason, names] : names_by_reason) section += text("| {} | {} |\n", names, reason);
  return section;
}

}  // namespace

graph::Lowered lower_in_detail(const load::Model& model, const ModelOptions& options,
                               const ir::Declarations& declared, const graph::Describe& describe) {
  return graph::lower(model, options, registry(), declared, describe);
}

ir::Program lower(const load::Model& model, const ModelOptions& options) {
  return lower_in_detail(model, options).program;
}

std::vector<Operator> list_operators() {
  std::vector<Operator> operators;
  for (const auto& [key, entry] : registry().operators()) {
    const auto& [domain, name] = key;
    operators.push_back({domain.empty() ? "ai.onnx" : domain, name, entry.lower != nullptr, entry.note});
  }
  return operators;
}

std::string operators_page() {
  const std::vector<Operator> operators = list_operators();
  std::string page =
      "# Operators\n\n"
      "Each operator is supported at every opset that has it. An input that decides a shape must be known\n"
      "at compile time: an initializer, computed from shapes, or given with `--pin`.\n"
      "[Semantics](semantics.md) covers the edge cases.\n\n"
      "This page comes from the operator registry; `ONNX2EXPR_UPDATE=1 build/bin/ops_tests` rewrites it.\n";
  std::string domain;
  for (const Operator& entry : operators) {
    if (entry.domain == domain) continue;
    domain = entry.domain;
    page += supported_section(operators, domain);
  }
  return page + refused_section(operators);
}

}  // namespace onnx2expr::ops
