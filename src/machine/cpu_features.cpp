#include "uprobe-count/machine/cpu_features.hpp"

#include <algorithm>
#include <array>

#include "uprobe-count/base/text.hpp"

namespace upc::machine {
namespace {

// Those that gcc or clang can dispatch on. A version for another feature keeps a name of its own,
// and its calls are still found through the function's resolver.
bool is_feature(std::string_view word) {
    constexpr auto families = std::to_array<std::string_view>({"avx512", "avx10", "avxvnni"});
    constexpr auto features = std::to_array<std::string_view>(
        {"aes",  "avx",  "avx2",  "bmi",   "bmi2",  "cmov",   "f16c",   "fma",
         "fma4", "gfni", "lzcnt", "mmx",   "movbe", "pclmul", "popcnt", "sse",
         "sse2", "sse3", "sse4",  "sse4a", "ssse3", "vaes",   "xop",    "vpclmulqdq"});
    return std::ranges::count(features, word) > 0 ||
           std::ranges::any_of(families, [&](auto family) { return word.starts_with(family); });
}

}  // namespace

bool names_function_version(std::string_view word) {
    if (word == "default" || word.starts_with("arch_")) return true;
    bool has_feature = false;
    for (const std::string_view part : split(word, '_')) {
        if (part == "arch") break;
        // The end of "sse4.2", or of gcc's "sse4_2".
        if (part == "1" || part == "2") continue;
        if (!is_feature(part)) return false;
        has_feature = true;
    }
    return has_feature;
}

}  // namespace upc::machine
