#include "hosts.hpp"

#include <algorithm>

#include "array_view.hpp"
#include "globals.hpp"
#include "uprobe-count/code/entry_copies.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/dwarf/names.hpp"

namespace upc::values {
namespace {

using model::Gap;
using model::Location;
using model::Operation;
using model::Term;

// A lower limit would hide the variables of outer hosts. Each further one adds a load to the chain
// that a fetch must follow.
constexpr std::size_t max_hosts = 8;

// The address of the word in the record that holds the host's frame address. gcc describes where
// the function keeps the chain for a while, which is no help at its entry or in optimised code.
std::optional<Term> link_slot(const CompiledFunction& function, dwarf::Viewpoint viewpoint,
                              const EntryValues* entry_values) {
    const bool is_described =
        !viewpoint.at_entry && !function.traits.is_optimised && !viewpoint.is_before_frame;
    if (!is_described && entry_values == nullptr) return std::nullopt;
    if (!is_described) viewpoint.single.clear();
    viewpoint.is_before_frame = false;
    const std::optional<Term> link = dwarf::static_link_of(viewpoint);
    if (!link || link->base != Term::Base::load || link->addend != 0) return std::nullopt;
    const Term& slot = link->operands.front();
    if (is_described) return slot;
    const auto chain = entry_values->copy_of(viewpoint.machine->registers().static_chain);
    return chain ? std::optional(chain->plus(slot.addend)) : std::nullopt;
}

// How far from the frame address the static chain points at a call. It is the same on every path,
// so any one will do.
std::optional<std::int64_t> chain_at(const resolve::Binary& binary, const code::Body& body,
                                     code::NodeIndex index) {
    model::Register reg = binary.machine().registers().static_chain;
    std::int64_t offset = 0;
    for (std::size_t step = 0; step < body.nodes.size(); ++step) {
        const code::Node& node = body.nodes[index];
        if (!node.previous && node.jumps_in.empty()) break;
        index = node.previous ? *node.previous : std::ranges::min(node.jumps_in);
        const machine::Instruction& instruction = body.at(index);
        if (instruction.flow == machine::Instruction::Flow::call &&
            !binary.machine().registers().callee_saved.contains(reg))
            break;
        if (!instruction.written.contains(reg)) continue;
        const std::optional<machine::Assignment> copy = instruction.assignment_to(reg);
        if (!copy || !copy->source) break;
        reg = *copy->source;
        offset += copy->addend;
        const auto rule = binary.frames().rule_at(instruction.address);
        if (rule && !rule->indirect && rule->reg == reg) return offset - rule->offset;
    }
    return std::nullopt;
}

// Where a host calls one of the procedures that it contains.
struct ChainedCall {
    dwarf::DieRef function;  // whose frame it is
    dwarf::DieRef host;      // that function, or a copy that was inlined there
    model::LinkAddress entry;
    model::LinkAddress address;
    std::int64_t record_offset = 0;  // from the frame address
};

// The record has one layout, so any copy of the host will do too.
std::optional<ChainedCall> find_chained_call(const resolve::Binary& binary,
                                             const dwarf::UnitCode& unit, dwarf::DieRef host) {
    for (const dwarf::Scope& copy : unit.scopes) {
        const dwarf::Scope& function = unit.scopes[copy.function];
        if (copy.origin != host || !function.entry) continue;
        const auto body = binary.code().body_at(*function.entry);
        for (code::NodeIndex index = 0; body && index < (*body)->nodes.size(); ++index) {
            const machine::Instruction& call = (*body)->at(index);
            if (call.flow != machine::Instruction::Flow::call || !call.target ||
                !copy.contains(call.address))
                continue;
            const dwarf::Scope* callee = unit.function_at(*call.target);
            if (callee == nullptr || dwarf::host_of(callee->die) != host) continue;
            if (const auto offset = chain_at(binary, **body, index))
                return ChainedCall{function.die, copy.die, *function.entry, call.address, *offset};
        }
    }
    return std::nullopt;
}

// Whether the variable, or the pointer to it, lies in the record, or among the arguments that a
// Fortran host got in the stack.
Term is_in_record(const Host& host, const Term& address) {
    const Term frame = *host.viewpoint.frame_address;
    const Term base = address.plus(-address.addend);
    if (base != frame.plus(-frame.addend)) {
        return base.base == Term::Base::load ? is_in_record(host, base.operands.front())
                                             : Term::constant(0);
    }
    if (static_cast<std::int64_t>(address.addend - frame.addend) >= 0 && host.entry.value != 0)
        return Term::constant(1);
    const Term offset = base == host.record->plus(-host.record->addend)
                            ? Term::constant(address.addend - host.record->addend)
                            : Term::apply(Operation::subtract, {address, *host.record});
    return is_position_in(offset, Term::constant(host.record_bytes));
}

// An argument's address and a string's length never change. They arrive in registers, and DWARF
// seldom follows them into the record.
std::optional<Location> argument_in_record(const resolve::Binary& binary, const Host& host,
                                           const dwarf::Variable& variable) {
    const auto body = binary.code().body_at(host.entry);
    const Location passed =
        dwarf::locate(variable.die, {&binary.machine(), host.entry, host.viewpoint.function, true})
            .location;
    const std::optional<Term> address = model::address_of(passed);
    const std::optional<Term> source =
        address || !variable.is_artificial ? address : model::read_bits(passed, 0, 64);
    if (!body || !source || *source != Term::of(source->reg)) return std::nullopt;
    std::vector<Term> slots;
    for (const std::int64_t offset :
         code::find_entry_copies(**body, source->reg, host.call).slots) {
        const Term slot = host.viewpoint.frame_address->plus(offset);
        if (is_in_record(host, slot) == Term::constant(1)) slots.push_back(slot);
    }
    if (slots.size() != 1) return std::nullopt;
    return model::in_memory(address ? Term::load(slots.front()) : slots.front());
}

const dwarf::Scope* copy_holding(const resolve::Binary& binary, model::LinkAddress address,
                                 dwarf::DieRef origin) {
    const dwarf::UnitCode* code = binary.debug()->code_at(address);
    const dwarf::Scope* innermost = nullptr;
    for (const dwarf::Scope* scope :
         code != nullptr ? code->scopes_at(address) : std::vector<const dwarf::Scope*>()) {
        if (scope->origin == origin) innermost = scope;
    }
    return innermost;
}

}  // namespace

Object Host::object_of(Program& program, const CompiledFunction& function,
                       const dwarf::Variable& variable) const {
    Object object{.name = variable.name, .type = &program.type_of(variable.die)};
    const dwarf::Description described =
        is_inlined_into
            ? function.locate(program.binary(), viewpoint, variable.die, *object.type, false)
            : dwarf::locate(variable.die, viewpoint);
    object.location = through_got(program.binary(), described.location);
    if (is_inlined_into) return object;
    const std::string reason =
        fmt::format("in the frame of {}, which cannot be reached from here", name);
    if (record && dwarf::is_fortran(variable.die) &&
        variable.kind == dwarf::Variable::Kind::parameter && !described.holds_throughout) {
        object.location =
            argument_in_record(program.binary(), *this, variable).value_or(Location());
    }
    const std::optional<Term> address = model::address_of(object.location);
    if (object.gap()) {
        object.location = model::missing(Gap::other, reason);
    } else if (record && address && address->base != Term::Base::load_bias) {
        // This also fails if the optimiser dropped the store of the frame's address.
        require(object, is_in_record(*this, *address), reason);
    }
    if (object.gap())
        object.workaround = fmt::format("read it at the line of {} that makes the call", name);
    return object;
}

std::vector<Host> hosts_of(const resolve::Binary& binary, const CompiledFunction& function,
                           dwarf::DieRef scope, const dwarf::Viewpoint& viewpoint,
                           const EntryValues& entry_values) {
    std::vector<Host> hosts;
    std::optional<Term> slot =
        scope == function.die ? link_slot(function, viewpoint, &entry_values) : std::nullopt;
    for (dwarf::DieRef entry = dwarf::host_of(scope); entry && hosts.size() < max_hosts;
         entry = dwarf::host_of(entry)) {
        Host& host = hosts.emplace_back(Host{std::string(dwarf::declared_name(entry))});
        if (const dwarf::Scope* copy = copy_holding(binary, viewpoint.address, entry)) {
            host.variables = dwarf::variables_of(copy->die, viewpoint.address);
            host.viewpoint = viewpoint;
            host.is_inlined_into = true;
            continue;
        }
        const bool is_fortran = dwarf::is_fortran(entry);
        const dwarf::UnitCode* unit = binary.debug()->code_at(viewpoint.address);
        const std::optional<ChainedCall> call = slot && is_fortran && unit != nullptr
                                                    ? find_chained_call(binary, *unit, entry)
                                                    : std::nullopt;
        if (is_fortran && !call) slot.reset();
        std::optional<Term> frame_address;
        if (slot)
            frame_address =
                call ? slot->plus(-slot->addend - call->record_offset) : Term::load(*slot);
        host.variables = dwarf::variables_of(call ? call->host : entry, {});
        host.viewpoint =
            viewpoint_in_frame(binary.machine(), call ? call->function : entry, frame_address);
        if (call && call->host == call->function) {
            host.entry = call->entry;
            host.call = call->address;
        }
        if (slot && function.traits.is_optimised) {
            host.record = slot->plus(-slot->addend);
            host.record_bytes = slot->addend;
        }
        slot = link_slot(function, host.viewpoint, nullptr);
    }
    return hosts;
}

}  // namespace upc::values
