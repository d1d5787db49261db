#include "code.hpp"

#include <algorithm>
#include <unordered_map>

#include "patches.hpp"
#include "uprobe-count/plan/kernel_evidence.hpp"

namespace upc::plan {
namespace {

// Only hand-written code jumps into the middle of another function, and then into a neighbour from
// the same source file. So jumps are sought this far around, not in the whole file.
constexpr std::uint64_t neighbourhood_bytes = 32 << 10;
constexpr std::uint64_t short_jump_reach = 130;
// Symbols that lie inside another one (labels, aliases) hide it from a look at the nearest alone.
constexpr std::ptrdiff_t max_inner_symbols = 16;

bool is_code_symbol(const elf::Symbol& symbol) {
    return symbol.kind == elf::Symbol::Kind::function || symbol.kind == elf::Symbol::Kind::ifunc;
}

class BinaryCode final : public Code {
public:
    explicit BinaryCode(const resolve::Binary& binary)
        : binary_(binary),
          file_(binary.file()),
          frames_(binary.frames()),
          symbols_(binary.symbols()),
          patches_(file_),
          has_usdt_(file_.section(".stapsdt.base") != nullptr) {
        for (const elf::Section& section : file_.sections()) {
            if (section.name.starts_with(".plt") || section.name == ".iplt") {
                stubs_.push_back(section.range);
            }
        }
    }

    Bytes bytes_from(LinkAddress address) const override { return file_.bytes_from(address); }

    std::optional<AddressRange> extent_at(LinkAddress address) const override {
        if (!file_.is_code(address)) return std::nullopt;
        const auto after = std::ranges::upper_bound(symbols_, address, {}, &elf::Symbol::address);
        const auto first = after - std::min(after - symbols_.begin(), max_inner_symbols);
        std::optional<AddressRange> widest;
        for (const elf::Symbol& symbol : std::span(first, after)) {
            const AddressRange range{symbol.address, symbol.address + symbol.size_bytes};
            if (!is_code_symbol(symbol) || !range.contains(address)) continue;
            if (!widest || range.size() > widest->size()) widest = range;
        }
        if (widest) return widest;
        if (const auto described = frames_.extent_at(address)) return described;
        if (first == after || !is_code_symbol(after[-1]) || after[-1].size_bytes != 0) {
            return std::nullopt;
        }
        const LinkAddress end = address + bytes_from(address).size();
        return {{after[-1].address, after == symbols_.end() ? end : std::min(end, after->address)}};
    }

    Start start_at(LinkAddress address) const override {
        if (const elf::Symbol* symbol = symbol_at(address)) {
            return binary_.is_cold_piece(*symbol) ? Start::none : Start::function;
        }
        if (is_stub(address)) return Start::function;
        const std::optional<AddressRange> extent = extent_at(address);
        return extent && extent->begin == address ? Start::unnamed : Start::none;
    }

    bool is_cold_piece(LinkAddress address) const override {
        const std::optional<AddressRange> extent = extent_at(address);
        if (!extent) return false;
        if (const elf::Symbol* symbol = symbol_at(extent->begin)) {
            return binary_.is_cold_piece(*symbol);
        }
        // No function starts with a frame already built.
        const std::optional<dwarf::FrameRule> rule = rule_at(extent->begin);
        return rule && *rule != dwarf::FrameRule{Register::sp, 8};
    }

    std::optional<dwarf::FrameRule> rule_at(LinkAddress address) const override {
        return frames_.rule_at(address);
    }

    std::optional<std::vector<LinkAddress>> landing_pads(LinkAddress address) const override {
        return frames_.landing_pads(address);
    }

    std::optional<LinkAddress> pointer_at(LinkAddress slot) const override {
        return file_.pointer_at(slot);
    }

    Destination destination_of(const Instruction& transfer) const override {
        if (!transfer.target) return through_slot(transfer);
        if (!is_stub(*transfer.target)) return local(*transfer.target);
        auto jump = machine::decode(bytes_from(*transfer.target), *transfer.target);
        if (jump && jump->role == Instruction::Role::filler) {
            jump = machine::decode(bytes_from(jump->end()), jump->end());
        }
        return jump && jump->flow == Instruction::Flow::jump ? through_slot(*jump) : Destination();
    }

