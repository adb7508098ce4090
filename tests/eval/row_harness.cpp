#include "row_harness.hpp"

#include <algorithm>
#include <span>

#include "support/harness.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::testing {

void RowHarness::add_input(const std::string& name, const ir::Type& type, const std::vector<Tensor>& values) {
  const ir::Expr feature =
      program_.pool->feature((name.starts_with('q') ? "query(" : "attribute(") + name + ")", type);
  const ElementType element = ir::element_type(type.cell());
  program_.inputs.push_back({name, element, {1, type.dense_cell_count()}, {feature}});
  values_.push_back(values);
  if (!type.is_dense()) {
    inputs_.push_back(Tensor::from_tensors(values));
    return;
  }
  Cells cells;
  for (const Tensor& value : values) cells.append_range(value.to_doubles());
  inputs_.push_back(fenced(Tensor::from_doubles(element, {std::ssize(values), type.cell_count()}, cells)));
}

ir::Expr RowHarness::parse(std::string_view text) const {
  return vespa::parse(*program_.pool, text, [&](const std::string& name) {
    const auto input = std::ranges::find(program_.inputs, name, &ir::Input::name);
    return input == program_.inputs.end() ? ir::Expr() : input->features.front();
  });
}

ir::Expr RowHarness::parse_for(std::string_view text, std::size_t document) const {
  return vespa::parse(*program_.pool, text, [&](const std::string& name) {
    const auto input = std::ranges::find(program_.inputs, name, &ir::Input::name);
    if (input == program_.inputs.end()) return ir::Expr();
    const std::vector<Tensor>& values = values_[input - program_.inputs.begin()];
    return program_.pool->constant(input->features.front().type(), values[document % values.size()]);
  });
}

ir::Program RowHarness::program_of(ir::Expr expression) const {
  ir::Program program = program_;
  program.outputs = {{"y", ElementType::Double, {1, expression.type().dense_cell_count()}, expression}};
  return program;
}

std::vector<RowCells> RowHarness::run(std::string_view text, int threads) const {
  const ir::Expr expression = parse(text);
  const Tensor output = eval::Evaluator(program_of(expression)).run(inputs_, threads).outputs.front();
  std::vector<RowCells> documents;
  if (!expression.type().is_dense()) {
    for (const Tensor& value : output.cells<Tensor>()) documents.push_back(rows_of(expression.type(), value));
    return documents;
  }
  const std::int64_t cells = expression.type().cell_count();
  for (std::int64_t first = 0; first < output.size(); first += cells)
    documents.emplace_back()[{}].assign_range(output.cells<double>().subspan(first, cells));
  return documents;
}

}  // namespace onnx2expr::testing
