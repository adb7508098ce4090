#include "io/data/matcher.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <span>
#include <utility>

#include "tensor/fail.hpp"
#include "tensor/strings.hpp"

namespace onnx2expr::io {
namespace {

using Columns = std::vector<std::size_t>;
/// Columns with one stem, by their numbers.
using Family = std::multimap<std::int64_t, std::size_t>;
using Families = std::map<std::string, Family>;

/// What pandas, XGBoost, scikit-learn, LightGBM and others call features that have no names.
constexpr std::array<std::string_view, 5> kUsualStems{"", "f", "x", "column", "feature"};
constexpr std::size_t kMostHints = 3;

/// One for each cell, counted from 0 or from 1.
bool fills(const Family& family, std::int64_t cells) {
  if (std::ssize(family) != cells || family.begin()->first > 1) return false;
  return std::ranges::equal(std::views::keys(family),
                            std::views::iota(family.begin()->first, family.begin()->first + cells));
}

Columns columns_of(const Family& family) { return std::ranges::to<Columns>(std::views::values(family)); }

class Matcher {
 public:
  Matcher(const Intake& intake, const std::vector<std::string>& names, Container container)
      : intake_(&intake), index_(names), container_(container), readers_(names.size()) {}

  Match match_all() {
    match_.expected = column_for_option(intake_->options().expect, "--expect");
    match_.id = column_for_option(intake_->options().id, "--id");
    take_choices();
    for (const RankProfile::Mask& mask : intake_->signature().masks()) {
      const std::optional<std::size_t> column = only_one(index_.find(mask.name), mask.name);
      if (!column) continue;
      match_.masks.emplace_back(*column, &mask);
      readers_[*column] = mask.name;
    }
    const auto is_one_input = [](const Slot& left, const Slot& right) { return left.input == right.input; };
    for (const auto slots : std::views::chunk_by(intake_->open_slots(), is_one_input)) take_named(slots);
    take_own_families();
    const auto is_complete = [&] { return missing_.empty() || take_nameless_array() || take_only_family(); };
    if (!is_complete()) {
      const std::set<std::size_t> absent = take_leaves();
      derive(absent, false);
      if (!is_complete()) derive(absent, true);
      if (!is_complete()) refuse();
    }
    return std::move(match_);
  }

  std::vector<ColumnUse> match_choices() {
    take_choices();
    return std::move(match_.uses);
  }

 private:
  const std::vector<std::string>& names() const { return index_.names(); }
  bool is_ordered() const { return container_ == Container::Table || container_ == Container::HeaderRow; }
  std::string_view noun() const {
    if (is_ordered()) return "column";
    return container_ == Container::Arrays ? "array" : "field";
  }

  std::vector<std::string> names_of(const Columns& columns) const {
    std::vector<std::string> list;
    for (const std::size_t column : columns) list.push_back(names()[column]);
    return list;
  }

  [[noreturn]] void refuse_two_ways(const std::string& wanted, const Columns& columns) const {
    fail(ErrorKind::BadData,
         "there is more than one way to read '{}' from the {}s {}; remove some, or choose with --columns",
         wanted, noun(), quoted_briefly(names_of(columns)));
  }

  std::optional<std::size_t> only_one(const Columns& found, const std::string& wanted) const {
    if (found.size() < 2) return found.empty() ? std::nullopt : std::optional(found.front());
    if (names()[found[0]] != names()[found[1]]) refuse_two_ways(wanted, found);
    fail(ErrorKind::BadData, "{}s {} and {} are both named '{}'; rename or remove one", noun(), found[0] + 1,
         found[1] + 1, names()[found[0]]);
  }

  std::optional<std::size_t> column_for(const Slot& slot) const {
    return only_one(index_.find(slot, intake_->model_names()), slot.names.front());
  }

