#include "opt/fixture.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <random>
#include <unordered_set>

#include "support/budget.hpp"
#include "support/meaning.hpp"
#include "vespa/boundaries/boundaries.hpp"
#include "vespa/parse.hpp"
#include "vespa/print.hpp"
#include "vespa/target.hpp"

namespace onnx2expr::testing {
namespace {

std::string spelled_out(std::string text) {
  for (std::size_t at = text.find("T("); at != std::string::npos; at = text.find("T(", at))
    text.replace(at, 1, "tensor<float>");
  return text;
}

Cells cells_for(const std::string& name, const ir::Type& type) {
  std::seed_seq seed(name.begin(), name.end());
  std::mt19937 random(seed);
  Cells cells(type.cell_count());
  for (double& cell : cells)
    cell = static_cast<float>((static_cast<double>(random() % 2'000'002) + 0.5) / 1'000'001 - 1);
  return cells;
}

}  // namespace

Optimized& Optimized::input(const std::string& name, const std::string& type) {
  return input(name, type, cells_for(name, ir::parse_type(spelled_out(type))));
}

Optimized& Optimized::input(const std::string& name, const std::string& type, const Cells& cells) {
  harness_.add_input(name, ir::parse_type(spelled_out(type)), cells);
  return *this;
}

Optimized& Optimized::weights(const std::string& name, const std::string& type) {
  return weights(name, type, cells_for(name, ir::parse_type(spelled_out(type))));
}

Optimized& Optimized::weights(const std::string& name, const std::string& type, const Cells& cells) {
  const ir::Type parsed = ir::parse_type(spelled_out(type));
  harness_.define(name, harness_.pool().constant(
                            parsed, Tensor::from_doubles(ElementType::Double, parsed.shape(), cells)));
  return *this;
}

Optimized& Optimized::let(const std::string& name, const std::string& expression) {
  harness_.define(name, with_meaning(harness_.parse(spelled_out(expression))));
  return *this;
}

ir::Expr Optimized::optimize(const std::string& expression, const vespa::Engine& engine) {
  const ir::Expr plain = with_meaning(harness_.parse(spelled_out(expression)));
  trace = {};
  program = opt::optimize(harness_.program_of(plain), engine, &trace);
  CHECK(trace.caps == std::vector<std::string>());
  REQUIRE(value().type() == plain.type());
  return plain;
}

Optimized& Optimized::within_budget(const std::string& expression) {
  const ir::Expr plain = optimize(expression, *vespa::content_node());
  const std::string fault = beyond_budget(program, harness_.program_of(plain), harness_.inputs());
  if (!fault.empty()) FAIL_CHECK(expression << ": " << fault << "\nIt became " << text());
  return *this;
}

Optimized& Optimized::of(const std::string& expression, double tolerance, const vespa::Engine& engine) {
  const Cells expected = harness_.run(optimize(expression, engine));
  const Cells actual = cells();
  const auto agree = [&](double left, double right) {
    return left == right || (std::isnan(left) && std::isnan(right)) ||
           std::fabs(left - right) <= tolerance * std::max(1.0, std::fabs(right));
  };
  const auto [wrong, right] = std::ranges::mismatch(actual, expected, agree);
  if (wrong != actual.end())
    FAIL_CHECK(expression << ": cell " << wrong - actual.begin() << " is " << *wrong << ", not " << *right);
  return *this;
}

std::string Optimized::instructions() const {
  const ir::Expr root = value();
  const std::vector<ir::Expr> order = opt::schedule({&root, 1});
  std::unordered_set<ir::Expr> run{root};
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    if (run.contains(*next)) run.insert_range(opt::inputs_of(*next));
  }
  std::string names;
  for (const ir::Expr next : order) {
    if (!run.contains(next) || !next.uses_document()) continue;
    for (const auto& [name, nanoseconds] : vespa::content_node()->instructions_for(next)) {
      if (name != "ReplaceType" && name != "DenseCellRange")
        names.append(names.empty() ? "" : " ").append(name);
    }
  }
  return names;
}

std::vector<ir::Expr> Optimized::functions() const {
  std::vector<ir::Expr> values;
  for (const vespa::Boundary& function :
       vespa::choose_boundaries(program, vespa::ContainerUse::None).functions)
    values.push_back(function.value);
  std::erase(values, value());
  return values;
}

opt::Trace::Fired Optimized::fired(std::string_view rule) const {
  const auto found = std::ranges::find(trace.fired, rule, &opt::Trace::Fired::name);
  return found == trace.fired.end() ? opt::Trace::Fired() : *found;
}

std::string Optimized::text() const {
  return vespa::print(value(), [](ir::Expr node) { return node.is(ir::Kind::Constant) ? "w" : ""; });
}

}  // namespace onnx2expr::testing
