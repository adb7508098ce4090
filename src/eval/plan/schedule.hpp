#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "eval/plan/graph.hpp"

namespace onnx2expr::eval {

/// The blocks of memory that differ from run to run. Each input is a region too, after these.
enum Region : std::uint8_t { kSharedRegion, kWorkRegion, kFirstInputRegion };

using Regions = std::span<std::byte* const>;

/// A fixed address, or an offset in a region.
struct Location {
  std::byte* address = nullptr;
  std::size_t region = 0;
  std::ptrdiff_t offset = 0;

  std::byte* in(Regions regions) const { return (address != nullptr ? address : regions[region]) + offset; }
};

/// Memory that starts on a cache line.
class Memory {
 public:
  explicit Memory(std::size_t bytes);
  std::byte* data() const { return data_; }

 private:
  std::unique_ptr<std::byte[]> storage_;
  std::byte* data_;
};

/// The kernels of one stage, in order, with their buffers laid out in one region.
struct Sequence {
  struct Step {
    KernelPointer kernel;
    Location output;
    Location scratch;
    std::size_t input_count = 0;
  };

  void run(Regions regions, int threads) const;

  std::vector<Step> steps;
  /// For each step in turn.
  std::vector<Location> inputs;
  std::size_t bytes = 0;
  /// The most that its values take at one time, without padding or scratch space.
  std::size_t live_bytes = 0;
  double cycles = 0;
};

/// All that a run needs: the graph can go.
struct Schedule {
  Sequence shared;
  Sequence document;
  /// Of the first cell of each result.
  std::vector<Location> results;
  std::vector<Tensor> constants;
};

Schedule schedule(Graph& graph, std::span<const Value> results);

/// Turns nodes of the constant stage into stored ones.
void compute_constants(Graph& graph, std::span<const NodeId> nodes);

}  // namespace onnx2expr::eval
