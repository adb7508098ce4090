#include "eval/plan/schedule.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>
#include <unordered_set>

#include "eval/plan/fuse.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::eval {
namespace {

/// Room for the operands and the result of one operation on doubles, each of the most cells.
constexpr std::size_t kMaxRegionBytes = 4 * sizeof(double) * limits::kCells;

/// Lays out buffers in a region. The last one freed is the first reused, while it is still in cache.
class Allocator {
 public:
  std::size_t allocate(std::size_t bytes) {
    std::vector<std::size_t>& free = free_[size_class(bytes)];
    if (!free.empty()) {
      const std::size_t offset = free.back();
      free.pop_back();
      return offset;
    }
    // Buffers a power of two apart would compete for the same places in the cache.
    const std::size_t size = size_class(bytes);
    const std::size_t offset = end_;
    end_ += size + (size >= 2048 ? 5 * kCacheLine : 0);
    if (end_ > kMaxRegionBytes) {
      fail(ErrorKind::Limit, "evaluating this needs more than the limit of {} bytes at once",
           kMaxRegionBytes);
    }
    return offset;
  }

  void release(std::size_t offset, std::size_t bytes) { free_[size_class(bytes)].push_back(offset); }
  std::size_t end() const { return end_; }

 private:
  static std::size_t size_class(std::size_t bytes) { return std::bit_ceil(std::max(bytes, kCacheLine)); }

  std::unordered_map<std::size_t, std::vector<std::size_t>> free_;
  std::size_t end_ = 0;
};

/// The nodes that one stage computes for some results, and the nodes that it takes as given. All are sorted.
struct Slice {
  std::vector<NodeId> results;
  std::vector<NodeId> computed;
  std::vector<NodeId> given;
};

Slice slice_of(const Graph& graph, std::span<const NodeId> results, Stage stage) {
  Slice slice{{results.begin(), results.end()}};
  std::unordered_set<NodeId> seen;
  std::vector<NodeId> pending = slice.results;
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const Node& node = graph[id];
    if (!node.is_computed() || node.stage != stage) {
      slice.given.push_back(id);
      continue;
    }
    slice.computed.push_back(id);
    for (const Operand& operand : node.operands) pending.push_back(operand.node);
  }
  std::ranges::sort(slice.results);
  std::ranges::sort(slice.computed);
  std::ranges::sort(slice.given);
  return slice;
}

std::size_t bytes_of(const Node& node) { return static_cast<std::size_t>(node.cells) * byte_size(node.type); }

/// Gives each node a place, and each kernel its operands' places.
class Placer {
 public:
  explicit Placer(Graph& graph) : graph_(graph) {}

  void place(NodeId id, Tensor cells) {
    places_[id] = {cells.mutable_bytes().data()};
    constants_.push_back(std::move(cells));
  }

  Location locate(NodeId id, std::int64_t offset) {
    const Node& node = graph_[id];
    if (!places_.contains(id)) {
      if (node.kind == Node::Kind::Input) places_[id] = {nullptr, kFirstInputRegion + node.input};
      if (node.kind == Node::Kind::Stored) place(id, *node.stored);
      if (node.kind == Node::Kind::Number) place(id, Tensor::from_doubles(node.type, {}, {node.number}));
    }
    Location location = places_.at(id);
    location.offset += offset * static_cast<std::ptrdiff_t>(byte_size(node.type));
    return location;
  }

