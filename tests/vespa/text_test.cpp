#include <algorithm>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <random>

#include "ir/walk.hpp"
#include "support/random_expression.hpp"
#include "vespa/parse.hpp"
#include "vespa/print.hpp"

namespace onnx2expr::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using Pair = std::pair<std::string, std::string>;

/// Scalars x and y, a float vector t, a float matrix m, a double vector u and a vector i of int8 cells.
Harness with_inputs() {
  Harness harness;
  const auto add = [&](const char* name, const char* type, const Cells& cells) {
    harness.add_input(name, ir::parse_type(type), cells);
  };
  add("x", "double", {3});
  add("y", "double", {-2});
  add("t", "tensor<float>(d0[2])", {1, NAN});
  add("m", "tensor<float>(d0[2],d1[3])", {1, 2, 3, 4, 5, 6});
  add("u", "tensor(d1[3])", {0.5, 0, -1});
  add("i", "tensor<int8>(d0[2])", {7, -7});
  return harness;
}

std::string with_short_names(ir::Expr expression) {
  std::string text = vespa::print(expression);
  for (std::size_t at = text.find("attribute("); at != std::string::npos; at = text.find("attribute(")) {
    text.replace(at, 12, 1, text[at + 10]);
  }
  return text;
}

TEST_CASE("a function's number is copied before Java's arithmetic overwrites it") {
  const Harness harness = with_inputs();
  const ir::Expr called = harness.parse("x + 1");
  const auto name_of = [&](ir::Expr node) { return node == called ? "g" : ""; };
  const ir::Expr user = harness.parse("if((x + 1) < 2, fabs(x + 1), (x + 1) * (x + 1))");
  CHECK(vespa::print(user, name_of) == "if(g < 2, fabs((1 * g)), (1 * g) * g)");
}

TEST_CASE("the printer avoids what deployment or the Java engine would read another way") {
  const auto [source, expected] = GENERATE(values<Pair>({
      {"x - 1 - 1", "(x - 1) - 1"},
      {"x + 1 + 2", "(x + 1) + 2"},
      {"x + y + x + y", "x + y + x + y"},
      {"x * y % 3", "(x * y) % 3"},
      {"x < y == 1", "((x - y) < 0) == 1"},
      {"-x ^ 2", "pow(-x, 2)"},
      {"t * 0", "t * floor(0)"},
      {"0 / x", "floor(0) / x"},
      {"x + 1 / 0", "x + exp(1000)"},
      {"x * (-1 / 0)", "x * log(0)"},
      {"x + 0 / 0", "x + sqrt(-1)"},
      {"x + -0", "x + -0.0"},
      {"x + 1e19", "x + 1e+19"},
      {"-(-x)", "(-x) * -1"},
      {"!(!x)", "(!x) == 0"},
      {"-(t{d0:0})", "t{d0:0} * -1"},
      {"!(t{d0:(x)})", "t{d0:(x)} == 0"},
      {"(!t){d0:(x)}", "(t == 0){d0:(x)}"},
      {"(x > 1) in [2]", "((x > 1) * 1) in [2]"},
      {"(m{d0:1}){d1:(x - 2)}", "m{d0:1,d1:(x - 2)}"},
      {"(x in [1, 3]) * 2", "if(x in [1, 3], 1, 0) * 2"},
      {"t in [1, 3]", "map(t, f(a)(a in [1, 3]))"},
      {"x && y", "(x != 0) && (y != 0)"},
      {"1 < t", "t > 1"},
      {"1 >= reduce(u, sum)", "reduce(u, sum, d1) <= 1"},
      {"1 / t", "join(1, t, f(a,b)(a / b))"},
      {"2 ^ t", "join(2, t, f(a,b)(pow(a, b)))"},
      {"(x > 1) - u", "((x > 1) * 1) - u"},
      {"tensor(d0[2])(reduce(max(t, (d0)), count))",
       "tensor(d0[2])(reduce(join(t, d0, f(a,b)(max(a, b))), count, d0))"},
      {R"(x == "red")", R"(x == "red")"},
      {"tensor<float>(b[2],a[2]):[[0.1, 2], [3, 4]]", "tensor<float>(a[2],b[2]):[[0.1, 3], [2, 4]]"},
  }));
  const Harness harness = with_inputs();
  const ir::Expr expression = harness.parse(source);
  CAPTURE(source);
  CHECK(with_short_names(expression) == expected);
  CHECK(first_difference(harness.reference(harness.parse(expected)), harness.reference(expression)) == "");
}

TEST_CASE("a prefix binds tighter than an address, as in Vespa's C++ parser") {
  const Harness harness = with_inputs();
  CHECK(harness.parse("-t{d0:0}") == harness.parse("(-t){d0:0}"));
  // The index is out of range.
  CHECK(harness.reference(harness.parse("!t{d0:(x)}")) == Cells{0});
}

TEST_CASE("a number times a function is no tensor to Java") {
  const Harness harness = with_inputs();
  const ir::Expr called = harness.parse("u{d1:0}");
  const auto name_of = [&](ir::Expr node) { return node == called ? "g" : ""; };
  CHECK(vespa::print(harness.parse("2 * u{d1:0} < u{d1:1}"), name_of) == "attribute(u){d1:1} > (2 * g)");
}

