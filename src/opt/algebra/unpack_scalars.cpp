#include <algorithm>
#include <utility>

#include "ir/cell_reader.hpp"
#include "ir/walk.hpp"
#include "opt/needs.hpp"
#include "opt/passes.hpp"

namespace onnx2expr::opt {
namespace {

/// Past these, a few vectorized instructions take less time than the scalar operations.
constexpr std::int64_t kMostResultCells = 16;
constexpr std::size_t kMostCells = 600;

/// A forest is one scalar, whatever its features are made of.
bool is_no_forest(Expr node) { return !node.is(Kind::Forest); }

bool reads_only_scalars(Expr root) {
  const std::vector<Expr> nodes = ir::postorder({&root, 1}, is_no_forest);
  const auto is_too_large = [](Expr node) {
    return node.is(Kind::Feature) ? !node.is_scalar()
                                  : std::cmp_greater(node.type().cell_count(), kMostCells);
  };
  return root.uses_features() && std::ranges::none_of(nodes, is_too_large);
}

}  // namespace

void unpack_scalars(Dataflow& flow, const Target& /*target*/) {
  const std::vector<Expr> order = schedule(flow.root_values());
  const std::unordered_map<Expr, Need> needs = needs_of(flow);
  const auto must_be_exact = [&](Expr tensor) {
    return !needs.contains(tensor) || needs.at(tensor) == Need::Exact;
  };
  ir::CellReader reader = ir::CellReader::unrolling(kMostCells, must_be_exact);
  Images images;
  for (const Expr root : flow.root_values()) {
    const Type& type = root.type();
    if (root.uses_mapped() || type.cell_count() > kMostResultCells || !reads_only_scalars(root)) continue;
    std::vector<Expr> cells;
    for (std::int64_t offset = 0; offset < type.cell_count(); ++offset)
      cells.push_back(reader.cell(root, offset));
    if (std::ranges::all_of(ir::postorder(cells, is_no_forest), &Expr::is_scalar))
      images[root] = ir::literal(type, cells);
  }
  if (images.empty()) return;
  for (const Expr value : order) images.emplace(value, value);
  adopt(flow, order, images, [&](Expr root) { return images.at(root); });
}

}  // namespace onnx2expr::opt
