// The names in a recording. Documentation/recording-format.md describes the files.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::recording {

constexpr const char* marker_name = "recording.json";
constexpr const char* manifest_name = "part.json";
constexpr const char* plan_name = "plan.jsonl";
constexpr const char* facts_name = "facts.jsonl";
constexpr const char* code_name = "code.jsonl";
constexpr std::string_view part_prefix = "part-";
constexpr std::string_view pages_prefix = "cpu-";
constexpr std::string_view pages_suffix = ".pages";
// Of what is not yet whole. Readers ignore it.
constexpr std::string_view draft_prefix = ".draft-";
// In a part, and locked while the writer that made the part lives.
constexpr const char* in_use_name = ".draft-lock";

inline std::string btf_name(std::size_t binary) {
    return fmt::format("types-{}.btf", binary);
}

inline std::string pages_name(std::uint32_t cpu) {
    return fmt::format("{}{}{}", pages_prefix, cpu, pages_suffix);
}

// The N of PREFIX N SUFFIX.
std::optional<std::uint64_t> number_in(std::string_view name, std::string_view prefix,
                                       std::string_view suffix = {});

// Without "." and "..".
Result<std::vector<std::string>> names_in(int directory, const std::string& path);

// Refuses what could block or never end, such as a FIFO or a device.
Result<std::string> read_regular(const std::string& path, std::size_t limit_bytes);

}  // namespace upc::recording
