#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"
#include "support/resource_cap.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::testing {

namespace fs = std::filesystem;

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// A folder to run the program in. Its `m.onnx` scores x = [a, b] as 10a + b.
class Shell {
 public:
  Shell() {
    write_model("m.onnx", "g (float[batch,2] x) => (y) <float[2,1] w = {10, 1}> { y = MatMul(x, w) }");
    write("rows.csv", "doc,x_0,x_1\n\"a,\"\"1\",1,2\nb,3,\n");
  }

  /// `before` goes in front of the program's name.
  Outcome run(const std::string& arguments, const std::string& before = "") const {
    const ResourceCap cap;
    const fs::path program = fs::canonical("/proc/self/exe").parent_path() / "onnx2expr";
    const std::string command = text("cd '{}' && ({} '{}' {}) >'{}' 2>'{}'", folder_.path(), before,
                                     program.string(), arguments, streams_ / "out", streams_ / "err");
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): as a user would
    return {WEXITSTATUS(status), read_file(streams_ / "out"), read_file(streams_ / "err")};
  }

  /// Checks the exit status, and that standard error has the parts. Returns standard output.
  std::string expect(const std::string& arguments, int status,
                     std::initializer_list<std::string_view> parts = {}) const {
    const Outcome outcome = run(arguments);
    CAPTURE(arguments, outcome.err);
    CHECK(outcome.status == status);
    check_mentions(outcome.err, parts);
    CHECK(!outcome.err.contains('\x1b'));
    return outcome.out;
  }

  void write(const std::string& name, const std::string& contents) const { write_file(path(name), contents); }
  void write_model(const std::string& name, const std::string& source) const {
    write(name, model_from_text(source));
  }
  std::string read(const std::string& name) const { return read_file(path(name)); }
  std::string path(const std::string& name) const { return folder_ / name; }
  std::ptrdiff_t entries() const {
    return std::distance(fs::recursive_directory_iterator(folder_.path()), {});
  }

 private:
  TemporaryFolder folder_;
  TemporaryFolder streams_;
};

}  // namespace onnx2expr::testing
