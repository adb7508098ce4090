#pragma once

#include <span>

#include "ir/program.hpp"

/// Feed time, as a further time at which a value can be computed.
namespace onnx2expr::ir {

/// While it lives, these features of the program are known at feed time, and so are the results of calls that
/// read no others.
class FeedTime {
 public:
  FeedTime(const Program& program, std::span<const Expr> features);
  ~FeedTime();
  FeedTime(const FeedTime&) = delete;
  FeedTime& operator=(const FeedTime&) = delete;

 private:
  Pool& pool_;
};

/// Whether the value reads the document, and nothing that is known only after feed time.
bool is_storable(Expr value);

/// The program as it runs for a document that has no stored fields. It keeps `stored` and `retrieval` out.
Program without_stored(Program program);

}  // namespace onnx2expr::ir
