#include "support/random_expression.hpp"

#include <algorithm>
#include <random>

#include "ir/build.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {
namespace {

using namespace ir;

class Generator {
 public:
  Generator(Harness& harness, unsigned seed) : random_(seed), harness_(harness) {
    const std::int64_t most = harness.documents() > 6 ? 9 : 70;
    for (const char* name : {"a", "b", "c", "d"}) {
      const std::int64_t size = pick<std::int64_t>({1, 2, 3, 4, 6, 8, 9, 16, 17, 33, 70});
      dimensions_.push_back({name, size <= most ? size : 5});
    }
  }

  Expr expression(int depth) {
    if (depth == 0) return leaf(random_type());
    const Expr operand = expression(depth - 1);
    const Expr result = apply_something(operand, depth - 1);
    return result.type().cell_count() <= kMostCells ? result : operand;
  }

 private:
  static constexpr std::int64_t kMostCells = 2500;

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  bool one_in(int chances) { return below(chances) == 0; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }
  Pool& pool() { return harness_.pool(); }
  Expr number(std::int64_t value) { return pool().number(static_cast<double>(value)); }
  CellType random_cell() {
    using enum CellType;
    return pick<CellType>({Float, Float, Float, Float, Double, Double, BFloat16, Int8});
  }

  /// Joins with `other`, if that is given.
  Type random_type(const Type& other = {}) {
    Dimensions chosen;
    for (Dimension dimension : dimensions_) {
      if (other.has(dimension.name)) dimension.size = other.size_of(dimension.name);
      if (!one_in(2)) continue;
      chosen.push_back(dimension);
      if (join_type(other, Type(CellType::Float, chosen)).cell_count() > kMostCells) chosen.pop_back();
    }
    return {random_cell(), chosen};
  }

  Expr leaf(const Type& type) {
    const std::int64_t kind = below(7);
    if (kind == 0) return fill(pool(), type, static_cast<double>(below(3)));
    Cells cells(type.cell_count() * (kind > 3 ? harness_.documents() : 1));
    for (double& cell : cells) cell = static_cast<double>(below(9) - 3);
    if (kind <= 2)
      return pool().constant(type, Tensor::from_doubles(ElementType::Double, type.shape(), cells));
    return harness_.add_input(text("{}{}", kind == 3 ? "q" : "x", inputs_++), type, cells);
  }

  /// Something that joins with the operand.
  Expr partner(Expr operand, int depth) {
    const Expr other = expression(static_cast<int>(below(depth + 1)));
    const bool fits = std::ranges::all_of(other.type().dimensions(), [&](const Dimension& dimension) {
      return !operand.type().has(dimension.name) || operand.type().size_of(dimension.name) == dimension.size;
    });
    if (fits && join_type(operand.type(), other.type()).cell_count() <= 4 * kMostCells) return other;
    return leaf(random_type(operand.type()));
  }

  Names some_names(const Type& type) {
    Names names = type.names();
    std::erase_if(names, [&](const std::string&) { return one_in(2); });
    return names;
  }

  Expr arithmetic(Expr left, Expr right) {
    using enum BinaryOp;
    const BinaryOp op = pick<BinaryOp>({Add, Sub, Sub, Mul, Max, Min, Less, GreaterEqual, Equal, And, Or});
    return op == Mul ? left * right % 7 : binary(op, left, right);
  }

  /// A chain with shared parts, as long as the largest fused kernel at times.
  Expr chain(std::vector<Expr> terms, bool scalars) {
    for (std::int64_t left = one_in(8) ? 50 : 1 + below(6); left > 0; --left) {
      const auto any = [&] { return one_in(4) ? number(below(4)) : pick(terms); };
      const Expr last = terms.back();
      if (scalars && one_in(3)) {
        terms.push_back(if_else(any(), any(), last));
      } else if (one_in(6)) {
        terms.push_back(
            unary(pick<UnaryOp>({UnaryOp::Neg, UnaryOp::Not, UnaryOp::Relu, UnaryOp::Fabs}), last));
      } else {
        terms.push_back(one_in(2) ? arithmetic(last, any()) : arithmetic(any(), last));
      }
      if (left % 8 == 0) terms.push_back(terms.back() % 11);
    }
    return terms.back();
  }

  Expr index_into(std::int64_t size, const Type& generated) {
    if (generated.is_scalar()) return one_in(2) ? number(below(size)) : leaf({});
    const Expr position = pool().index(pick(generated.names()));
    switch (below(7)) {
      case 0: return position % number(size);
      case 1: return number(size - 1) - position;
      case 2: return position / 2;
      case 3: return (position * 3 + pool().index(pick(generated.names()))) % number(size);
      case 4: return gather(leaf(Type(CellType::Float, {generated.dimensions().front()})), generated);
      default: return position;
    }
  }

