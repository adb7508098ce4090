#pragma once

#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

namespace onnx2expr::testing {

using ScoresById = std::map<std::string, double>;

/// The profile `users`, whose global phase has Java run a function that was written for the content nodes.
inline std::string users_global_phase(const std::string& parent, const std::string& function) {
  return "rank-profile users inherits " + parent + " {\n global-phase {\n expression: " + function +
         "\n }\n}\n";
}

/// Reads what `eval` prints: a header, and then an id and a score on each line.
inline ScoresById scores_in(const std::string& csv) {
  ScoresById scores;
  std::istringstream lines(csv.substr(csv.find('\n') + 1));
  for (std::string id, score; std::getline(lines, id, ',') && std::getline(lines, score);)
    scores[id] = std::strtod(score.c_str(), nullptr);
  return scores;
}

}  // namespace onnx2expr::testing
