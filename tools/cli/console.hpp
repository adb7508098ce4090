#pragma once

#include <cstdint>
#include <string_view>

/// Results go to standard output, and everything else to standard error. Even a pipe may end at a terminal,
/// so all of it is made printable.
namespace onnx2expr::cli {

void print_result(std::string_view text);
/// Throws if the results could not all be written.
void finish_results();

void print_line(std::string_view line);
void print_note(std::string_view note);
void print_warning(std::string_view warning);
void print_error(std::string_view message);

/// Shows only on a terminal, until the next line is printed or `clear_progress` is called.
void show_progress(std::int64_t documents, double share);
void clear_progress();

}  // namespace onnx2expr::cli
