// What the kernel does to a probed instruction, and why some must not be probed.
#include <sys/auxv.h>

#include <array>

#include "backend.hpp"

namespace upc::arm64 {

Bytes Arm64Backend::breakpoint() const {
    static constexpr std::array<std::uint8_t, 4> brk_5 = {0xa0, 0x00, 0x20, 0xd4};
    return brk_5;
}

std::string_view Arm64Backend::obstacle(Probing probing) const {
    switch (probing) {
    case Probing::refused: return "is of a kind that the kernel cannot probe";
    case Probing::misread: return "is too new for some kernels to run it rightly under a probe";
    case Probing::loads_literal:
        return "loads a literal, which a probe makes the kernel do from the wrong place";
    case Probing::patchable_nop: return "is a nop, which may belong to a USDT probe";
    case Probing::rewritten: return "may be rewritten while the program runs";
    case Probing::in_exclusive_sequence:
        return "lies between a load-exclusive and its store, which a probe would make fail for "
               "ever";
    case Probing::keeps_branch_type:
        return "returns before anything but branches has run, where a probe would kill a caller "
               "that is guarded by BTI";
    case Probing::data: return "is data that lies among the code";
    case Probing::may_be_data: return "may be data that lies among the code";
    default: return "";
    }
}

// No kernel has both uprobes and a guarded control stack that they would upset.
Probing Arm64Backend::probing_on_this_system(const Instruction& instruction) const {
    return instruction.probing;
}

std::string_view Arm64Backend::why_return_probes_are_unsafe() const {
    return "";
}

// A plan for another computer must hold on any.
bool Arm64Backend::checks_landing_after_emulation() const {
    constexpr unsigned long has_bti = 1UL << 17U;  // HWCAP2_BTI
    static const bool checks = !is_host() || (::getauxval(AT_HWCAP2) & has_bti) != 0;
    return checks;
}

}  // namespace upc::arm64