  std::size_t column_named(const std::string& name, std::string_view option) const {
    if (const auto column = only_one(index_.find(name), name)) return *column;
    fail(ErrorKind::BadData, "there is no {} '{}' for {}; found {}{}", noun(), name, option,
         quoted_briefly(names()), did_you_mean(name, names()));
  }

  std::optional<std::size_t> column_for_option(const std::string& name, std::string_view option) const {
    return name.empty() ? std::nullopt : std::optional(column_named(name, option));
  }

  /// The slot takes one column whole, or one for each of its cells.
  void use(const Slot& slot, const Columns& columns) {
    const std::vector<Slot> parts = columns.size() == 1 ? std::vector{slot} : cell_slots(slot);
    for (std::size_t part = 0; part < parts.size(); ++part) {
      match_.uses.push_back({columns[part], parts[part]});
      readers_[columns[part]] = slot.source();
    }
  }

  /// As `use`, for columns that the user did not choose.
  void claim(const Slot& slot, const Columns& columns) {
    for (const std::size_t column : columns) {
      const std::string& rival = claims_.emplace(column, slot.source()).first->second;
      if (rival != slot.source()) {
        fail(ErrorKind::BadData, "{} '{}' matches both '{}' and '{}'; choose for each with --columns", noun(),
             names()[column], rival, slot.source());
      }
    }
    use(slot, columns);
  }

  Columns spare_columns() const {
    Columns spare;
    for (std::size_t column = 0; column < names().size(); ++column) {
      const bool has_role = !readers_[column].empty() || column == match_.expected || column == match_.id;
      if (!has_role && !names()[column].empty()) spare.push_back(column);
    }
    return spare;
  }

  Families families_in(const Columns& columns) const {
    Families families;
    for (const std::size_t column : columns) {
      if (const auto name = as_numbered(names()[column])) families[name->stem].emplace(name->number, column);
    }
    return families;
  }

  // What the user chose.

  void take_choices() {
    if (intake_->choices().empty()) return;
    const Families families = families_in(std::ranges::to<Columns>(std::views::iota(0UZ, names().size())));
    for (const Intake::Choice& choice : intake_->choices()) {
      Columns columns;
      for (const std::string& item : choice.items) columns.append_range(columns_in(item, families));
      const std::int64_t cells =
          choice.slots.size() == 1 ? choice.slots.front().cells() : std::ssize(choice.slots);
      if (columns.size() == choice.slots.size()) {
        for (std::size_t part = 0; part < columns.size(); ++part) use(choice.slots[part], {columns[part]});
      } else if (std::ssize(columns) == cells) {
        use(choice.slots.front(), columns);
      } else {
        fail(ErrorKind::BadData, "'{}' needs {} {}s, but --columns gives it {}: {}", choice.name, cells,
             noun(), columns.size(), quoted_briefly(names_of(columns)));
      }
    }
  }

  Columns columns_in(const std::string& item, const Families& families) const {
    const std::size_t dots = item.find("..");
    if (dots == std::string::npos || index_.has_exactly(item)) return {column_named(item, "--columns")};
    const std::string from(trimmed(item.substr(0, dots)));
    const std::string to(trimmed(item.substr(dots + 2)));
    const std::size_t first = column_named(from, "--columns");
    const std::optional<NumberedName> start = as_numbered(names()[first]);
    const std::optional<NumberedName> end = as_numbered(to);
    Columns columns;
    if (start && end && (end->stem.empty() || lower_case(end->stem) == lower_case(start->stem))) {
      const Family& family = families.at(start->stem);
      for (std::int64_t number = start->number; number <= end->number; ++number) {
        if (family.count(number) != 1) {
          fail(ErrorKind::BadData, "'{}' in --columns needs one {} with the number {}, but there are {}",
               item, noun(), number, family.count(number));
        }
        columns.push_back(family.find(number)->second);
      }
    } else if (is_ordered()) {
      const std::size_t last = column_named(to, "--columns");
      for (std::size_t column = first; column <= last; ++column) columns.push_back(column);
    } else {
      fail(ErrorKind::BadData, "{}s have no order, so '{}' in --columns is no range; list them", noun(),
           item);
    }
    if (columns.empty()) fail(ErrorKind::BadData, "the range '{}' in --columns runs backwards", item);
    return columns;
  }

