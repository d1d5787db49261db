#include "program.hpp"

#include <algorithm>

namespace upc::values {

Program::Program(resolve::Binary& binary, Options options,
                 std::unique_ptr<types::BtfReader> given_btf)
    : binary_(binary), options_(std::move(options)), btf_(std::move(given_btf)) {}

model::AddressRange Program::image_range() const {
    std::optional<model::AddressRange> image;
    for (const elf::Section& section : binary_.file().sections()) {
        if (section.range.begin.value == 0) continue;
        if (!image) image = section.range;
        image = {std::min(image->begin, section.range.begin),
                 std::max(image->end, section.range.end)};
    }
    return image.value_or(model::AddressRange{});
}

dwarf::TypeReader& Program::dwarf_types() {
    if (!dwarf_types_)
        dwarf_types_ = std::make_unique<dwarf::TypeReader>(*binary_.debug(), machine());
    return *dwarf_types_;
}

const model::Type& Program::type_of(dwarf::DieRef entity) {
    return dwarf_types().type_of(entity);
}

const model::Type* Program::go_type(std::string_view name) {
    if (!go_types_) go_types_ = dwarf::go_types(*binary_.debug());
    const auto found = go_types_->find(name);
    return found != go_types_->end() ? &dwarf_types().type_at(found->second) : nullptr;
}

dwarf::FortranModules& Program::fortran_modules() {
    if (!fortran_modules_) fortran_modules_.emplace(*binary_.debug());
    return *fortran_modules_;
}

std::string Program::recorded_types() {
    if (!has_symbols_) {
        const std::vector<types::NamedRange> symbols = pointer_targets_.symbols(binary_);
        writer_.add_symbols(symbols);
        has_symbols_ = !symbols.empty();
    }
    return writer_.bytes();
}

types::BtfReader* Program::btf() {
    if (btf_ || std::exchange(sought_btf_, true)) return btf_.get();
    const elf::Section* section = binary_.file().section(".BTF");
    if (section == nullptr) return nullptr;
    auto reader = types::BtfReader::from_bytes(text_of(section->bytes), machine());
    // A section that lies outside the file has no bytes.
    if (reader && !section->bytes.empty()) {
        btf_ = *std::move(reader);
    } else {
        binary_.warn(error("the .BTF section of {} is damaged or of an unknown kind, so its types "
                           "are not used",
                           binary_.path())
                         .hint("build the file again, or give its types with --btf FILE"));
    }
    return btf_.get();
}

const std::vector<dwarf::Variable>& Program::globals_of(dwarf::DieRef unit) {
    const auto [entry, is_new] = globals_.try_emplace(unit);
    if (is_new) entry->second = dwarf::globals_beside(unit);
    return entry->second;
}

const code::References& Program::references_to(model::LinkAddress function) {
    if (!references_.contains(function))
        references_.merge(binary_.code().references().all_to({&function, 1}));
    return references_[function];
}

std::vector<machine::Reference> Program::branches_to(model::LinkAddress function) {
    const code::FileCode& code = binary_.code();
    if (!branches_) {
        std::vector<model::LinkAddress> entries;
        for (const elf::Symbol& symbol : binary_.symbols()) {
            if (symbol.is_local && symbol.kind == elf::Symbol::Kind::function)
                entries.push_back(symbol.address);
        }
        branches_ = code.references().branches_to(entries);
    }
    const auto found = branches_->find(function);
    if (found == branches_->end()) return {};
    std::vector<machine::Reference> branches = code.short_jumps_to(function);
    std::ranges::copy(found->second.jumps, std::back_inserter(branches));
    std::ranges::copy(found->second.calls, std::back_inserter(branches));
    return branches;
}

}  // namespace upc::values
