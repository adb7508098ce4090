#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "opt/dataflow.hpp"

namespace onnx2expr::opt {

enum class Pricing : std::uint8_t {
  BestOrder,  ///< Before `lay_out`: a product costs what it will in its best order, and a rename nothing.
  AsWritten,
};

/// The time for each document of the values that are held, and of all that they read. Shared work counts
/// once, so replacing a value changes the total by just the work that comes and goes.
class Bill {
 public:
  explicit Bill(Pricing pricing) : pricing_(pricing) {}

  void hold(Expr value, int times = 1) { change(value, times); }
  void release(Expr value) { change(value, -1); }
  /// Holds `next` in place of `value`, and returns the time saved. Terms are priced with the `sum` that reads
  /// them, if there is one.
  double replace(Expr value, Expr next, Expr sum);
  double total() const { return total_; }

 private:
  struct Item {
    double price = 0;
    std::vector<Expr> inputs;
    int holders = 0;
  };

  Item item_for(Expr value) const;
  void change(Expr value, int holders);

  Pricing pricing_;
  std::unordered_map<Expr, Item> items_;
  double total_ = 0;
};

}  // namespace onnx2expr::opt
