#include "uprobe-count/code/code.hpp"

#include "decode_body.hpp"

namespace upc::code {

Result<std::shared_ptr<const Body>> Code::body_at(LinkAddress entry) const {
    // About 18 MB. With less, the tail targets and callees that many functions share are decoded
    // again and again.
    constexpr std::size_t max_kept_nodes = 100'000;
    if (const auto found = bodies_.find(entry.value); found != bodies_.end()) return found->second;
    if (kept_nodes_ > max_kept_nodes) {
        bodies_.clear();
        kept_nodes_ = 0;
    }
    Result<Body> body = decode_body(*this, entry);
    kept_nodes_ += body ? body->nodes.size() + body->unreached.size() : 1;
    if (!body) return bodies_.emplace(entry.value, body.take_error()).first->second;
    return bodies_.emplace(entry.value, std::make_shared<const Body>(*std::move(body)))
        .first->second;
}

bool Code::has_frame_at(LinkAddress address) const {
    const std::optional<machine::FrameRule> rule = rule_at(address);
    return rule && *rule != machine_.entry_frame();
}

bool Code::lends_frame(const Instruction& call) const {
    return call.flow == Instruction::Flow::call && machine_.entry_frame().offset == 0 &&
           rule_at(call.address) == machine_.entry_frame();
}

AddressRange Code::entry_padding(LinkAddress function) const {
    AddressRange padding{function, function};
    while (const std::optional<Instruction> next = instruction_at(padding.end)) {
        if (next->role != Instruction::Role::filler) break;
        // The mark for indirect branches stays in front of the nops.
        if (next->marks_landing && padding.size() == 0) padding.begin = next->end();
        padding.end = next->end();
    }
    // Compilers use a lone nop to mark a place.
    const bool has_room = padding.size() >= machine_.code_sizes().least_patch_bytes;
    return has_room ? padding : AddressRange{function, function};
}

}  // namespace upc::code
