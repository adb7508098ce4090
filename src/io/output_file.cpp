#include "onnx2expr/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "io/transaction.hpp"

namespace onnx2expr {
namespace {

/// A file with no name, on the disk that is to hold `path`. However the process ends, it leaves nothing.
io::Descriptor open_spool(const std::string& path) {
  const io::DeferredSignals while_it_has_a_name;
  std::string name = std::filesystem::path(io::destination_of(path)).replace_filename(".onnx2expr-XXXXXX");
  io::Descriptor spool(mkostemp(name.data(), O_CLOEXEC));
  io::require(spool && unlink(name.c_str()) == 0, path);
  return spool;
}

void read_spool(const io::Descriptor& spool, const std::string& path, const io::Sink& sink) {
  std::string piece(io::kPieceBytes, '\0');
  for (off_t offset = 0;;) {
    const ssize_t length = pread(spool.number(), piece.data(), piece.size(), offset);
    io::require(length >= 0, path);
    if (length == 0) return;
    sink({piece.data(), static_cast<std::size_t>(length)});
    offset += length;
  }
}

}  // namespace

struct OutputFile::State {
  std::string path;
  std::vector<std::string> inputs;
  OutputRecognizer is_earlier_output;
  /// The stream itself, or else the spool. A Transaction would hold Ctrl-C back for as long as the run takes.
  io::Descriptor file;
  bool is_stream = false;
  off_t start = 0;
};

OutputFile::OutputFile(const std::string& path, const std::vector<std::string>& inputs,
                       const OutputRecognizer& is_earlier_output) {
  io::Guard(inputs).require_free(path, is_earlier_output);
  state_ = std::make_unique<State>(path, inputs, is_earlier_output, io::open_if_stream(path));
  state_->is_stream = static_cast<bool>(state_->file);
  if (!state_->is_stream) state_->file = open_spool(path);
  state_->start = lseek(state_->file.number(), 0, SEEK_CUR);
}

OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view bytes) { io::write_all(state_->file, bytes, state_->path); }

void OutputFile::overwrite_start(std::string_view bytes) {
  const int file = state_->file.number();
  if (state_->start < 0 || (fcntl(file, F_GETFL) & O_APPEND) != 0)
    io::require(std::make_error_code(std::errc::invalid_seek), state_->path);
  io::require(pwrite(file, bytes.data(), bytes.size(), state_->start) == std::ssize(bytes), state_->path);
}

void OutputFile::commit() {
  if (state_->is_stream) return;
  io::Transaction transaction(state_->inputs);
  transaction.put_named(
      state_->path, [&](const io::Sink& sink) { read_spool(state_->file, state_->path, sink); },
      state_->is_earlier_output);
  transaction.commit();
}

}  // namespace onnx2expr
