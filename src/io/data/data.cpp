#include "io/data/data.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "io/data/array_fields.hpp"
#include "io/data/cells.hpp"
#include "io/data/fields.hpp"
#include "io/data/readers.hpp"
#include "onnx/load/file.hpp"
#include "tensor/context.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace io {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

std::vector<Tensor> numbered_tensors(const fs::path& folder, std::string_view stem) {
  std::vector<Tensor> tensors;
  const auto next = [&] { return folder / text("{}_{}.pb", stem, tensors.size()); };
  while (fs::exists(next())) tensors.push_back(load::read_tensor_file(next()));
  return tensors;
}

void read_test_data(Intake& intake, const fs::path& folder) {
  const Signature& signature = intake.signature();
  const std::vector<Tensor> inputs = numbered_tensors(folder, "input");
  std::vector<std::string> unpinned;
  for (const RankProfile::Input& input : signature.own_inputs()) unpinned.push_back(input.onnx);
  const std::vector<std::string>& names =
      inputs.size() == unpinned.size() ? unpinned : signature.onnx_inputs();
  if (inputs.size() != names.size()) {
    fail(ErrorKind::BadData, "expected an input_N.pb for each of the model's inputs ({}), but found {}",
         quoted_names(names), inputs.size());
  }
  std::vector<Array> arrays;
  NamedTensors others;
  const std::set<std::string> is_unpinned(unpinned.begin(), unpinned.end());
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    if (is_unpinned.contains(names[position]) ||
        std::ranges::contains(signature.masks(), names[position], &RankProfile::Mask::name)) {
      arrays.push_back(array_of(names[position], inputs[position]));
    } else {
      others.emplace(names[position], inputs[position]);
    }
  }
  read_arrays(intake, arrays, folder.string() + " document", kOneBlock, [&](Rows& rows) {
    rows.other_inputs = others;
    rows.read_expected_outputs = [&] { return numbered_tensors(folder, "output"); };
  });
}

void read_folder(Intake& intake, const fs::path& folder) {
  if (fs::exists(folder / "input_0.pb") || fs::exists(folder / "output_0.pb")) {
    read_test_data(intake, folder);
    return;
  }
  const auto data_set = [&](int number) { return folder / text("test_data_set_{}", number); };
  if (fs::exists(data_set(0))) {
    for (int number = 0; fs::exists(data_set(number)); ++number) read_test_data(intake, data_set(number));
    return;
  }
  std::vector<Array> arrays;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (extension_of(file) != ".npy") continue;
    arrays.push_back(in_context(file.filename().string(), [&] { return open_npy(file, file.stem()); }));
  }
  if (arrays.empty())
    fail(ErrorKind::BadData, "expected input_0.pb, test_data_set_0 or .npy files in this folder");
  std::ranges::sort(arrays, {}, &Array::name);
  read_arrays(intake, arrays, folder.string() + " row", intake.block_size());
}

void read_path(Intake& intake, const fs::path& path) {
  const std::string extension = extension_of(path);
  if (fs::is_directory(path)) {
    read_folder(intake, path);
  } else if (extension == ".npy") {
    // A lone file's name counts only where the model or the user gives it a meaning.
    const bool is_named = !intake.choices().empty() || is_known_to(intake.signature(), path.stem());
    read_arrays(intake, {open_npy(path, is_named ? path.stem() : "")}, path.string() + " row",
                intake.block_size());
  } else if (extension == ".npz") {
    read_arrays(intake, open_npz(path), path.string() + " row", intake.block_size());
  } else if (is_json_file(path)) {
    read_json(intake, path, extension != ".json");
  } else if (extension == ".pb") {
    fail(ErrorKind::BadData, "give the folder that holds the input_N.pb files, not one of them");
  } else {
    read_table(intake, path);
  }
}

Intake intake_for(const Signature& signature, const DataOptions& options, Values wanted, int threads,
                  Intake::Take take) {
  if (!options.expect.empty() && !signature.has_score()) {
    fail(ErrorKind::BadOption, "--expect compares scores, but the model has none; choose one with --score");
  }
  return {signature, options, wanted, threads, std::move(take)};
}

