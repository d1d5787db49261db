// The names in a recording. Documentation/recording-format.md describes the files.
#pragma once

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/checkpoint.hpp"

namespace upc::recording {

constexpr const char* marker_name = "recording.json";
constexpr const char* manifest_name = "part.json";
constexpr const char* plan_name = "plan.jsonl";
constexpr const char* facts_name = "facts.jsonl";
constexpr const char* code_name = "code.jsonl";
constexpr std::string_view part_prefix = "part-";
constexpr std::string_view pages_prefix = "cpu-";
constexpr std::string_view pages_suffix = ".pages";
constexpr std::string_view checkpoint_suffix = ".checkpoint";
// Of what is not yet whole. Readers ignore it.
constexpr std::string_view draft_prefix = ".draft-";
// In a part, and locked while the writer that made the part lives.
constexpr const char* in_use_name = ".draft-lock";

inline std::string btf_name(std::size_t binary) {
    return fmt::format("types-{}.btf", binary);
}

struct SegmentName {
    std::uint64_t cpu = 0;
    std::uint64_t begin = 0;
};

// "cpu-3.pages" for the first segment, then "cpu-3.1048576.pages".
std::string pages_name(SegmentName segment);
std::optional<SegmentName> parse_pages_name(std::string_view name);

Result<std::string> checkpoint_bytes(Checkpoint checkpoint);

// The N of PREFIX N SUFFIX.
std::optional<std::uint64_t> number_in(std::string_view name, std::string_view prefix,
                                       std::string_view suffix = {});

// Without "." and "..".
Result<std::vector<std::string>> names_in(int directory, const std::string& path);

// Refuses what could block or never end, such as a FIFO or a device.
Result<Descriptor> open_regular(const std::string& path);
Result<std::string> read_regular(const std::string& path, std::size_t limit_bytes);
// Gives how many bytes it got, which is fewer than `into` holds at the end of the file.
Result<std::size_t> read_at(const Descriptor& file, const std::string& path, std::uint64_t offset,
                            std::span<std::uint8_t> into);
struct stat status_of(const Descriptor& file);

}  // namespace upc::recording
