#include "verify/probes.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <random>
#include <ranges>
#include <unordered_set>

#include "io/data/ragged.hpp"
#include "ir/forest.hpp"
#include "ir/walk.hpp"
#include "verify/probe_values.hpp"
#include "verify/sample.hpp"

namespace onnx2expr::verify {
namespace {

using ir::Expr;

constexpr std::int64_t kMostDocuments = 4096;
constexpr std::int64_t kCategoryDocuments = 64;
constexpr std::int64_t kMostCells = 1 << 22;
constexpr std::int64_t kUsualLength = 64;
constexpr std::size_t kMostSites = 1 << 18;
constexpr int kAttemptsForOneDocument = 48;
constexpr std::uint64_t kSeed = 4;

struct Parts {
  /// Every largest tree, in a Forest node or as conditions that other operators made.
  std::vector<Expr> trees;
  std::vector<Expr> others;
};

Parts parts_of(const ir::Program& program) {
  std::vector<Expr> roots;
  for (const ir::Output& output : program.outputs) roots.push_back(output.value);
  ir::ForestRecognizer recognizer;
  Parts parts;
  std::unordered_set<Expr> inner;
  const std::vector<Expr> order = ir::postorder(roots);
  for (const Expr node : order | std::views::reverse) {
    if (node.is(ir::Kind::Forest)) parts.trees.append_range(ir::forest_of(node).trees);
    if (!recognizer.is_tree(node)) continue;
    if (!inner.contains(node)) parts.trees.push_back(node);
    inner.insert_range(node.operands());
  }
  std::ranges::copy_if(order, std::back_inserter(parts.others),
                       [&](Expr node) { return !inner.contains(node); });
  return parts;
}

/// A branch node, and the way to it.
struct Site {
  Expr node;
  std::int32_t parent = -1;
  bool is_below_parent = false;
};

/// Level by level, so that a forest with too many nodes keeps those that most documents reach.
std::vector<Site> sites_of(const std::vector<Expr>& trees) {
  std::vector<Site> sites;
  sites.reserve(trees.size());
  for (const Expr tree : trees) sites.push_back({tree});
  for (std::size_t next = 0; next < sites.size() && sites.size() < kMostSites; ++next) {
    for (const std::size_t side : {1, 2}) {
      const Expr child = sites[next].node[side];
      if (child.is(ir::Kind::If)) sites.push_back({child, static_cast<std::int32_t>(next), side == 1});
    }
  }
  return sites;
}

struct Target {
  std::int32_t site = 0;
  Aim aim = Aim::Below;
};

using Assignment = std::map<InputCell, CellValue>;

class Prober {
 public:
  Prober(ProbeValues& values, std::vector<Site> sites) : values_(values), sites_(std::move(sites)) {
    for (std::int32_t site = 0; site < std::ssize(sites_); ++site) {
      for (const Aim aim : {Aim::Below, Aim::Above, Aim::Missing}) targets_.push_back({site, aim});
      if (site % 16 == 0) targets_.push_back({site, Aim::Infinite});
    }
    // The standard's shuffle differs between libraries.
    for (std::size_t i = targets_.size(); i > 1; --i) std::swap(targets_[i - 1], targets_[random_() % i]);
  }

  bool is_done() const { return targets_.empty(); }

  Assignment next_document() {
    Assignment document;
    for (int attempt = 0; attempt < kAttemptsForOneDocument && !is_done(); ++attempt) {
      const Target target = targets_.front();
      targets_.pop_front();
      // Two infinities could cancel elsewhere in the model, in an order that no engine promises.
      const bool must_wait =
          target.aim == Aim::Infinite &&
          std::ranges::any_of(document, [](const auto& entry) { return std::isinf(entry.second.number); });
      if (must_wait || try_to_reach(target, document) == Outcome::Crowded) targets_.push_back(target);
    }
    return document;
  }

 private:
  enum class Outcome : std::uint8_t { Reached, Crowded, Impossible };

