// Any bytes as a file for --data or --query. The first byte picks the format and the options.
#include "verify/data/data.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "fuzz.hpp"

namespace onnx2expr::fuzz {
namespace {

constexpr std::array kExtensions{".csv", ".npy", ".npz", ".jsonl", ".json", ".query"};

/// An array file holds one input, and the other formats get one of each kind.
RankProfile profile_for(std::string_view extension) {
  RankProfile profile{.score = "score"};
  profile.inputs = {
      {.onnx = "x", .features = {"attribute(x)"}, .type = "tensor<float>(d0[1],d1[3])", .shape = {1, 3}}};
  if (extension == ".npy") return profile;
  profile.inputs.push_back({"k", {"query(k)"}, "double", ElementType::Int32, {1, 1}});
  profile.inputs.push_back({"c", {"attribute(c)"}, "double", ElementType::String, {1}});
  profile.inputs.push_back({"f", {"bm25(t)", "g"}, "double", ElementType::Double, {1, 2}});
  return profile;
}

void check_rows(const RankProfile& profile, const verify::Rows& rows) {
  const std::int64_t count = rows.documents.count;
  require(count > 0 && !rows.location(count - 1).empty());
  require(rows.ids.empty() || std::ssize(rows.ids) == count);
  require(rows.expected_scores.empty() || std::ssize(rows.expected_scores) == count);
  for (std::size_t position = 0; position < profile.inputs.size(); ++position) {
    const Tensor& values = rows.documents.inputs.at(position);
    const std::int64_t cells = cell_count(profile.inputs[position].shape);
    require(values.element_type() == profile.inputs[position].element_type);
    require(values.size() == cells || values.size() == cells * count);
  }
}

class ScratchFile {
 public:
  ScratchFile(std::string_view extension, std::string_view content)
      : path(std::filesystem::temp_directory_path() /
             ("onnx2expr-fuzz-" + std::to_string(getpid()) + std::string(extension))) {
    std::ofstream(path, std::ios::binary) << content;
  }
  ~ScratchFile() { unlink(path.c_str()); }

  std::string path;
};

}  // namespace

void try_input(std::string_view input) {
  if (input.empty()) return;
  const auto choice = static_cast<unsigned char>(input.front());
  const std::string_view extension = kExtensions[choice % 8 % kExtensions.size()];
  const ScratchFile file(extension, input.substr(1));
  DataOptions options{.expect = (choice & 64) != 0 ? "e" : "", .decimal_comma = (choice & 128) != 0};
  if (extension == ".query") {
    options.query_file = file.path;
  } else {
    options.paths = {file.path};
  }
  const RankProfile profile = profile_for(extension);
  verify::read_data(profile, options, 1, [&](const verify::Rows& rows) { check_rows(profile, rows); });
}

}  // namespace onnx2expr::fuzz
