#include "package/programs.hpp"

#include <cmath>

#include "ir/rounding.hpp"
#include "onnx2expr/error.hpp"
#include "support/meaning.hpp"
#include "support/resource_cap.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::testing {

ProgramText& ProgramText::input(const std::string& name, const std::string& type,
                                const std::string& feature) {
  const ir::Type parsed = ir::parse_type(type);
  values[name] = program.pool->feature(feature.empty() ? "attribute(" + name + ")" : feature, parsed);
  program.inputs.push_back({.name = name, .shape = parsed.shape(), .features = {values[name]}});
  return *this;
}

ProgramText& ProgramText::weights(const std::string& name, const std::string& type, int seed) {
  const ir::Type parsed = ir::parse_type(type);
  std::vector<double> cells(static_cast<std::size_t>(parsed.cell_count()));
  for (std::size_t cell = 0; cell < cells.size(); ++cell)
    cells[cell] = std::sin(seed * 7.3 + static_cast<double>(cell * cell)) / 2;
  values[name] =
      program.pool->constant(parsed, Tensor::from_doubles(ElementType::Double, parsed.shape(), cells));
  return *this;
}

ProgramText& ProgramText::let(const std::string& name, const std::string& expression) {
  values[name] = parse(expression);
  return *this;
}

ProgramText& ProgramText::node(const std::string& name, const std::string& expression) {
  values[name] = with_meaning(parse(expression));
  program.functions.emplace_back(name, values[name]);
  program.origins[values[name].id()].push_back(name);
  return *this;
}

ProgramText& ProgramText::output(const std::string& name, const std::string& expression) {
  const ir::Expr value = with_meaning(parse(expression));
  const ElementType element = element_type(decay(value.type().cell()));
  program.outputs.push_back(
      {.name = name, .element_type = element, .shape = value.type().shape(), .value = value});
  return *this;
}

ProgramText& ProgramText::score(const std::string& expression) {
  output("y", expression);
  program.score = program.outputs.back().value;
  return *this;
}

ir::Expr ProgramText::parse(const std::string& expression) {
  return vespa::parse(*program.pool, expression, [&](const std::string& name) { return values[name]; });
}

RankProfile ProgramText::profile() const { return package::emit(program, {.name = "m"}).profile; }

ProgramText small_ranker(int seed) {
  ProgramText text;
  text.input("x", "tensor<float>(k[3])").input("q", "tensor<float>(j[2])", "query(q)");
  text.weights("w", "tensor<float>(j[2],k[3])", seed)
      .score("reduce(relu(reduce(x * w, sum, k)) * q, sum, j)");
  return text;
}

ProgramText small_forest() {
  ProgramText text;
  text.input("a", "double");
  text.values["r"] = ir::round_to_float(text.values["a"]);
  text.score("sigmoid(if(r < 0.5, 1, 2) + if(r < 1.5, if(r < 0.5, 3, 4), 5))");
  return text;
}

std::map<std::string, std::string> expressions_of(const RankProfile& profile) {
  std::map<std::string, std::string> expressions;
  for (const RankProfile::Function& function : profile.functions)
    expressions[function.name] = function.expression;
  return expressions;
}

std::string error_of(const std::function<void()>& action) {
  const ResourceCap cap;
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace onnx2expr::testing
