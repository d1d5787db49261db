// The spans that are open at a checkpoint.
#include <algorithm>

#include "span_pairer.hpp"
#include "stored_state.hpp"

namespace upc::pairing {
namespace {

// `number` is that of the call stack on which it began, if its thread is still there.
void pack_open_span(const StoredState& stored, OpenSpan& span, std::optional<std::size_t>& number,
                    std::string& key) {
    recording::Archive& archive = stored.archive;
    Thread thread = span.thread ? *span.thread : Thread();
    archive(span.id, span.parent_id, span.time_ns, span.goroutine, span.cpu, span.depth,
            span.process, span.at_start, span.covered, thread, number, key);
    stored.pack_path(span.path);
    stored.pack_claims(span.claims);
    stored.pack_stack(span.stack);
    std::vector<std::uint8_t> entry;
    std::vector<std::uint8_t> exit;
    stored.pack_record(span.entry, entry);
    stored.pack_record(span.exit, exit);
    if (!archive.is_reading()) return;
    span.thread = std::make_shared<Thread>(std::move(thread));
    span.keep_records();
}

}  // namespace

void SpanPairer::restore_span(const StoredState& stored, Rule& rule) {
    OpenSpan fresh;
    std::optional<std::size_t> number;
    pack_open_span(stored, fresh, number, key_);
    if (!stored.archive.require(!rule.open.contains(fresh.id) &&
                                (!number || *number < stored.call_stacks.size()))) {
        return;
    }
    fresh.began_on = std::make_shared<SpanStack>();
    if (number) {
        std::shared_ptr<SpanStack>& own = stored.call_stacks[*number]->spans;
        if (!own) own = fresh.began_on;
        fresh.began_on = own;
    }
    if (rule.keys) {
        // A reader's own spans may have moved its number.
        key_.insert(0, key_prefix(rule));
        if (!stored.archive.require(!processes_[fresh.process].by_key.contains(key_))) return;
    }
    hold(rule, std::move(fresh));
}

void SpanPairer::pack_state(const StoredState& stored) {
    recording::Archive& archive = stored.archive;
    std::unordered_map<const SpanStack*, std::optional<std::size_t>> numbers;
    for (std::size_t number = 0; number < stored.call_stacks.size(); ++number)
        numbers[stored.call_stacks[number]->spans.get()] = number;
    const std::size_t count = archive.length(rules_.size());
    for (std::size_t index = 0; index < count; ++index) {
        model::RowIndex row = archive.is_reading() ? 0 : rules_[index].row;
        archive(row);
        const auto rule = std::ranges::find(rules_, row, &Rule::row);
        if (!archive.require(rule != rules_.end())) return;
        auto& [begun_twice, stray_ends, unreadable_keys, evicted, interrupted, changed_thread] =
            counts_of(*rule);
        archive(rule->closed_until_ns, begun_twice, stray_ends, unreadable_keys, evicted,
                interrupted, changed_thread);
        std::size_t left = archive.length(rule->open.size());
        for (; archive.is_reading() && archive.is_sound() && left > 0; --left)
            restore_span(stored, *rule);
        if (archive.is_reading()) continue;
        for (auto& [id, span] : rule->open) {
            std::string key = span.key != nullptr ? span.key->substr(key_prefix(*rule).size()) : "";
            pack_open_span(stored, span, numbers[span.began_on.get()], key);
        }
    }
    std::vector<std::int32_t> leaderless;
    for (const auto& [process, spans] : processes_) {
        if (spans.leader_has_exited) leaderless.push_back(process);
    }
    archive(leaderless);
    for (const std::int32_t process : leaderless) processes_[process].leader_has_exited = true;
}

std::vector<Call> SpanPairer::open_spans() const {
    std::vector<Call> spans;
    for (const Rule& rule : rules_) {
        for (const auto& [id, span] : rule.open)
            spans.push_back(describe(rule, span, Call::Outcome::open));
    }
    return spans;
}

}  // namespace upc::pairing
