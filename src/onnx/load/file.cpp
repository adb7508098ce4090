#include "onnx/load/file.hpp"

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "onnx/load/proto.hpp"
#include "onnx/load/trainers/readers.hpp"
#include "tensor/context.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::load {
namespace {

struct OtherFormat {
  std::size_t offset;
  std::string_view signature;
  std::string_view explanation;
};

constexpr std::array<OtherFormat, 14> kOtherFormats{{
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"},
    {0, "PK\3\4",
     "a zip archive, as PyTorch and Keras save; export the model with torch.onnx.export or tf2onnx"},
    {0, "\x80",
     "a Python pickle; export the model to ONNX, for example with torch.onnx.export or skl2onnx, or save a "
     "booster with save_model"},
    {0, "\x89HDF", "an HDF5 file, as Keras saves; export the model with tf2onnx"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {4, "ORTM", "a model in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which holds only weights; export the model with torch.onnx.export"},
    {0, "tree", "a LightGBM model; compile it on its own"},
    {0, "{", "JSON, as XGBoost and LightGBM save; compile it on its own"},
    {0, "\xFF\xFE", "UTF-16 text; save a trainer's file as UTF-8"},
    {0, "\xFE\xFF", "UTF-16 text; save a trainer's file as UTF-8"},
    {0, "booster[", "a text dump of XGBoost; save the model with save_model"},
    {0, "binf", "XGBoost's old binary format; save the model again as .json or .ubj"},
    {0, "<", "a web page or other text; download or export the model again"},
}};
constexpr std::size_t kSignatureBytes = 32;

/// How many subgraphs were open after the last of these nodes, where parsing stopped.
int open_subgraphs(const google::protobuf::RepeatedPtrField<onnx::NodeProto>* nodes) {
  int depth = 0;
  while (!nodes->empty() && !nodes->rbegin()->attribute().empty()) {
    const onnx::AttributeProto& attribute = *nodes->rbegin()->attribute().rbegin();
    if (!attribute.has_g()) break;
    nodes = &attribute.g().node();
    ++depth;
  }
  return depth;
}

/// `partial` holds what was parsed of a file that begins with `start`.
[[noreturn]] void refuse_as_model(const onnx::ModelProto& partial, std::string_view start) {
  const auto& functions = partial.functions();
  if (open_subgraphs(functions.empty() ? &partial.graph().node() : &functions.rbegin()->node()) >
      limits::kSubgraphsInFile) {
    fail(ErrorKind::Limit,
         "subgraphs nest more than {} deep, which is the limit. Export the model with Where in place of the "
         "inner Ifs",
         limits::kSubgraphsInFile);
  }
  if (start.empty())
    fail(ErrorKind::BadModel, "expected an ONNX model, but it is empty; copy or export it again");
  for (const OtherFormat& format : kOtherFormats) {
    if (start.size() > format.offset && start.substr(format.offset).starts_with(format.signature)) {
      fail(ErrorKind::BadModel, "expected an ONNX model, but found {}", format.explanation);
    }
  }
  fail(ErrorKind::BadModel,
       "expected an ONNX model, but it is cut short, damaged or in another format; copy or export it again");
}

std::ifstream open_message(const std::string& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) fail(ErrorKind::Io, "it is not a regular file");
  if (error) fail(ErrorKind::Io, "cannot read it: {}", error.message());
  if (size > INT32_MAX) {
    fail(ErrorKind::Limit, "it has {} bytes, and ONNX's limit is 2 GiB; save its weights as external data",
         size);
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(ErrorKind::Io, "cannot read it: {}", std::generic_category().message(errno));
  return file;
}

std::string start_of(std::ifstream& file) {
  file.clear();
  file.seekg(0);
  std::string start(kSignatureBytes, '\0');
  file.read(start.data(), kSignatureBytes);
  start.resize(static_cast<std::size_t>(file.gcount()));
  return start;
}

/// The loader's messages give a remedy after a semicolon.
bool has_remedy(const Error& error) { return std::string_view(error.what()).contains("; "); }

Graph checked_graph(const std::shared_ptr<const onnx::ModelProto>& proto, const std::string& path,
                    std::set<std::string>* external_files = nullptr) {
  try {
    return read_model(*proto, {path, proto, external_files});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::BadModel || has_remedy(error)) throw;
    fail(error.kind(), "{}; the model is not valid ONNX, so export it again", error.what());
  }
}

}  // namespace

Model load_file(const std::string& path, std::set<std::string>* external_files) {
  return in_context(path, [&] {
    std::ifstream file = open_message(path);
    const auto proto = std::make_shared<onnx::ModelProto>();
    if (!proto->ParseFromIstream(&file) || !proto->has_graph()) refuse_as_model(*proto, start_of(file));
    return Model{.path = path, .graph = checked_graph(proto, path, external_files)};
  });
}

Model load_bytes(std::string bytes) {
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (bytes.size() > INT32_MAX)
    fail(ErrorKind::Limit, "an ONNX model holds at most 2 GiB; save its weights as external data");
  if (!proto->ParseFromString(bytes) || !proto->has_graph()) refuse_as_model(*proto, bytes);
  return {.bytes = std::make_shared<const std::string>(std::move(bytes)), .graph = checked_graph(proto, "")};
}

Model load_any_file(const std::string& path, std::set<std::string>* external_files) {
  const auto booster = in_context(path, [&]() -> std::shared_ptr<const trainers::Booster> {
    std::ifstream file = open_message(path);
    if (!trainers::is_trainer_file(start_of(file))) return nullptr;
    file.clear();
    std::ostringstream content;
    content << file.seekg(0).rdbuf();
    return std::make_shared<trainers::Booster>(trainers::read_booster(content.view()));
  });
  return booster ? Model{.path = path, .booster = booster} : load_file(path, external_files);
}

Model load_any_bytes(std::string bytes) {
  if (!trainers::is_trainer_file(bytes)) return load_bytes(std::move(bytes));
  return {.booster = std::make_shared<trainers::Booster>(trainers::read_booster(bytes))};
}

Tensor read_tensor_file(const std::string& path) {
  return in_context(path, [&] {
    std::ifstream file = open_message(path);
    const auto proto = std::make_shared<onnx::TensorProto>();
    if (!proto->ParseFromIstream(&file) || !proto->has_data_type()) {
      fail(ErrorKind::BadData, "expected an ONNX tensor (a TensorProto), but found something else");
    }
    const Initializer value = read_tensor(*proto, {path, proto});
    if (const auto* unsupported = std::get_if<UnsupportedTensor>(&value)) {
      fail(ErrorKind::Unsupported, "Vespa has no cells for {}", unsupported->type_name);
    }
    return std::get<Tensor>(value);
  });
}

}  // namespace onnx2expr::load