  /// The nearest ancestors come first, since theirs are the tightest bounds.
  Outcome try_to_reach(Target target, Assignment& document) {
    Assignment own;
    Aim aim = target.aim;
    for (std::int32_t position = target.site; position >= 0; position = sites_[position].parent) {
      const Site& site = sites_[position];
      const ir::Split split = *ir::as_split(site.node[0]);
      const bool is_target = position == target.site;
      const Aim wanted = std::exchange(aim, site.is_below_parent ? Aim::Below : Aim::Above);
      const std::optional<InputCell> cell = values_.cell_of(split.feature);
      if (!cell && is_target) return Outcome::Impossible;
      if (!cell) continue;

      const auto leads_on = [&](const CellValue& value) {
        return values_.is_below(split, value) == (wanted == Aim::Below);
      };
      if (const auto taken = document.find(*cell); taken != document.end()) {
        if (is_target || !leads_on(taken->second)) return Outcome::Crowded;
      } else if (const auto chosen = own.find(*cell); chosen != own.end()) {
        if (!leads_on(chosen->second)) return Outcome::Impossible;
      } else if (const auto value = values_.aim_at(site.node[0], wanted, random_())) {
        own.emplace(*cell, *value);
      } else {
        return Outcome::Impossible;
      }
    }
    document.merge(own);
    return Outcome::Reached;
  }

  ProbeValues& values_;
  std::vector<Site> sites_;
  std::deque<Target> targets_;
  std::mt19937_64 random_{kSeed};  // NOLINT(bugprone-random-generator-seed): probes must repeat.
};

bool holds_numbers(const Tensor& values) {
  return values.element_type() != ElementType::String && values.element_type() != ElementType::Ragged;
}

io::Documents documents_from(const ir::Program& program, const std::vector<Assignment>& assignments) {
  io::Documents documents = sample_documents(program, std::ssize(assignments), kSeed);
  for (Tensor& input : documents.inputs) {
    if (holds_numbers(input)) input = input.cast(ElementType::Double);
  }
  for (std::int64_t document = 0; document < documents.count; ++document) {
    for (const auto& [cell, value] : assignments[document]) {
      Tensor& input = documents.inputs[cell.input];
      const std::int64_t offset = document * (input.size() / documents.count) + cell.offset;
      if (input.element_type() == ElementType::String) {
        input.mutable_cells<std::string>()[offset] = value.text;
      } else {
        input.mutable_cells<double>()[offset] = value.number;
      }
    }
  }
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    if (holds_numbers(documents.inputs[i]))
      documents.inputs[i] = documents.inputs[i].cast(program.inputs[i].element_type);
  }
  return documents;
}

}  // namespace

std::set<InputCell> category_cells(const ir::Program& plain) {
  ProbeValues values(plain);
  std::set<InputCell> cells;
  for (const Expr node : ir::branch_nodes(parts_of(plain).trees)) {
    const Expr feature = ir::as_split(node[0])->feature;
    if (values.is_categorical(feature)) cells.insert(*values.cell_of(feature));
  }
  return cells;
}

io::Documents probe_documents(const ir::Program& plain) {
  std::int64_t cells = 1;
  for (const ir::Input& input : plain.inputs) cells += cell_count(io::with_length(input.shape, kUsualLength));
  const std::int64_t most = std::clamp<std::int64_t>(kMostCells / cells, 1, kMostDocuments);

  const Parts parts = parts_of(plain);
  ProbeValues values(plain);
  Prober prober(values, sites_of(parts.trees));
  std::vector<Assignment> assignments;
  while (!prober.is_done() && std::ssize(assignments) < most) {
    Assignment document = prober.next_document();
    if (!document.empty()) assignments.push_back(std::move(document));
  }

  // Random values are seldom a known category, and some encoders reject all others.
  const auto categories = values.categories_in(parts.others);
  if (!categories.empty() && std::ssize(assignments) < kCategoryDocuments)
    assignments.resize(std::min(kCategoryDocuments, most));
  std::mt19937_64 random(kSeed);  // NOLINT(bugprone-random-generator-seed): probes must repeat.
  for (Assignment& document : assignments) {
    for (const auto& [cell, known] : categories) document.try_emplace(cell, known[random() % known.size()]);
  }
  return assignments.empty() ? io::Documents() : documents_from(plain, assignments);
}

}  // namespace onnx2expr::verify
