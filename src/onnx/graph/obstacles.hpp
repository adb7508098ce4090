#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "onnx2expr/error.hpp"

namespace onnx2expr::graph {

/// Why a value could not be lowered, as a place in Obstacles. Thrown by a demand for that value.
struct Failure {
  std::size_t id = 0;
};

/// Everything that went wrong, also where nothing needs the result. A failure is reported only by way of a
/// value that is asked for.
class Obstacles {
 public:
  /// A fault of its own, which may also come after others.
  Failure add(ErrorKind kind, std::string message, std::vector<Failure> causes = {});
  /// No new fault.
  Failure combine(std::vector<Failure> causes);

  /// Each distinct fault behind the failure, once.
  Error report(Failure failure) const;

 private:
  struct Entry {
    ErrorKind kind;
    std::string message;
    std::vector<Failure> causes;
  };

  std::vector<Entry> entries_;
};

}  // namespace onnx2expr::graph
