#include "package/model_files.hpp"

#include "app/constants/constants.hpp"
#include "ir/type.hpp"

namespace onnx2expr::package {

std::vector<PackageFile> model_files(const RankProfile& profile) {
  std::vector<PackageFile> files;
  for (const RankProfile::Constant& constant : profile.constants) {
    if (constant.file.empty()) continue;
    files.emplace_back(constant.file, app::encode_constant(ir::parse_type(constant.type), constant.value,
                                                           app::format_of_file(constant.file)));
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

}  // namespace onnx2expr::package
