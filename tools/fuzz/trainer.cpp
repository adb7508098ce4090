// Any file of LightGBM or XGBoost, through its reader to the graph, which the ONNX loader must accept.
#include <stdexcept>

#include "fuzz.hpp"
#include "onnx/load/file.hpp"
#include "onnx/load/trainers/graph.hpp"
#include "onnx/load/trainers/predictor.hpp"
#include "onnx/load/trainers/readers.hpp"
#include "onnx/load/trainers/vespa_import.hpp"

namespace onnx2expr::fuzz {
namespace {

/// A few digits can ask for a million features or 10,000 classes. That is a large job, and no fault.
constexpr std::size_t kMostFeaturesOrTargets = 1000;

TrainerOptions options_for(const trainers::Booster& booster, std::size_t choice) {
  TrainerOptions options{.prediction = static_cast<Prediction>(choice % 3)};
  if (booster.format == trainers::Format::XgboostDump && options.prediction != Prediction::AsVespa) {
    options.objective = "binary:logistic";
    options.base_score = 0.25;
  }
  if (!booster.is_lightgbm() && choice % 2 == 0) options.missing = 0;
  return options;
}

void require_loadable(const load::Graph& graph) try {
  load::load_bytes(load::serialize(graph));
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Limit) throw std::logic_error(error.what());
}

}  // namespace

void try_input(std::string_view input) {
  if (!trainers::is_trainer_file(input)) return;
  const trainers::Booster booster = trainers::read_booster(input);
  if (booster.features.size() + static_cast<std::size_t>(booster.target_count) > kMostFeaturesOrTargets)
    return;
  require_loadable(
      trainers::graph_of(trainers::predictor_for(booster, options_for(booster, input.size()), "")));
  require(!trainers::departures_in_vespa(booster).empty());
}

}  // namespace onnx2expr::fuzz
