// What the writer and the reader of Action::context agree on. model::Capture gives its order.
#pragma once

#include <algorithm>
#include <cstdint>

#include "uprobe-count/model/capture.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::stacks {

constexpr std::uint64_t page_bytes = 4096;
constexpr std::uint32_t piece_bytes = 512;    // the most that one fetch reads
constexpr std::uint32_t link_bytes = 16;      // a saved %bp and a return address
constexpr std::uint32_t link_map_bytes = 24;  // l_addr, l_name and l_ld
constexpr std::uint32_t dynamic_word_count = 24;

struct ContextLayout {
    explicit ContextLayout(const model::Capture& capture)
        : program(2 * capture.landmarks.size()),
          registers(program + (capture.sees_program ? 2 : 0)),
          chain(registers + 3),
          copy(chain + capture.chain_links) {}

    std::size_t program;
    std::size_t registers;
    std::size_t chain;
    std::size_t copy;
};

// Where the copy of the stack begins, from the frame's register or else from %sp. Of the probed
// function's own frame, however large, only the saved registers at its top are needed.
inline std::int32_t copy_offset(const model::Site& site, const model::Action& action) {
    constexpr std::int32_t saved_bytes = 64;
    if (!action.frame) return 0;
    const std::int32_t offset = std::max(action.frame->offset, 0) - saved_bytes;
    return site.fields[action.frame->field].fetch == "%sp" ? std::max(offset, 0) : offset;
}

inline bool begins_call(const model::Action& action) {
    return action.kind == model::Action::Kind::enter || action.kind == model::Action::Kind::hit;
}

// For each site, whether an r: at the same instruction replaces the return address that it reads.
std::vector<bool> sites_under_return_probes(const model::Plan& plan);

}  // namespace upc::stacks
