#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "uprobe-count/model/backtrace.hpp"
#include "walk.hpp"

namespace upc::stacks {

// Gives equal frames and equal backtraces one identity, whichever process or part they are from.
class Backtraces {
public:
    using FrameIds = std::vector<std::uint32_t>;

    // The frames that a probe's own place stands for.
    FrameIds frames_of_probe(CodeIndex& file, const model::Plan& plan, const model::Site& site,
                             const model::Action& action);

    // Patterns for the functions whose own callers count in their place.
    void look_past(std::span<const std::string> wrappers);

    // `own` takes the place of the first level. A depth of 0 asks for the caller alone, however
    // many levels it takes to find. The result lives as long as this does.
    const model::Backtrace* intern(const FrameIds& own, std::span<const Level> levels, Stop stop,
                                   std::uint32_t depth);

private:
    std::uint32_t id_of(model::StackFrame frame);
    FrameIds ids_of(std::span<const model::StackFrame> frames, const Level& level);
    void append(const Level& level);
    bool is_wrapper(std::uint32_t id);
    const model::Backtrace* find_or_add(Stop stop, std::optional<std::uint32_t> caller);

    std::map<model::StackFrame, std::uint32_t> frame_ids_;
    std::vector<std::shared_ptr<const model::StackFrame>> frames_;
    std::unordered_map<std::string, model::Backtrace> backtraces_;
    std::vector<std::string> wrappers_;
    std::vector<bool> are_wrappers_;  // for the first so many frames
    std::size_t weight_ = 0;
    FrameIds ids_;  // of the backtrace in hand
    std::string key_;
};

}  // namespace upc::stacks
