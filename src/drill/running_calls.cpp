#include "running_calls.hpp"

#include <algorithm>

#include "uprobe-count/model/call_rows.hpp"
#include "uprobe-count/resolve/callees.hpp"

namespace upc::drill {
namespace {

// Most calls end by themselves sooner, and then the next one is seen whole.
constexpr std::uint64_t first_look_ns = 80'000'000;
constexpr std::uint64_t next_look_ns = 300'000'000;
// A thread in a loop may have to wait this long for a CPU.
constexpr std::uint64_t loop_patience_ns = 40'000'000;
constexpr std::uint64_t max_search_interval_ns = 10'000'000'000;

// The row of the stage that has such a call.
std::optional<model::RowIndex> find_row(const model::Plan& plan, const Stage& stage,
                                        const std::function<bool(const model::Action&)>& fits) {
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            if (!action.call || !fits(action)) continue;
            const auto probe = std::ranges::find(stage.probes, action.row, &CallProbe::row);
            if (probe != stage.probes.end() && probe->is_wanted()) return action.row;
        }
    }
    return std::nullopt;
}

std::optional<model::RowIndex> find_tail_call(const model::Plan& plan, const Stage& stage,
                                              LinkAddress callee) {
    const auto direct = find_row(plan, stage, [&](const model::Action& action) {
        return std::ranges::binary_search(action.continues_in, callee);
    });
    return direct ? direct : find_row(plan, stage, [](const model::Action& action) {
        return !action.call->returns_to && action.calls_pointer();
    });
}

}  // namespace

void RunningCalls::restart(std::uint64_t now_ns) {
    loops_.reset();
    loops_since_ns_.reset();
    next_look_ns_ = now_ns + first_look_ns;
}

bool RunningCalls::find_function(const model::Plan& plan, const Stage& first, model::RowIndex row,
                                 const std::set<std::int32_t>& pids, std::uint64_t now_ns) {
    if (now_ns < next_search_ns_) return false;
    search_interval_ns_ = std::clamp(2 * search_interval_ns_, next_look_ns, max_search_interval_ns);
    next_search_ns_ = now_ns + search_interval_ns_;
    resolve::Binary* const binary = planner_.binary(first.binary);
    if (binary == nullptr) return false;
    bool any = false;
    for (const std::int32_t pid : pids) {
        for (const StackImage& image :
             StackImage::all_of(*binary, plan.binaries[first.binary], pid)) {
            const std::optional<std::uint64_t> frame = image.frame_of(first.functions);
            if (!frame) continue;
            pipeline_.adopt({.row = row,
                             .tid = image.tid(),
                             .goroutine = image.goroutine(),
                             .frame_address = *frame,
                             .is_blocked = image.is_blocked()},
                            now_ns);
            any = true;
        }
    }
    return any;
}

model::RowIndex RunningCalls::row_of_target(model::Plan& plan, model::RowIndex row,
                                            LinkAddress callee) const {
    if (plan.rows[row].call->to != model::unknown_callee) return row;
    resolve::Binary& binary = *planner_.binary(plan.rows[row].binary);
    return model::row_of_target(
        plan, row, {.to = resolve::callee_at(binary, callee).name, .callees = {callee}});
}

void RunningCalls::adopt_call(model::Plan& plan, const Stage& stage, const BlindCall& caller,
                              const StackImage& image, std::uint64_t now_ns) {
    const std::optional<StackedCall> found = image.call_from(caller.frame_address, stage.functions);
    // What lies below a blocked thread's stack pointer was not read, so nothing is left over.
    const bool may_be_hidden =
        found ? !image.is_blocked() && image.may_hide_call(found->function, found->returns_to)
              : std::ranges::any_of(stage.functions, [&](LinkAddress function) {
                    return image.may_hide_call(function, std::nullopt);
                });
    if (may_be_hidden) return;
    pairing::RunningCall call{.tid = caller.tid,
                              .goroutine = caller.goroutine,
                              .frame_address = caller.frame_address,
                              .is_blocked = image.is_blocked()};
    std::optional<model::RowIndex> row;
    std::optional<StackedCall> of_callee = found;
    if (!found) {
        // Nothing in the file has this frame: a tail call has gone to another, or to a leaf.
        row = find_row(plan, stage, [](const model::Action& one) { return !one.call->returns_to; });
        if (!row && image.is_blocked()) meter_.set_sighted(caller.id);
        const auto is_other_tail_call = [&](const model::Action& one) {
            return !one.call->returns_to && one.row != row;
        };
        if (find_row(plan, stage, is_other_tail_call)) return;
    } else if (std::ranges::count(stage.functions, found->function) == 0) {
        row = find_tail_call(plan, stage, found->function);
    } else {
        row = find_row(plan, stage, [&](const model::Action& action) {
            return action.call->returns_to == found->returns_to;
        });
        call.returns_to = found->returns_to;
        call.frame_address = found->frame_address;
        call.return_address = found->return_address;
        of_callee = image.call_from(found->frame_address, {});
    }
    if (!row) return;
    const std::size_t known_rows = plan.rows.size();
    call.row = of_callee ? row_of_target(plan, *row, of_callee->function) : *row;
    // The pipeline has yet to hear of a new row.
    if (plan.rows.size() != known_rows) {
        next_look_ns_ = now_ns;
        return;
    }
    pipeline_.adopt(call, now_ns);
    meter_.set_sighted(caller.id);
}

bool RunningCalls::look_into(model::Plan& plan, const Stage& stage,
                             std::span<const BlindCall> calls, std::uint64_t now_ns) {
    if (calls.empty()) loops_.reset();
    resolve::Binary* const binary = planner_.binary(stage.binary);
    if (calls.empty() || now_ns < next_look_ns_ || binary == nullptr) return false;
    const bool has_looped = std::ranges::any_of(calls, &BlindCall::has_looped);
    if (loops_ && !has_looped) {
        loops_since_ns_ = loops_since_ns_.value_or(now_ns);
        if (now_ns < *loops_since_ns_ + loop_patience_ns) return false;
    }
    const std::size_t known_rows = plan.rows.size();
    const bool has_watched = std::exchange(loops_, std::nullopt).has_value();
    loops_since_ns_.reset();
    next_look_ns_ = now_ns + next_look_ns;
    bool may_loop = !has_watched || has_looped;
    for (const BlindCall& call : calls) {
        if (call.has_looped) meter_.set_sighted(call.id);
        const auto image = StackImage::below(*binary, plan.binaries[stage.binary], call.tid,
                                             call.goroutine, call.frame_address);
        const bool is_blocked = image && image->is_blocked();
        if (!is_blocked && may_loop && !has_watched && !loops_) {
            may_loop = static_cast<bool>(planner_.add_loops(plan, stage.binary, stage.functions));
            if (may_loop) loops_ = plan.rows.size() - 1;
            if (may_loop) next_look_ns_ = now_ns;
        }
        if (image && !call.has_looped && (is_blocked || !may_loop)) {
            adopt_call(plan, stage, call, *image, now_ns);
        }
    }
    return plan.rows.size() != known_rows;
}

}  // namespace upc::drill