Rows in_one_block(const Signature& signature, const DataOptions& options, Values wanted, const auto& read) {
  Rows all;
  Intake intake = intake_for(signature, options, wanted, 1, [&](Rows& rows) { all = std::move(rows); });
  read(intake);
  if (all.documents.count == 0) fail(ErrorKind::BadData, "the inputs hold no documents");
  return all;
}

}  // namespace

bool is_json_file(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".json" || extension == ".jsonl" || extension == ".ndjson";
}

std::ifstream open_data_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(ErrorKind::Io, "cannot read it: {}", std::generic_category().message(errno));
  return file;
}

std::uint64_t size_of_file(const std::string& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

double share_of_file(const std::string& path, std::int64_t bytes) {
  const std::uint64_t size = size_of_file(path);
  return size == 0 ? 0 : static_cast<double>(bytes) / static_cast<double>(size);
}

void read_data(const Signature& signature, const DataOptions& options, Values wanted, int threads,
               const std::function<void(const Rows&)>& take) {
  // The receiver's own failures are not the file's, so they pass with no name put in front.
  bool is_in_receiver = false;
  Intake intake = intake_for(signature, options, wanted, threads, [&](const Rows& rows) {
    is_in_receiver = true;
    take(rows);
    is_in_receiver = false;
  });
  for (const std::string& path : options.paths) {
    try {
      const std::int64_t before = intake.documents_read();
      read_path(intake, path);
      if (intake.documents_read() == before) fail(ErrorKind::BadData, "it holds no documents");
    } catch (const Error& error) {
      if (is_in_receiver || std::string_view(error.what()).starts_with(path)) throw;
      fail(error.kind(), "{}: {}", path, error.what());
    } catch (const fs::filesystem_error& error) {
      fail(ErrorKind::Io, "{}: cannot read it: {}", path, error.code().message());
    }
  }
}

Rows rows_from(const Signature& signature, const NamedTensors& inputs, const DataOptions& options,
               Values wanted) {
  std::vector<Array> arrays;
  for (const auto& [name, values] : with_array_leaves(signature, inputs))
    arrays.push_back(array_of(name, values));
  return in_one_block(signature, options, wanted,
                      [&](Intake& intake) { read_arrays(intake, arrays, "row", kOneBlock); });
}

Rows rows_of_table(const Signature& signature, const Table& table, const DataOptions& options,
                   Values wanted) {
  return in_one_block(signature, options, wanted,
                      [&](Intake& intake) { read_columns(intake, with_array_leaves(signature, table)); });
}

Rows rows_of_query(const Signature& signature, const DataOptions& options) {
  return in_one_block(signature, options, Values::OfVespa, [](Intake& intake) {
    const FieldReader takes_defaults(intake, {.kind = JsonDocument::Kind::Fed});
    Rows rows = intake.new_block(1, "query");
    intake.deliver(rows, 1, 1);
  });
}

void require_exact_integers(const RankProfile& profile, std::span<const Tensor> inputs) {
  for (std::size_t position = 0; position < std::min(inputs.size(), profile.inputs.size()); ++position) {
    const RankProfile::Input& input = profile.inputs[position];
    if (!is_wide_integer(input.element_type) || variable_axis(input.shape) >= 0) continue;
    const Tensor& values = inputs[position];
    in_context([&] { return text("'{}'", input.onnx); },
               [&] {
                 by_rows(values, cell_count(input.shape), 0,
                         [](const Tensor& cells) { require_exact_integers(cells); });
               });
  }
}

}  // namespace io

Tensor read_tensor(const std::string& path) {
  if (io::extension_of(path) != ".npy") return load::read_tensor_file(path);
  return in_context(path, [&] {
    const io::Array array = io::open_npy(path, "");
    return array.next(cell_count(array.shape)).reshaped(array.shape);
  });
}

}  // namespace onnx2expr
