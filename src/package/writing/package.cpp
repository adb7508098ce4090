#include "package/writing/package.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "io/files.hpp"
#include "io/transaction.hpp"
#include "ir/words.hpp"
#include "package/application.hpp"
#include "package/manifest.hpp"
#include "package/model_files.hpp"
#include "package/writing/ledger.hpp"
#include "package/writing/origin.hpp"
#include "package/writing/scaffold.hpp"
#include "tensor/fail.hpp"
#include "tensor/strings.hpp"
#include "vespa/deployment.hpp"

// Constants and long expressions are named by their content, so those of the old model and the new one can
// lie side by side. The profile, with the schema if that changes, then switches from one model to the other.
namespace onnx2expr::package {
namespace {

namespace fs = std::filesystem;
using io::content_of;
using io::Step;

bool is_profile(const std::string& path) { return path.ends_with(".profile") || path.ends_with(".model"); }

class Writer {
 public:
  Writer(const RankProfile& profile, const PackageOptions& package, const Run& run)
      : profile_(profile),
        run_(run),
        directory_(package.directory),
        is_whole_(package.schema.empty()),
        paths_{.model = profile.model, .schema = profile.schema},
        transaction_(run.inputs) {}

  std::vector<std::string> write() && {
    transaction_.open(directory_);
    read_ledgers();
    record_origin();
    // Other models and the user come to depend on these two, so they are never stale.
    ledger_.keep(kServicesFile, earlier_);
    if (!profile_.stateless) ledger_.keep(schema_file(paths_.schema), earlier_);

    if (is_whole_) write_services();
    if (is_whole_ && !profile_.stateless) write_schema();
    if (!is_whole_ && app::Application(directory_).schema_file(paths_.schema).empty()) {
      notes_.push_back(text("{} is not there, so the types of its fields were not checked.",
                            io::path_in(directory_, schema_file(paths_.schema))));
    }
    for (const PackageFile& file : model_files(profile_)) {
      if (!ledger_.lists(file.path)) put(file.path, file.content, Step::Prepare);
    }
    put(profile_.file, content_of(profile_.text()), Step::Switch);
    write_manifest();
    remove_stale_files();
    require_nothing_in_the_way();
    write_ledger();
    transaction_.commit();
    return std::move(notes_);
  }

 private:
  bool exists(const std::string& path) const { return io::exists_in(directory_, path); }

  bool holds(const std::string& path, const std::string& content) const {
    return exists(path) &&
           file_checksum(path, io::content_in(directory_, path)) == file_checksum(path, content_of(content));
  }

  void read_ledgers() {
    earlier_ = Ledger::read(directory_, paths_.ledger_file());
    for (const std::string& file : io::list_files(directory_, kOwnFolder, kLedgerExtension)) {
      if (file != paths_.ledger_file()) others_.add(Ledger::read(directory_, file));
    }
    for (const auto& [path, checksums] : earlier_.checksums) {
      if (exists(path)) predecessors_.emplace(fs::path(path).extension(), path);
    }
  }

  void record_origin() {
    const std::string origin = origin_of(profile_, run_.model_file, directory_);
    ledger_.origins = {origin};
    const bool has_earlier_model = predecessors_.contains(".profile") || predecessors_.contains(".model");
    if (run_.is_named || !has_earlier_model || earlier_.origins.empty()) return;
    const auto is_this_model = [&](const std::string& recorded) {
      return recorded == origin || leads_to(recorded, run_.model_file, directory_);
    };
    if (std::ranges::any_of(earlier_.origins, is_this_model)) return;
    fail(ErrorKind::BadOption,
         "{0} already has a model named '{1}', from {2}, and this one is from {3}. Give another --name to "
         "keep "
         "both, or --name {1} to replace it",
         directory_, profile_.model, *earlier_.origins.begin(), origin);
  }

  /// Returns the checksum.
  std::string stage(const std::string& path, const io::Content& content, Step step) {
    const bool is_pending = path.ends_with(kPendingExtension);
    std::string checksum;
    const auto counted_and_summed = [&](const io::Sink& to_file) {
      checksum = file_checksum(path, [&](const io::Sink& to_checksum) {
        content([&](std::string_view piece) {
          if (!is_pending) count(piece);
          to_file(piece);
          to_checksum(piece);
        });
      });
    };
    transaction_.put(path, counted_and_summed, step,
                     is_pending ? paths_.manifest_file() : predecessors_[fs::path(path).extension()]);
    return checksum;
  }

  void put(const std::string& path, const io::Content& content, Step step) {
    ledger_.checksums[path] = {stage(path, content, step)};
    // Nothing is lost with a file that is just what we would write.
    const bool may_replace =
        !exists(path) || earlier_.is_unchanged(directory_, path) || ledger_.is_unchanged(directory_, path);
    if (!may_replace) in_the_way_.push_back(path);
  }

  void count(std::string_view piece) {
    bytes_ += std::ssize(piece);
    if (bytes_ <= vespa::deployment::kPackageBytes) return;
    fail(ErrorKind::Limit, "the package would pass Vespa's limit of {} GiB; try --constants tbf",
         vespa::deployment::kPackageBytes >> 30);
  }

  void require_nothing_in_the_way() const {
    std::vector<std::string> edited;
    std::vector<std::string> foreign;
    for (const std::string& path : in_the_way_) {
      const bool was_ours = earlier_.lists(path) || (others_.lists(path) && !is_profile(path));
      (was_ours ? edited : foreign).push_back(io::path_in(directory_, path));
    }
    if (!foreign.empty()) {
      fail(ErrorKind::Io,
           "what was not written for this model would be overwritten: {}. Move it, or choose another --name",
           quoted_names(foreign));
    }
    if (edited.empty()) return;
    fail(ErrorKind::Io,
         "what has been edited since it was compiled would be overwritten: {}. Delete it to have it written "
         "again; keep changes of your own in a profile that inherits '{}'",
         quoted_names(edited), profile_.name);
  }

