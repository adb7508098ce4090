#include "stored.hpp"

#include <cmath>
#include <cstdio>
#include <filesystem>

#include "api/state.hpp"
#include "contest.hpp"
#include "io/data/data.hpp"
#include "io/data/ragged.hpp"
#include "stored/towers.hpp"
#include "support/peer.hpp"
#include "timing/timing.hpp"

namespace onnx2expr::in_vespa {
namespace {

void add_values(const RankProfile::Input& input, const Tensor& values, std::int64_t documents,
                ProfileConfig& config) {
  const auto cells = static_cast<std::int64_t>(cells_in(input.type));
  const std::int64_t each = cells * std::ssize(input.features);
  for (const auto& [position, name] : std::views::enumerate(input.features)) {
    Feature& feature = config.features[name] = {.type = input.type};
    for (std::int64_t document = 0; document < documents; ++document) {
      if (values.element_type() == ElementType::Ragged) {
        const Tensor& rows = io::ragged_cell(values, document);
        feature.values.push_back(rows.to_doubles());
        feature.labels.push_back(rows.labels().empty() ? io::labels_of(rows)
                                                       : std::vector(std::from_range, rows.labels()));
      } else {
        const std::int64_t first = (values.size() == each ? 0 : document * each) + (position * cells);
        feature.values.push_back(io::cells_from(values, first, {cells}).to_doubles());
      }
    }
  }
}

/// A package's model in Vespa, on the attributes that a feed gives.
class Fed {
 public:
  Fed(const RankProfile& profile, const std::string& directory, const std::string& feed,
      const std::string& query) {
    RankProfile with_fields = profile;
    ir::Pool pool;
    for (const auto& [field, type, expression] : profile.stored) {
      const ir::Expr attribute =
          pool.feature(text("attribute({})", field), type == "long" ? ir::Type() : ir::parse_type(type));
      with_fields.inputs.push_back(io::input_of({.node = attribute}));
    }
    io::Signature signature = signature_in(app::Application(directory), with_fields);
    signature.mark_stored(profile.stored);
    const testing::TemporaryFolder folder;
    testing::write_file(folder / "feed.jsonl", feed);
    ProfileConfig config = config_of(profile, directory, {});
    io::read_data(
        signature, {.paths = {folder / "feed.jsonl"}, .query_body = query}, io::Values::OfVespa, 1,
        [&](const io::Rows& rows) {
          ProfileConfig block;
          for (const auto& [input, values] : std::views::zip(with_fields.inputs, rows.documents.inputs))
            add_values(input, values, rows.documents.count, block);
          for (auto& [name, feature] : block.features) {
            Feature& all = config.features[as_source(name, config)];
            all.type = feature.type;
            all.values.append_range(feature.values);
            all.labels.append_range(feature.labels);
          }
          documents_ += static_cast<std::size_t>(rows.documents.count);
        });
    program = load_quietly(config, {profile.score});
  }

  std::vector<double> scores() const {
    std::vector<double> all;
    for (std::size_t document = 0; document < documents_; ++document)
      all.append_range(program->evaluate(document).begin()->second.cells);
    return all;
  }

  std::unique_ptr<RankProgram> program;

 private:
  /// This harness has no features that read attributes, so those become attributes themselves.
  std::string as_source(const std::string& feature, ProfileConfig& config) {
    if (feature.starts_with("attribute(") || feature.starts_with("query(")) return feature;
    const std::string& source =
        sources_.emplace(feature, text("attribute(source{})", sources_.size())).first->second;
    for (std::string& expression : std::views::values(config.functions)) {
      while (expression.contains(feature)) expression = testing::with_replaced(expression, feature, source);
    }
    return source;
  }

