#pragma once

#include <memory>
#include <optional>

#include "patches.hpp"
#include "uprobe-count/code/code.hpp"

namespace upc::plan {

using code::Body;
using code::Code;
using code::Destination;
using code::Node;
using code::NodeIndex;
using code::TailJump;
using machine::Instruction;
using model::Register;

// The decoded functions that may be probed: those whose code runs as the file has it.
class Bodies {
public:
    explicit Bodies(const resolve::Binary& binary)
        : code_(binary.code()), patches_(std::in_place, binary, binary.file().identity()) {}
    // For code that is in no file.
    explicit Bodies(const Code& code) : code_(code) {}

    [[nodiscard]] const Code& code() const { return code_; }
    // Only for a file.
    [[nodiscard]] const Patches& patches() const { return *patches_; }

    // For probes that go in later, into this file or a copy of it: processes may have come since.
    void look_again(const resolve::Binary& binary, const model::FileIdentity& probed) {
        patches_.emplace(binary, probed);
    }

    // Fails with the reason.
    [[nodiscard]] Result<std::shared_ptr<const Body>> at(LinkAddress entry) const {
        TRY_ASSIGN(std::shared_ptr<const Body> body, code_.body_at(entry));
        if (!patches_) return body;
        // A patch of the padding leaves the instructions that we probe as they are.
        for (const AddressRange piece : body->pieces) TRY(patches_->check(piece));
        return body;
    }

private:
    const Code& code_;
    std::optional<Patches> patches_;
};

}  // namespace upc::plan
