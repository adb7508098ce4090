#include "api/migrate/tree.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "io/files.hpp"
#include "io/system.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::migration {
namespace {

namespace fs = std::filesystem;

/// Links to folders can multiply the files without end.
constexpr std::size_t kMostFiles = 100'000;

class Reader {
 public:
  Tree read(const fs::path& root) && {
    add_folder(root, "");
    return std::move(tree_);
  }

 private:
  void add_folder(const fs::path& folder, const fs::path& relative) {
    const fs::path real = fs::canonical(folder);
    if (!open_.insert(real).second)
      fail(ErrorKind::Io, "{} is a link to a folder that holds it", folder.native());
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      const fs::path path = relative / name;
      if (name == ".git" || name.starts_with(".onnx2expr-staging") || path == kLedgerFile) continue;
      if (++count_ > kMostFiles) fail(ErrorKind::Limit, "the application has over {} files", kMostFiles);
      if (name.contains('\n')) fail(ErrorKind::Io, "the name of {:?} has a line end", entry.path().native());
      if (entry.is_directory()) {
        add_folder(entry, path);
      } else if (entry.is_regular_file()) {
        tree_.files[path] = {.origin = entry.path()};
      } else if (!name.starts_with('.')) {  // An editor's lock is a hidden link that leads nowhere.
        fail(ErrorKind::Io, "cannot copy {}: it is no file, or a link to none", entry.path().native());
      }
    }
    open_.erase(real);
  }

  Tree tree_;
  std::set<fs::path> open_;
  std::size_t count_ = 0;
};

}  // namespace

Tree Tree::read(const std::string& directory) try {
  return Reader().read(fs::absolute(directory));
} catch (const fs::filesystem_error& error) {
  fail(ErrorKind::Io, "cannot read {}: {}", error.path1().native(), error.code().message());
}

io::Content Tree::content(const std::string& path) const {
  const File& file = files.at(path);
  const fs::path origin = file.origin;
  return file.changed ? file.changed : io::content_in(origin.parent_path(), origin.filename().native());
}

std::vector<std::string> Tree::sources() const {
  std::vector<std::string> paths;
  for (const auto& [path, file] : files) {
    const bool is_source =
        path.ends_with(".sd") || path.ends_with(".profile") || path.ends_with(".expression");
    const bool is_read = path.starts_with("schemas/") || path.starts_with("searchdefinitions/");
    if (is_source && is_read && !io::stem_of(path).starts_with('.')) paths.push_back(path);
  }
  return paths;
}

void Tree::apply(const Edits& edits) {
  for (const auto& [path, listed] : edits) {
    const std::string before = text(path);
    std::string after;
    std::size_t done = 0;
    for (const Edit& edit : std::set(std::from_range, listed)) {
      after.append(before, done, edit.begin - done).append(edit.text);
      done = edit.end;
    }
    files.at(path).changed = io::content_of(after.append(before, done));
  }
}

View::View(const Tree& tree) {
  std::error_code error;
  directory_ = fs::temp_directory_path(error) / "onnx2expr-XXXXXX";
  io::require(error, "a temporary folder");
  io::require(mkdtemp(directory_.data()) != nullptr, directory_);
  try {
    for (const auto& [path, file] : tree.files) {
      if (file.changed) {
        put(path, file.changed);
      } else {
        fs::create_symlink(file.origin, place_for(path), error);
        io::require(error, directory_);
      }
    }
  } catch (...) {
    clean_up();
    throw;
  }
}

View::~View() { clean_up(); }

void View::clean_up() const {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

std::string View::place_for(const std::string& path) const {
  const fs::path place = io::path_in(directory_, path);
  std::error_code error;
  fs::create_directories(place.parent_path(), error);
  io::require(error, place);
  return place;
}

void View::put(const std::string& path, const io::Content& content) const {
  const std::string place = place_for(path);
  // Never through a link, which leads into the application.
  const io::Descriptor file(open(place.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  io::require(static_cast<bool>(file), place);
  content([&](std::string_view piece) { io::write_all(file, piece, place); });
}

void View::remove(const std::string& path) const {
  std::error_code ignored;
  fs::remove(io::path_in(directory_, path), ignored);
}

}  // namespace onnx2expr::migration
