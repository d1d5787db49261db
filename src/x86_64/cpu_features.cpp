// The processor's features, by which compilers and the loader choose among versions of code.
#include <algorithm>
#include <array>

#include "backend.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::x86_64 {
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

std::vector<std::string_view> usable_levels() {
    std::vector<std::string_view> levels;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
        levels.emplace_back("x86-64-v4");
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
        levels.emplace_back("x86-64-v3");
    }
    if (__builtin_cpu_supports("sse4.2")) levels.emplace_back("x86-64-v2");
#endif
    return levels;
}

}  // namespace

const LibraryLayout& Backend::libraries() const {
    static const LibraryLayout layout{.platform = "x86_64",
                                      .triplet = "x86_64-linux-gnu",
                                      .cache_flags = 0x303,
                                      .capabilities = usable_levels()};
    return layout;
}

// "default", "arch_haswell", or features such as "avx2" and "popcnt_sse4".
bool Backend::names_function_version(std::string_view word) const {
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

}  // namespace upc::x86_64
