#include <sys/mman.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <memory_resource>
#include <typeindex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/expr.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::ir {
namespace {

std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32);
}

std::uint64_t mix(std::uint64_t hash, const void* pointer) {
  return mix(hash, std::bit_cast<std::uintptr_t>(pointer));
}

struct Hash {
  std::size_t operator()(const Names& names) const {
    std::uint64_t hash = 0;
    for (const std::string& name : names) hash = mix(hash, std::hash<std::string>{}(name));
    return hash;
  }
  std::size_t operator()(const Type& type) const {
    auto hash = static_cast<std::uint64_t>(type.cell());
    for (const auto& [name, size] : type.mapped_or_indexed_dimensions())
      hash = mix(mix(hash, std::hash<std::string>{}(name)), size);
    return hash;
  }
  std::size_t operator()(const Tensor& tensor) const {
    return XXH3_64bits(tensor.bytes().data(), tensor.bytes().size());
  }
};

std::span<const Expr> operands_of(const Node& node) { return {node.operands, node.operand_count}; }

std::uint32_t hash_of(const Node& node) {
  std::uint64_t hash = mix((static_cast<std::uint64_t>(node.kind) << 8) | node.op, node.type);
  hash = mix(mix(mix(hash, node.names), node.value), std::bit_cast<std::uint64_t>(node.number));
  for (const Expr operand : operands_of(node)) hash = mix(hash, operand.id());
  return static_cast<std::uint32_t>(mix(hash, hash >> 17));
}

bool same(const Node& left, const Node& right) {
  return left.kind == right.kind && left.op == right.op && left.type == right.type &&
         left.names == right.names && left.value == right.value &&
         std::bit_cast<std::uint64_t>(left.number) == std::bit_cast<std::uint64_t>(right.number) &&
         std::ranges::equal(operands_of(left), operands_of(right));
}

/// Walking a large forest is bound by misses in the address cache, which huge pages avoid.
class HugePages final : public std::pmr::memory_resource {
  static constexpr std::size_t kPage = std::size_t{2} << 20;

  static std::size_t aligned(std::size_t bytes, std::size_t alignment) {
    return bytes < kPage ? alignment : kPage;
  }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    void* block = std::pmr::new_delete_resource()->allocate(bytes, aligned(bytes, alignment));
    if (bytes >= kPage) madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(block, bytes, aligned(bytes, alignment));
  }
  bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

struct Pool::Storage {
  std::unordered_set<Type, Hash> types;
  std::unordered_set<Names, Hash> name_lists;
  std::unordered_set<Tensor, Hash> values;
  const Type* scalar = &*types.emplace().first;
  const Names* no_names = &*name_lists.emplace().first;
  HugePages pages;
  /// Each node lies right after its operand list.
  std::pmr::monotonic_buffer_resource arena{&pages};
  std::vector<const Node*> nodes;
  std::unordered_map<std::type_index, std::shared_ptr<void>> memos;

