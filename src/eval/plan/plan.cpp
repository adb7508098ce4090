#include "eval/plan/plan.hpp"

#include <algorithm>
#include <cstring>

#include "eval/kernels/kernel.hpp"
#include "eval/plan/lower.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::eval {
namespace {

using ir::Expr;

void bind_input(Graph& graph, Lowering& lowering, const ir::Input& input, Node node, const Axis& documents) {
  const std::int64_t cells = cell_count(input.shape);
  const bool is_float = node.type == ElementType::Float;
  const Value whole = graph.add(std::move(node), {documents, {graph.new_axis(), cells}});
  for (std::size_t at = 0; at < input.features.size(); ++at) {
    const Expr feature = input.features[at];
    const ir::Type& type = feature.type();
    if (type.cell_count() * std::ssize(input.features) != cells) {
      fail(ErrorKind::BadData, "input '{}' has {} cells, which do not fit {} feature(s) of type {}",
           input.name, cells, input.features.size(), to_string(type));
    }
    if (!feature.uses_features()) continue;
    const bool needs_double = type.cell() == ir::CellType::Double && !is_float;
    Value value = convert(graph, whole, needs_double ? ElementType::Double : ElementType::Float);
    value.offset += static_cast<std::int64_t>(at);
    value.axes = lowering.axes_of(type);
    value.step({kDocuments, documents.size, cells});
    lowering.bind(feature, lowering.round_to(value, type.cell()));
  }
}

}  // namespace

/// A workspace that goes back to the plan after use, so that later runs allocate none.
class Plan::Lease {
 public:
  explicit Lease(const Plan& plan) : plan_(plan) {
    if (const std::scoped_lock lock(plan.mutex_); !plan.idle_.empty()) {
      workspace_ = std::move(plan.idle_.back());
      plan.idle_.pop_back();
      return;
    }
    workspace_ = std::make_unique<Workspace>(Memory(plan.schedule_.shared.bytes),
                                             Memory(plan.schedule_.document.bytes),
                                             std::vector<std::byte*>(kFirstInputRegion + plan.feeds_.size()));
    workspace_->regions[kWorkRegion] = workspace_->work.data();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::scoped_lock lock(plan_.mutex_);
    plan_.idle_.push_back(std::move(workspace_));
  }

  Workspace& workspace() const { return *workspace_; }

 private:
  const Plan& plan_;
  std::unique_ptr<Workspace> workspace_;
};

Plan::Plan(const ir::Program& program, Forests& forests, std::vector<Feed> feeds, std::int64_t block,
           int threads)
    : feeds_(std::move(feeds)), block_(block) {
  std::vector<std::pair<Expr, ElementType>> wanted;
  for (const ir::Output& output : program.outputs) wanted.emplace_back(output.value, output.element_type);
  wanted.emplace_back(program.score, ElementType::Double);
  std::vector<Expr> roots;
  for (const auto& [root, type] : wanted) {
    if (root) roots.push_back(root);
  }

  Graph graph(threads);
  Lowering lowering(graph, forests, roots);
  for (std::size_t at = 0; at < feeds_.size(); ++at) {
    const auto [type, per_document] = feeds_[at];
    const Stage stage = per_document ? Stage::Document : Stage::Shared;
    bind_input(graph, lowering, program.inputs[at],
               {.kind = Node::Kind::Input, .type = type, .stage = stage, .input = at},
               {kDocuments, per_document ? block : 1});
    const auto bytes = cell_count(program.inputs[at].shape) * static_cast<std::int64_t>(byte_size(type));
    input_strides_.push_back(per_document ? bytes : 0);
  }

  std::vector<Value> values;
  for (const auto& [root, type] : wanted) {
    Value value = root ? lowering.lower(root) : graph.number(0);
    if (type == ElementType::Float || type == ElementType::Double) value = convert(graph, value, type);
    Axes order = root ? lowering.axes_of(root.type()) : Axes();
    const std::int64_t cells = root ? cells_in(order) : 0;
    order.insert(order.begin(), {kDocuments, root ? block : 1});
    values.push_back(arrange(graph, value, order));
    results_.push_back(
        {graph.type_of(value), cells * static_cast<std::int64_t>(byte_size(graph.type_of(value)))});
  }
  schedule_ = schedule(graph, values);
}

std::size_t Plan::constant_bytes() const {
  std::size_t bytes = 0;
  for (const Tensor& constant : schedule_.constants) bytes += constant.bytes().size();
  return bytes;
}

void Plan::run(std::span<const std::byte* const> inputs, std::span<std::byte* const> results,
               std::int64_t documents, int threads) const {
  const Lease lease(*this);
  Workspace& own = lease.workspace();
  own.regions[kSharedRegion] = own.shared.data();
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    own.regions[kFirstInputRegion + at] = const_cast<std::byte*>(inputs[at]);
  }
  schedule_.shared.run(own.regions, threads);

  const std::int64_t blocks = divide_up(documents, block_);
  if (threads == 1 || blocks == 1 ||
      static_cast<double>(blocks) * schedule_.document.cycles < Kernel::kCyclesForThreads) {
    return run_blocks(own, inputs, results, documents, {0, blocks}, threads);
  }
  spread(blocks, threads, [&](Window some) {
    const Lease worker(*this);
    worker.workspace().regions[kSharedRegion] = own.shared.data();
    run_blocks(worker.workspace(), inputs, results, documents, some, 1);
  });
}

void Plan::run_blocks(Workspace& workspace, std::span<const std::byte* const> inputs,
                      std::span<std::byte* const> results, std::int64_t documents, Window blocks,
                      int threads) const {
  for (std::int64_t block = blocks.begin; block < blocks.end; ++block) {
    // The last block starts early enough to be full, and writes only the documents that are new.
    const std::int64_t first = std::min(block * block_, documents - block_);
    const std::int64_t old = block * block_ - first;
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      workspace.regions[kFirstInputRegion + at] =
          const_cast<std::byte*>(inputs[at]) + first * input_strides_[at];
    }
    schedule_.document.run(workspace.regions, threads);
    for (std::size_t at = 0; at < results.size(); ++at) {
      const std::int64_t bytes = results_[at].bytes_per_document;
      if (bytes == 0) continue;
      std::memcpy(results[at] + (first + old) * bytes,
                  schedule_.results[at].in(workspace.regions) + old * bytes,
                  static_cast<std::size_t>((block_ - old) * bytes));
    }
  }
}

}  // namespace onnx2expr::eval