  // What the names say.

  /// `slots` are the open features of one input.
  void take_named(std::span<const Slot> slots) {
    Columns found;
    std::vector<const Slot*> named;
    std::vector<Slot> lacking;
    for (const Slot& slot : slots) {
      if (const auto column = intake_->has_chosen_leaf(slot) ? std::nullopt : column_for(slot)) {
        found.push_back(*column);
        named.push_back(&slot);
      } else {
        lacking.push_back(slot);
      }
    }
    const std::size_t input = slots.front().input;
    if (slots.size() > 1 && intake_->is_wholly_open(input)) {
      const Slot whole = whole_slot(intake_->signature(), input);
      const auto is_borrowed = [&](std::size_t column) {
        return intake_->model_names().is_of_other_input(names()[column], whole);
      };
      const std::optional<std::size_t> column = column_for(whole);
      if (column && (!lacking.empty() || std::ranges::all_of(found, is_borrowed)))
        return claim(whole, {*column});
      if (column && !std::ranges::contains(found, *column)) {
        found.insert(found.begin(), *column);
        refuse_two_ways(whole.names.front(), found);
      }
    }
    missing_.append_range(lacking);
    for (std::size_t part = 0; part < named.size(); ++part) claim(*named[part], {found[part]});
  }

  /// Columns such as x_0, x_1 for the input x.
  void take_own_families() {
    const Families families = families_in(spare_columns());
    if (families.empty()) return;
    const NameIndex stems(std::ranges::to<std::vector>(std::views::keys(families)));
    const auto ways_for = [&](const Slot& slot) {
      std::vector<Columns> ways;
      for (const std::size_t stem : stems.find(slot, intake_->model_names())) {
        const Family& family = families.at(stems.names()[stem]);
        // Alone, "age_1" is no more "age" than "age_2" is.
        const bool is_part = slot.cells() > 1 || (!slot.shape.empty() && family.begin()->first == 0);
        if (is_part && fills(family, slot.cells())) ways.push_back(columns_of(family));
      }
      return ways;
    };
    for (const ColumnUse& taken : match_.uses) {
      if (taken.slot.cells() < 2 || !claims_.contains(taken.column)) continue;
      std::vector<Columns> ways = ways_for(taken.slot);
      if (ways.empty()) continue;
      ways.front().push_back(taken.column);
      refuse_two_ways(taken.slot.names.front(), ways.front());
    }
    for (const Slot& slot : std::exchange(missing_, {})) {
      const std::vector<Columns> ways = ways_for(slot);
      if (ways.size() > 1)
        refuse_two_ways(slot.names.front(), std::ranges::to<Columns>(std::views::join(ways)));
      if (ways.empty()) {
        missing_.push_back(slot);
      } else {
        claim(slot, ways.front());
      }
    }
  }

  // What Vespa would compute.

  /// Looks for the leaves of the missing features. Returns the inputs of those that the data lacks.
  std::set<std::size_t> take_leaves() {
    std::set<std::size_t> leaves;
    for (const Slot& slot : missing_) {
      if (slot.has_formula()) leaves.insert_range(slot.origin->operands);
    }
    if (leaves.empty()) return {};
    std::vector<Slot> features = std::exchange(missing_, {});
    for (const std::size_t leaf : leaves) {
      if (intake_->is_wholly_open(leaf)) take_named(feature_slots(intake_->signature(), leaf));
    }
    take_own_families();
    const std::vector<Slot> absent = std::exchange(missing_, std::move(features));
    return std::ranges::to<std::set>(std::views::transform(absent, &Slot::input));
  }

