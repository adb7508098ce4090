#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/program.hpp"
#include "onnx2expr/profile.hpp"
#include "rank_program.hpp"

namespace onnx2expr::in_vespa {

/// For each document, a tensor for each input.
using Documents = std::vector<std::vector<Tensor>>;

/// Seeded documents that are valid for the program, and that all have the first one's query inputs.
Documents sample_documents(const ir::Program& program, const std::set<std::string>& query_inputs,
                           bool near_thresholds);

/// The profile of the package in `directory`, with the documents as the values of its features.
ProfileConfig config_of(const RankProfile& profile, const std::string& directory, const Documents& documents);

}  // namespace onnx2expr::in_vespa
