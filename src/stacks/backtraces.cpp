#include "backtraces.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"

namespace upc::stacks {
namespace {

using model::StackFrame;

// Counted in frames, of some 20 bytes each. Past it, a new stack keeps its caller alone.
constexpr std::size_t max_weight = 1'000'000;
constexpr std::size_t weight_of_backtrace = 12;
// Addresses in no known file differ from process to process, without end.
constexpr std::size_t max_frames = 50'000;

std::string reason_for(Stop stop) {
    switch (stop) {
    case Stop::outermost: break;
    case Stop::depth: return "more frames than --stack asked for";
    case Stop::past_copy: return "the next frame lies past the part of the stack that was copied";
    case Stop::unknown_code: return "no file is known to hold that code";
    case Stop::file_gone: return "that file has changed or is gone";
    case Stop::no_rule: return "that code has no call frame information, and no frame pointer";
    case Stop::unsupported_rule:
        return "that frame is found through a register that was not recorded";
    case Stop::trampoline: return "a return probe hides the caller, and its entry was not recorded";
    case Stop::null_return: return "the next return address is 0, or could not be read";
    case Stop::not_rising: return "the next frame would lie inside that one";
    case Stop::too_many: return "too many different stacks to keep this one";
    }
    return {};
}

// A probe may sit a few instructions from what it stands for, even inside another inlined call.
void move_to_line(std::vector<StackFrame>& frames, std::string_view location) {
    const std::size_t colon = location.rfind(':');
    const auto line =
        colon == std::string_view::npos ? std::nullopt : parse_unsigned(location.substr(colon + 1));
    if (!line) return;
    const auto distance = [&](const StackFrame& frame) {
        if (!frame.file.ends_with(location.substr(0, colon))) return UINT64_MAX;
        return std::max<std::uint64_t>(frame.line, *line) -
               std::min<std::uint64_t>(frame.line, *line);
    };
    const auto nearest = std::ranges::min_element(frames, {}, distance);
    if (distance(*nearest) == UINT64_MAX) return;
    nearest->line = *line;
    frames.erase(frames.begin(), nearest);
}

void move_to_copy(std::vector<StackFrame>& frames, const std::string& name) {
    const auto copy = std::ranges::find_if(frames, [&](const StackFrame& frame) {
        const std::string_view rest =
            std::string_view(name).substr(std::min(frame.function.size(), name.size()));
        return frame.is_inlined && name.starts_with(frame.function) &&
               (rest.empty() || std::string_view("(<@ ").find(rest[0]) != std::string_view::npos);
    });
    if (copy != frames.end()) {
        frames.erase(frames.begin(), copy);
    } else {
        frames.erase(frames.begin(), frames.end() - 1);
        frames.insert(frames.begin(), {.function = name, .is_inlined = true});
    }
}

}  // namespace

std::uint32_t Backtraces::id_of(StackFrame frame) {
    if (frames_.size() >= max_frames && frame.binary.empty() && !frame_ids_.contains(frame)) {
        frame.address.reset();
    }
    const auto [found, is_new] = frame_ids_.try_emplace(std::move(frame), frames_.size());
    if (is_new) frames_.push_back(std::make_shared<const StackFrame>(found->first));
    return found->second;
}

Backtraces::FrameIds Backtraces::ids_of(std::span<const StackFrame> frames, const Level& level) {
    FrameIds ids;
    for (StackFrame frame : frames) {
        frame.binary = level.file->facts().path;
        if (frame.line == 0) frame.address = level.address;
        frame.follows_gap = level.follows_gap && ids.empty();
        ids.push_back(id_of(std::move(frame)));
    }
    return ids;
}

Backtraces::FrameIds Backtraces::frames_of_probe(CodeIndex& file, const model::Plan& plan,
                                                 const model::Site& site,
                                                 const model::Action& action) {
    using Kind = model::Row::Kind;
    const model::Row& row = plan.rows[action.row];
    const bool is_entry = action.function.value != 0;
    const model::LinkAddress address = is_entry ? action.function : site.address;
    const CodeIndex::Entry& entry = file.at(address);
    std::vector<StackFrame> frames = entry.note.frames;
    if (!entry.is_known) {
        frames.front().function = row.name;
    } else if (is_entry || row.kind == Kind::returns) {
        frames.erase(frames.begin(), frames.end() - 1);
    } else if (row.kind == Kind::function) {
        move_to_copy(frames, row.name);
    } else if (row.kind == Kind::line) {
        move_to_line(frames, row.location);
    }
    return ids_of(frames, {address.value, &file});
}

void Backtraces::append(const Level& level) {
    if (level.is_signal_frame) return ids_.push_back(id_of({signal_frame_name}));
    if (level.file == nullptr) {
        ids_.push_back(id_of({.address = level.address, .follows_gap = level.follows_gap}));
        return;
    }
    FrameIds rare;
    FrameIds& ids = level.follows_gap ? rare : level.entry->frame_ids;
    if (ids.empty()) ids = ids_of(level.entry->note.frames, level);
    ids_.insert(ids_.end(), ids.begin(), ids.end());
}

void Backtraces::look_past(std::span<const std::string> wrappers) {
    if (std::ranges::equal(wrappers, wrappers_)) return;
    wrappers_.assign(wrappers.begin(), wrappers.end());
    are_wrappers_.clear();
}

bool Backtraces::is_wrapper(std::uint32_t id) {
    if (wrappers_.empty()) return false;
    while (are_wrappers_.size() <= id) {
        const std::string& function = frames_[are_wrappers_.size()]->function;
        are_wrappers_.push_back(!function.empty() &&
                                std::ranges::any_of(wrappers_, [&](const std::string& pattern) {
                                    return pattern == function || glob_matches(pattern, function);
                                }));
    }
    return are_wrappers_[id];
}

const model::Backtrace* Backtraces::intern(const FrameIds& own, std::span<const Level> levels,
                                           Stop stop, std::uint32_t depth) {
    ids_ = own;
    for (const Level& level : levels.subspan(1)) append(level);
    // If the frames end among wrappers, the last is the nearest that is known to the true caller.
    std::optional<std::uint32_t> caller;
    for (std::size_t at = 1; at < ids_.size() && (!caller || is_wrapper(*caller)); ++at)
        caller = ids_[at];
    if (caller && stop == Stop::outermost && is_wrapper(*caller))
        caller = ids_[1];  // there is none
    if (ids_.size() > depth && (depth != 0 || caller)) stop = Stop::depth;
    ids_.resize(std::min<std::size_t>(ids_.size(), depth));
    if (const model::Backtrace* known = find_or_add(stop, caller)) return known;
    ids_.resize(2);
    return find_or_add(Stop::too_many, caller);
}

const model::Backtrace* Backtraces::find_or_add(Stop stop, std::optional<std::uint32_t> caller) {
    // Callers that are not known differ by the reason.
    const std::uint32_t caller_id = caller.value_or((1U << 31U) + static_cast<std::uint32_t>(stop));
    key_.assign(reinterpret_cast<const char*>(&caller_id), sizeof caller_id);
    key_.append(reinterpret_cast<const char*>(ids_.data()), ids_.size() * sizeof(std::uint32_t));
    key_ += static_cast<char>(stop);
    if (const auto known = backtraces_.find(key_); known != backtraces_.end())
        return &known->second;
    if (weight_ >= max_weight && ids_.size() > 2) return nullptr;
    weight_ += ids_.size() + weight_of_backtrace;

    model::Backtrace& made = backtraces_[key_];
    made.id = backtraces_.size();
    made.stopped = reason_for(stop);
    made.caller_id = caller_id;
    if (caller) made.caller = frames_[*caller];
    for (const std::uint32_t id : ids_) made.frames.push_back(frames_[id]);
    return &made;
}

}  // namespace upc::stacks
