#pragma once

#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

namespace onnx2expr::testing {

using ScoresById = std::map<std::string, double>;

/// Reads what `eval` prints: a header, and then an id and a score on each line.
inline ScoresById scores_in(const std::string& csv) {
  ScoresById scores;
  std::istringstream lines(csv.substr(csv.find('\n') + 1));
  for (std::string id, score; std::getline(lines, id, ',') && std::getline(lines, score);)
    scores[id] = std::strtod(score.c_str(), nullptr);
  return scores;
}

}  // namespace onnx2expr::testing
