#include "api/migrate/blocks.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "app/model_calls.hpp"
#include "app/statements.hpp"
#include "io/checksum.hpp"
#include "ir/scanner.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::migration {
namespace {

constexpr std::string_view kBegin = "# onnx2expr begin";
constexpr std::string_view kEnd = "# onnx2expr end ";
constexpr std::string_view kStandsFor = " stands for ";
constexpr std::string_view kStep = "    ";

auto lines_of(std::string_view text) {
  return text | std::views::split('\n') |
         std::views::transform([](auto line) { return std::string_view(line); });
}

/// Neither line ends nor indentation count.
std::string checksum_of_lines(std::string_view lines) {
  return io::checksum_of([&](const io::Sink& sink) {
    for (const std::string_view line : lines_of(lines)) sink(trimmed(line));
  });
}

std::size_t start_of_line(std::string_view text, std::size_t position) {
  return text.substr(0, position).rfind('\n') + 1;
}

class Remover {
 public:
  explicit Remover(Tree tree) : tree_(std::move(tree)) {}

  Tree run() && {
    for_each_source(&Remover::remove_blocks);
    if (names_.empty()) return std::move(tree_);
    remove_unused_files();
    for_each_source(&Remover::restore_calls);
    for_each_source(&Remover::require_no_name);
    return std::move(tree_);
  }

 private:
  using Source = std::shared_ptr<const app::SourceFile>;

  void for_each_source(void (Remover::*work)(const Source&)) {
    for (const std::string& path : tree_.sources())
      (this->*work)(std::make_shared<const app::SourceFile>(path, tree_.text(path)));
    tree_.apply(std::exchange(edits_, {}));
  }

  void remove_blocks(const Source& file) {
    const std::string_view source = file->text;
    for (std::size_t begin = source.find(kBegin); begin != std::string_view::npos;) {
      const std::size_t last = std::min(source.find(kEnd, begin), source.size());
      const std::size_t end = std::min(source.find('\n', last), source.size() - 1) + 1;
      const std::size_t first = start_of_line(source, begin);
      const std::string_view lines = source.substr(first, last - first);
      if (trimmed(source.substr(last, end - last)) != text("{}{}", kEnd, checksum_of_lines(lines))) {
        fail(ErrorKind::BadData,
             "{}: the text that onnx2expr wrote here has been edited, and compiling again would lose that. "
             "Take the edit back, or migrate the original application",
             app::Span{file, begin, end}.where());
      }
      read_block(lines, file->path);
      edits_[file->path].push_back({first, end});
      begin = source.find(kBegin, end);
    }
  }

  void read_block(std::string_view lines, const std::string& path) {
    for (const std::string_view line : lines_of(lines) | std::views::transform(trimmed)) {
      const std::size_t gap = line.find(kStandsFor);
      if (line.starts_with("# ") && gap != std::string_view::npos)
        calls_.emplace(line.substr(2, gap - 2), line.substr(gap + kStandsFor.size()));
      if (const std::size_t file = line.find("file:"); file != std::string_view::npos && line[0] != '#')
        files_.emplace(trimmed(line.substr(line.find(':', file) + 1)));
    }
    const app::Statement block = app::parse_statements(lines, path);
    for (const app::Statement* function : block.all("function"))
      names_.emplace(app::identifiers_in(function->head).at(1));
  }

  /// A model that `compile` wrote may share a constant's file.
  void remove_unused_files() {
    for (const std::string& file : files_) tree_.files.erase("schemas/" + file);
    for (const std::string& path : tree_.sources()) {
      const std::string source = tree_.text(path);
      std::erase_if(files_, [&](const std::string& file) { return source.contains(file); });
    }
    for (const std::string& file : files_) tree_.files.erase(file);
  }

  void restore_calls(const Source& file) {
    if (file->path.ends_with(".expression")) return restore_calls_in(file->text, *file);
    const app::Statement root = app::parse_statements(file->text, file->path);
    for (const app::Statement* statement : root.descendants()) restore_calls_in(statement->expression, *file);
  }

  void restore_calls_in(std::string_view expression, const app::SourceFile& file) {
    for (const std::string_view word : app::identifiers_in(expression)) {
      const auto call = calls_.find(word);
      if (call == calls_.end()) continue;
      ir::Scanner rest({word.end(), expression.end()});
      const std::size_t parentheses = rest.accept("(") && rest.accept(")") ? rest.position() : 0;
      const auto begin = static_cast<std::size_t>(word.data() - file.text.data());
      edits_[file.path].push_back({begin, begin + word.size() + parentheses, call->second});
    }
  }

  void require_no_name(const Source& file) {
    for (const std::string_view word : app::identifiers_in(file->text)) {
      if (!names_.contains(word)) continue;
      fail(
          ErrorKind::BadData,
          "{} names '{}', which onnx2expr wrote and may name otherwise this time. Call a model's output in a "
          "function of your own, and name that",
          file->path, word);
    }
  }

  Tree tree_;
  Edits edits_;
  std::map<std::string, std::string, std::less<>> calls_;
  /// The functions that the blocks define, and the files as they refer to them.
  std::set<std::string, std::less<>> names_;
  std::set<std::string> files_;
};

}  // namespace

Edit insertion_of(const Block& block, const app::Span& profile) {
  std::string lines =
      text("{}{}: after retraining, run `onnx2expr migrate` again. Do not edit.\n", kStep, kBegin);
  for (const auto& [function, call] : block.calls)
    lines += text("{}# {}{}{}\n", kStep, function, kStandsFor, call);
  lines += block.body;
  lines += text("{}{}{}", kStep, kEnd, checksum_of_lines(lines));

  const std::string_view source = profile.file->text;
  const std::string_view head = source.substr(start_of_line(source, profile.begin));
  const std::string_view indent = head.substr(0, head.find_first_not_of(" \t"));
  const std::string_view line_end = source.contains("\r\n") ? "\r\n" : "\n";
  const std::size_t brace = profile.end - 1;
  const std::size_t last_line = start_of_line(source, brace);
  const bool has_own_line = trimmed(source.substr(last_line, brace - last_line)).empty();

  Edit edit{.begin = has_own_line ? last_line : brace, .text = std::string(has_own_line ? "" : line_end)};
  edit.end = edit.begin;
  for (const std::string_view line : lines_of(lines))
    edit.text.append(line.empty() ? "" : indent).append(line).append(line_end);
  return edit;
}

Tree without_blocks(Tree tree) { return Remover(std::move(tree)).run(); }

}  // namespace onnx2expr::migration
