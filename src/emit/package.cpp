#include "emit/package.hpp"

#include <set>

#include "emit/application.hpp"
#include "emit/files.hpp"
#include "emit/ledger.hpp"
#include "emit/model_files.hpp"
#include "emit/scaffold.hpp"
#include "emit/transaction.hpp"
#include "emit/vespa_limits.hpp"
#include "expr/words.hpp"
#include "tensor/fail.hpp"

namespace onnx2expr::emit {
namespace {

class Writer {
 public:
  Writer(const RankProfile& profile, const PackageOptions& package)
      : profile_(profile),
        directory_(package.directory),
        is_whole_(package.schema.empty()),
        layout_{.model = profile.model, .schema = profile.schema} {}

  std::vector<std::string> write(const std::string& manifest_path) && {
    transaction_.open(directory_);
    earlier_ = Ledger::read(directory_, layout_.ledger_file());
    // Other models and the user come to depend on these two, so they are never stale.
    ledger_.keep(kServicesFile, earlier_);
    if (!profile_.stateless) ledger_.keep(schema_file(layout_.schema), earlier_);

    if (is_whole_) write_services();
    if (is_whole_ && !profile_.stateless) write_schema();
    if (!is_whole_ && !exists_in(directory_, schema_file(layout_.schema))) {
      notes_.push_back(text("{} is not there, so the types of its fields were not checked.",
                            path_in(directory_, schema_file(layout_.schema))));
    }
    put(profile_.file, content_of(profile_.text()));
    for (const PackageFile& file : model_files(profile_)) put(file.path, file.content);
    const Content manifest = content_of(profile_.manifest());
    put(layout_.manifest_file(), manifest);
    remove_stale_files();
    transaction_.put(layout_.ledger_file(), content_of(ledger_.text()));
    if (!manifest_path.empty()) write_manifest_copy(manifest_path, manifest);
    transaction_.commit();
    return std::move(notes_);
  }

 private:
  void put(const std::string& path, const Content& content) {
    const Content counted = [&](const Sink& sink) {
      content([&](std::string_view piece) {
        count(piece);
        sink(piece);
      });
    };
    transaction_.put(path, ledger_.recording(path, counted));
    // Nothing is lost with a file that is just what we would write.
    const bool may_replace = !exists_in(directory_, path) || earlier_.is_unchanged(directory_, path) ||
                             ledger_.is_unchanged(directory_, path);
    if (!may_replace) refuse_to_replace(path);
  }

  void count(std::string_view piece) {
    bytes_ += std::ssize(piece);
    if (bytes_ <= vespa_limits::kPackageBytes) return;
    fail(ErrorKind::Limit, "the package would pass Vespa's limit of {} GiB; try --constants tbf",
         vespa_limits::kPackageBytes >> 30);
  }

  [[noreturn]] void refuse_to_replace(const std::string& path) const {
    if (earlier_.lists(path)) {
      fail(ErrorKind::Io,
           "{} has been edited since it was compiled, and would be overwritten. Delete it to have it written "
           "again; keep changes of your own in a profile that inherits '{}'",
           path_in(directory_, path), profile_.name);
    }
    fail(ErrorKind::Io,
         "{} was not written for this model, and would be overwritten. Move it, or choose another --name",
         path_in(directory_, path));
  }

  /// All the whole applications in one folder share this file.
  void write_services() {
    bool is_ours = !exists_in(directory_, kServicesFile);
    bool was_ours = is_ours;
    for (const std::string& file : list_files(directory_, kOwnFolder, kLedgerExtension)) {
      const Ledger ledger = Ledger::read(directory_, file);
      is_ours |= ledger.is_unchanged(directory_, kServicesFile);
      was_ours |= ledger.lists(kServicesFile);
    }
    if (!was_ours && !profile_.stateless) {
      fail(ErrorKind::Io,
           "{} already holds an application, with a services.xml of its own. Add the model to one of its "
           "schemas with --schema NAME, or choose another directory",
           directory_);
    }
    if (!is_ours) return check_services();

    std::set<std::string> schemas;
    for (const std::string& file : list_files(directory_, kSchemasFolder, ".sd")) {
      if (expr::is_identifier(stem_of(file))) schemas.insert(stem_of(file));
    }
    if (!profile_.stateless && schemas.insert(layout_.schema).second && schemas.size() > 1) {
      notes_.push_back(
          text("The model got a schema of its own, '{}'. To rank the documents of another, use --schema.",
               layout_.schema));
    }
    const bool has_models = profile_.stateless || !list_files(directory_, "models", ".model").empty();
    transaction_.put(kServicesFile,
                     ledger_.recording(kServicesFile, content_of(services_text(schemas, has_models))));
  }

  void check_services() {
    const std::string needed =
        profile_.stateless ? "<model-evaluation" : text(R"(type="{}")", layout_.schema);
    if (read_from(directory_, kServicesFile).contains(needed)) return;
    notes_.push_back(text("services.xml is yours, and was left as it is. Add {} before you deploy.",
                          profile_.stateless
                              ? "<model-evaluation/> to its container"
                              : text(R"(<document {} mode="index"/> to its documents)", needed)));
  }

  void write_schema() {
    const std::string file = schema_file(layout_.schema);
    if (may_write_schema(directory_, layout_)) return put(file, content_of(schema_text(profile_)));
    if (earlier_.lists(file)) return;
    fail(ErrorKind::Io,
         "{} was not written for this model. Add the model to it with --schema {}, or choose another --name",
         path_in(directory_, file), layout_.schema);
  }

  void remove_stale_files() {
    for (const auto& [path, checksum] : earlier_.checksums()) {
      if (ledger_.lists(path) || !exists_in(directory_, path)) continue;
      // An edited profile would still refer to the files that go.
      if (earlier_.is_unchanged(directory_, path)) {
        transaction_.remove(path);
      } else if (path.ends_with(".profile")) {
        refuse_to_replace(path);
      } else {
        notes_.push_back(text("{} is no longer used. It has been edited, so it was left.", path));
      }
    }
  }

  void write_manifest_copy(const std::string& file, const Content& manifest) {
    for (const auto& [path, checksum] : ledger_.checksums()) {
      if (path != layout_.manifest_file() && is_same_file(file, path_in(directory_, path)))
        fail(ErrorKind::BadOption, "--manifest {} is a file of the package; choose another", file);
    }
    transaction_.put_elsewhere(file, manifest);
  }

  const RankProfile& profile_;
  std::string directory_;
  bool is_whole_;
  Layout layout_;
  Transaction transaction_;
  Ledger earlier_;
  Ledger ledger_;
  std::int64_t bytes_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<std::string> write_package(const RankProfile& profile, const PackageOptions& package,
                                       const std::string& manifest_path) {
  if (profile.file.empty())
    fail(ErrorKind::BadOption, "profile '{}' was not compiled for a package", profile.name);
  return Writer(profile, package).write(manifest_path);
}

void write_file(const std::string& path, const std::string& content) {
  Transaction transaction;
  transaction.put_elsewhere(path, content_of(content));
  transaction.commit();
}

}  // namespace onnx2expr::emit
