#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <map>
#include <random>

#include "opt/fixture.hpp"
#include "support/raw_values.hpp"
#include "tensor/fail.hpp"

// Random expressions seldom hold a layer, so most rules meet each other only here.
namespace onnx2expr::testing {
namespace {

using Sizes = std::map<std::string, int>;

std::string type_of(const Sizes& sizes) {
  std::string list;
  for (const auto& [name, size] : sizes) list += text("{}{}[{}]", list.empty() ? "" : ",", name, size);
  return text("T({})", list);
}

/// A chain of what rankers are made of, over dimensions that it picks at random.
class Layers {
 public:
  Layers(unsigned seed, bool is_raw) : random_(seed), is_raw_(is_raw) {
    for (int rank = 2 + below(2); rank > 0; --rank) sizes_[unused_dimension()] = some_size();
    x_ = operand(sizes_, "x");
    static constexpr std::array kSteps{&Layers::linear,   &Layers::linear, &Layers::shift,
                                       &Layers::shift,    &Layers::split,  &Layers::activate,
                                       &Layers::contract, &Layers::pool,   &Layers::slide,
                                       &Layers::look_up,  &Layers::cross,  &Layers::divide};
    for (int steps = 2 + below(6); steps > 0; --steps) (this->*kSteps[below(kSteps.size())])();
    if (below(2) == 0) linear();
  }

  void check() {
    INFO(story_);
    test_.within_budget(x_);
  }

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }
  int some_size() { return std::array{1, 2, 4, 6, 16, 24}[below(6)]; }
  std::string some_dimension() { return std::next(sizes_.begin(), below(sizes_.size()))->first; }

  std::string unused_dimension() {
    std::string name;
    while (name.empty() || sizes_.contains(name)) name = std::string(1, static_cast<char>('c' + below(12)));
    return name;
  }

  Cells raw_weights(const Sizes& sizes, std::int64_t count, const std::string& summed) {
    if (summed.empty()) return awkward_constants(random_(), count);
    const std::int64_t rows = sizes.at(summed);
    Cells cells = awkward_weights(random_(), rows, count / rows);
    if (sizes.begin()->first == summed) return cells;
    Cells transposed(count);
    for (std::int64_t at = 0; at < count; ++at)
      transposed[at] = cells[(at % rows * (count / rows)) + (at / rows)];
    return transposed;
  }

  /// A weight for "w", and else an input of the query or the document.
  std::string operand(const Sizes& sizes, const std::string& kind, const std::string& summed = "") {
    const std::string name = text("{}{}", kind, count_++);
    std::int64_t count = 1;
    for (const auto& [dimension, size] : sizes) count *= size;
    if (!is_raw_) {
      kind == "w" ? test_.weights(name, type_of(sizes)) : test_.input(name, type_of(sizes));
    } else if (kind == "w") {
      test_.weights(name, type_of(sizes), raw_weights(sizes, count, summed));
    } else {
      test_.input(name, type_of(sizes), raw_features(random_(), count));
    }
    story_ += text("{}: {}\n", name, type_of(sizes));
    return name;
  }
  std::string any_operand(const Sizes& sizes, const std::string& summed = "") {
    return operand(sizes, std::array{"w", "w", "q", "x"}[below(4)], summed);
  }

  void become(const std::string& expression) {
    x_ = text("v{}", count_++);
    test_.let(x_, expression);
    story_ += text("{} = {}\n", x_, expression);
  }

  void read_through(const std::string& source, const Sizes& old_sizes, const std::string& dimension,
                    const std::string& index) {
    std::string address;
    for (const auto& [name, size] : old_sizes)
      address += text("{}{}:({})", address.empty() ? "" : ",", name, name == dimension ? index : name);
    become(text("{}({}{{{}}})", type_of(sizes_), source, address));
  }

  bool has_room() const { return sizes_.size() < 4; }

  void linear() { linear_over(some_dimension()); }

  void linear_over(const std::string& summed) {
    const std::string fresh = unused_dimension();
    sizes_[fresh] = some_size();
    const std::string weights = operand({{summed, sizes_[summed]}, {fresh, sizes_[fresh]}}, "w", summed);
    sizes_.erase(summed);
    become(text("reduce({} * {}, sum, {})", x_, weights, summed));
    if (below(2) == 0) become(text("{} + {}", operand({{fresh, sizes_[fresh]}}, "w"), x_));
  }

