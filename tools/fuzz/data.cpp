// Any bytes as a file for --data or --query, or as the value of an option. The first byte picks which.
#include "io/data/data.hpp"

#include <array>

#include "cli/options.hpp"
#include "fuzz.hpp"
#include "scratch_folder.hpp"

namespace onnx2expr::fuzz {
namespace {

constexpr std::array kFiles{"rows.csv",  "rows.npy", "rows.npz",   "rows.jsonl",
                            "rows.json", "query",    "input_0.pb", "option"};

/// An array file holds one input, and the other formats get one of each kind.
RankProfile profile_for(std::string_view file) {
  RankProfile profile{.score = "score"};
  profile.inputs = {
      {.onnx = "x", .features = {"attribute(x)"}, .type = "tensor<float>(d0[1],d1[3])", .shape = {1, 3}}};
  if (file.ends_with(".npy") || file.ends_with(".pb")) return profile;
  profile.inputs.push_back({"k", {"query(k)"}, "double", ElementType::Int32, {1, 1}});
  profile.inputs.push_back({"c", {"attribute(c)"}, "double", ElementType::String, {1}});
  profile.inputs.push_back({"f", {"bm25(t)", "g"}, "double", ElementType::Double, {1, 2}});
  profile.inputs.push_back({"h",
                            {"log(attribute(a, 1)) + query(k)", "attribute(s, w).weight"},
                            "double",
                            ElementType::Float,
                            {1, 2}});
  profile.fields = {{"a", "array<int>"}, {"s", "weightedset<string>"}};
  return profile;
}

void check_rows(const RankProfile& profile, const io::Rows& rows) {
  const std::int64_t count = rows.documents.count;
  require(count > 0 && !rows.location(count - 1).empty());
  require(rows.ids.empty() || std::ssize(rows.ids) == count);
  require(rows.expected_scores.empty() || std::ssize(rows.expected_scores) == count);
  for (std::size_t position = 0; position < profile.inputs.size(); ++position) {
    const Tensor& values = rows.documents.inputs.at(position);
    const std::int64_t cells = cell_count(profile.inputs[position].shape);
    require(values.element_type() == profile.inputs[position].element_type);
    require(values.size() == cells || values.size() == cells * count);
  }
}

/// The text is the value of one option, or else the content of `file`, which --features names.
void read_option(std::size_t choice, std::string value, const std::string& file) try {
  constexpr std::array kOptions{&cli::Arguments::dims,   &cli::Arguments::shapes,   &cli::Arguments::pins,
                                &cli::Arguments::inputs, &cli::Arguments::features, &cli::Arguments::query,
                                &cli::Arguments::columns};
  // It would name some other file of this machine.
  std::erase(value, '@');
  cli::Arguments arguments;
  if (choice < kOptions.size()) {
    arguments.*kOptions[choice] = {value};
  } else {
    arguments.features = {"x=@" + file};
  }
  cli::compile_options(arguments);
  if (arguments.query.empty() && arguments.columns.empty()) return;
  Table table{.rows = 1};
  for (const char* name :
       {"f0", "f1", "f2", "k", "c", "bm25(t)", "g", "attribute(a,1)", "attribute(s,w).weight"})
    table.columns.push_back({name, [] { return Tensor::from_strings({1}, {"1"}); }});
  io::rows_of_table(io::Signature(profile_for(file)), table, cli::data_options(arguments),
                    io::Values::OfModel);
} catch (const cli::UsageError& error) {
  require(*error.what() != '\0');
}

}  // namespace

void try_input(std::string_view input) {
  static const ScratchFolder kFolder;
  if (input.empty()) return;
  const auto choice = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  const std::string_view name = kFiles[choice % kFiles.size()];
  const std::string file = kFolder.put(name, input);
  if (name == "option") return read_option(choice / kFiles.size() % 8, std::string(input), file);

  DataOptions options{.expect = (choice & 64) != 0 ? "e" : "",
                      .id = (choice & 8) != 0 ? "id" : "",
                      .decimal_comma = (choice & 128) != 0};
  if ((choice & 48) == 48) {
    options.columns = {{"x", {"1..3"}}, {"k", {"4"}}, {"c", {"5"}}, {"f", {"6", "7"}}, {"h", {"6", "7"}}};
    options.no_header = true;
  }
  if (name == "query") {
    options.query_file = file;
  } else {
    options.paths = {name.ends_with(".pb") ? kFolder.path() : file};
  }
  const RankProfile profile = profile_for(name);
  io::read_data(io::Signature(profile), options, io::Values::OfModel, 1,
                [&](const io::Rows& rows) { check_rows(profile, rows); });
}

}  // namespace onnx2expr::fuzz
