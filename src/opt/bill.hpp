#pragma once

#include <unordered_map>

#include "opt/dataflow.hpp"
#include "opt/target.hpp"

namespace onnx2expr::opt {

/// The time for each document of the values that are held, and of all that they read. Shared work counts
/// once, so replacing a value changes the total by just the work that comes and goes.
class Bill {
 public:
  Bill(const Target& target, Pricing pricing) : target_(target), pricing_(pricing) {}

  void hold(Expr value, int times = 1) { change(value, times); }
  void release(Expr value) { change(value, -1); }
  /// Holds `next` in place of `value`, and returns the time saved.
  double replace(Expr value, Expr next);
  double total() const { return total_; }

 private:
  struct Item {
    double price = 0;
    int holders = 0;
  };

  void change(Expr value, int holders);

  const Target& target_;
  Pricing pricing_;
  std::unordered_map<Expr, Item> items_;
  double total_ = 0;
};

}  // namespace onnx2expr::opt
