#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/error.hpp"

namespace onnx2expr {

/// An output was to go over an input, or over a file of a Vespa application. Nothing was written.
class RefusedOutput : public Error {
 public:
  explicit RefusedOutput(const std::string& message) : Error(ErrorKind::BadOption, message) {}
};

/// Tells from a file's first bytes whether it is an earlier output of the same kind. Inside an application,
/// no other file is replaced.
using OutputRecognizer = std::function<bool(std::string_view start)>;

/// A file that appears whole on `commit`, and otherwise not at all. It keeps the mode of the one that it
/// replaces, and a link to it stays a link. A pipe, a device or /dev/stdout gets the bytes as they come.
class OutputFile {
 public:
  /// `inputs` are the files and data folders that the run reads, as from `Program::input_files`.
  OutputFile(const std::string& path, const std::vector<std::string>& inputs,
             const OutputRecognizer& is_earlier_output = {});
  ~OutputFile();

  void write(std::string_view bytes);
  /// For a header that is known last. A pipe cannot take this.
  void overwrite_start(std::string_view bytes);
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnx2expr
