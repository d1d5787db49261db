#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace upc::model {

struct StackFrame {
    std::string function;  // empty without a symbol
    std::string file;      // empty without a line table
    std::uint32_t line = 0;
    std::string binary;  // empty where no known file holds the code
    // Only without a line: the link address or, without a binary, the address in the process.
    std::optional<std::uint64_t> address;
    bool is_inlined = false;  // into the next frame
    // Found by the frame pointer of code that may not keep one, so frames before it may be missing.
    bool follows_gap = false;

    auto operator<=>(const StackFrame&) const = default;
    // "parse (input.c:12)"
    [[nodiscard]] std::string text() const;
};

struct Backtrace {
    static constexpr std::uint32_t no_id = UINT32_MAX;  // one from a checkpoint has none

    // Equal ids mean equal backtraces, and equal callers.
    std::uint32_t id = 0;
    std::uint32_t caller_id = 0;
    std::shared_ptr<const StackFrame> caller;               // null if it is not known
    std::vector<std::shared_ptr<const StackFrame>> frames;  // innermost first; none for --callers
    std::string stopped;  // why there is no more; empty at the start of a thread

    [[nodiscard]] std::string caller_text() const { return caller ? caller->text() : "<unknown>"; }
};

}  // namespace upc::model
