#include "package/writing/ledger.hpp"

#include <filesystem>
#include <sstream>

#include "io/checksum.hpp"
#include "io/files.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::package {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOriginMarker = "from:";

/// Links stay as they are: one named `latest` leads to another file after each training.
fs::path spelled_out(const std::string& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal();
}

}  // namespace

std::string file_checksum(const std::string& path, const io::Content& content) {
  if (path.ends_with(".tbf") || path.ends_with(".lz4")) return io::checksum_of(content);
  return io::checksum_of([&](const io::Sink& sink) {
    content([&](std::string_view piece) {
      for (std::size_t end = piece.find('\r'); end != std::string_view::npos; end = piece.find('\r')) {
        sink(piece.substr(0, end));
        piece.remove_prefix(end + 1);
      }
      sink(piece);
    });
  });
}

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

Ledger Ledger::read(const std::string& directory, const std::string& path) {
  Ledger ledger;
  if (!io::exists_in(directory, path)) return ledger;
  std::istringstream lines(io::read_from(directory, path));
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.starts_with(kOriginMarker)) {
      ledger.origins.insert(line.substr(kOriginMarker.size()));
    } else if (const std::size_t gap = line.find("  "); gap != std::string::npos) {
      ledger.checksums[line.substr(gap + 2)].insert(line.substr(0, gap));
    }
  }
  return ledger;
}

void Ledger::add(const Ledger& other) {
  for (const auto& [path, listed] : other.checksums) checksums[path].insert_range(listed);
  origins.insert_range(other.origins);
}

void Ledger::keep(const std::string& path, const Ledger& earlier) {
  if (earlier.lists(path)) checksums[path] = earlier.checksums.at(path);
}

bool Ledger::is_unchanged(const std::string& directory, const std::string& path) const {
  return lists(path) && io::exists_in(directory, path) &&
         checksums.at(path).contains(file_checksum(path, io::content_in(directory, path)));
}

std::string Ledger::text() const {
  std::string lines;
  for (const auto& [path, listed] : checksums) {
    for (const std::string& checksum : listed) lines += onnx2expr::text("{}  {}\n", checksum, path);
  }
  for (const std::string& origin : origins) lines += onnx2expr::text("{}{}\n", kOriginMarker, origin);
  return lines;
}

}  // namespace onnx2expr::package
