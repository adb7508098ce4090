#include "package/writing/origin.hpp"

#include <filesystem>

#include "io/checksum.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

namespace fs = std::filesystem;

/// Links stay as they are: one named `latest` leads to another file after each training.
fs::path spelled_out(const std::string& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal();
}

}  // namespace

std::string origin_of(const RankProfile& profile, const std::string& model_file,
                      const std::string& directory) {
  if (model_file.empty()) {
    std::string names;
    for (const std::string& input : profile.onnx_inputs) names += text("{:?}", input);
    for (const RankProfile::Output& output : profile.outputs) names += text("{:?}", output.onnx);
    return text("a model in memory ({})", io::checksum_of(io::content_of(names)));
  }
  std::string line;
  for (const char letter : spelled_out(model_file).lexically_relative(spelled_out(directory)).string()) {
    const auto byte = static_cast<unsigned char>(letter);
    line += byte < ' ' ? text("\\x{:02x}", byte) : std::string(1, letter);
  }
  return line;
}

bool leads_to(const std::string& origin, const std::string& model_file, const std::string& directory) {
  if (model_file.empty()) return false;
  const fs::path package = spelled_out(directory);
  const fs::path model = spelled_out(model_file);
  std::error_code ignored;
  const fs::path recorded = (package / origin).lexically_normal();
  if (fs::exists(recorded, ignored)) return fs::equivalent(recorded, model, ignored);

  // The package may have moved, and the model not. Then the way down to the model is still the same.
  std::string_view way_down = origin;
  if (!way_down.starts_with("../")) return false;
  while (way_down.starts_with("../")) way_down.remove_prefix(3);
  if (!model.native().ends_with(text("/{}", way_down))) return false;
  // A bare file name tells too little, unless the file still lies above the package.
  return way_down.contains('/') || package.native().starts_with((model.parent_path() / "").native());
}

}  // namespace onnx2expr::package
