#pragma once

#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx2expr/options.hpp"
#include "support/onnx_text.hpp"

/// `model` is always the bytes of an ONNX model, and outputs are in graph order.
namespace onnx2expr::testing {

/// A cell may be off by `absolute + relative * |expected|`. NaN equals NaN; integers must be equal.
struct Closeness {
  double relative = 1e-4;
  double absolute = 1e-5;
};

/// A ZipMap output comes back as a [documents, classes] tensor.
std::vector<Tensor> run_onnx_runtime(const std::string& model, const Tensors& inputs);

/// The program as it ships: compiled, written as text, and parsed back.
ir::Program shipped_program(const std::string& model, const ModelOptions& options = {});
/// The rank profile, with its constants inline.
std::string profile_text(const std::string& model, const ModelOptions& options = {});
/// Evaluates the shipped program.
std::vector<Tensor> run_compiled(const std::string& model, const Tensors& inputs,
                                 const ModelOptions& options = {});
/// The message of the Error that compiling throws. Fails the test if the model compiles.
std::string refusal(const std::string& model, const ModelOptions& options = {});

/// Checks the element type, the shape and the cells.
void check_close(const Tensor& actual, const Tensor& expected, Closeness closeness = {});
/// Checks the shipped program's outputs, both at -O0 and optimized.
void check_outputs(const std::string& model, const Tensors& inputs, const std::vector<Tensor>& expected,
                   const ModelOptions& options = {}, Closeness closeness = {});
/// As check_outputs, against ONNX Runtime. Inputs that are left out get seeded valid values.
void check_matches_onnx_runtime(const std::string& model, const Tensors& inputs = {},
                                const ModelOptions& options = {}, Closeness closeness = {});

}  // namespace onnx2expr::testing
