#pragma once

#include <optional>

#include "verify/subject.hpp"

namespace onnx2expr::verify {

/// A subject whose match features are further outputs, of the model and of both programs.
class WithMatchFeatures {
 public:
  explicit WithMatchFeatures(const Subject& subject);
  WithMatchFeatures(const WithMatchFeatures&) = delete;
  WithMatchFeatures& operator=(const WithMatchFeatures&) = delete;

  const Subject& subject() const { return subject_; }

 private:
  Subject subject_;
  load::Model model_;
  graph::Lowered lowered_;
  ir::Program shipped_;
  std::optional<eval::Evaluator> evaluator_;
};

}  // namespace onnx2expr::verify
