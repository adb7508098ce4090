#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "row_harness.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

/// Draws inputs and the text of an expression. Cells are small whole numbers, so that sums are exact.
class Draw {
 public:
  Draw(unsigned seed, int documents) : random_(seed) {
    for (const auto& [name, type] :
         {std::pair("a", "tensor(k{})"), std::pair("b", "tensor<float>(k{},x[3])"),
          std::pair("c", "tensor<float>(j{},k{})"), std::pair("d", "tensor<int8>(i{},x[3])"),
          std::pair("e", "tensor(i{},j{},k{})"), std::pair("q", "tensor<float>(j{},x[3])"),
          std::pair("qk", "tensor<bfloat16>(k{})"), std::pair("s", "double")}) {
      std::vector<Tensor> values(*name == 'q' ? 1 : documents);
      for (Tensor& each : values) each = value(ir::parse_type(type));
      harness.add_input(name, ir::parse_type(type), values);
    }
  }

  std::string expression(int depth) {
    if (depth == 0) {
      return pick({"a", "b", "c", "d", "e", "q", "qk", "a", "b", "c", "s", "tensor(k{}):{1:s,p:2}",
                   "tensor(j{}):{}", "tensor<float>(k{},x[3]):{0:[1,2,3],2:[4,5,6],r:[7,8,9]}",
                   "tensor(j{},k{}):{0:{1:2,p:3},p:{1:4}}", "tensor<float>(x[3]):[1,0,2]"});
    }
    const std::string operand = expression(depth - 1);
    for (;;) {
      const std::string candidate = around(operand, depth);
      try {
        harness.parse(candidate);
        return candidate;
      } catch (const Error&) {
        continue;  // The types do not fit.
      }
    }
  }

  RowHarness harness;

 private:
  std::size_t below(std::size_t count) { return random_() % count; }
  std::string pick(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

  Tensor value(const ir::Type& type) {
    const auto width = static_cast<std::size_t>(type.mapped_part().rank());
    std::set<ir::Names> distinct;
    for (std::size_t count = below(4 * width + 3); count > 0; --count) {
      ir::Names labels(width);
      for (std::string& label : labels)
        label = pick({"0", "1", "2", "p",
                      width == 1 ? pick({"r", "-1", "01", "5", "", "abcde", "abcdf", "a long label"}) : "1"});
      distinct.insert(labels);
    }
    std::vector<ir::Names> shuffled(distinct.begin(), distinct.end());
    std::ranges::shuffle(shuffled, random_);
    ir::Names labels;
    for (const ir::Names& row : shuffled) labels.append_range(row);
    if (width == 1 && below(3) == 0) labels.clear();
    const Shape shape{width == 0 ? 1 : std::ssize(shuffled), type.dense_cell_count()};
    Cells cells(static_cast<std::size_t>(cell_count(shape)));
    for (double& cell : cells) {
      const bool is_odd = type.cell() != ir::CellType::Int8 && below(60) == 0;
      cell = is_odd ? (below(2) == 0 ? NAN : INFINITY) : static_cast<double>(below(6)) - 2;
    }
    return Tensor::from_doubles(ElementType::Float, shape, cells).labelled(labels);
  }

  std::string some_dimensions() {
    std::string names;
    for (const char* name : {"i", "j", "k", "x"}) names += below(3) == 0 ? std::string(",") + name : "";
    return names;
  }

  /// Often one of the same type with other rows.
  std::string alike(const std::string& operand, int depth) {
    return pick({expression(static_cast<int>(below(depth))), text("rename({},(j,k),(k,j))", operand),
                 text("cell_cast({} * qk, double)", operand), text("({} + 1)", operand)});
  }

  std::string around(const std::string& it, int depth) {
    const std::string label = pick({"1", "p", "(s)", "(s + 1.5)", "(0)"});
    const std::string mapped = pick({"i", "j", "k"});
    switch (below(17)) {
      case 0:
      case 1:
      case 2:
        return text("({} {} {})", it, pick({"*", "*", "+", "-", "<"}),
                    expression(static_cast<int>(below(depth))));
      case 3:
      case 4:
        return text("reduce({},{}{})", it, pick({"sum", "max", "min", "count", "median"}), some_dimensions());
      case 5: return text("reduce({} * {},sum{})", it, expression(0), some_dimensions());
      case 6:
        return below(2) == 0 ? text("reduce({} > 0,prod{})", it, some_dimensions())
                             : text("floor(reduce({},avg{}) + 0.001)", it, some_dimensions());
      case 7: return text("merge({},{},f(l,r)(l - 2 * r))", it, alike(it, depth));
      case 8: return text("if(s > 0,{},{})", it, alike(it, depth));
      case 9: return text("rename({},{})", it, pick({"k,i", "j,k", "i,j", "(j,k),(k,j)", "(k,i),(i,k)"}));
      case 10:
        return text("({}){{{}:{}{}}}", it, mapped, label,
                    pick({"", "", ",x:(fabs(s) * 2)", ",k:(s)", ",j:0"}));
      case 11: return text("filter_subspaces({},f(r)({}))", it, pick({"r", "r > 0", "sum(r) < 1"}));
      case 12:
        return text("map_subspaces({},f(r)({}))", it,
                    pick({"r * r", "sum(r)", "tensor(x[3])(r{x:(2 - x)} + x)", "if(sum(r) > 0,r + 1,r * 2)",
                          "2", "sum(concat(r,1,y) * 2,y)", "tensor(k{}):{1:4,2:5}{k:(sum(r))}"}));
      // Equal cells may take their ranks in any order.
      case 13: return text("sum(cell_order({0},{1}) * ({0} > 0))", it, pick({"max", "min"}));
      case 14: return text("sum(tensor(y[4])(sum(({}){{{}:(y - 1)}}) * y))", it, mapped);
      case 15: return text("reduce(concat({} > 0,{} > 1,y),max,y)", it, expression(0));
      default: return text("map({},f(c)(if(c > 0,c - 1,3)))", it);
    }
  }

  std::mt19937 random_;
};

void check_random_expressions(unsigned first_seed, unsigned count, int documents) {
  for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
    Draw draw(seed, documents);
    const std::string text = draw.expression(1 + static_cast<int>(seed % 3));
    CAPTURE(seed, text);
    const std::vector<RowCells> results = draw.harness.run(text);
    REQUIRE(std::ssize(results) == documents);
    for (int document = 0; document < documents; ++document) {
      CAPTURE(document);
      CHECK(first_difference(results[document], reference_rows(draw.harness.parse_for(text, document))) ==
            "");
    }
    const ir::Expr folded = draw.harness.parse_for(text, 0);
    CHECK(first_difference(rows_of(folded.type(), eval::evaluate(folded)), results.front()) == "");
  }
}

TEST_CASE("random mapped expressions match the reference") {
  check_random_expressions(0, 500, 2);
  check_random_expressions(100000, 40, 30);
}

TEST_CASE("many more random mapped expressions match the reference", "[.long]") {
  check_random_expressions(1000, 20000, 3);
}

}  // namespace
}  // namespace onnx2expr::testing
