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

const model::Type& Program::type_of(dwarf::DieRef entity) {
    if (!dwarf_types_) dwarf_types_ = std::make_unique<dwarf::TypeReader>(*binary_.debug());
    return dwarf_types_->type_of(entity);
}

types::BtfReader* Program::btf() {
    if (!btf_ && !std::exchange(sought_btf_, true)) {
        if (const elf::Section* section = binary_.file().section(".BTF")) {
            auto reader = types::BtfReader::from_bytes(text_of(section->bytes));
            if (reader) btf_ = *std::move(reader);
        }
    }
    return btf_.get();
}

const std::vector<dwarf::Variable>& Program::globals_of(dwarf::DieRef unit) {
    const auto [entry, is_new] = globals_.try_emplace(unit);
    if (is_new) entry->second = dwarf::globals_beside(unit);
    return entry->second;
}

const std::vector<machine::DirectBranch>& Program::branches_to_local_functions() {
    if (branches_) return *branches_;
    const elf::Section* text = binary_.file().section(".text");
    if (text == nullptr) return branches_.emplace();
    std::vector<std::uint32_t> entries;
    for (const elf::Symbol& symbol : binary_.symbols()) {
        if (symbol.is_local && text->range.contains(symbol.address))
            entries.push_back(symbol.address - text->range.begin);
    }
    branches_ = machine::branches_to(text->bytes, entries);
    std::ranges::sort(*branches_, {}, &machine::DirectBranch::target);
    return *branches_;
}

}  // namespace upc::values
