#include "uprobe-count/code/file_code.hpp"

#include <algorithm>

#include "uprobe-count/dwarf/derived_symbols.hpp"

namespace upc::code {
namespace {

// Symbols that lie inside another one (labels, aliases) hide it from a look at the nearest alone.
constexpr std::ptrdiff_t max_inner_symbols = 16;

AddressRange bytes_before(LinkAddress end, std::uint64_t count) {
    return {{end.value - std::min(end.value, count)}, end};
}

// An entry holds a sled's address, its function's, and three bytes of which the last is a version.
void add_xray_sleds(const elf::File& file, std::vector<AddressRange>& ranges) {
    constexpr std::size_t entry_bytes = 32;
    constexpr std::size_t version_offset = 18;
    constexpr std::uint8_t first_relative_version = 2;
    const std::uint64_t sled_bytes = file.machine().code_sizes().xray_sled_bytes;
    for (const elf::Section& map : file.sections()) {
        if (map.name != "xray_instr_map") continue;
        for (std::size_t at = 0; at + entry_bytes <= map.bytes.size(); at += entry_bytes) {
            const LinkAddress entry = map.range.begin + at;
            const LinkAddress sled = map.bytes[at + version_offset] >= first_relative_version
                                         ? entry + load<std::uint64_t>(&map.bytes[at])
                                         : file.pointer_at(entry).value_or(LinkAddress());
            ranges.push_back({sled, sled + sled_bytes});
        }
    }
}

void add_text_relocations(const elf::File& file, std::vector<AddressRange>& ranges) {
    const std::span<const elf::Relocation> all = file.relocations();
    for (const elf::Section& section : file.sections()) {
        if (!section.is_code) continue;
        for (auto one =
                 std::ranges::lower_bound(all, section.range.begin, {}, &elf::Relocation::slot);
             one != all.end() && one->slot < section.range.end; ++one) {
            ranges.push_back({one->slot, one->slot + sizeof(std::uint64_t)});
        }
    }
}

// The ranges are in order of both their ends.
bool overlaps_any(std::span<const AddressRange> ranges, AddressRange range) {
    const auto first = std::ranges::upper_bound(ranges, range.begin, {}, &AddressRange::end);
    return first != ranges.end() && first->begin < range.end;
}

}  // namespace

FileCode::FileCode(const elf::File& file, const dwarf::Frames& frames,
                   std::span<const elf::Symbol> symbols)
    : Code(file.machine()),
      file_(file),
      frames_(frames),
      symbols_(symbols),
      references_(file.machine(), file.sections(), file.has_fixed_addresses()),
      is_go_(file.is_go()),
      has_usdt_(file.section(".stapsdt.base") != nullptr) {
    for (const elf::Section& section : file.sections()) {
        if (section.name.starts_with(".plt") || section.name == ".iplt")
            stubs_.push_back(section.range);
    }
}

AddressRange FileCode::extent_of(const elf::Symbol& symbol) const {
    const LinkAddress begin = symbol.address;
    if (symbol.size_bytes > 0) return {begin, begin + symbol.size_bytes};
    LinkAddress end = begin + bytes_from(begin).size();
    for (const elf::Section& section : file_.sections()) {
        if (section.is_code && section.range.contains(begin))
            end = std::min(end, section.range.end);
    }
    if (const auto described = frames_.extent_at(begin)) end = std::min(end, described->end);
    auto next = std::ranges::upper_bound(symbols_, begin, {}, &elf::Symbol::address);
    // The value of a thread-local symbol is an offset, which may equal an address in the code.
    while (next != symbols_.end() && next->kind == elf::Symbol::Kind::thread_local_object) ++next;
    return {begin, next == symbols_.end() ? end : std::min(end, next->address)};
}

std::optional<AddressRange> FileCode::extent_at(LinkAddress address) const {
    if (!file_.is_code(address)) return std::nullopt;
    const auto after = std::ranges::upper_bound(symbols_, address, {}, &elf::Symbol::address);
    const auto first = after - std::min(after - symbols_.begin(), max_inner_symbols);
    std::optional<AddressRange> widest;
    for (const elf::Symbol& symbol : std::span(first, after)) {
        if (!symbol.is_code() || symbol.size_bytes == 0) continue;
        const AddressRange range = extent_of(symbol);
        if (range.contains(address) && (!widest || range.size() > widest->size())) widest = range;
    }
    if (widest) return widest;
    if (const auto described = frames_.extent_at(address)) return described;
    if (first == after || !after[-1].is_code()) return std::nullopt;
    const AddressRange nearest = extent_of(after[-1]);
    return nearest.contains(address) ? std::optional(nearest) : std::nullopt;
}

const elf::Symbol* FileCode::symbol_at(LinkAddress address) const {
    const auto here = std::ranges::equal_range(symbols_, address, {}, &elf::Symbol::address);
    const auto symbol = std::ranges::find_if(here, &elf::Symbol::is_code);
    return symbol == here.end() ? nullptr : &*symbol;
}

Code::Start FileCode::start_at(LinkAddress address) const {
    if (const elf::Symbol* symbol = symbol_at(address)) {
        return is_cold_piece(*symbol) ? Start::none : Start::function;
    }
    if (is_in_plt(address) || past_veneers(address) != address) return Start::function;
    const std::optional<AddressRange> extent = extent_at(address);
    return extent && extent->begin == address ? Start::unnamed : Start::none;
}

bool FileCode::is_cold_piece(const elf::Symbol& symbol) const {
    return !dwarf::read_suffix(symbol.name).cold_owner.empty() &&
           !(is_go_ && elf::is_from_go(symbol));
}

bool FileCode::is_in_cold_piece(LinkAddress address) const {
    const std::optional<AddressRange> extent = extent_at(address);
    if (!extent) return false;
    const elf::Symbol* symbol = symbol_at(extent->begin);
    // No function starts with a frame already built.
    return symbol != nullptr ? is_cold_piece(*symbol) : has_frame_at(extent->begin);
}

std::vector<const elf::Symbol*> FileCode::owners_of(const elf::Symbol& piece) const {
    if (!is_cold_piece(piece)) return {};
    if (by_name_.empty()) {
        for (const elf::Symbol& symbol : symbols_) {
            if (symbol.is_code()) by_name_.emplace(symbol.name, &symbol);
        }
    }
    std::vector<const elf::Symbol*> owners;
    for (auto [one, end] = by_name_.equal_range(dwarf::read_suffix(piece.name).cold_owner);
         one != end; ++one)
        owners.push_back(one->second);
    std::ranges::sort(owners);
    // The linker makes a hidden function local, and lists it under no file or another's.
    const auto is_beside = [&](const elf::Symbol* owner) {
        return owner->is_local && owner->source_file == piece.source_file;
    };
    if (std::ranges::any_of(owners, is_beside)) {
        std::erase_if(owners, [&](auto* owner) { return owner->is_local && !is_beside(owner); });
    }
    return owners;
}

std::vector<LinkAddress> FileCode::functions_around(LinkAddress address) const {
    const std::optional<AddressRange> extent = extent_at(address);
    if (!extent) return {};
    if (!is_in_cold_piece(address)) return {extent->begin};
    std::vector<LinkAddress> found;
    if (const elf::Symbol* piece = symbol_at(extent->begin)) {
        for (const elf::Symbol* owner : owners_of(*piece)) found.push_back(owner->address);
    }
    return found;
}

std::vector<Instruction> FileCode::instructions_in(AddressRange range) const {
    std::vector<LinkAddress> entries = functions_around(range.begin);
    // A piece that no function is seen to reach is decoded by itself.
    if (const std::optional<AddressRange> piece = extent_at(range.begin))
        entries.push_back(piece->begin);
    for (const LinkAddress entry : entries) {
        const Result<std::shared_ptr<const Body>> body = body_at(entry);
        if (!body) continue;
        if (std::vector<Instruction> found = (*body)->instructions_in(range); !found.empty())
            return found;
    }
    return {};
}

bool FileCode::is_in_plt(LinkAddress address) const {
    return std::ranges::any_of(stubs_, [&](AddressRange range) { return range.contains(address); });
}

LinkAddress FileCode::past_veneers(LinkAddress address) const {
    constexpr int max_veneers = 4;
    for (int passed = 0; passed < max_veneers; ++passed) {
        const auto target = machine().target_of_veneer(bytes_from(address), address);
        if (!target || !file_.is_code(*target)) break;
        // A function that only jumps to another has the same code.
        const elf::Symbol* symbol = symbol_at(address);
        if (symbol != nullptr ? !machine().names_veneer(symbol->name)
                              : extent_at(address).has_value())
            break;
        address = *target;
    }
    return address;
}

Destination FileCode::destination_of(const Instruction& transfer) const {
    if (!transfer.target)
        return through_slot(transfer.memory ? transfer.memory->fixed_address() : std::nullopt);
    const LinkAddress target = past_veneers(*transfer.target);
    if (!is_in_plt(target)) return local(target);
    return through_slot(machine().slot_of_stub(bytes_from(target), target));
}

Destination FileCode::local(LinkAddress address) const {
    const elf::Symbol* symbol = symbol_at(address);
    if (symbol == nullptr) return {address};
    return {symbol->is_ifunc() ? std::nullopt : std::optional(address), symbol->name};
}

// A slot outside the GOT is a variable, which the program may point anywhere.
Destination FileCode::through_slot(std::optional<LinkAddress> slot) const {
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

std::vector<Code::WayIn> FileCode::ways_into(AddressRange range) const {
    std::vector<WayIn> found;
    for (auto symbol = std::ranges::upper_bound(symbols_, range.begin, {}, &elf::Symbol::address);
         symbol != symbols_.end() && symbol->address < range.end; ++symbol) {
        if (symbol->is_code()) found.push_back({symbol->address});
    }
    const AddressRange inside{range.begin + 1, range.end};
    const std::uint64_t reach = machine().code_sizes().short_jump_reach_bytes;
    std::vector<machine::Reference> branches = references_.near_branches_into(inside);
    add_short_jumps(bytes_before(range.begin, reach), inside, branches);
    add_short_jumps({range.end, range.end + reach}, inside, branches);
    for (const machine::Reference& branch : branches) {
        if (!range.contains(branch.from)) found.push_back({branch.to, branch.from});
    }
    return found;
}

std::vector<machine::Reference> FileCode::short_jumps_to(LinkAddress address) const {
    const std::uint64_t reach = machine().code_sizes().short_jump_reach_bytes;
    std::vector<machine::Reference> found;
    add_short_jumps({bytes_before(address, reach).begin, address + reach}, {address, address + 1},
                    found);
    return found;
}

// Other bytes often look like a short jump, so each is confirmed by decoding.
void FileCode::add_short_jumps(AddressRange from, AddressRange into,
                               std::vector<machine::Reference>& found) const {
    std::vector<machine::Reference> likely;
    for (LinkAddress at = from.begin; at < from.end;) {
        const Bytes code = bytes_from(at);  // the range may reach beyond its segment
        machine().scan_references(code, from.end - at, at, machine::ReferenceReach::short_jumps,
                                  likely);
        at = at + std::max<std::size_t>(code.size(), 1);
    }
    for (const machine::Reference& jump : likely) {
        if (into.contains(jump.to) && starts_instruction(jump.from)) found.push_back(jump);
    }
}

bool FileCode::starts_instruction(LinkAddress address) const {
    const std::optional<AddressRange> extent = extent_at(address);
    if (!extent) return false;
    LinkAddress at = extent->begin;
    while (at < address) {
        const std::optional<std::uint8_t> length = machine().length_of(bytes_from(at));
        if (!length) return true;
        at = at + *length;
    }
    return at == address;
}

bool FileCode::is_rewritten(AddressRange range) const {
    if (!rewritten_) {
        add_xray_sleds(file_, rewritten_.emplace());
        add_text_relocations(file_, *rewritten_);
        std::ranges::sort(*rewritten_);
    }
    return overlaps_any(*rewritten_, range);
}

const ExclusiveCalls& FileCode::exclusive_calls() const {
    if (!exclusive_calls_) exclusive_calls_ = find_exclusive_calls(file_, *this, references_);
    return *exclusive_calls_;
}

Instruction::Role FileCode::role_of(const Instruction& instruction) const {
    const auto& roles = exclusive_calls().roles;
    const auto call = roles.find(instruction.address);
    return call == roles.end() ? instruction.role : call->second;
}

machine::Probing FileCode::probing_of(const Instruction& instruction) const {
    using machine::Probing;
    const AddressRange bytes{instruction.address, instruction.end()};
    if (is_rewritten(bytes)) return Probing::rewritten;
    // Only machines with instructions of one length have mapping symbols.
    if (machine().code_sizes().fixed_length_bytes != 0) {
        if (!data_) data_ = file_.data_in_code();
        if (overlaps_any(*data_, bytes)) return Probing::data;
    }
    if (overlaps_any(exclusive_calls().callees, bytes)) return Probing::in_exclusive_sequence;
    // It may be a USDT probe, whose semaphore would clash with a plain probe.
    if (has_usdt_ && instruction.is_nop() && instruction.may_be_probed())
        return Probing::patchable_nop;
    return machine().probing_on_this_system(instruction);
}

// A jump counts, since it may pass on a call from elsewhere. Only Go's runtime calls Go's code.
// Even a static program has another file, the vDSO, to which a signal's handler returns.
bool FileCode::is_open_to_other_files(LinkAddress function) const {
    if (is_go_ && !frames_.extent_at(function)) return false;
    if (!only_called_) {
        std::vector<LinkAddress> functions;
        for (const elf::Symbol& symbol : symbols_) {
            if (symbol.is_code()) functions.push_back(symbol.address);
        }
        only_called_.emplace();
        for (const auto& [address, found] : references_.all_to(functions)) {
            if (!found.is_exported && !found.is_pointed_at && found.jumps.empty())
                only_called_->push_back(address);
        }
    }
    return !std::ranges::binary_search(*only_called_, function);
}

}  // namespace upc::code