TEST_CASE("a power that is written for Java keeps its value") {
  Harness harness;
  const Cells edges{1, -1, 0, -0.0, 0.5, -3, 1 + 0x1p-52, 1e305, INFINITY, -INFINITY, NAN};
  harness.add_input("x", ir::parse_type("tensor(i[11])"), edges);
  harness.add_input("y", ir::parse_type("tensor(j[11])"), edges);
  for (const char* source : {"pow(x, y)", "join(x, y, f(a,b)(pow(-a, b)))"}) {
    const ir::Expr power = harness.parse(source);
    const std::string text = vespa::print(power, {}, vespa::Reader::Java);
    CHECK(text != vespa::print(power));
    CHECK(first_difference(harness.reference(harness.parse(text)), harness.reference(power)) == "");
  }
}

TEST_CASE("a string that deployment would escape is written as its hash") {
  const std::string text = GENERATE("grün", "a\"b", "a\\b", "{", "#", "two\nlines");
  ir::Pool pool;
  CHECK(vespa::parse(pool, vespa::print(pool.string(text))) == pool.number(ir::string_value(text)));
}

TEST_CASE("numbers and float cells read back to the bit") {
  std::mt19937_64 random(1);
  ir::Pool pool;
  for (int i = 0; i < 20000; ++i) {
    const ir::Expr number = pool.number(std::bit_cast<double>(random()));
    REQUIRE(vespa::parse(pool, vespa::print(number)) == number);
    // The second cell's shortest digits round to its neighbour when they are read as a double first.
    const Cells cells{std::bit_cast<float>(static_cast<std::uint32_t>(random()) & 0xbfffffffU),
                      7.038531e-26F};
    const ir::Type type(ir::CellType::Float, {{"k", 2}});
    const ir::Expr constant = pool.constant(type, Tensor::from_doubles(ElementType::Float, {2}, cells));
    REQUIRE(vespa::parse(pool, vespa::print(constant)) == constant);
  }
}

TEST_CASE("random expressions keep their type and value through print and parse") {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Harness harness;
    const ir::Expr original = random_expression(harness, seed);
    // Shared parts get names, as they do in a profile.
    std::unordered_map<ir::Expr, std::string> names;
    const auto name_of = [&](ir::Expr node) {
      return names.contains(node) ? std::string_view(names.at(node)) : std::string_view();
    };
    const auto uses = ir::use_counts({&original, 1});
    if (std::ranges::any_of(uses,
                            [](const auto& entry) { return !entry.first.is_closed() && entry.second > 4; }))
      continue;
    for (const ir::Expr node : ir::postorder({&original, 1})) {
      if (uses.at(node) < 2 || !node.is_closed() || node.operands().empty()) continue;
      const ir::Expr read = harness.parse(vespa::print(node, name_of));
      harness.define(names[node] = "shared" + std::to_string(node.id()), read);
    }
    const std::string text = vespa::print(original, name_of);
    CAPTURE(seed, text);
    const ir::Expr read = harness.parse(text);
    REQUIRE(read.type() == original.type());
    REQUIRE(first_difference(harness.run(read), harness.run(original)) == "");
  }
}

TEST_CASE("types follow Vespa's rules") {
  const auto [source, type] = GENERATE(values<Pair>({
      {"t * x", "tensor<float>(d0[2])"},
      {"t * u", "tensor(d0[2],d1[3])"},
      {"-i", "tensor<float>(d0[2])"},
      {"concat(i, x, d0)", "tensor<int8>(d0[3])"},
      {"concat(i, t, d0)", "tensor<float>(d0[4])"},
      {"concat(x, y, k)", "tensor(k[2])"},
      {"reduce(m, max, d0)", "tensor<float>(d1[3])"},
      {"reduce(m, sum)", "double"},
      {"rename(m, (d0, d1), (d10, d2))", "tensor<float>(d10[2],d2[3])"},
      {"m{d1:(x)}", "tensor<float>(d0[2])"},
  }));
  CHECK(to_string(with_inputs().parse(source).type()) == type);
}

TEST_CASE("axis names sort in axis order at any rank") {
  for (const int rank : {1, 10, 11, 12, 101}) {
    Shape shape(rank, 1);
    shape.back() = 2;
    CHECK(ir::Type::positional(ir::CellType::Float, shape).shape() == shape);
  }
}

TEST_CASE("text that Vespa refuses is refused, with the cause") {
  const auto [source, message] = GENERATE(values<Pair>({
      {"", "expected a name at line 1, column 1, at the end"},
      {"x +\n z", "unknown name 'z' at line 2"},
      {"abs(x)", "unknown name 'abs(x)'"},
      {"x y", "expected an operator or the end"},
      {"t + rename(u, d1, d0)", "differ in the size of d0"},
      {"t * tensor(d0[1])(1)", "differ in the size of d0"},
      {"reduce(t, sum, d1)", "cannot reduce d1"},
      {"if(x, t, cell_cast(t, double))", "the branches of if differ in type"},
      {"map(t, f(a)(a * x))", "a lambda can use only its own parameters"},
      {"cell_cast(x, float)", "a scalar can be cast only to double"},
      {"t{d0:2}", "has no cell at d0:2"},
      {"tensor(d0[0])(1)", "Vespa needs at least 1"},
      {"tensor(a$[1])(1)", "in a dimension's name"},
      {"random(x[2])", "only Vespa computes random"},
      {"tensor(k[1]):[1, 2]", "too many cells along k"},
      {"tensor(k[99999999]):[1]", "the limit is"},
      {"\"open", "the text ends too soon"},
      {std::string(100000, '(') + "1", "nests more than"},
      {std::string(100000, '-') + "1", "nests more than"},
  }));
  CHECK_THROWS_WITH(with_inputs().parse(source), ContainsSubstring(message));
}

}  // namespace
}  // namespace onnx2expr::testing
