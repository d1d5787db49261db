// What walking and naming stacks has needed from a file. A recording keeps it, to stand alone.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/backtrace.hpp"

namespace upc::model {

// How to compute one of the caller's registers: base + offset, or the word stored there.
struct UnwindValue {
    enum class Base : std::uint8_t {
        unknown,
        frame_address,
        stack_pointer,
        frame_pointer,
        base_pointer,
        link_register
    };

    Base base = Base::unknown;
    std::int64_t offset = 0;
    bool is_stored = false;
};

// Compilers find frames by the stack pointer or the frame pointer, and the loader's hand-written
// code by a third register, the base pointer.
struct UnwindRule {
    UnwindValue frame_address;
    UnwindValue return_address;
    UnwindValue frame_pointer{UnwindValue::Base::frame_pointer};
    UnwindValue base_pointer{UnwindValue::Base::base_pointer};
    bool is_signal_frame = false;  // its "caller" was interrupted, and made no call
    bool is_outermost = false;
    bool is_lower_bound = false;  // the frame address may be higher than it says
};

struct CodeNote {
    LinkAddress address;
    std::vector<StackFrame> frames;  // the innermost inlined copy first; without binary and address
    std::optional<UnwindRule> rule;
    bool ends_call = false;  // it is the last byte of a call instruction
};

struct CodeSegment {
    LinkAddress address;
    FileOffset offset;
    std::uint64_t size_bytes = 0;
};

struct CodeFile {
    std::string name;  // by which it was sought; may be relative
    std::string path;
    std::string id;                // the build id or, without one, size and time of modification
    std::uint64_t changed_ns = 0;  // the file's ctime
    std::vector<CodeSegment> segments;
    LinkAddress dynamic_section;
    std::vector<std::uint64_t> dynamic_words;  // its first few
    std::vector<CodeNote> notes;
};

}  // namespace upc::model