  Expr gather(Expr source, const Type& generated) {
    Address address;
    for (const auto& [name, size] : source.type().dimensions()) {
      address.emplace_back(name, index_into(size, generated));
    }
    return peek(source, address);
  }

  Expr slice(Expr source, const Type& generated) {
    Address address;
    for (const std::string& name : some_names(source.type())) {
      address.emplace_back(name, index_into(source.type().size_of(name), generated));
    }
    return peek(source, address);
  }

  Expr reshape(Expr source) {
    Shape shape = source.type().shape();
    std::ranges::shuffle(shape, random_);
    if (shape.size() > 1 && one_in(2)) shape = {source.type().cell_count() / shape[0], shape[0]};
    Dimensions dimensions;
    Expr flat = number(0);
    for (const std::int64_t size : shape) {
      dimensions.push_back({dimensions_[dimensions.size()].name, size});
      flat = flat * number(size) + pool().index(dimensions.back().name);
    }
    Address address;
    std::int64_t stride = source.type().cell_count();
    for (const auto& [name, size] : source.type().dimensions()) {
      address.emplace_back(name, unary(UnaryOp::Floor, flat / number(stride /= size)) % number(size));
    }
    return generate({source.type().cell(), dimensions}, peek(source, address));
  }

  /// Several results of one formula side by side, as features and run-time slices are written.
  Expr stack(Expr source) {
    const std::int64_t count = 2 + below(9);
    const Expr indices = leaf(Type(random_cell(), {{"a", count}}));
    std::vector<Expr> parts;
    if (source.is_scalar() || one_in(2)) {
      for (std::int64_t at = 0; at < count; ++at) {
        const Expr cell = peek(indices, {{"a", number(one_in(4) ? below(count) : at)}});
        const Expr chosen = if_else(binary(BinaryOp::Less, cell, number(at % 3)), cell + 2, cell);
        parts.push_back(one_in(4) ? gather(source, {}) : one_in(4) ? number(at) : chosen);
      }
      return literal(Type(random_cell(), {{"b", count}}), parts);
    }
    const std::string name = pick(source.type().names());
    Expr all;
    for (std::int64_t at = 0; at < count; ++at) {
      const Expr row = peek(source, {{name, peek(indices, {{"a", number(at)}})}});
      all = at == 0 ? row : concat(all, row, name);
    }
    return all;
  }

  Expr apply_something(Expr x, int depth) {
    using enum Aggregator;
    const Type& type = x.type();
    switch (below(16)) {
      case 0: return arithmetic(x, partner(x, depth));
      case 1: return chain({partner(x, depth), x}, false);
      case 2: return reduce(x, pick<Aggregator>({Sum, Sum, Max, Min, Count}), some_names(type)) % 13;
      case 3:
      case 4:
      case 5: {
        const Expr product = x * partner(x, depth);
        return reduce(product, Sum, some_names(product.type())) % 13;
      }
      case 6: {
        Names names = type.names();
        std::ranges::shuffle(names, random_);
        return rename_all(x, names);
      }
      case 7: {
        const std::string name = pick(dimensions_).name;
        return concat(x, one_in(3) ? x : leaf(random_type(type.without({name}))), name);
      }
      case 8: {
        const Type generated = random_type();
        if (type.cell_count() > 100 || one_in(2)) return generate(generated, gather(x, generated));
        const Expr part = slice(x, generated) * 2;
        return generate(generated, reduce(part, Sum, part.type().names()) % 13);
      }
      case 9: return slice(x, {});
      case 10: return reshape(x);
      case 11: return join(x, partner(x, depth), chain({pool().parameter(0), pool().parameter(1)}, true));
      case 12: return stack(x);
      case 13: return if_else(leaf({}), x, one_in(2) ? leaf(type) : cell_cast(x + 1, type.cell()));
      case 14: return reduce(concat(x, partner(x, depth), "A"), pick<Aggregator>({Max, Min, Sum}), {"A"});
      default:
        if (!type.is_scalar() && type.cell_count() < 200 && one_in(2))
          return cell_order(x, pick<Aggregator>({Max, Min}));
        return one_in(2) ? cell_cast(x, random_cell()) : reduce(x, Median, some_names(type)) * 2;
    }
  }

  std::mt19937 random_;
  Harness& harness_;
  Dimensions dimensions_;
  int inputs_ = 0;
};

}  // namespace

Expr random_expression(Harness& harness, unsigned seed) {
  return Generator(harness, seed).expression(1 + static_cast<int>(seed % 4));
}

}  // namespace onnx2expr::testing
