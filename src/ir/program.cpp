#include "ir/program.hpp"

namespace onnx2expr::ir {

std::vector<Expr> Program::results() const {
  std::vector<Expr> values;
  // First, so that a walk meets them before anything that reads their call.
  for (const Call& call : calls) {
    for (const Call::Port& argument : call.arguments) values.push_back(argument.value);
  }
  for (const Output& output : outputs) values.push_back(output.value);
  for (const Function& feature : match_features) values.push_back(feature.value);
  for (const Stored& field : stored) values.push_back(field.is_work ? field.value : Expr());
  if (retrieval) values.insert(values.end(), {retrieval->query, retrieval->document});
  values.push_back(score);
  std::erase(values, Expr());
  return values;
}

void Program::replace_values(const std::function<Expr(Expr)>& image) {
  const auto replace = [&](Expr& value) { value = value ? image(value) : value; };
  for (Output& output : outputs) replace(output.value);
  for (Function& feature : match_features) replace(feature.value);
  for (Call& call : calls) {
    for (Call::Port& argument : call.arguments) replace(argument.value);
  }
  for (Stored& field : stored) replace(field.value);
  replace(is_fresh);
  if (retrieval) {
    replace(retrieval->query);
    replace(retrieval->document);
  }
  replace(score);
  for (Function& function : functions) replace(function.value);
}

}  // namespace onnx2expr::ir
