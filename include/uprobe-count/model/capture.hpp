// What the entries and hits in one binary record about who called them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "uprobe-count/model/address.hpp"

namespace upc::model {

// A pointer from the probed file into a library, which tells where the library was loaded. The
// start of the library's build id is read through it too, as proof that it is that library.
struct Landmark {
    std::string path;
    std::string build_id;
    LinkAddress target;  // what the pointer points at, in the library
};

// Action::context holds, in order: each landmark's pointer and proof; if `sees_program`, the start
// of the program's link_map and of its dynamic section; and with a depth the stack, frame and base
// pointers, the links of the frame-pointer chain, and as many pieces of the stack as fit the site.
struct Capture {
    static constexpr std::uint32_t max_depth = 256;
    static constexpr std::uint32_t link_bytes = 16;  // a saved frame pointer and a return address
    static constexpr std::uint32_t link_map_bytes = 24;  // l_addr, l_name and l_ld
    static constexpr std::uint32_t dynamic_bytes = 192;

    bool callers = false;
    std::uint32_t depth = 0;  // of a stack, in frames; 0 for the caller alone
    // Patterns for the functions that are not to count as callers. Their own callers do instead.
    std::vector<std::string> wrappers;
    bool hides_stack = false;  // it is recorded only to get past the wrappers
    std::uint32_t chain_links = 0;
    std::vector<Landmark> landmarks;
    bool sees_program = false;  // by way of the first landmark

    // For finding files later.
    std::string directory;  // the current one
    std::vector<std::string> debug_dirs;
    std::string debug_file;

    // Where each of those starts in Action::context.
    [[nodiscard]] std::size_t program_index() const { return 2 * landmarks.size(); }
    [[nodiscard]] std::size_t registers_index() const {
        return program_index() + (sees_program ? 2 : 0);
    }
    [[nodiscard]] std::size_t chain_index() const { return registers_index() + 3; }
    [[nodiscard]] std::size_t copy_index() const { return chain_index() + chain_links; }
};

}  // namespace upc::model
