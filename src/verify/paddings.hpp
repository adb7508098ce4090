#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/program.hpp"
#include "verify/probe_values.hpp"

namespace onnx2expr::verify {

/// The padding that sends a document down each of a program's branches on fewer rows.
class Paddings {
 public:
  explicit Paddings(const ir::Program& shipped);

  /// The numbers of real rows that tell the branches apart.
  const std::vector<std::int64_t>& lengths() const { return lengths_; }
  /// What a cell holds, in place of `value`, in a document of that length.
  double padded(InputCell cell, std::int64_t length, double value) const;

 private:
  struct Padding {
    std::size_t input = 0;
    /// 1 for an input that is the length itself.
    std::int64_t rows = 1;
    std::int64_t cells_in_row = 1;
    double number = 0;
  };

  void add(ir::Expr tested, std::span<const ir::Input> inputs);

  std::vector<Padding> paddings_;
  std::vector<std::int64_t> lengths_;
};

}  // namespace onnx2expr::verify
