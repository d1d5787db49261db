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
// of the program's link_map and of its dynamic section; and with a depth %sp, %bp and %bx, the
// links of the frame-pointer chain, and as many pieces of the stack as the site has room for.
struct Capture {
    bool callers = false;
    std::uint32_t depth = 0;  // of a stack, in frames; 0 for the caller alone
    std::uint32_t chain_links = 0;
    std::vector<Landmark> landmarks;
    bool sees_program = false;  // by way of the first landmark

    // For finding files later.
    std::string folder;  // the current one
    std::vector<std::string> debug_dirs;
    std::string debug_file;
};

struct Plan;
bool records_callers(const Plan& plan);

}  // namespace upc::model
