#pragma once

#include <string>

namespace onnx2expr::in_vespa {

/// Each compiles its cases at -O0 and by default, runs the written packages in Vespa, prints each fault and a
/// summary, and returns whether all values were right. Only the cases whose name contains `filter` count.
bool check_models(const std::string& folder, const std::string& filter);
bool check_node_tests(const std::string& filter);
/// The same for trainers' own files, each beside a `rows.csv` with the trainer's prediction as `expected`.
bool check_trainer_files(const std::string& folder, const std::string& filter);

}  // namespace onnx2expr::in_vespa
