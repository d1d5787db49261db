#include "stored_state.hpp"

#include <algorithm>

namespace upc::pairing {

void pack(recording::Archive& archive, RunningSums& sums) {
    archive(sums.covered, sums.cost_ns, sums.off_cpu);
}

void pack(recording::Archive& archive, Claim& claim) {
    archive(claim.group, claim.time, claim.off_cpu);
}

void StoredState::pack_row(model::RowIndex& row) const {
    archive(row);
    archive.require(row < state.part->plan.rows.size());
}

// A reader that needs no paths has only the empty one.
void StoredState::pack_path(PathIndex& path) const {
    archive(path);
    if (path >= state.paths.size()) path = 0;
}

void StoredState::pack_record(SiteRecord& record, std::vector<std::uint8_t>& bytes) const {
    std::string own(record ? text_of(record.bytes) : "");
    archive(record.site, record.action, own);
    if (!archive.is_reading()) return;
    const std::vector<model::Site>& sites = state.part->plan.sites;
    archive.require(record.site < sites.size() &&
                    record.action < sites[record.site].actions.size());
    bytes.assign(own.begin(), own.end());
    record.layout = nullptr;
    record.bytes = bytes;
    if (bytes.empty() || !archive.require(bytes.size() >= recording::common_header_bytes)) return;
    record.layout = layouts.of(record.bytes);
    archive.require(record.layout != nullptr &&
                    record.layout->kind == recording::EventLayout::Kind::probe &&
                    bytes.size() >= record.layout->fixed_bytes);
}

void StoredState::pack_stack(const model::Backtrace*& stack) const {
    std::optional<model::Backtrace> own = stack != nullptr ? std::optional(*stack) : std::nullopt;
    archive(own);
    if (archive.is_reading()) stack = own ? &stacks.emplace_back(*std::move(own)) : nullptr;
}

// A claim that no sink has taken over would be subtracted from a total that lacks it.
void StoredState::pack_claims(std::vector<Claim>& claims) const {
    archive(claims);
    if (!archive.is_reading()) return;
    for (Claim claim : std::exchange(claims, {})) {
        for (const CallSink* sink : sinks) {
            const std::optional<std::uint32_t> group = sink->resumed_group(claim.group);
            if (group) claims.push_back({*group, claim.time, claim.off_cpu});
        }
    }
}

}  // namespace upc::pairing
