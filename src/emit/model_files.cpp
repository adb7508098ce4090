#include "emit/model_files.hpp"

#include "emit/constants.hpp"
#include "expr/parse.hpp"

namespace onnx2expr::emit {

std::vector<PackageFile> model_files(const RankProfile& profile) {
  std::vector<PackageFile> files;
  for (const RankProfile::Constant& constant : profile.constants) {
    if (constant.file.empty()) continue;
    files.emplace_back(constant.file, encode_constant(expr::parse_type(constant.type), constant.value,
                                                      format_of_file(constant.file)));
  }
  for (const RankProfile::Function& function : profile.functions) {
    if (function.file.empty()) continue;
    files.emplace_back(function.file, [&function](const io::Sink& sink) {
      sink(function.expression);
      sink("\n");
    });
  }
  return files;
}

}  // namespace onnx2expr::emit
