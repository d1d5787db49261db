#include "uprobe-count/machine/kernel_text.hpp"

#include <fmt/format.h>

#include <span>

namespace upc::machine {

std::string kernel_fetch(const Machine& machine, const model::Fetch& fetch, LinkAddress probe) {
    using Base = model::Fetch::Base;
    if (fetch.base == Base::verbatim) return fetch.text;
    const Registers& registers = machine.registers();
    std::span<const std::int32_t> offsets = fetch.offsets;
    std::string text;
    if (fetch.base == Base::reg) {
        text = fmt::format("%{}", registers.name_of(fetch.reg));
    } else if (offsets.empty()) {
        text = fmt::format("\\{}", static_cast<std::int64_t>(fetch.number));
    } else {
        const std::uint64_t address = fetch.number + offsets.front();
        offsets = offsets.subspan(1);
        // Not the kernel's own @+N, which adds N twice before Linux commit 9a667b7750dd.
        text = fetch.base == Base::global
                   ? fmt::format("{:+}(%{})", static_cast<std::int64_t>(address - probe.value),
                                 registers.name_of(registers.program_counter))
                   : fmt::format("@{:#x}", address);
    }
    for (const std::int32_t offset : offsets) text = fmt::format("{:+}({})", offset, text);
    return text;
}

std::string kernel_argument(const Machine& machine, const model::Fetch& fetch, LinkAddress probe) {
    return kernel_fetch(machine, fetch, probe) + ':' + model::kernel_type(fetch);
}

}  // namespace upc::machine
