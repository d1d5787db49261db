#include "uprobe-count/backends/backends.hpp"

#include <algorithm>
#include <array>

#include "uprobe-count/arm64/arm64.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::backends {
namespace {

using machine::Machine;

template <class Value, class Property>
const Machine* find(Value value, Property property) {
    const std::span<const Machine* const> machines = all();
    const auto found = std::ranges::find(machines, value, property);
    return found != machines.end() ? *found : nullptr;
}

}  // namespace

std::span<const Machine* const> all() {
    static const std::array machines = {&x86_64::backend(), &arm64::backend()};
    return machines;
}

const Machine* for_elf(std::uint16_t e_machine) {
    return find(e_machine, &Machine::elf_number);
}

const Machine* named(std::string_view name) {
    return find(name, &Machine::name);
}

const Machine& host() {
    // Any other computer can still read files and recordings.
    const Machine* found = find(true, &Machine::is_host);
    return found != nullptr ? *found : *all().front();
}

const machine::Machine& machine_of(const model::Plan& plan) {
    return plan.machine.empty() ? host() : *named(plan.machine);
}

}  // namespace upc::backends
