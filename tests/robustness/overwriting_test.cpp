#include <filesystem>

#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"

namespace onnx2expr::testing {
namespace {

std::string scaling(const std::string& input, const std::string& factor) {
  return model_from_text("g (float[1] " + input + ") => (y) <float[1] w = {" + factor + "}> { y = Mul(" +
                         input + ", w) }");
}

TEST_CASE("The library knows its inputs after the working directory has changed") {
  const TemporaryFolder folder;
  write_file(folder / "m.onnx", scaling("x", "2"));
  write_file(folder / "columns.txt", "bm25(title)");
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  const Program program = compile("m.onnx", {.verify = false, .input_files = {"columns.txt"}});
  std::filesystem::current_path(before);

  CHECK_THROWS_AS(program.write_manifest(folder / "m.onnx"), RefusedOutput);
  CHECK_THROWS_AS(program.write({.directory = folder / "app"}, folder / "columns.txt"), RefusedOutput);
  CHECK(!std::filesystem::exists(folder / "app"));
  program.write({.directory = folder / "app"});
  compile(folder / "m.onnx", {.verify = false}).write({.directory = folder / "app"});
  CHECK_THROWS_AS(program.write_manifest(folder / "app/schemas/m.sd"), RefusedOutput);
}

TEST_CASE("A model in memory with no name replaces only one with its inputs and outputs") {
  const TemporaryFolder folder;
  const PackageOptions package{.directory = folder / "app"};
  const CompileOptions unnamed{.verify = false};
  compile_bytes(scaling("x", "2"), unnamed).write(package);
  compile_bytes(scaling("x", "3"), unnamed).write(package);
  write_file(folder / "model.onnx", scaling("x", "4"));
  for (const Program& other :
       {compile_bytes(scaling("z", "4"), unnamed), compile(folder / "model.onnx", unnamed)})
    check_error([&] { other.write(package); }, ErrorKind::BadOption, {"a model in memory", "--name"});
  CHECK(open_package(package.directory).evaluate(NamedTensors{{"x", floats({1}, {4})}}).scores.at(0) == 12);
}

}  // namespace
}  // namespace onnx2expr::testing
