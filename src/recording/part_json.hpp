// The text of a recording's JSON files. Readers ignore keys that they do not know.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::recording {

struct Marker {
    std::string format = "uprobe-count recording";
    std::uint32_t version = 0;
    std::optional<std::string> job;  // absent where the recording is not for sharing
};

std::string marker_text(const Marker& marker);
// Nothing if the text is not one of our markers.
std::optional<Marker> parse_marker(std::string_view text);

// All of a part but its plan.
std::string manifest_text(const model::Part& part, std::uint64_t stored_page_bytes);
Result<> parse_manifest(std::string_view text, model::Part& part);

// A line for each binary, row, site and skipped name, so that no reader holds all of it as JSON.
std::string plan_text(const model::Plan& plan);
Result<> parse_plan_line(std::string_view line, model::Plan& plan);

std::string facts_text(std::span<const model::TaskFact> tasks,
                       std::span<const model::Mapping> mappings);
Result<> parse_fact_line(std::string_view line, StoredFacts& facts);

// A line for each file, followed by one for each of its notes.
std::string code_text(std::span<const model::CodeFile> files);
Result<> parse_code_line(std::string_view line, std::vector<model::CodeFile>& files);

}  // namespace upc::recording
