#include "vespa/literals.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "ir/build.hpp"
#include "ir/words.hpp"
#include "tensor/cells.hpp"
#include "tensor/fail.hpp"
#include "tensor/limits.hpp"

namespace onnx2expr::vespa {
namespace {

using ir::Expr;

bool is_quote(char letter) { return letter == '"' || letter == '\''; }

std::string read_label(ir::Scanner& in) {
  return is_quote(in.next()) ? in.string() : std::string(in.token_or_group());
}

class Literal {
 public:
  Literal(ir::Pool& pool, ir::Scanner& in, const ir::Type& type, const std::function<Expr()>& cell)
      : pool_(pool),
        in_(in),
        type_(type),
        mapped_(type.mapped_part()),
        dense_(type.dense_part()),
        strides_(strides_of(dense_.shape())),
        read_cell_(cell),
        address_(static_cast<std::size_t>(mapped_.rank())) {}

  Expr read(ir::Dimensions written) {
    if (type_.is_dense()) row();
    const std::size_t start = in_.position();
    const bool has_braces = in_.accept("{");
    const bool is_addressed = has_braces && (in_.next() == '{' || in_.next() == '}' || type_.is_dense());
    in_.rewind(start);
    // Deployment takes the labels first, wherever the type has their dimension.
    if (has_braces && mapped_.rank() == 1) std::ranges::stable_partition(written, &ir::Dimension::is_mapped);
    is_addressed ? addressed() : nested(written);
    return literal(pool_, type_, cells_, labels_);
  }

 private:
  /// The first cell of the row with the labels that were read last.
  std::int64_t row() {
    const auto [known, is_new] = rows_.try_emplace(address_, std::ssize(cells_));
    if (!is_new) return known->second;
    if (dense_.cell_count() > limits::kLiteralCells - known->second) {
      fail(ErrorKind::Limit, "a literal of {} has {} cells, and the limit is {}", to_string(type_),
           dense_.cell_count() + known->second, limits::kLiteralCells);
    }
    labels_.append_range(address_);
    cells_.resize(static_cast<std::size_t>(known->second + dense_.cell_count()), pool_.number(0));
    return known->second;
  }

  void store(std::int64_t offset) {
    const Expr value = read_cell_();
    const std::int64_t first = type_.is_dense() ? 0 : row();
    cells_[first + offset] = value;
  }

  std::int64_t stride_of(const std::string& name) const { return strides_[dense_.axis_of(name)]; }

  /// Reads an address up to its closing brace, and returns the names in it.
  ir::Names address(std::int64_t& offset) {
    ir::Names given;
    for (in_.expect("{"); !in_.accept("}");) {
      if (!given.empty()) in_.expect(",");
      const std::string name(in_.identifier());
      if (std::ranges::contains(given, name)) in_.refuse(text("an address has {} twice", name));
      given.push_back(name);
      in_.expect(":");
      if (mapped_.has(name)) {
        address_[mapped_.axis_of(name)] = read_label(in_);
      } else {
        const std::int64_t position = position_along(in_, type_, name);
        offset += position * stride_of(name);
      }
    }
    return given;
  }

  /// Cells at full addresses, or lists at the addresses of their rows.
  void addressed() {
    in_.expect("{");
    for (bool is_first = true; !in_.accept("}"); is_first = false) {
      if (!is_first) in_.expect(",");
      std::int64_t offset = 0;
      const ir::Names given = address(offset);
      const bool is_whole = std::ssize(given) == type_.rank();
      if (!is_whole && (type_.is_dense() || !std::ranges::is_permutation(given, mapped_.names())))
        in_.refuse(text("expected an address with each dimension of {}", to_string(type_)));
      in_.expect(":");
      is_whole ? store(offset) : nested(dense_.dimensions());
    }
  }

