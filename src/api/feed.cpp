#include "onnx2expr/feed.hpp"

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <spanstream>

#include "api/excerpt.hpp"
#include "api/memory.hpp"
#include "io/data/data.hpp"
#include "io/data/nearest_query.hpp"
#include "io/data/parallel.hpp"
#include "io/data/query.hpp"
#include "io/data/readers.hpp"
#include "io/data/stored_feed.hpp"
#include "io/files.hpp"
#include "io/system.hpp"
#include "onnx2expr/output_file.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr {
namespace {

[[noreturn]] void refuse_model(const RankProfile& profile, const std::string& directory,
                               std::string_view options) {
  fail(ErrorKind::BadOption,
       "'{}' was compiled without {}; add that with: onnx2expr compile -o {} --name {} {}", profile.model,
       options, directory, profile.model, options);
}

std::vector<ir::Expr> stored_values(const ir::Program& program) {
  return {std::from_range, program.stored | std::views::drop(1) | std::views::transform(&ir::Stored::value)};
}

std::vector<std::string> notes_on(const io::FeedCounts& counts, const io::StoredFields& stored,
                                  bool as_updates) {
  std::vector<std::string> notes;
  const std::string_view fate = as_updates ? "skipped" : "passed on";
  if (stored.stamp_field.empty()) notes.emplace_back("the model stores nothing, so no document got a field");
  if (counts.updates > 0) {
    notes.push_back(
        text("{} {} partial updates. A document whose stored inputs they change is scored the slower "
             "way, until it is prepared again",
             fate, counts.updates));
  }
  if (counts.removals > 0 && as_updates)
    notes.push_back(text("skipped {} remove operations", counts.removals));
  for (const auto& [type, count] : counts.others)
    notes.push_back(text("{} {} documents of the type '{}'", fate, count, type));
  if (counts.never_set && !counts.never_set->empty())
    notes.push_back(
        text("no document has a value for {}", quoted_names({std::from_range, *counts.never_set})));
  return notes;
}

}  // namespace

struct Feeder::State {
  State(const app::Application& application, const package::StoredModel& model)
      : excerpt(application, model, stored_values(model.program)),
        stored{.signature = &excerpt.signature(), .compute = std::bind_front(&Excerpt::evaluate, &excerpt)},
        files(model.files) {
    for (const std::string& file : application.files_read())
      files.push_back(io::path_in(application.directory(), file));
    for (std::string& file : files) file = std::filesystem::absolute(file);
    for (const auto& [described, field] : std::views::zip(model.profile.stored, model.program.stored)) {
      if (field.attribute.is_scalar()) {
        stored.stamp_field = described.field;
        stored.stamp = static_cast<std::int64_t>(field.value.number());
      } else {
        stored.fields.emplace_back(described.field, field.attribute.type());
      }
    }
  }

  /// `take` gets each batch in order, with the bytes that had been read by its end.
  void run(std::istream& stream, const FeedOptions& options,
           const std::function<void(const io::PreparedBatch&, std::int64_t bytes)>& take) const {
    io::ObjectReader reader(stream);
    io::run_in_order(options.threads, [&]() -> io::Job {
      io::ObjectBatch batch = reader.next(stored.documents_in_batch());
      if (batch.objects.empty()) return {};
      const auto shared = std::make_shared<const io::ObjectBatch>(std::move(batch));
      return [&, shared, bytes = reader.bytes_read()]() -> io::Delivery {
        return [&take, bytes, prepared = io::prepare_batch(*shared, stored, options.update)] {
          take(prepared, bytes);
        };
      };
    });
  }

  Excerpt excerpt;
  io::StoredFields stored;
  std::vector<std::string> files;
};

Feeder::Feeder(const std::string& directory, const std::string& name)
    : state_(within_memory(directory, [&] {
        const io::Descriptor lock = io::lock_for_reading(directory);
        const package::StoredModel model = package::read_package(directory, name);
        if (!model.profile.recipe || model.profile.recipe->model.store.empty())
          refuse_model(model.profile, directory, "--store INPUT");
        return std::make_shared<const State>(app::Application(directory), model);
      })) {}