  /// All the whole applications in one folder share this file.
  void write_services() {
    std::set<std::string> schemas;
    for (const std::string& file : io::list_files(directory_, kSchemasFolder, ".sd")) {
      if (ir::is_identifier(io::stem_of(file))) schemas.insert(io::stem_of(file));
    }
    const bool has_models = !io::list_files(directory_, kModelsFolder, ".model").empty();
    const bool is_ours = !exists(kServicesFile) || earlier_.is_unchanged(directory_, kServicesFile) ||
                         others_.is_unchanged(directory_, kServicesFile) ||
                         holds(kServicesFile, services_text(schemas, has_models));
    const bool was_ours = is_ours || earlier_.lists(kServicesFile) || others_.lists(kServicesFile);
    if (!was_ours && !profile_.stateless) {
      fail(ErrorKind::Io,
           "{} already holds an application, with a services.xml of its own. Add the model to one of its "
           "schemas with --schema NAME, or choose another directory",
           directory_);
    }
    if (!is_ours) return check_services();

    if (!profile_.stateless && schemas.insert(paths_.schema).second && schemas.size() > 1) {
      notes_.push_back(
          text("The model got a schema of its own, '{}'. To rank the documents of another, use --schema.",
               paths_.schema));
    }
    const io::Content services = content_of(services_text(schemas, has_models || profile_.stateless));
    ledger_.checksums[kServicesFile] = {stage(kServicesFile, services, Step::Follow)};
  }

  void check_services() {
    const std::string needed = profile_.stateless ? "<model-evaluation" : text(R"(type="{}")", paths_.schema);
    if (io::read_from(directory_, kServicesFile).contains(needed)) return;
    notes_.push_back(text("services.xml is yours, and was left as it is. Add {} before you deploy.",
                          profile_.stateless
                              ? "<model-evaluation/> to its container"
                              : text(R"(<document {} mode="index"/> to its documents)", needed)));
  }

  void write_schema() {
    const std::string file = schema_file(paths_.schema);
    const std::string schema = schema_text(profile_);
    if (holds(file, schema)) {
      ledger_.checksums[file] = {file_checksum(file, content_of(schema))};
    } else if (may_write_schema(directory_, paths_)) {
      put(file, content_of(schema), Step::Switch);
    } else if (!earlier_.lists(file)) {
      fail(
          ErrorKind::Io,
          "{} was not written for this model. Add the model to it with --schema {}, or choose another --name",
          io::path_in(directory_, file), paths_.schema);
    }
  }

  void write_manifest() {
    const io::Content manifest = content_of(profile_.manifest());
    put(paths_.manifest_file(), manifest, Step::Follow);
    const std::string pending = paths_.pending_manifest_file(*ledger_.checksums.at(profile_.file).begin());
    // As an earlier file that is no longer used, it goes at the end.
    earlier_.checksums[pending].insert(stage(pending, manifest, Step::Prepare));

    const std::string& copy = run_.manifest_copy;
    if (copy.empty()) return;
    if (io::destination_of(copy) != io::destination_of(io::path_in(directory_, paths_.manifest_file())))
      transaction_.put_named(copy, manifest, starts_like_manifest);
  }

  void remove_stale_files() {
    std::vector<std::string> parts;
    for (const auto& [path, checksums] : earlier_.checksums) {
      if (ledger_.lists(path)) continue;
      const bool is_edited = exists(path) && !earlier_.is_unchanged(directory_, path);
      if (is_profile(path)) {
        // An edited profile would still refer to the files that go.
        if (is_edited) in_the_way_.push_back(path);
        if (exists(path)) transaction_.remove(path, Step::Switch);
      } else if (path.ends_with(kPendingExtension)) {
        transaction_.remove(path);
      } else if (!is_edited) {
        parts.push_back(path);
      } else if (!others_.lists(path)) {
        notes_.push_back(text("{} is no longer used. It has been edited, so it was left.", path));
      }
    }
    remove_unless_in_use(parts);
  }

  void remove_unless_in_use(const std::vector<std::string>& parts) {
    if (parts.empty()) return;
    const std::set<std::string> used = files_in_use(directory_, parts, earlier_);
    for (const std::string& path : parts) {
      if (!used.contains(path)) {
        transaction_.remove(path);
      } else if (!others_.lists(path)) {
        // A profile of the user's reads it. It goes with the first run after that has changed.
        ledger_.keep(path, earlier_);
      }
    }
  }

  void write_ledger() {
    Ledger both = earlier_;
    both.add(ledger_);
    transaction_.put(paths_.ledger_file(), content_of(both.text()), Step::Announce);
    transaction_.put(paths_.ledger_file(), content_of(ledger_.text()), Step::Close);
  }

  const RankProfile& profile_;
  const Run& run_;
  std::string directory_;
  bool is_whole_;
  Paths paths_;
  io::Transaction transaction_;
  Ledger earlier_;
  /// Those of all other models in one.
  Ledger others_;
  Ledger ledger_;
  /// An earlier file for each extension. A file with a new name takes over its mode.
  std::map<std::string, std::string> predecessors_;
  std::vector<std::string> in_the_way_;
  std::int64_t bytes_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<std::string> write_package(const RankProfile& profile, const PackageOptions& package,
                                       const Run& run) {
  if (profile.file.empty())
    fail(ErrorKind::BadOption, "profile '{}' was not compiled for a package", profile.name);
  return Writer(profile, package, run).write();
}

}  // namespace onnx2expr::package
