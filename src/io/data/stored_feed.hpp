#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/data/documents.hpp"
#include "io/data/json_objects.hpp"
#include "io/data/signature.hpp"

/// Passes a feed on, with stored fields in its documents.
namespace onnx2expr::io {

struct StoredFields {
  struct Field {
    std::string name;
    ir::Type type;
  };

  /// Of what they are computed from.
  const Signature* signature = nullptr;
  /// For each field, the cells of each document in turn. Those of a mapped one are Ragged.
  std::function<std::vector<Tensor>(const Documents&)> compute;
  std::vector<Field> fields;
  /// A further field, which has this number for every document. It has no name if nothing is stored.
  std::string stamp_field;
  std::int64_t stamp = 0;

  /// Keeps a batch's values at a few megabytes.
  std::int64_t documents_in_batch() const;
};

struct FeedCounts {
  std::int64_t prepared = 0;
  std::int64_t updates = 0;
  std::int64_t removals = 0;
  /// By type.
  std::map<std::string, std::int64_t> others;
  /// The fields that no prepared document has had.
  std::optional<std::set<std::string>> never_set;

  void add(const FeedCounts& more);
};

struct PreparedBatch {
  std::string lines;
  FeedCounts counts;
};

/// With `as_updates`, only the documents give lines, each an update of its stored fields. Otherwise every
/// operation does.
PreparedBatch prepare_batch(const ObjectBatch& batch, const StoredFields& stored, bool as_updates);

}  // namespace onnx2expr::io
