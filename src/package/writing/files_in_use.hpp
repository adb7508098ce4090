#pragma once

#include <set>
#include <string>
#include <vector>

#include "package/writing/ledger.hpp"

namespace onnx2expr::package {

/// Those of `paths` that a schema or a profile of the application mentions. The profiles that `replaced`
/// lists do not count.
std::set<std::string> files_in_use(const std::string& directory, const std::vector<std::string>& paths,
                                   const Ledger& replaced);

}  // namespace onnx2expr::package
