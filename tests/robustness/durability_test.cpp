#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>

#include "onnx2expr/onnx2expr.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/onnx_text.hpp"

namespace onnx2expr::testing {
namespace {

namespace fs = std::filesystem;

/// Sees each fsync of this program while it lives. It may return an error number for the call to fail with.
class FlushWatch {
 public:
  using Watcher = std::function<int(const fs::path&)>;

  explicit FlushWatch(Watcher watcher) { current = std::move(watcher); }
  ~FlushWatch() { current = nullptr; }

  static inline Watcher current;
};

/// The content of each file, and an empty text for each folder.
std::map<fs::path, std::string> contents_of(const std::string& folder) {
  std::map<fs::path, std::string> contents;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(fs::canonical(folder)))
    contents[entry] = entry.is_directory() ? "" : read_file(entry.path());
  return contents;
}

Program scaling_by(const std::string& factor) {
  return compile_bytes(
      model_from_text("g (float[1] x) => (y) <float[1] w = {" + factor + "}> { y = Mul(x, w) }"),
      {.verify = false});
}

TEST_CASE("Each file of a package is on the disk before it gets its name, and each name after that") {
  const TemporaryFolder folder;
  std::set<std::string> flushed_bytes;
  std::set<fs::path> flushed_names;
  const FlushWatch watch([&](const fs::path& path) {
    if (fs::is_directory(path)) {
      flushed_names.insert(fs::directory_iterator(path), {});
    } else {
      CHECK(path.string().contains("/.onnx2expr-"));
      flushed_bytes.insert(read_file(path));
    }
    return 0;
  });
  scaling_by("2").write({.directory = folder / "new/app"}, folder / "copy/manifest.json");

  const auto contents = contents_of(folder.path());
  CHECK(contents.size() > 10);
  for (const auto& [path, content] : contents) {
    CAPTURE(path);
    CHECK(flushed_names.contains(path));
    CHECK((fs::is_directory(path) || flushed_bytes.contains(content)));
  }
}

TEST_CASE("A disk that is found full at any flush leaves the earlier package whole, and no litter") {
  const TemporaryFolder folder;
  const PackageOptions package{.directory = folder.path()};
  int flushes = 0;
  int failing = 0;
  const FlushWatch watch([&](const fs::path&) { return ++flushes == failing ? ENOSPC : 0; });
  scaling_by("3").write(package);
  flushes = 0;
  scaling_by("2").write(package);
  const int all = flushes;
  REQUIRE(all > 0);

  const auto before = contents_of(folder.path());
  for (failing = 1; failing <= all; ++failing) {
    flushes = 0;
    check_error([&] { scaling_by("3").write(package); }, ErrorKind::Io, {"cannot write", "No space left"});
    CHECK(contents_of(folder.path()) == before);
  }
}

TEST_CASE("A file system that cannot flush a folder still takes a package") {
  const TemporaryFolder folder;
  const FlushWatch watch([](const fs::path& path) { return fs::is_directory(path) ? EINVAL : 0; });
  scaling_by("2").write({.directory = folder.path()});
  CHECK(open_package(folder.path()).evaluate(NamedTensors{{"x", floats({1}, {4})}}).scores.at(0) == 8);
}

TEST_CASE("An output file replaces the earlier one only once it is on the disk") {
  const TemporaryFolder folder;
  const std::string path = folder / "scores.csv";
  write_file(path, "earlier");
  const auto write = [&] {
    OutputFile file(path, {});
    file.write("later");
    file.commit();
  };
  int error = ENOSPC;
  std::vector<std::string> seen;
  const FlushWatch watch([&](const fs::path& flushed) {
    seen.push_back(read_file(path) + ", " + (fs::is_directory(flushed) ? "folder" : read_file(flushed)));
    return error;
  });

  const auto before = contents_of(folder.path());
  check_error(write, ErrorKind::Io, {"scores.csv", "No space left"});
  CHECK(contents_of(folder.path()) == before);
  error = 0;
  seen.clear();
  write();
  CHECK(seen == std::vector<std::string>{"earlier, later", "later, folder"});
}

}  // namespace
}  // namespace onnx2expr::testing

extern "C" int fsync(int descriptor) {
  using onnx2expr::testing::FlushWatch;
  if (!FlushWatch::current) return static_cast<int>(syscall(SYS_fsync, descriptor));
  errno = FlushWatch::current(std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)));
  return errno == 0 ? 0 : -1;
}
