#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "uprobe-count/folding/question.hpp"

namespace upc::folding {

// Metrics are brought up to date before records are dropped. Other questions just begin again at
// the folded checkpoint.
inline bool is_standing(std::string_view checkpoint_name) {
    return checkpoint_name.starts_with("metrics-");
}

// The question of Checkpoint::question.
std::optional<Question> parse_question(std::string_view stored);

// Whether reading can go on from there: the part has not been reset, and has the pages that follow.
bool can_resume(const recording::Checkpoint& checkpoint, const model::Part& part,
                std::span<const recording::PageFile> pages);

}  // namespace upc::folding
