// What a hub and the tools of its ranks tell each other. Both ends are the same executable file, so
// there are no versions.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "channel.hpp"
#include "uprobe-count/base/diagnostic.hpp"

namespace upc::runs {

// In the order in which they first come, each with its fields.
enum class MessageKind : std::uint8_t {
    // From the hub, at any time.
    failure,   // diagnostics: why the rank cannot be traced
    plan,      // its lines, and the types of each binary; it holds from the next manifest on
    manifest,  // the rest of the part
    // The probes are in. The descriptors of any private copies have come too.
    offer,  // the group, the rank's marker, diagnostics: the planner's warnings
    // From the rank, whose command waits.
    join,  // its id in the kernel's records or 0 if it has written the marker, the rank
    // From the hub.
    admission,  // the command's id, the first rank that was admitted
    pages,      // the CPU, the pages
    progress,   // the time
    alert,      // the text, whether it says that calls of this rank alone are missing
    warning,    // diagnostics
    // From the rank.
    finish,
    // From the hub, after `finish` or when it cannot go on.
    end,      // the time, the lost events, whether reading failed, diagnostics: the advice
    release,  // diagnostics: why probes are left. The last ranks get it once the probes are out.
};

class MessageWriter {
public:
    explicit MessageWriter(MessageKind kind) : bytes_(1, static_cast<char>(kind)) {}

    MessageWriter& number(std::uint64_t value);
    MessageWriter& text(std::string_view value);
    MessageWriter& texts(std::span<const std::string> values);
    MessageWriter& diagnostics(std::span<const Diagnostic> values);
    Channel::SharedBytes done();

private:
    std::string bytes_;
};

// Past the end of the message, every field is zero or empty.
class MessageReader {
public:
    explicit MessageReader(std::string_view bytes);

    [[nodiscard]] MessageKind kind() const { return kind_; }
    std::uint64_t number();
    std::string_view text();
    std::vector<std::string> texts();
    std::vector<Diagnostic> diagnostics();

private:
    MessageKind kind_;
    std::string_view rest_;
};

}  // namespace upc::runs
