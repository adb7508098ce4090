// Any bytes as one file of a package: a constant in each format, a manifest, a profile, a schema or a list of
// checksums. The first byte picks which.
#include "package/writing/package.hpp"

#include <array>

#include "app/constants/constants.hpp"
#include "fuzz.hpp"
#include "io/files.hpp"
#include "package/emit.hpp"
#include "package/read_back.hpp"
#include "scratch_folder.hpp"
#include "vespa/parse.hpp"

namespace onnx2expr::fuzz {
namespace {

constexpr std::array kFormats{ConstantFormat::Json, ConstantFormat::JsonLz4, ConstantFormat::Tbf};
constexpr std::array kFiles{"onnx2expr/m/m.json", "schemas/m/m.profile", "schemas/m.sd",
                            "onnx2expr/m/m.files"};

ir::Program small_program() {
  ir::Program program;
  const ir::Expr x = program.pool->feature("attribute(x)", ir::parse_type("tensor<float>(k[5])"));
  const ir::Expr q = program.pool->feature("query(q)", {});
  program.inputs = {{.name = "x", .shape = {5}, .features = {x}}, {.name = "q", .features = {q}}};
  program.score = vespa::parse(*program.pool, "reduce(x * tensor<float>(k[5]):[1, 2, 3, 4, 5], sum) * q",
                               [&](const std::string& name) { return name == "x" ? x : q; });
  program.outputs.push_back({.name = "y", .value = program.score});
  return program;
}

/// One whole application for the life of the process, in which one file at a time is replaced.
class Application {
 public:
  Application() {
    package::write_package(package::emit(small_program(), {.name = "m"}, package_).profile, package_);
    for (std::size_t file = 0; file < kFiles.size(); ++file)
      originals_[file] = io::read_from(package_.directory, kFiles[file]);
  }

  void read_with(std::size_t file, std::string_view content) {
    if (file != replaced_) folder_.put(kFiles[replaced_], originals_[replaced_]);
    replaced_ = file;
    folder_.put(kFiles[file], content);
    if (file < 2) {
      package::read_package(package_.directory);
    } else {
      const RankProfile profile =
          package::emit(small_program(), {.name = "m", .inherits = {"base"}}, package_).profile;
      require(!profile.sample_document().empty() && !profile.sample_query().empty());
    }
  }

 private:
  ScratchFolder folder_;
  PackageOptions package_{.directory = folder_.path()};
  std::array<std::string, kFiles.size()> originals_;
  std::size_t replaced_ = 0;
};

}  // namespace

void try_input(std::string_view input) {
  if (input.empty()) return;
  const std::size_t kind = static_cast<unsigned char>(input.front()) % 8;
  input.remove_prefix(1);
  if (kind < kFormats.size()) {
    const ir::Type type = ir::parse_type("tensor<float>(x[2],y[2])");
    const Tensor value = app::decode_constant(type, std::string(input), kFormats[kind]);
    require(value.shape() == type.shape());
  } else if (kind - kFormats.size() < kFiles.size()) {
    static Application application;
    application.read_with(kind - kFormats.size(), input);
  }
}

}  // namespace onnx2expr::fuzz
