#include <algorithm>

#include "opt/forms.hpp"
#include "opt/passes.hpp"

namespace onnx2expr::opt {
namespace {

enum class Order : std::uint8_t { Free, Kept };

/// The new name of each dimension, by its old one.
using Naming = std::map<std::string, std::string>;

/// Letters from the middle first, so that there is room on both sides. `a` and `b` are a lambda's parameters.
constexpr std::string_view kLetters = "kjimnlhpqrgsteudvwxyzc";
/// How far to look for a name that an input has been given already.
constexpr int kLookAhead = 6;

Names names_under(const Naming& naming, const Names& old_names) {
  Names names;
  for (const std::string& name : old_names) names.push_back(naming.at(name));
  return names;
}

Naming naming_of(const Type& type, const Names& names) {
  Naming naming;
  for (const std::string& name : type.names()) naming.emplace(name, names[naming.size()]);
  return naming;
}

Naming unchanged(const Type& type) { return naming_of(type, type.names()); }

bool keeps_moving_order(Expr rename) {
  if (!rename.type().is_dense()) return keeps_order(rename);
  const Names moving = moving_names(rename.type());
  Names names = rename.names();
  std::erase_if(names, [&](const std::string& name) { return !std::ranges::contains(moving, name); });
  return names == moving;
}

class Namer {
 public:
  Namer(Dataflow& flow, Order order) : order_(order) {
    const std::vector<Expr> roots = flow.root_values();
    const std::vector<Expr> values = schedule(roots);
    for (const Expr root : roots) namings_.emplace(root, unchanged(root.type()));
    for (auto value = values.rbegin(); value != values.rend(); ++value) decide(*value);
    for (const Expr value : values) images_[value] = build(value);
    adopt(flow, values, images_, [&](Expr root) { return named(root, unchanged(root.type())); });
  }

 private:
  static bool keeps_names(Expr value) {
    return value.operands().empty() || (value.is(Kind::Generate) && has_open_tensors(value)) ||
           value.is(Kind::CellOrder) || value.is(Kind::Literal) || value.is(Kind::Subspaces);
  }

  static bool counts_all(Expr value) { return value.is(Aggregator::Count) && value.is_scalar(); }

  bool is_absorbed(Expr rename) const { return order_ == Order::Free || keeps_moving_order(rename); }

  /// Fixes the names of a value, which its first user has asked for, and asks its inputs in turn.
  void decide(Expr value) {
    Naming& naming = namings_.try_emplace(value, unchanged(value.type())).first->second;
    if (value.is(Kind::Rename)) {
      if (is_absorbed(value)) ask(value[0], naming_of(value[0].type(), names_under(naming, value.names())));
      return;
    }
    // Cells that are listed or ranked depend on the order of the dimensions.
    if (keeps_names(value)) {
      const bool is_free =
          value.is(Kind::Literal) && std::ranges::is_sorted(names_under(naming, value.type().names()));
      if (!is_free) naming = unchanged(value.type());
      return;
    }
    if (value.is(Kind::Generate) || value.is(Kind::View) || counts_all(value)) return;
    if (!value.is(Kind::Concat) && !value.is(Kind::Softmax)) name_hidden_dimensions(value, naming);
    for (const Expr input : inputs_of(value)) ask(input, naming);
  }

  void ask(Expr input, const Naming& naming) {
    namings_.emplace(input, naming_of(input.type(), names_under(naming, input.type().names())));
  }

  void name_hidden_dimensions(Expr value, Naming& naming) {
    Names names = value.names();
    const Expr whole = value.is(Kind::Contraction) || value.is(Kind::Lookup) ? value[0] * value[1] : value[0];
    // In the order in which the letters are given out, so that each keeps its name in the next round.
    if (order_ == Order::Free)
      std::ranges::stable_sort(names, {}, [](const std::string& name) { return kLetters.find(name); });
    for (const std::string& hidden : names) {
      Names candidates;
      suggest(whole, hidden, kLookAhead, candidates);
      for (const char letter : kLetters) candidates.emplace_back(1, letter);
      candidates.push_back(hidden);
      const auto chosen = std::ranges::find_if(
          candidates, [&](const std::string& name) { return fits(whole.type(), naming, hidden, name); });
      if (chosen == candidates.end()) return spread_out(whole.type(), naming);
      naming[hidden] = *chosen;
    }
  }

  /// The names that the dimension has in nearby values whose names are fixed.
  void suggest(Expr value, const std::string& dimension, int depth, Names& names) const {
    if (!value.type().has(dimension) || !value.uses_features() || depth == 0) return;
    if (value.is(Kind::Feature)) return names.push_back(dimension);
    if (const auto found = namings_.find(value); found != namings_.end())
      return names.push_back(found->second.at(dimension));
    if (value.is(Kind::Rename)) {
      const auto axis = std::ranges::find(value.names(), dimension) - value.names().begin();
      return suggest(value[0], value[0].type().names()[axis], depth - 1, names);
    }
    if (value.is(Kind::Generate) || value.is(Kind::View)) return;
    for (const Expr input : inputs_of(value)) suggest(input, dimension, depth - 1, names);
  }

  /// Mapped dimensions have their order apart from the indexed ones.
  bool fits(const Type& type, const Naming& naming, const std::string& old_name,
            const std::string& name) const {
    return std::ranges::all_of(naming, [&](const auto& other) {
      return other.second != name &&
             (order_ == Order::Free || type.has_mapped(other.first) != type.has_mapped(old_name) ||
              (other.first < old_name) == (other.second < name));
    });
  }

