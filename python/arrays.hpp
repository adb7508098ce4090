#pragma once

#include <nanobind/nanobind.h>

#include <vector>

#include "onnx2expr/data.hpp"

namespace onnx2expr::python {

/// Turns Python values into tensors. A C-contiguous array of numbers is not copied, so the tensors may be
/// used only while this object lives. It must be destroyed with the GIL held.
class BorrowedTensors {
 public:
  /// Takes whatever `numpy.asarray` does.
  Tensor add(nanobind::handle value);
  /// Also takes documents of different lengths, and a mapping from labels to rows.
  Tensor add_documents(nanobind::handle value);
  NamedTensors add_all(const nanobind::dict& values);
  /// Takes a DataFrame. Each column takes the GIL when it is asked for its values.
  Table add_table(nanobind::handle table);

 private:
  std::vector<std::shared_ptr<const void>> owners_;
};

/// A NumPy array that shares the tensor's cells. NumPy has no bfloat16, so those become float32.
/// A Ragged tensor becomes an array of arrays.
nanobind::object to_array(const Tensor& tensor);

}  // namespace onnx2expr::python