  std::map<std::string, std::string> sources_;
  std::size_t documents_ = 0;
};

/// Also shows that the stored fields are what Vespa reads.
Fed checked(const RankProfile& profile, const std::string& directory, const std::string& feed,
            const std::string& query, verify::Tolerance tolerance) {
  const std::string prepared = Feeder(directory).prepare(feed);
  Fed fed(profile, directory, prepared, query);
  const std::string difference =
      first_difference(fed.scores(), Fed(profile, directory, feed, query).scores(), tolerance);
  if (!difference.empty()) fail(ErrorKind::Mismatch, "with stored fields, {}", difference);
  if (!profile.stored.empty() &&
      Fed(profile, directory, testing::spoiled(prepared), query).scores() == fed.scores())
    fail(ErrorKind::Mismatch, "the stored fields are not read");
  return fed;
}

/// Returns the gain.
double race(const testing::ModelCase& model, int batches) {
  Contest contest(model, {});
  const std::unique_ptr<RankProgram> baseline = contest.make_baseline(Baseline::Best);
  const testing::TemporaryFolder folder;
  const auto compiled = [&](const char* name, std::vector<std::string> store) {
    const PackageOptions package{.directory = folder / name, .constants = ConstantFormat::Tbf};
    CompileOptions options{.model = model.options_with_query(), .package = package, .verify = false};
    options.model.score = model.score_output + ":0";
    options.model.store = std::move(store);
    Program program = compile(model.path(), options);
    program.write(package);
    return program;
  };
  const Program plain = compiled("plain", {});
  std::vector<std::string> inputs;
  for (const RankProfile::Input& input : plain.profile().inputs | std::views::filter(std::not_fn(is_query)))
    inputs.push_back(input.onnx);
  const Program storing = compiled("stored", inputs);

  const std::string feed = testing::feed_for(plain.profile(), contest.documents());
  const std::string query = testing::query_for(plain.profile(), contest.documents().front());
  const Fed without(plain.profile(), folder / "plain", feed, query);
  const Fed with = checked(storing.profile(), folder / "stored", feed, query, testing::tolerance_of(model));
  const std::string difference =
      first_difference(with.scores(), without.scores(), testing::tolerance_of(model));
  if (!difference.empty()) fail(ErrorKind::Mismatch, "beside the plain program, {}", difference);

  std::vector<timing::Repeat> sides;
  for (RankProgram* program : {without.program.get(), with.program.get(), baseline.get()})
    sides.emplace_back([program](std::size_t count) { program->rank(count); });
  const std::vector<double> times = timing::best_times(sides, batches);
  fmt::println("{:<31}{:>10.0f}{:>10.0f}{:>7.2f}{:>10.0f}{:>8.1f}{:>8}", model.name, times[0], times[1],
               times[0] / times[1], times[2], times[2] / times[1], storing.explain().stored_bytes);
  return times[0] / times[1];
}

bool passes(const std::string& name, const std::function<void()>& work) try {
  work();
  std::fflush(stdout);
  return true;
} catch (const std::exception& error) {
  fmt::println("{:<31}FAILED: {:.1000}", name, error.what());
  return false;
}

}  // namespace

bool bench_stored(const BenchOptions& options) {
  fmt::println("{:<31}{:>10}{:>10}{:>7}{:>10}{:>8}{:>8}", "ns per document", "plain", "stored", "gain",
               "onnx()", "ratio", "bytes");
  double logarithms = 0;
  int models = 0;
  bool all_ran = true;
  for (const testing::ModelCase& model : testing::model_cases(options.folder)) {
    if (model.query_inputs.empty() || !model.name.contains(options.filter)) continue;
    all_ran &= passes(model.name, [&] {
      logarithms += std::log(race(model, options.batches));
      ++models;
    });
  }
  fmt::println("Geometric mean of {} gains, not capped: {:.2f}x", models, std::exp(logarithms / models));
  return all_ran && models > 0;
}

bool check_stored(const BenchOptions& options) {
  bool all_pass = true;
  for (const std::filesystem::path& source : std::filesystem::directory_iterator(options.folder)) {
    const std::string name = source.filename();
    if (!std::filesystem::is_directory(source) || !name.contains(options.filter)) continue;
    all_pass &= passes(name, [&] {
      const testing::TemporaryFolder folder;
      testing::write_file(folder / "schemas/doc.sd", testing::read_file(source / "app/schemas/doc.sd"));
      const CompileOptions given = testing::stored_case(source, folder.path());
      const Program program = testing::compile_adding_fields(source / "model.onnx", given);
      program.write(given.package.value());
      checked(program.profile(), folder.path(), testing::read_file(source / "feed.jsonl"),
              testing::read_file(source / "query.json"), {1e-4, 1e-5});
      fmt::println("{:<31}the same scores, with {} stored bytes", name, program.explain().stored_bytes);
    });
  }
  return all_pass;
}

}  // namespace onnx2expr::in_vespa
