// A recording may come from anywhere. Past these limits it is refused before anything is allocated.
#pragma once

#include <cstddef>
#include <cstdint>

namespace upc::recording {

// Each version only adds to the one before, so one reader serves for all.
constexpr std::uint32_t format_version = 2;

constexpr std::size_t max_parts = 100'000;
constexpr std::uint32_t max_cpus = 8192;  // the most that Linux can be built for
constexpr std::uint32_t min_page_bytes = 4096;
constexpr std::uint32_t max_page_bytes = 1U << 20U;
constexpr std::size_t max_binaries = 4096;
constexpr std::size_t max_rows = 1'000'000;
constexpr std::size_t max_sites = 4'000'000;
constexpr std::size_t max_tags = 16'000'000;
constexpr std::size_t max_marker_bytes = 1U << 20U;
constexpr std::size_t max_manifest_bytes = 64U << 20U;
constexpr std::size_t max_btf_bytes = 256U << 20U;
constexpr std::size_t max_checkpoint_bytes = 512U << 20U;
constexpr std::size_t max_line_bytes = 16U << 20U;  // in the plan and the facts
constexpr std::size_t max_format_bytes = 64U << 10U;

}  // namespace upc::recording
