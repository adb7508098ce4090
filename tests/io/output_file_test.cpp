#include "onnx2expr/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "io/system.hpp"
#include "io/transaction.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace onnx2expr::testing {
namespace {

namespace fs = std::filesystem;

class Folder {
 public:
  void put(const std::string& path, const std::vector<std::string>& inputs = {}) const {
    OutputFile file(fs::path(folder.path()) / path, inputs,
                    [](std::string_view start) { return start.starts_with("ours"); });
    file.write("ours, new");
    file.commit();
  }

  void check_refused(const std::string& path, std::string_view reason,
                     const std::vector<std::string>& inputs = {}) const {
    CAPTURE(path);
    const auto content = [&] { return fs::exists(folder / path) ? read_file(folder / path) : "absent"; };
    const std::string before = content();
    check_error([&] { put(path, inputs); }, ErrorKind::BadOption, {reason});
    CHECK(content() == before);
  }

  std::ptrdiff_t entries() const {
    return std::distance(fs::recursive_directory_iterator(folder.path()), {});
  }

  TemporaryFolder folder;
};

TEST_CASE_METHOD(Folder, "An input is known under each of its names") {
  write_file(folder / "data/rows.csv", "ours");
  fs::create_symlink("data/rows.csv", folder / "soft");
  fs::create_hard_link(folder / "data/rows.csv", folder / "hard");
  fs::create_directory_symlink("data", folder / "linked");
  for (const char* input : {"data/rows.csv", "soft"}) {
    for (const char* output : {"data/rows.csv", "data/../data/./rows.csv", "soft", "hard", "linked/rows.csv"})
      check_refused(output, "would replace an input", {folder / input});
  }
  const io::Descriptor opened(open((folder / "soft").c_str(), O_WRONLY | O_APPEND));
  CHECK_THROWS_AS(put("/dev/fd/" + std::to_string(opened.number()), {folder / "hard"}), RefusedOutput);
}

TEST_CASE_METHOD(Folder, "A folder of data keeps the files that are read, and takes others") {
  for (const char* path : {"data/x.NPY", "data/output_0.pb", "data/test_data_set_1/input_0.pb"}) {
    write_file(folder / path, "cells");
    check_refused(path, "would replace an input", {folder / "data"});
  }
  write_file(folder / "data/scores.csv", "earlier");
  put("data/scores.csv", {folder / "data"});
  CHECK(read_file(folder / "data/scores.csv") == "ours, new");
}

TEST_CASE_METHOD(Folder, "In an application, only an earlier output of the same kind is replaced") {
  for (const char* path : {"app/services.xml", "app/hosts.xml", "app/files/deep/w.json", "app/README.md",
                           "bare/schemas/shop.sd", "bare/weights.json", "loose.sd", "outside.json"}) {
    write_file(folder / path, "the user's");
  }
  fs::create_symlink("app/hosts.xml", folder / "into");
  fs::create_symlink("../outside.json", folder / "app/out_of");
  for (const char* path : {"app/services.xml", "app/hosts.xml", "app/files/deep/w.json", "app/README.md",
                           "bare/weights.json", "loose.sd", "into", "app/out_of", "bare/schemas/new.json"}) {
    check_refused(path, "application");
  }
  write_file(folder / "app/onnx2expr/m.json", "ours, for another purpose");
  check_refused("app/onnx2expr/m.json", "application");

  for (const char* path : {"app/new.csv", "app/new.csv", "outside.json"}) {
    put(path);
    CHECK(read_file(folder / path) == "ours, new");
  }
}

TEST_CASE_METHOD(Folder, "A file that is replaced keeps its mode, and a link to it stays") {
  for (const auto mode : {fs::perms(0600), fs::perms(0775)}) {
    write_file(folder / "real/scores", "earlier");
    fs::permissions(folder / "real/scores", mode);
    fs::create_symlink("real/scores", folder / "link");
    put("link");
    CHECK(fs::status(folder / "real/scores").permissions() == mode);
    CHECK(read_file(folder / "real/scores") == "ours, new");
    io::write_files(folder / "real", {{"scores", "saved"}});
    CHECK(fs::status(folder / "real/scores").permissions() == mode);
    CHECK(read_file(folder / "link") == "saved");
    fs::remove(folder / "link");
  }
  fs::create_symlink("real/not_yet", folder / "link");
  put("link");
  CHECK(read_file(folder / "real/not_yet") == "ours, new");
  fs::create_symlink("loop", folder / "loop");
  check_error([&] { put("loop"); }, ErrorKind::Io, {"symbolic links"});
}

TEST_CASE_METHOD(Folder, "A pipe and an open descriptor get the bytes in place") {
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const io::Descriptor reader(open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK));
  put("pipe");
  std::string received(9, ' ');
  CHECK(read(reader.number(), received.data(), received.size()) == 9);
  CHECK(received == "ours, new");

  write_file(folder / "log", "earlier; ");
  const io::Descriptor log(open((folder / "log").c_str(), O_WRONLY | O_APPEND));
  const std::string path = "/dev/fd/" + std::to_string(log.number());
  put(path);
  check_error([&] { OutputFile(path, {}).overwrite_start("x"); }, ErrorKind::Io, {"seek"});
  CHECK(read_file(folder / "log") == "earlier; ours, new");
}

TEST_CASE_METHOD(Folder, "Until its commit, an output leaves no trace") {
  const std::string path = folder / std::string(255, 'n');
  OutputFile file(path, {});
  const std::string body(300'000, 'b');
  file.write("....");
  file.write(body);
  file.overwrite_start("head");
  CHECK(entries() == 0);
  file.commit();
  CHECK(read_file(path) == "head" + body);
  CHECK(entries() == 1);
  check_error([&] { put("."); }, ErrorKind::Io, {"directory"});
}

TEST_CASE_METHOD(Folder, "Several threads write one file in turn", "[threads]") {
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 5; ++round) put("scores");
      });
    }
  }
  CHECK(read_file(folder / "scores") == "ours, new");
  CHECK(entries() == 1);
}

}  // namespace
}  // namespace onnx2expr::testing