    std::vector<Arrival> arrivals(AddressRange range) const override {
        std::vector<Arrival> found;
        for (auto symbol =
                 std::ranges::upper_bound(symbols_, range.begin, {}, &elf::Symbol::address);
             symbol != symbols_.end() && symbol->address < range.end; ++symbol) {
            if (is_code_symbol(*symbol)) found.push_back({symbol->address});
        }
        const std::uint64_t first = range.begin.value / neighbourhood_bytes;
        const std::uint64_t last = range.end.value / neighbourhood_bytes + 1;
        for (std::uint64_t block = first == 0 ? 0 : first - 1; block <= last; ++block) {
            const std::vector<Arrival>& jumps = long_jumps_from(block);
            for (auto jump = std::ranges::upper_bound(jumps, range.begin, {}, &Arrival::to);
                 jump != jumps.end() && jump->to < range.end; ++jump) {
                if (!range.contains(*jump->from)) found.push_back(*jump);
            }
        }
        const std::uint64_t before = std::min(range.begin.value, short_jump_reach);
        add_short_jumps({{range.begin.value - before}, range.begin}, range, found);
        add_short_jumps({range.end, range.end + short_jump_reach}, range, found);
        return found;
    }

    machine::Probing probing_of(const Instruction& instruction) const override {
        if (patches_.are_expected_in({instruction.address, instruction.end()})) {
            return machine::Probing::rewritten;
        }
        if (instruction.flow == Instruction::Flow::call && shadow_stacks_are_in_use()) {
            return machine::Probing::breaks_shadow_stack;
        }
        // It may be a USDT probe, whose semaphore would clash with a plain probe.
        const bool is_short_nop =
            instruction.role == Instruction::Role::filler && instruction.length == 1;
        return is_short_nop && has_usdt_ ? machine::Probing::patchable_nop : instruction.probing;
    }

    bool is_writable(LinkAddress address) const override { return file_.is_writable(address); }

    std::optional<Patch> patch_in(AddressRange range) const override {
        return patches_.seen_in(range);
    }

    bool is_in_piece_of(LinkAddress function, LinkAddress address) const override {
        const std::optional<AddressRange> extent = extent_at(address);
        const elf::Symbol* piece = extent ? symbol_at(extent->begin) : nullptr;
        return piece != nullptr &&
               std::ranges::count(binary_.owners_of(*piece), function, &elf::Symbol::address) != 0;
    }

private:
    bool is_stub(LinkAddress address) const {
        return std::ranges::any_of(stubs_,
                                   [&](AddressRange range) { return range.contains(address); });
    }

    const elf::Symbol* symbol_at(LinkAddress address) const {
        const auto here = std::ranges::equal_range(symbols_, address, {}, &elf::Symbol::address);
        const auto symbol = std::ranges::find_if(here, is_code_symbol);
        return symbol == here.end() ? nullptr : &*symbol;
    }

    Destination local(LinkAddress address) const {
        const elf::Symbol* symbol = symbol_at(address);
        if (symbol == nullptr) return {address};
        return {symbol->kind == elf::Symbol::Kind::ifunc ? std::nullopt : std::optional(address),
                symbol->name};
    }

    // A slot outside the GOT is a variable, which the program may point anywhere.
    Destination through_slot(const Instruction& transfer) const {
        const auto slot = transfer.memory ? transfer.memory->fixed_address() : std::nullopt;
        const auto holds_slot = [&](std::string_view name) {
            const elf::Section* section = file_.section(name);
            return section != nullptr && section->range.contains(*slot);
        };
        if (!slot || !(holds_slot(".got") || holds_slot(".got.plt"))) return {};
        const elf::Relocation* relocation = file_.relocation_at(*slot);
        if (relocation == nullptr || relocation->kind == elf::Relocation::Kind::ifunc) return {};
        Destination destination = relocation->target ? local(*relocation->target) : Destination();
        if (relocation->kind == elf::Relocation::Kind::symbol) {
            destination.name = relocation->symbol;
            destination.through_loader = true;
        }
        return destination;
    }

