#include <algorithm>

#include "app/constants/constants.hpp"
#include "onnx2expr/profile.hpp"
#include "package/paths.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"

// No text of the model's own gets in here, not even as a comment: only names that we made.
namespace onnx2expr {
namespace {

using Lines = std::vector<std::string>;

void append_block(std::string& out, std::string_view head, const Lines& lines) {
  if (lines.empty()) return;
  out.append(out.ends_with("{\n") ? "" : "\n").append("    ").append(head).append(" {\n");
  for (const std::string& line : lines) out.append("        ").append(line).append("\n");
  out += "    }\n";
}

std::string inherits_clause(const RankProfile& profile) {
  std::string clause;
  for (const std::string& parent : profile.inherits)
    clause.append(clause.empty() ? " inherits " : ", ").append(parent);
  return clause;
}

Lines input_lines(const RankProfile& profile) {
  Lines lines;
  for (const RankProfile::Source& input : profile.query_inputs) {
    // Declaring an inherited input again would drop its default value.
    if (!input.is_declared) lines.push_back(text("query({}) {}", input.name, input.type));
  }
  for (const RankProfile::Stored& vector : profile.stored) {
    if (profile.retrieval && profile.retrieval->field == vector.field)
      lines.push_back(text("query({}) {}", vector.field, vector.type));
  }
  return lines;
}

Lines argument_lines(const RankProfile& model) {
  Lines lines;
  for (const RankProfile::Input& input : model.inputs) {
    for (const std::string& name : input.features)
      lines.push_back(text("{}: {}", name, input.type == "double" ? "tensor()" : input.type));
  }
  return lines;
}

Lines constant_lines(const RankProfile& profile) {
  Lines lines;
  for (const RankProfile::Constant& constant : profile.constants) {
    const std::string value = constant.file.empty()
                                  ? app::encode_inline(ir::parse_type(constant.type), constant.value)
                                  : "file:" + package::reference_to(profile, constant.file, false);
    const std::string name =
        profile.stateless ? vespa::mentions_in(constant.feature).front().argument : constant.feature;
    lines.push_back(text("{} {}: {}", name, constant.type, value));
  }
  return lines;
}

Lines part_lines(const RankProfile::Part& part) {
  Lines lines{"file: " + part.file};
  for (const auto& input : part.inputs) lines.push_back(text("input {}: {}", input.onnx, input.feature));
  for (const auto& output : part.outputs) lines.push_back(text("output {0}: {0}", output.onnx));
  return lines;
}

std::string expression_line(const RankProfile& profile, const RankProfile::Function& function) {
  if (function.file.empty()) return "expression: " + function.expression;
  return "expression: file:" + package::reference_to(profile, function.file, true);
}

Lines phase_lines(const RankProfile& profile) {
  Lines lines;
  if (!profile.score.empty() && !profile.functions_only) lines.push_back("expression: " + profile.score);
  if (profile.rerank_count > 0) lines.push_back(text("rerank-count: {}", profile.rerank_count));
  return lines;
}

Lines match_feature_lines(const RankProfile& profile) {
  Lines lines = profile.match_features;
  lines.append_range(profile.matched_inputs);
  return lines;
}

Lines property_lines(const RankProfile& profile) {
  Lines lines;
  for (const auto& [name, value] : profile.properties) lines.push_back(text("{}: {}", name, value));
  return lines;
}

}  // namespace

std::string RankProfile::text() const {
  std::string out =
      onnx2expr::text("{} {}{} {{\n", stateless ? "model" : "rank-profile", name, inherits_clause(*this));
  append_block(out, "inputs", stateless ? argument_lines(*this) : input_lines(*this));
  append_block(out, "constants", constant_lines(*this));
  for (const Part& part : parts) append_block(out, "onnx-model " + part.name, part_lines(part));
  for (const Function& function : functions)
    append_block(out, "function " + function.name + "()", {expression_line(*this, function)});
  if (stateless) return out + "}\n";
  append_block(out, std::string(to_string(phase)) + "-phase", phase_lines(*this));
  // Without the clause, ours would replace the inherited match features.
  append_block(out, "match-features" + inherits_clause(*this), match_feature_lines(*this));
  append_block(out, "rank-properties", property_lines(*this));
  out += "}\n";
  return out;
}

std::string RankProfile::placement() const {
  if (parts.empty()) return "the whole model runs as ranking expressions";
  std::string list;
  for (const Part& part : parts) {
    const std::string span = part.nodes.size() == 1
                                 ? onnx2expr::text("node {:?}", part.nodes.front())
                                 : onnx2expr::text("{} nodes, from {:?} to {:?},", part.nodes.size(),
                                                   part.nodes.front(), part.nodes.back());
    list += onnx2expr::text("{}{} for each {}", list.empty() ? "" : " and ", span,
                            part.is_per_query ? "query" : "document");
  }
  const auto computes_nodes = [](const Function& function) { return !function.nodes.empty(); };
  return onnx2expr::text("onnx() runs {}; ranking expressions {}", list,
                         std::ranges::any_of(functions, computes_nodes) ? "run the rest" : "only wire it in");
}

}  // namespace onnx2expr