  void shift() {
    const std::string along = some_dimension();
    const std::string other = below(3) == 0 ? "0.25" : any_operand({{along, sizes_[along]}});
    const char operation = "+-*"[below(3)];
    become(below(2) == 0 ? text("{} {} {}", x_, operation, other) : text("{} {} {}", other, operation, x_));
  }

  void divide() { become(text("{} / {}", x_, std::array{"60", "3600", "0.37"}[below(3)])); }

  /// A layer over the query's cells and the document's.
  void cross() {
    const std::string along = some_dimension();
    const std::string query = operand(sizes_, "q");
    const bool has_difference = below(2) == 0;
    const std::string both = text("concat({}, {}, {})", query, x_, along);
    become(has_difference ? text("concat({}, {} - {}, {})", both, query, x_, along) : both);
    sizes_[along] *= has_difference ? 3 : 2;
    linear_over(along);
  }

  void activate() {
    const std::array forms{
        text("max({}, 0)", x_),
        text("sigmoid({})", x_),
        text("tanh({})", x_),
        text("max({0}, 0) + min({0}, 0) * 0.1", x_),
        text("{0} * (erf({0} / 1.4142135) + 1) * 0.5", x_),
        text("{0} + tanh({0})", x_),
        text("elu({})", x_),
        text("exp({0} - reduce({0}, max, {1})) / reduce(exp({0} - reduce({0}, max, {1})), sum, {1})", x_,
             some_dimension())};
    become(forms[below(forms.size())]);
  }

  void split() {
    const std::string whole = some_dimension();
    if (!has_room() || sizes_[whole] % 2 != 0) return;
    const Sizes before = sizes_;
    const std::string part = unused_dimension();
    sizes_[part] = 2;
    sizes_[whole] /= 2;
    read_through(
        x_, before, whole,
        below(2) == 0 ? text("{} * 2 + {}", whole, part) : text("{} * {} + {}", part, sizes_[whole], whole));
  }

  void contract() {
    if (sizes_.size() < 2) return;
    const std::string summed = some_dimension();
    const std::string other = below(2) == 0 ? some_dimension() : unused_dimension();
    sizes_.try_emplace(other, some_size());
    const std::string factor = any_operand({{summed, sizes_[summed]}, {other, sizes_[other]}}, summed);
    sizes_.erase(summed);
    become(text("reduce({} * {}, sum, {})", factor, x_, summed));
  }

  void pool() {
    if (sizes_.size() < 2) return;
    const std::string over = some_dimension();
    sizes_.erase(over);
    const std::string_view kind = std::array{"sum", "avg", "max", "min"}[below(4)];
    const std::string plain = text("reduce({}, {}, {})", x_, kind, over);
    const std::string keeping_nan =
        text("join({0}, reduce({1} * {1}, sum, {2}), f(a,b)(if(isNan(b), b, a)))", plain, x_, over);
    become(kind.starts_with('m') ? keeping_nan : plain);
  }

  void slide() {
    if (!has_room()) return;
    const std::string along = some_dimension();
    become(text("concat(concat({0}, {1}, {2}), {0}, {2})", type_of({{along, 1}}) + "(0)", x_, along));
    const Sizes before = sizes_;
    const std::string tap = unused_dimension();
    sizes_[tap] = 3;
    read_through(x_, before, along, text("{} + {}", along, tap));
  }

  void look_up() {
    const std::string along = some_dimension();
    const std::string ids = text("ids{}", count_++);
    Cells positions(sizes_[along] = std::min(sizes_[along], 6));
    for (double& position : positions) position = below(positions.size() + 1);
    test_.input(ids, type_of({{along, sizes_[along]}}), positions);
    read_through(x_, sizes_, along, text("{0}{{{1}:({1})}}", ids, along));
  }

  std::mt19937 random_;
  bool is_raw_;
  Optimized test_;
  Sizes sizes_;
  std::string x_;
  std::string story_;
  int count_ = 0;
};

TEST_CASE("random chains of layers keep their type, and stay within the error budget") {
  const char* wanted = std::getenv("ONNX2EXPR_SEEDS");
  const unsigned long count = wanted != nullptr ? std::stoul(wanted) : 600;
  const char* first = std::getenv("ONNX2EXPR_FIRST_SEED");
  for (unsigned step = 0; step < count; ++step) {
    const unsigned seed = step + (first != nullptr ? std::stoul(first) : 0);
    CAPTURE(seed);
    Layers(seed, seed % 3 != 0).check();
  }
}

}  // namespace
}  // namespace onnx2expr::testing
