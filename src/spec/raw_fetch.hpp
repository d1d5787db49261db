#pragma once

#include "uprobe-count/spec/argument.hpp"

namespace upc::spec {

// Members, indices or loads in one value. It is far more than the kernel can follow, and bounds the
// work that is done before that is found out.
constexpr std::size_t max_path_steps = 32;
Diagnostic too_many_steps(Span value);

// The part of a span that `piece`, a view into its text, covers.
Span part_of(const Span& whole, std::string_view piece);

// Both take a view into `word.text`.
Result<RawFetch> parse_raw_fetch(const Span& word, std::string_view text);
Result<Cast> parse_cast(const Span& word, std::string_view text);

}  // namespace upc::spec
