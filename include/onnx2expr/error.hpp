#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace onnx2expr {

enum class ErrorKind : std::uint8_t {
  BadModel,       ///< The file is not a valid ONNX model.
  Unsupported,    ///< The model is valid, but a ranking expression cannot express it.
  BadOption,      ///< An option does not fit the model.
  BadData,        ///< Input values or a data file do not fit the program.
  BadExpression,  ///< Expression text does not parse, or breaks Vespa's type rules.
  Limit,          ///< The job is past a stated limit.
  Io,             ///< A file cannot be read or written.
  Mismatch,       ///< The program's values differ from the reference's.
};

/// Every failure that the library reports. The message is complete, and meant for the user.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace onnx2expr