    // Looks at every byte instead of decoding: four bytes of displacement rarely land by chance.
    const std::vector<Arrival>& long_jumps_from(std::uint64_t block) const {
        const auto [cached, is_new] = long_jumps_.try_emplace(block);
        std::vector<Arrival>& jumps = cached->second;
        if (!is_new) return jumps;
        const LinkAddress block_begin{block * neighbourhood_bytes};
        for (const elf::Section& section : file_.sections()) {
            const LinkAddress begin = std::max(block_begin, section.range.begin);
            if (!section.is_code || begin >= section.range.end) continue;
            const Bytes code =
                section.bytes.subspan(std::min(begin - section.range.begin, section.bytes.size()));
            for (std::size_t i = 0;
                 i + 5 <= code.size() && begin + i < block_begin + neighbourhood_bytes; ++i) {
                const bool conditional = (code[i] & 0xf0U) == 0x80 && i > 0 && code[i - 1] == 0x0f;
                if (code[i] != 0xe8 && code[i] != 0xe9 && !conditional) continue;
                const LinkAddress to = begin + (i + 5 + load<std::int32_t>(&code[i + 1]));
                if (section.range.contains(to)) jumps.push_back({to, begin + i});
            }
        }
        std::ranges::sort(jumps, {}, &Arrival::to);
        return jumps;
    }

    // One byte of displacement often lands by chance, so a likely jump is confirmed by decoding.
    void add_short_jumps(AddressRange from, AddressRange into, std::vector<Arrival>& found) const {
        Bytes code;
        for (LinkAddress at = from.begin; at < from.end; at = at + 1) {
            code = code.size() > 1 ? code.subspan(1) : bytes_from(at);
            if (code.size() < 2 || (code[0] != 0xeb && (code[0] & 0xf0U) != 0x70)) continue;
            const LinkAddress to = at + (2 + load<std::int8_t>(&code[1]));
            if (to != into.begin && into.contains(to) && starts_instruction(at)) {
                found.push_back({to, at});
            }
        }
    }

    bool starts_instruction(LinkAddress address) const {
        const std::optional<AddressRange> extent = extent_at(address);
        if (!extent) return false;
        LinkAddress at = extent->begin;
        while (at < address) {
            const std::optional<std::uint8_t> length = machine::length_of(bytes_from(at));
            if (!length) return true;
            at = at + *length;
        }
        return at == address;
    }

    const resolve::Binary& binary_;
    const elf::File& file_;
    const dwarf::Frames& frames_;
    std::span<const elf::Symbol> symbols_;
    Patches patches_;
    bool has_usdt_;
    std::vector<AddressRange> stubs_;
    mutable std::unordered_map<std::uint64_t, std::vector<Arrival>> long_jumps_;
};

}  // namespace

AddressRange entry_padding(const Code& code, LinkAddress function) {
    // A lone one-byte nop leaves no room for a jump. Compilers use it to mark a place.
    constexpr std::uint64_t least_bytes = 2;
    AddressRange padding{function, function};
    while (const auto next = machine::decode(code.bytes_from(padding.end), padding.end)) {
        if (next->role != Instruction::Role::filler) break;
        // endbr64 stays in front of the nops.
        if (next->probing == machine::Probing::stepped && padding.size() == 0) {
            padding.begin = next->end();
        }
        padding.end = next->end();
    }
    return padding.size() >= least_bytes ? padding : AddressRange{function, function};
}

Result<> check_is_the_files(const Code& code, AddressRange range) {
    if (code.is_writable(range.begin)) {
        return error("its code is in a writable segment, where the kernel puts no breakpoints")
            .hint("probe a caller, or link the code into a read-only segment");
    }
    const std::optional<Patch> patch = code.patch_in(range);
    if (!patch) return {};
    if (patch->is_only_writable) {
        return error(
                   "process {} has made its code writable, so the kernel would put no "
                   "breakpoint there",
                   patch->pid)
            .hint("probe a function elsewhere in the file, or a copy of the file");
    }
    return error("process {} has patched its code at {:#x}, and a probe could corrupt that",
                 patch->pid, patch->address.value)
        .hint("probe a caller, or the code that the patch leads to");
}

std::unique_ptr<Code> code_of(const resolve::Binary& binary) {
    return std::make_unique<BinaryCode>(binary);
}

}  // namespace upc::plan
