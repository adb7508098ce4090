#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx2expr/tensor.hpp"

/// Models in LightGBM's and XGBoost's own files.
namespace onnx2expr {

enum class Prediction : std::uint8_t {
  /// What the trainer's `predict` gives.
  Trainer,
  /// The margin, before the objective's sigmoid, softmax or exponential.
  Raw,
  /// On the scale of Vespa's `lightgbm()` or `xgboost()`, and over the same features. Each tree still gives
  /// what it gives in the trainer.
  AsVespa,
};

/// "trainer", "raw" or "as-vespa".
constexpr std::string_view to_string(Prediction prediction) {
  if (prediction == Prediction::Trainer) return "trainer";
  return prediction == Prediction::Raw ? "raw" : "as-vespa";
}

struct TrainerOptions {
  Prediction prediction = Prediction::Trainer;
  /// XGBoost's dump records neither of these.
  std::string objective;
  std::optional<double> base_score;
  /// The value that stood for a missing one beside NaN, which no file of XGBoost records.
  std::optional<double> missing;
  /// The columns that were categories in pandas, where LightGBM's file leaves that open.
  std::vector<std::string> categorical;

  bool operator==(const TrainerOptions&) const = default;
};

/// From the bytes of a model: for each feature whose categories have values, those in the order of their
/// codes.
std::map<std::string, Tensor> category_values(std::string_view model, const TrainerOptions& options = {});

/// What Vespa's own `lightgbm()` or `xgboost()` makes of a file.
struct VespaImport {
  /// The features and functions that it reads.
  std::vector<std::string> features;
  /// Where it departs from the trainer, in a sentence or two.
  std::string departures;
};

/// Throws if Vespa reads another model from the file than the trainer does.
VespaImport vespa_import(const std::string& model_path);

}  // namespace onnx2expr