  /// Lists, and maps from labels, whose levels follow the dimensions. If the last dimensions are all indexed,
  /// one flat list may stand for their levels.
  void nested(const ir::Dimensions& levels) {
    const auto last_mapped = std::ranges::find_if(levels.rbegin(), levels.rend(), &ir::Dimension::is_mapped);
    const auto first_listed = static_cast<std::size_t>(levels.rend() - last_mapped);
    const auto has_brackets = [&](std::size_t level) { return !is_flat_ || level <= first_listed; };
    std::vector<std::int64_t> path;
    do {
      if (!path.empty()) enter(levels[path.size() - 1], ++path.back());
      bool is_empty = false;
      while (path.size() < levels.size() && !is_empty) {
        const ir::Dimension& level = levels[path.size()];
        if (has_brackets(path.size())) in_.expect(level.is_mapped() ? "{" : "[");
        if (path.size() == first_listed) is_flat_ = in_.next() != '[';
        is_empty = level.is_mapped() && in_.accept("}");
        if (!is_empty) enter(level, path.emplace_back(0));
      }
      if (!is_empty) store(offset_at(levels, path));
      while (!path.empty() && !has_brackets(path.size() - 1) &&
             (in_.next() != ',' || path.back() + 1 == levels[path.size() - 1].size))
        path.pop_back();
      for (; !path.empty() && !in_.accept(","); path.pop_back())
        in_.expect(levels[path.size() - 1].is_mapped() ? "}" : "]");
    } while (!path.empty());
  }

  void enter(const ir::Dimension& level, std::int64_t position) {
    if (level.is_mapped()) {
      address_[mapped_.axis_of(level.name)] = read_label(in_);
      in_.expect(":");
    } else if (position >= level.size) {
      in_.refuse(text("too many cells along {}", level.name));
    }
  }

  std::int64_t offset_at(const ir::Dimensions& levels, const std::vector<std::int64_t>& path) const {
    std::int64_t offset = 0;
    for (std::size_t at = 0; at < levels.size(); ++at)
      offset += levels[at].is_mapped() ? 0 : path[at] * stride_of(levels[at].name);
    return offset;
  }

  ir::Pool& pool_;
  ir::Scanner& in_;
  const ir::Type& type_;
  ir::Type mapped_;
  ir::Type dense_;
  std::vector<std::int64_t> strides_;
  const std::function<Expr()>& read_cell_;
  ir::Names address_;
  bool is_flat_ = false;
  std::map<ir::Names, std::int64_t> rows_;
  ir::Names labels_;
  std::vector<Expr> cells_;
};

}  // namespace

std::int64_t position_along(ir::Scanner& in, const ir::Type& type, const std::string& dimension) {
  const bool is_quoted = in.accept("\"");
  const double position = in.number();
  if (is_quoted) in.expect("\"");
  if (!type.has(dimension) || position != std::trunc(position) ||
      position >= static_cast<double>(type.size_of(dimension))) {
    in.refuse(text("{} has no cell at {}:{}", to_string(type), dimension, position));
  }
  return static_cast<std::int64_t>(position);
}

std::optional<std::string> lone_label(ir::Scanner& in) {
  if (!is_quote(in.next()) && !ir::is_word_letter(in.next())) return std::nullopt;
  const bool is_bare = !is_quote(in.next());
  const bool is_number = ir::is_digit(in.next());
  ir::Scanner ahead = in;
  std::string label = read_label(ahead);
  const auto is_plain = [&](char letter) {
    return ir::is_word_letter(letter) || (is_number && letter == '.');
  };
  if ((is_bare && !std::ranges::all_of(label, is_plain)) || !std::string_view(",]}").contains(ahead.next()))
    return std::nullopt;
  in = ahead;
  return label;
}

std::string label_text(const std::string& label) {
  if (!label.empty() && std::ranges::all_of(label, ir::is_word_letter)) return label;
  std::string quoted = "\"";
  for (const char letter : label) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    const auto byte = static_cast<unsigned char>(letter);
    quoted += byte < ' ' ? text("\\x{:02x}", static_cast<int>(byte)) : std::string(1, letter);
  }
  return quoted + '"';
}

Expr read_literal(ir::Pool& pool, ir::Scanner& in, const ir::Type& type, const ir::Dimensions& written,
                  const std::function<Expr()>& cell) {
  // It is off the stack, since literals may nest as deep as any expression.
  return std::make_unique<Literal>(pool, in, type, cell)->read(written);
}

}  // namespace onnx2expr::vespa
