#include "vespa/storing/fields.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "ir/facts.hpp"
#include "ir/forest.hpp"
#include "tensor/fail.hpp"
#include "vespa/names.hpp"
#include "vespa/storing/guard.hpp"

namespace onnx2expr::vespa {
namespace {

std::size_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

int operation_of(Expr node) {
  if (node.is(Kind::Unary)) return static_cast<int>(node.unary_op());
  if (node.is(Kind::Binary)) return static_cast<int>(node.binary_op());
  if (node.is(Kind::Compound)) return static_cast<int>(node.compound_op());
  const bool aggregates = node.is(Kind::Reduce) || node.is(Kind::Extreme) || node.is(Kind::CellOrder);
  return aggregates ? static_cast<int>(node.aggregator()) : 0;
}

/// Follows what values compute, and not their ids, so it stays when only other parts of a model change.
class Stamper {
 public:
  explicit Stamper(const ir::Program& program) {
    for (const ir::Call& call : program.calls) {
      std::string about = text("{}", hash_of(*call.model));
      for (const auto& [port, value] : call.arguments) about += text(" {} {}", port, digest_of(value));
      for (const auto& [port, value] : call.results) digests_[value] = hash_of(about + port);
    }
  }

  /// A whole number above 0 that a double holds.
  double stamp_of(std::span<const ir::Stored> fields) {
    std::string about;
    for (const ir::Stored& field : fields)
      about += text("{} {} ", field.attribute.name(), digest_of(field.value));
    return static_cast<double>((hash_of(about) >> 12) + 1);
  }

 private:
  std::size_t digest_of(Expr root) {
    for (const Expr node : ir::postorder({&root, 1}, [&](Expr next) { return !digests_.contains(next); })) {
      if (!digests_.contains(node)) digests_.emplace(node, hash_of(description_of(node)));
    }
    return digests_.at(root);
  }

  std::string description_of(Expr node) {
    std::string about =
        text("{} {} {}", static_cast<int>(node.kind()), operation_of(node), to_string(node.type()));
    for (const std::string& name : node.names()) about += text(" {:?}", name);
    for (const Expr operand : node.operands()) about += text(" {}", digests_.at(operand));
    if (node.is(Kind::Number) || node.is(Kind::Parameter)) about += text(" {}", node.number());
    if (node.is(Kind::Forest)) about += text(" {}", digest_of(ir::forest_of(node).root));
    if (!node.is(Kind::Constant)) return about;
    for (const std::string& label : node.value().labels()) about += text(" {:?}", label);
    const std::span<const std::byte> cells = node.value().bytes();
    return text("{} {}", about, hash_of({reinterpret_cast<const char*>(cells.data()), cells.size()}));
  }

  std::unordered_map<Expr, std::size_t> digests_;
};

class Fields {
 public:
  Fields(ir::Pool& pool, const std::string& model) : pool_(pool), names_(model) {}

  Expr named(std::string_view hint, const Type& type) {
    return pool_.feature(text("attribute({})", names_.take(hint)), type);
  }

  /// Vespa refuses to change a field's type, so the name has the type in it. A retrained model may then have
  /// other sizes.
  Expr add(std::string_view role, Expr value, bool is_work) {
    const CellType cell = ir::is_float_valued(value) ? CellType::Float : CellType::Double;
    Type type = value.type();
    if (value.is_scalar()) type = Type(cell, {{"k", 1}});
    std::string hint = text("{}_{}", role, to_string(type.cell()));
    for (const ir::Dimension& dimension : type.mapped_or_indexed_dimensions())
      hint += dimension.is_mapped() ? "_" + dimension.name : text("_{}_{}", dimension.name, dimension.size);
    return all.emplace_back(named(hint, type), value, is_work).attribute;
  }

  std::vector<ir::Stored> all;

 private:
  ir::Pool& pool_;
  NameTable names_;
};

/// Puts each choice in place of its value. The steps beneath a value stay as they are.
void choose(const Images& choices, ir::Program& program) {
  const Images images = ir::rebuild(
      program.results(), [&](Expr node) { return node.uses_document() && !choices.contains(node); },
      [&](Expr old, Expr node) { return choices.contains(old) ? choices.at(old) : node; });
  program.replace_values([&](Expr value) { return images.contains(value) ? images.at(value) : value; });
  for (const auto& [old, image] : images) {
    if (old == image || choices.contains(old)) continue;
    if (auto origin = program.origins.extract(old.id()))
      program.origins[image.id()] = std::move(origin.mapped());
  }
}

}  // namespace

ir::Program with_stored_fields(ir::Program program, const Cut& cut, const std::string& model) {
  std::optional<ir::Retrieval> retrieval = std::exchange(program.retrieval, {});
  if (cut.values.empty() && !retrieval) return program;
  ir::Pool& pool = *program.pool;
  Fields fields(pool, model);
  const Expr stamp = fields.named("stamp", {});
  Images attributes;
  if (retrieval) {
    const Expr vector = unrenamed(retrieval->document);
    retrieval->document = attributes[vector] = fields.add(retrieval->metric, vector, true);
  }
  for (const Expr value : cut.values) {
    if (!attributes.contains(value)) attributes[value] = fields.add("stored", value, true);
  }
  std::vector<Expr> differences;
  for (const auto& [name, witness] : witnesses_for(cut.sources, program.inputs))
    differences.push_back(difference_between(witness, fields.add(name + "_copy", witness, false)));
  const Expr number = pool.number(Stamper(program).stamp_of(fields.all));
  fields.all.insert(fields.all.begin(), {stamp, number});

  if (!cut.values.empty()) {
    const Expr is_unchanged = binary(BinaryOp::Equal, ir::balanced(BinaryOp::Add, differences), 0);
    const Expr is_fresh = ir::if_else(binary(BinaryOp::Equal, stamp, number), is_unchanged, pool.number(0));
    Images choices;
    for (const Expr value : cut.values) {
      const Expr attribute = attributes.at(value);
      choices[value] = ir::if_else(
          is_fresh, value.is_scalar() ? ir::peek(attribute, {{"k", pool.number(0)}}) : attribute, value);
    }
    choose(choices, program);
    program.is_fresh = is_fresh;
  }
  program.stored = std::move(fields.all);
  program.retrieval = std::move(retrieval);
  return program;
}

std::string field_of(Expr attribute) {
  return std::string(reference_in(attribute.name()).value().arguments.at(0));
}

}  // namespace onnx2expr::vespa