  /// An open-addressed set of nodes, kept under half full. A forest makes a million of them.
  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t id_plus_one = 0;
  };
  std::pmr::vector<Slot> slots{256, &pages};

  const Type* intern(const Type& type) { return type.is_scalar() ? scalar : &*types.insert(type).first; }
  const Names* intern(const Names& names) {
    return names.empty() ? no_names : &*name_lists.insert(names).first;
  }

  Node leaf(Pool* pool, Kind kind, const Type& type = {}, const Names& names = {}) {
    return {.pool = pool,
            .type = intern(type),
            .names = intern(names),
            .free_indices = no_names,
            .kind = kind,
            .latest_kind = kind,
            .uses_mapped = !type.is_dense()};
  }

  Expr parameter(Pool* pool, int position, const Type& type) {
    Node node = leaf(pool, Kind::Parameter, type);
    node.number = position;
    node.uses_parameter = true;
    return find_or_add(node);
  }

  Slot& probe(std::uint32_t hash, const Node* wanted) {
    for (std::size_t position = hash;; ++position) {
      Slot& slot = slots[position & (slots.size() - 1)];
      if (slot.id_plus_one == 0) return slot;
      if (wanted != nullptr && slot.hash == hash && same(*nodes[slot.id_plus_one - 1], *wanted)) return slot;
    }
  }

  void grow() {
    const std::pmr::vector<Slot> old = std::exchange(slots, std::pmr::vector<Slot>(slots.size() * 2, &pages));
    for (const Slot slot : old) {
      if (slot.id_plus_one != 0) probe(slot.hash, nullptr) = slot;
    }
  }

  Expr find_or_add(Node node) {
    if (nodes.size() * 2 >= slots.size()) grow();
    const std::uint32_t hash = hash_of(node);
    Slot& slot = probe(hash, &node);
    if (slot.id_plus_one != 0) return Expr(nodes[slot.id_plus_one - 1]);
    node.id = static_cast<std::uint32_t>(nodes.size());
    slot = {hash, node.id + 1};
    if (node.operand_count > 0) adopt_operands(node);
    return Expr(nodes.emplace_back(std::pmr::polymorphic_allocator<>(&arena).new_object<Node>(node)));
  }

  /// Copies the operand list, and works out what the node inherits from it.
  void adopt_operands(Node& node) {
    const std::span<const Expr> operands = operands_of(node);
    Expr* copy = std::pmr::polymorphic_allocator<Expr>(&arena).allocate(operands.size());
    std::uninitialized_copy(operands.begin(), operands.end(), copy);
    node.operands = copy;

    const bool ends_in_lambda = has_lambda(node.kind);
    const bool binds_indices = node.kind == Kind::Generate || node.kind == Kind::View;
    for (const Expr operand : operands) {
      node.latest_kind = std::max(node.latest_kind, nodes[operand.id()]->latest_kind);
      node.uses_mapped |= operand.uses_mapped();
    }
    Names free;
    for (const Expr operand : operands.first(operands.size() - (ends_in_lambda ? 1 : 0))) {
      node.uses_parameter |= operand.uses_parameter();
      node.uses_features |= operand.uses_features();
      node.uses_document |= operand.uses_document();
      for (const std::string& name : operand.free_indices()) {
        const bool is_bound = binds_indices && node.type->has(name);
        if (!is_bound && !std::ranges::contains(free, name)) free.push_back(name);
      }
    }
    std::ranges::sort(free);
    node.free_indices = intern(free);
  }
};

Pool::Pool() : storage_(std::make_unique<Storage>()) {}
Pool::~Pool() = default;

Expr Pool::number(double value) {
  Node node = storage_->leaf(this, Kind::Number);
  node.number = std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value;
  return storage_->find_or_add(node);
}

Expr Pool::string(const std::string& text) {
  Node node = storage_->leaf(this, Kind::String, {}, {text});
  node.number = string_value(text);
  return storage_->find_or_add(node);
}

Expr Pool::feature(const std::string& name, const Type& type) {
  // An expression given as a feature, such as "query(a) * attribute(b)", goes on after the first parenthesis.
  const bool is_one_call = name.find(')') + 1 == name.size();
  return feature(name, type, !(is_one_call && (name.starts_with("query(") || name.starts_with("constant("))));
}

Expr Pool::feature(const std::string& name, const Type& type, bool uses_document) {
  Node node = storage_->leaf(this, Kind::Feature, type, {name});
  node.uses_features = true;
  node.uses_document = uses_document;
  return storage_->find_or_add(node);
}

Expr Pool::constant(const Type& type, const Tensor& cells) {
  Shape shape = type.dense_part().shape();
  if (!type.is_dense()) shape.insert(shape.begin(), cells.size() / type.dense_cell_count());
  if (cells.size() != cell_count(shape)) {
    fail(ErrorKind::BadExpression, "{} needs {} cells, but there are {}", to_string(type), cell_count(shape),
         cells.size());
  }
  if (type.is_scalar()) return number(cells.at(0));
  Node node = storage_->leaf(this, Kind::Constant, type);
  const Tensor stored = cells.cast(element_type(type.cell())).reshaped(shape);
  node.value = &*storage_->values.insert(type.is_dense() ? stored : stored.labelled_as(cells)).first;
  return storage_->find_or_add(node);
}

Expr Pool::index(const std::string& dimension) {
  Node node = storage_->leaf(this, Kind::Index, {}, {dimension});
  node.free_indices = node.names;
  return storage_->find_or_add(node);
}

Expr Pool::parameter(int position) { return storage_->parameter(this, position, {}); }

Expr Pool::subspace(const Type& type) { return storage_->parameter(this, kSubspaceParameter, type); }

std::uint32_t Pool::size() const { return static_cast<std::uint32_t>(storage_->nodes.size()); }

std::shared_ptr<void>& Pool::memo_slot(const std::type_info& type) { return storage_->memos[type]; }

Expr Pool::make(Kind kind, std::uint8_t op, const Type& type, std::span<const Expr> operands,
                const Names& names, double number) {
  Node node = storage_->leaf(this, kind, type, names);
  node.number = number;
  node.op = op;
  node.operands = operands.data();
  node.operand_count = static_cast<std::uint32_t>(operands.size());
  return storage_->find_or_add(node);
}

}  // namespace onnx2expr::ir