  Sequence sequence(const Slice& slice, Region region) {
    const std::vector<Task> tasks = fuse(graph_, slice.computed, slice.results);
    std::unordered_map<NodeId, std::size_t> uses;
    for (const NodeId result : slice.results) ++uses[result];
    for (const NodeId given : slice.given) ++uses[given];
    for (const Task& task : tasks) {
      for (const Operand& input : task.inputs) ++uses[input.node];
    }
    Sequence sequence;
    Allocator allocator;
    std::size_t live_bytes = 0;
    for (const Task& task : tasks) {
      if (!places_.contains(task.node)) {
        const std::size_t offset = allocator.allocate(bytes_of(graph_[task.node]));
        places_[task.node] = {nullptr, region, static_cast<std::ptrdiff_t>(offset)};
        live_bytes += bytes_of(graph_[task.node]);
        sequence.live_bytes = std::max(sequence.live_bytes, live_bytes);
      }
      for (const Operand& input : task.inputs) sequence.inputs.push_back(locate(input.node, input.offset));
      for (const auto& [kernel, offset] : task.writes) {
        const std::size_t scratch =
            kernel->scratch_bytes() > 0 ? allocator.allocate(kernel->scratch_bytes()) : 0;
        if (kernel->scratch_bytes() > 0) allocator.release(scratch, kernel->scratch_bytes());
        sequence.steps.push_back({kernel,
                                  locate(task.node, offset),
                                  {nullptr, region, static_cast<std::ptrdiff_t>(scratch)},
                                  task.writes.size() == 1 ? task.inputs.size() : 1});
        sequence.cycles += kernel->cycles();
      }
      for (const Operand& input : task.inputs) {
        if (--uses[input.node] > 0) continue;
        live_bytes -= bytes_of(graph_[input.node]);
        allocator.release(static_cast<std::size_t>(places_[input.node].offset), bytes_of(graph_[input.node]));
      }
    }
    sequence.bytes = allocator.end();
    return sequence;
  }

  std::vector<Tensor> take_constants() { return std::move(constants_); }

 private:
  Graph& graph_;
  std::unordered_map<NodeId, Location> places_;
  std::vector<Tensor> constants_;
};

}  // namespace

Memory::Memory(std::size_t bytes)
    : storage_(std::make_unique_for_overwrite<std::byte[]>(bytes + kCacheLine)) {
  void* start = storage_.get();
  std::size_t space = bytes + kCacheLine;
  data_ = static_cast<std::byte*>(std::align(kCacheLine, bytes, start, space));
}

void Sequence::run(Regions regions, int threads) const {
  std::array<const std::byte*, kMaxInputs> pointers;
  const Location* input = inputs.data();
  for (const Step& step : steps) {
    for (std::size_t at = 0; at < step.input_count; ++at) pointers[at] = input++->in(regions);
    step.kernel->run_all({pointers.data(), step.output.in(regions), step.scratch.in(regions)}, threads);
  }
}

void compute_constants(Graph& graph, std::span<const NodeId> nodes) {
  std::vector<NodeId> wanted;
  for (const NodeId id : nodes) {
    if (graph[id].is_computed() && graph[id].stage == Stage::Constant) wanted.push_back(id);
  }
  if (wanted.empty()) return;
  std::ranges::sort(wanted);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());

  Placer placer(graph);
  std::vector<Tensor> values;
  for (const NodeId id : wanted)
    placer.place(id, values.emplace_back(graph[id].type, Shape{graph[id].cells}));
  const Sequence sequence = placer.sequence(slice_of(graph, wanted, Stage::Constant), kWorkRegion);
  const Memory work(sequence.bytes);
  sequence.run(std::array<std::byte*, 2>{nullptr, work.data()}, graph.threads());
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    Node& node = graph[wanted[at]];
    node = {
        .kind = Node::Kind::Stored, .type = node.type, .cells = node.cells, .stored = std::move(values[at])};
  }
}

Schedule schedule(Graph& graph, std::span<const Value> results) {
  std::vector<NodeId> nodes;
  for (const Value& result : results) nodes.push_back(result.node);
  const Slice document = slice_of(graph, nodes, Stage::Document);
  const Slice shared = slice_of(graph, document.given, Stage::Shared);
  compute_constants(graph, shared.given);

  Placer placer(graph);
  Schedule schedule;
  schedule.shared = placer.sequence(shared, kSharedRegion);
  schedule.document = placer.sequence(document, kWorkRegion);
  for (const Value& result : results) schedule.results.push_back(placer.locate(result.node, result.offset));
  schedule.constants = placer.take_constants();
  return schedule;
}

}  // namespace onnx2expr::eval