FeedSummary Feeder::write(const std::vector<std::string>& paths, const std::string& output,
                          const FeedOptions& options) const {
  return within_memory("preparing the feed", [&]() -> FeedSummary {
    const io::StoredFields& stored = state_->stored;
    std::vector<std::string> inputs = state_->files;
    inputs.append_range(paths);
    OutputFile file(output, inputs, [&](std::string_view start) {
      return start.contains(text("\"{}\":", stored.stamp_field));
    });
    io::FeedCounts counts;
    for (const std::string& path : paths) {
      // A failure to write is not the file's.
      bool is_writing = false;
      try {
        std::ifstream stream = io::open_data_file(path);
        state_->run(stream, options, [&](const io::PreparedBatch& batch, std::int64_t bytes) {
          is_writing = true;
          file.write(batch.lines);
          counts.add(batch.counts);
          if (options.on_progress) options.on_progress(counts.prepared, io::share_of_file(path, bytes));
          is_writing = false;
        });
      } catch (const Error& error) {
        if (is_writing) throw;
        fail(error.kind(), "{}: {}", path, error.what());
      }
    }
    if (counts.prepared + counts.updates + counts.removals == 0) {
      if (counts.others.empty()) fail(ErrorKind::BadData, "there is no document in {}", quoted_names(paths));
      fail(ErrorKind::BadData, "the profile ranks documents of the type '{}', but these are of the type {}",
           stored.signature->document_type(),
           quoted_names({std::from_range, std::views::keys(counts.others)}));
    }
    file.commit();
    return {counts.prepared, notes_on(counts, stored, options.update)};
  });
}

std::string Feeder::prepare(std::string_view documents, const FeedOptions& options) const {
  return within_memory("preparing the documents", [&] {
    std::ispanstream stream(documents);
    std::string lines;
    std::int64_t prepared = 0;
    state_->run(stream, options, [&](const io::PreparedBatch& batch, std::int64_t bytes) {
      lines += batch.lines;
      prepared += batch.counts.prepared;
      if (options.on_progress)
        options.on_progress(prepared, static_cast<double>(bytes) / static_cast<double>(documents.size()));
    });
    return lines;
  });
}

struct Retriever::State {
  RankProfile profile;
  Excerpt excerpt;
};

Retriever::Retriever(const std::string& directory, const std::string& name)
    : state_(within_memory(directory, [&] {
        const io::Descriptor lock = io::lock_for_reading(directory);
        const package::StoredModel model = package::read_package(directory, name);
        const RankProfile& profile = model.profile;
        const std::optional<ir::Retrieval>& retrieval = model.program.retrieval;
        if (!retrieval)
          refuse_model(profile, directory,
                       profile.stored.empty() ? "--store INPUT --retrieve" : "--retrieve");
        return std::make_shared<const State>(
            RankProfile{.name = profile.name, .schema = profile.schema, .retrieval = profile.retrieval},
            Excerpt(app::Application(directory), model, {&retrieval->query, 1}));
      })) {}

std::string Retriever::query(const std::string& body, int target_hits) const {
  return within_memory("the query", [&] {
    if (target_hits < 1) fail(ErrorKind::BadOption, "the target hits must be positive, not {}", target_hits);
    if (body.empty()) fail(ErrorKind::BadData, "the query: it is empty");
    const DataOptions options{.query_body = body};
    const io::Signature& signature = state_->excerpt.signature();
    const io::QueryBody given(options);
    std::vector<std::string> read;
    for (const RankProfile::Input& input : signature.inputs()) {
      read.append_range(input.features | std::views::filter([&](const std::string& feature) {
                          return signature.origin(feature).leaf.has_value();
                        }));
    }
    if (!read.empty() &&
        std::ranges::none_of(read, [&](const std::string& feature) { return given.has(feature); }))
      fail(ErrorKind::BadData, "the query gives none of the model's inputs; add \"input.{}\"", read.front());
    const Tensor vector = state_->excerpt.evaluate(io::rows_of_query(signature, options).documents).front();
    return io::with_nearest_neighbors(body, state_->profile, vector, target_hits);
  });
}

}  // namespace onnx2expr
