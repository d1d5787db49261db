// Keeping a probe set to its size.
#include "open_set.hpp"
#include "uprobe-count/folding/fold.hpp"
#include "uprobe-count/folding/question.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::sets {

Result<> OpenSet::set_limit(std::uint64_t keep_bytes) {
    if (std::exchange(part_.keep_bytes, keep_bytes) == keep_bytes) return {};
    return save();
}

bool OpenSet::fold(std::optional<std::uint64_t> until_ns) {
    if (!writer_ || part_.keep_bytes == 0) return false;
    const std::uint64_t drained_ns = part_.complete_before_ns.value_or(process::kernel_now_ns());
    const std::uint64_t settled_ns = part_.end_ns.value_or(drained_ns - stamp_margin_ns);
    folding::Folded folded;
    Result<> outcome = store_.write([&]() -> Result<> {
        TRY_ASSIGN(folded, folding::fold(*writer_, part_,
                                         std::min(settled_ns, until_ns.value_or(settled_ns))));
        return {};
    });
    if (outcome && folded.until_ns > part_.facts_restated_ns)
        outcome = forget_old_facts(drained_ns);
    if (!outcome) {
        warnings_.push_back(outcome.take_error().note(
            "the set could not be kept to its size; none of its calls is lost by that"));
    }
    return folded.until_ns != 0;
}

// A thread's facts are stored once, and nothing says when it has ended. So from time to time all
// are stored anew as their threads are next seen, and the earlier ones go when the records of that
// time do.
Result<> OpenSet::forget_old_facts(std::uint64_t now_ns) {
    const std::uint64_t restated_ns = std::exchange(part_.facts_restated_ns, now_ns);
    known_tasks_.reset();
    code_saver_.reset();
    TRY(save());  // first, since that tells a follower to read the facts from their start
    return store_.write([&] { return writer_->drop_facts_before(restated_ns); });
}

Result<> OpenSet::remember(recording::Checkpoint checkpoint) {
    return writer_ ? folding::remember(*writer_, part_, std::move(checkpoint)) : Result<>();
}

}  // namespace upc::sets