  void derive(const std::set<std::size_t>& absent_leaves, bool with_defaults) {
    const auto has_default = [&](const Slot& slot) { return with_defaults && intake_->may_default(slot); };
    std::erase_if(missing_, [&](const Slot& slot) {
      std::vector<Slot> derived{slot};
      if (slot.has_formula()) {
        for (const std::size_t leaf : slot.origin->operands) {
          if (absent_leaves.contains(leaf)) derived.push_back(whole_slot(intake_->signature(), leaf));
        }
      }
      if (!std::ranges::all_of(std::views::drop(derived, slot.has_formula() ? 1 : 0), has_default))
        return false;
      match_.derived.append_range(derived);
      return true;
    });
  }

  // What is left, if one input is.

  /// The input that is missing, if it is the only one and lacks all of its cells.
  std::optional<Slot> last_input() const {
    const std::size_t input = missing_.front().input;
    if (missing_.size() != intake_->signature().inputs()[input].features.size() ||
        missing_.back().input != input)
      return std::nullopt;
    return whole_slot(intake_->signature(), input);
  }

  bool take_nameless_array() {
    if (container_ != Container::Arrays) return false;
    // numpy.savez gives this name to an array that it gets without one.
    const Columns spare = spare_columns();
    const Columns lone = spare.empty() ? index_.find("") : index_.find("arr_0");
    const std::optional<Slot> slot = last_input();
    if (!slot || spare.size() > 1 || lone.size() != 1 || !readers_[lone.front()].empty()) return false;
    use(*slot, lone);
    missing_.clear();
    return true;
  }

  /// A model often has one row of features with no names. Numbered columns can be those, if no others could.
  bool take_only_family() {
    const std::optional<Slot> slot = last_input();
    if (!slot || missing_.size() != 1) return false;
    const Columns spare = spare_columns();
    const std::int64_t others = std::ssize(spare) - slot->cells();
    const bool has_named_column = !match_.uses.empty() || match_.expected || match_.id;
    for (const auto& [stem, family] : families_in(spare)) {
      const bool is_usual = std::ranges::contains(kUsualStems, lower_case(stem));
      const bool has_no_rival = others == 0 || (is_usual && others < slot->cells());
      if (!fills(family, slot->cells()) || !has_no_rival) continue;
      if (is_known_to(intake_->signature(), names()[family.begin()->second])) continue;
      if (stem.empty() ? container_ == Container::HeaderRow && !has_named_column
                       : slot->cells() == 1 || is_known_to(intake_->signature(), stem)) {
        continue;
      }
      use(*slot, columns_of(family));
      missing_.clear();
      return true;
    }
    return false;
  }

  /// Ranges of as many columns as the slot has cells, as --columns takes them.
  std::vector<std::string> ranges_for(const Slot& slot, const Columns& spare) const {
    std::vector<std::string> ranges;
    const auto add = [&](const Columns& columns) {
      const std::string range = text("{:.100}..{:.100}", names()[columns.front()], names()[columns.back()]);
      if (!std::ranges::contains(ranges, range) && ranges.size() < kMostHints) ranges.push_back(range);
    };
    const auto add_run = [&](const Columns& columns) {
      if (!is_ordered() || std::ssize(columns) != slot.cells()) return;
      // Between two members of one family, a range goes by number.
      const Families ends = families_in({columns.front(), columns.back()});
      const bool is_by_number = ends.size() == 1 && ends.begin()->second.size() == 2;
      if (!is_by_number && columns.back() - columns.front() + 1 == columns.size()) add(columns);
    };
    const Families families = families_in(spare);
    Columns singles = spare;
    std::erase_if(singles, [&](std::size_t column) {
      const std::optional<NumberedName> name = as_numbered(names()[column]);
      return name && families.at(name->stem).size() > 1;
    });
    add_run(spare);
    add_run(singles);
    for (const Family& family : std::views::values(families)) {
      const bool is_unbroken = family.rbegin()->first - family.begin()->first == slot.cells() - 1;
      if (std::ssize(family) == slot.cells() && is_unbroken) add(columns_of(family));
    }
    return ranges;
  }