  /// Where no name fits between its neighbours, the value takes new names throughout, and its users rename
  /// it.
  static void spread_out(const Type& type, Naming& naming) {
    Names letters;
    for (const char letter : kLetters.substr(0, type.rank())) letters.emplace_back(1, letter);
    std::ranges::sort(letters);
    naming = std::ssize(letters) == type.rank() ? naming_of(type, letters) : unchanged(type);
  }

  /// The image of `value` with the dimension names that `wanted` gives.
  Expr named(Expr value, const Naming& wanted) const {
    Expr image = images_.at(value);
    ir::Renaming renaming;
    for (const std::string& name : value.type().names())
      renaming.emplace_back(namings_.at(value).at(name), wanted.at(name));
    const Expr result = ir::rename(image, renaming);
    if (!result.is(Kind::Rename) || !result[0].is(Kind::Rename)) return result;
    const Naming outer = naming_of(result[0].type(), result.names());
    return ir::rename_all(result[0][0], names_under(outer, result[0].names()));
  }

  Type renamed_type(Expr value) const {
    ir::Dimensions dimensions = value.type().dimensions();
    for (auto& [name, size] : dimensions) name = namings_.at(value).at(name);
    return {value.type().cell(), std::move(dimensions)};
  }

  /// The peek with the dimension names that `naming` gives to its source, whose image is the first operand.
  static Expr peek_under(Expr peek, std::span<const Expr> operands, const Naming& naming) {
    ir::Address address;
    for (const std::string& name : peek.names())
      address.emplace_back(naming.at(name), operands[address.size() + 1]);
    return ir::peek(operands[0], std::move(address));
  }

  Expr build_generate(Expr value) const {
    const Naming& naming = namings_.at(value);
    const Expr body = rebuild_body(value[0], [&](Expr node, std::span<const Expr> operands) {
      if (node.is_closed()) return images_.at(node);
      if (node.is(Kind::Index)) return node.pool().index(naming.at(node.name()));
      return node.is(Kind::Peek) ? peek_under(node, operands, namings_.at(node[0]))
                                 : ir::with_operands(node, operands);
    });
    return ir::generate(renamed_type(value), body);
  }

  Expr build_view(Expr value) const {
    ir::Address renaming;
    for (const auto& [name, wanted] : namings_.at(value))
      renaming.emplace_back(name, value.pool().index(wanted));
    const Expr source = images_.at(value[0]);
    std::vector<Expr> indices(source.type().rank());
    for (const auto& [name, wanted] : namings_.at(value[0])) {
      if (const int axis = value[0].type().axis_of(name); axis >= 0)
        indices[source.type().axis_of(wanted)] = ir::substitute_indices(value[1 + axis], renaming);
    }
    return ir::view(renamed_type(value), source, indices);
  }

  /// Renames the slice and not its source. That is the form of `compose_views`, which would undo the other.
  Expr build_slice(Expr value) const {
    const Naming& source_naming = namings_.at(value[0]);
    std::vector<Expr> operands = inputs_of(value);
    operands[0] = images_.at(value[0]);
    ir::Renaming renaming;
    for (const std::string& name : value.type().names())
      renaming.emplace_back(source_naming.at(name), namings_.at(value).at(name));
    return ir::rename(peek_under(value, operands, source_naming), renaming);
  }

  Expr build(Expr value) const {
    const Naming& naming = namings_.at(value);
    if (value.is(Kind::Rename))
      return named(value[0], naming_of(value[0].type(), names_under(naming, value.names())));
    if (value.is(Kind::Generate) && !keeps_names(value)) return build_generate(value);
    if (value.is(Kind::View)) return build_view(value);
    if (counts_all(value)) {
      const Expr cells = unrenamed(images_.at(value[0]));
      return ir::reduce(cells, Aggregator::Count, cells.type().names());
    }
    if (order_ == Order::Free && value.is(Kind::Peek) &&
        std::ranges::all_of(value.operands().subspan(1), &Expr::is_known))
      return build_slice(value);
    std::vector<Expr> inputs = inputs_of(value);
    for (Expr& input : inputs) input = named(input, keeps_names(value) ? unchanged(input.type()) : naming);
    switch (value.kind()) {
      case Kind::Literal: return ir::literal(renamed_type(value), inputs);
      case Kind::Reduce: return ir::reduce(inputs[0], value.aggregator(), names_under(naming, value.names()));
      case Kind::Contraction:
        return ir::contraction(inputs[0], inputs[1], names_under(naming, value.names()));
      case Kind::Extreme:
        return ir::extreme(inputs[0], value.aggregator(), names_under(naming, value.names()));
      case Kind::Softmax: return ir::softmax(inputs[0], names_under(naming, value.names()));
      case Kind::Concat: return ir::concat(inputs[0], inputs[1], naming.at(value.name()));
      case Kind::Peek: return peek_under(value, inputs, naming);
      default: return with_inputs(value, inputs);
    }
  }

  Order order_;
  /// It covers the dimensions that disappear too.
  std::unordered_map<Expr, Naming> namings_;
  Images images_;
};

}  // namespace

void name_dimensions(Dataflow& flow, const Target& /*target*/) { const Namer namer(flow, Order::Free); }

void settle_names(Dataflow& flow, const Target& /*target*/) { const Namer namer(flow, Order::Kept); }

}  // namespace onnx2expr::opt
