#include "console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>

#include "onnx2expr/error.hpp"
#include "onnx2expr/escape.hpp"

namespace onnx2expr::cli {
namespace {

constexpr int kRed = 31;
constexpr int kYellow = 33;
constexpr int kCyan = 36;
constexpr int kBarWidth = 30;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_terminal() { return isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb"; }

void write_diagnostic(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

void print_labelled(std::string_view label, int colour, std::string_view text) {
  clear_progress();
  const bool has_colour = is_terminal() && variable("NO_COLOR").empty();
  write_diagnostic(has_colour ? fmt::format("\x1b[1;{}m{}:\x1b[0m ", colour, label)
                              : fmt::format("{}: ", label));
  write_diagnostic(printable(text) + "\n");
}

[[noreturn]] void refuse_results() {
  throw Error(ErrorKind::Io, "cannot write to standard output: " + std::generic_category().message(errno));
}

}  // namespace

void print_result(std::string_view text) {
  if (isatty(STDOUT_FILENO) != 0) clear_progress();
  const std::string shown = printable(text);
  if (std::fwrite(shown.data(), 1, shown.size(), stdout) != shown.size()) refuse_results();
}

void finish_results() {
  if (std::fflush(stdout) != 0) refuse_results();
}

void print_line(std::string_view line) {
  clear_progress();
  write_diagnostic(printable(line) + "\n");
}

void print_note(std::string_view note) { print_labelled("note", kCyan, note); }
void print_warning(std::string_view warning) { print_labelled("warning", kYellow, warning); }
void print_error(std::string_view message) { print_labelled("error", kRed, message); }

void show_progress(std::int64_t documents, double share) {
  if (!is_terminal()) return;
  share = std::clamp(share, 0.0, 1.0);
  const std::string done(static_cast<std::size_t>(share * kBarWidth), '#');
  write_diagnostic(fmt::format("\r[{:<{}}] {:3.0f}%  {} documents", done, kBarWidth, 100 * share, documents));
}

void clear_progress() {
  if (is_terminal()) write_diagnostic("\r\x1b[K");
}

}  // namespace onnx2expr::cli