  [[noreturn]] void refuse() const {
    if (container_ == Container::Arrays && names() == std::vector<std::string>{""}) {
      fail(ErrorKind::BadData,
           "there is no array for {}. An array with no name can feed only one whole input; give each its own "
           "by "
           "name, or a value for all documents with --query",
           quoted_slots(missing_));
    }
    const Slot& slot = missing_.front();
    const Columns spare = spare_columns();
    if (missing_.size() > 1 || slot.has_formula() || slot.cells() < 2 || spare.size() < 2)
      refuse_missing(intake_->signature(), missing_, noun(), names());
    std::string ranges;
    for (const std::string& range : ranges_for(slot, spare))
      ranges += text(" or --columns '{}={}'", slot.names.front(), range);
    if (ranges.empty()) ranges = text(" or --columns '{}=FIRST..LAST'", slot.names.front());
    fail(ErrorKind::BadData,
         "cannot tell which {0}s are the {1} cells of '{2}'; found {3}. Choose with --columns "
         "'{2}=A,B,...'{4}",
         noun(), slot.cells(), slot.names.front(), quoted_briefly(names_of(spare)), ranges);
  }

  const Intake* intake_;
  NameIndex index_;
  Container container_;
  Match match_;
  std::vector<Slot> missing_;
  /// For each column, the source of a slot that reads it; empty if none does.
  std::vector<std::string> readers_;
  /// The same, for the columns that were taken by their names.
  std::unordered_map<std::size_t, std::string> claims_;
};

}  // namespace

Match match_columns(const Intake& intake, const std::vector<std::string>& names, Container container) {
  return Matcher(intake, names, container).match_all();
}

std::vector<ColumnUse> chosen_columns(const Intake& intake, const std::vector<std::string>& names,
                                      Container container) {
  return Matcher(intake, names, container).match_choices();
}

void refuse_masks(const Signature& signature, const std::vector<std::string>& names) {
  const NameIndex index(names);
  for (const RankProfile::Mask& mask : signature.masks()) {
    if (index.find(mask.name).empty()) continue;
    fail(ErrorKind::BadData,
         "the profile supplies the mask '{}' itself; leave it out, and give only the real rows", mask.name);
  }
}

void refuse_missing(const Signature& signature, const std::vector<Slot>& missing, std::string_view what,
                    const std::vector<std::string>& found) {
  std::string advice;
  for (const Slot& slot : missing) {
    if (slot.origin == nullptr || !advice.empty()) continue;
    std::vector<Slot> leaves;
    for (const std::size_t leaf : slot.origin->operands) leaves.push_back(whole_slot(signature, leaf));
    if (!leaves.empty())
      advice = text(". Or give {}, to compute '{:.100}'", quoted_slots(leaves), slot.feature);
    if (slot.leaf(app::Leaf::Kind::Supplied) != nullptr && slot.field_leaf() == nullptr)
      advice = text(". Only Vespa can compute '{:.100}', and a match feature returns it", slot.feature);
    if (const app::Leaf* leaf = slot.field_leaf(); leaf != nullptr && !leaf->field.is_fed)
      advice = text(". A feed does not hold '{:.100}', since Vespa derives or imports it", leaf->field.name);
    if (!slot.origin->obstacle.empty())
      advice = text(". '{:.100}' cannot be computed here: {}", slot.feature, slot.origin->obstacle);
  }
  fail(ErrorKind::BadData,
       "there is no {} for {}; found {}. Rename them, choose with --columns NAME=A,B,C, or give a value for "
       "all documents with --query{}",
       what, quoted_slots(missing), quoted_briefly(found), advice);
}

}  // namespace onnx2expr::io
