#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::calibration {

// Copies of one short routine, in a file that only this process has, so that probing them touches
// nobody else. Its first argument points to a page of pointers to that page, so any chain of loads
// from that succeeds.
class Routines {
public:
    enum class Position : std::uint8_t {
        stepped_entry,
        emulated_entry,
        stepped_exit,
        ret,           // which some machines emulate
        return_probe,  // `r:`, on the emulated entry
    };

    // What a probe on the emulated entry can check its fetches against: a word in the file, a
    // string as the second argument, and an argument on the stack.
    static constexpr model::LinkAddress global_address{32};
    static constexpr std::uint64_t global_value = 0x0123'4567'89ab'cdef;
    static constexpr std::string_view string_value = "a known string.";
    static constexpr std::int32_t stack_argument = 0x1357'9bdf;

    // Fails where the system forbids running code from memory files.
    static Result<Routines> create(std::size_t count);

    [[nodiscard]] const model::ProbedBinary& binary() const { return binary_; }
    // Whether this process survives a probe there, on this kernel.
    [[nodiscard]] static bool is_safe(Position position);
    // Without fields.
    [[nodiscard]] static model::Site site(std::size_t routine, Position position);
    // Where a probe on the emulated entry finds the stack pointer and the arguments.
    [[nodiscard]] static model::Fetch stack_pointer();
    [[nodiscard]] static model::Register pointer_register();
    [[nodiscard]] static model::Register string_register();
    [[nodiscard]] static model::Fetch stack_argument_fetch();
    void call(std::size_t routine) const;

private:
    Descriptor file_;
    std::shared_ptr<void> code_;
    std::vector<const void*> pointers_;
    model::ProbedBinary binary_;
};

}  // namespace upc::calibration
