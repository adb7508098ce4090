#include "api/migrate/destination.hpp"

#include <algorithm>
#include <filesystem>

#include "io/files.hpp"
#include "io/transaction.hpp"
#include "package/paths.hpp"
#include "package/writing/ledger.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::migration {
namespace {

namespace fs = std::filesystem;
using io::Step;

bool is_within(const std::string& path, const std::string& folder) {
  return (fs::path(path) / "").native().starts_with((fs::path(folder) / "").native());
}

bool has_visible_files(const std::string& directory) {
  std::error_code ignored;
  return std::ranges::any_of(
      fs::directory_iterator(directory, ignored),
      [](const fs::directory_entry& entry) { return !entry.path().filename().native().starts_with('.'); });
}

bool are_the_same(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

class Writer {
 public:
  explicit Writer(const std::string& directory) : directory_(directory) {
    transaction_.open(directory);
    earlier_ = package::Ledger::read(directory, kLedgerFile);
  }

  void write_copy(const Tree& tree) {
    package::Ledger ledger;
    std::vector<std::string> in_the_way;
    const auto is_yours = [&](const std::string& path) {
      return io::exists_in(directory_, path) && !earlier_.is_unchanged(directory_, path);
    };
    for (const auto& [path, file] : tree.files) {
      // A link to a folder may lead back into the application.
      if (!is_within(io::destination_of(io::path_in(directory_, path)), io::destination_of(directory_)))
        throw RefusedOutput(text("{} leads out of {} through a link", path, directory_));
      const std::string checksum = package::file_checksum(path, tree.content(path));
      ledger.checksums[path] = {checksum};
      if (is_yours(path) && !holds(path, checksum)) in_the_way.push_back(path);
      put(tree, path);
    }
    for (const auto& [path, checksums] : earlier_.checksums) {
      if (ledger.lists(path) || !io::exists_in(directory_, path)) continue;
      if (is_yours(path)) in_the_way.push_back(path);
      transaction_.remove(path);
    }
    if (!in_the_way.empty()) {
      fail(ErrorKind::Io,
           "changes of yours in {0} would be lost: {1}. Make them in the original and delete these files; "
           "or, to go on with {0} as your application, run: onnx2expr migrate {0} -o {0}",
           directory_, quoted_names(in_the_way));
    }
    package::Ledger both = earlier_;
    both.add(ledger);
    transaction_.put(kLedgerFile, io::content_of(both.text()), Step::Announce);
    transaction_.put(kLedgerFile, io::content_of(ledger.text()), Step::Close);
    transaction_.commit();
  }

  /// The ledger stays as it is, so all that has changed since the last copy counts as the user's.
  void write_in_place(const Tree& tree, const Tree& original) {
    for (const auto& [path, file] : tree.files) {
      if (file.changed && !holds(path, package::file_checksum(path, file.changed))) put(tree, path);
    }
    for (const auto& [path, file] : original.files) {
      if (!tree.files.contains(path)) transaction_.remove(path);
    }
    transaction_.commit();
  }

 private:
  bool holds(const std::string& path, const std::string& checksum) const {
    return io::exists_in(directory_, path) &&
           package::file_checksum(path, io::content_in(directory_, path)) == checksum;
  }

  /// Compiled files are named by their content, so they lie beside the old ones until the schemas switch. A
  /// new copy is no application until its last file is there.
  void put(const Tree& tree, const std::string& path) {
    const std::string& origin = tree.files.at(path).origin;
    Step step = origin.empty() || !io::exists_in(directory_, path) ? Step::Prepare : Step::Follow;
    if (!origin.empty() && path.starts_with("schemas/")) step = Step::Switch;
    if (path == package::kServicesFile) step = Step::Clean;
    transaction_.put(path, tree.content(path), step, origin);
  }

  std::string directory_;
  io::Transaction transaction_;
  package::Ledger earlier_;
};

}  // namespace

void check_destination(const std::string& application, const std::string& directory) {
  if (directory.empty()) fail(ErrorKind::BadOption, "the copy needs a directory; give one with -o");
  const bool is_migrated = io::exists_in(directory, kLedgerFile);
  if (is_migrated && are_the_same(application, directory)) return;
  const std::string source = io::destination_of(application);
  const std::string target = io::destination_of(directory);
  if (is_within(source, target) || is_within(target, source)) {
    throw RefusedOutput(
        text("writing to {} would change {}; choose a folder beside it", directory, application));
  }
  if (!is_migrated && has_visible_files(directory))
    throw RefusedOutput(text("{} holds files that migrate did not write; choose a new folder", directory));
}

void write_tree(const Tree& tree, const Tree& original, const std::string& application,
                const std::string& directory) {
  if (are_the_same(application, directory)) {
    Writer(directory).write_in_place(tree, original);
  } else {
    Writer(directory).write_copy(tree);
  }
}

}  // namespace onnx2expr::migration
