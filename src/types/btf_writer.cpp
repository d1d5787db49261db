#include <bpf/btf.h>

#include "uprobe-count/types/btf.hpp"

namespace upc::types {
namespace {

using model::Type;

// A member's offset has 24 bits once its struct holds a bit-field. No value is read that far.
constexpr std::uint64_t max_member_offset_bits = 0xffffff;

const char* name_of(const Type& type) {
    return type.name.empty() ? "?" : type.name.c_str();
}

int encoding_of(const Type& type) {
    if (type.kind == Type::Kind::boolean) return BTF_INT_BOOL;
    return type.is_signed ? BTF_INT_SIGNED : 0;
}

}  // namespace

void BtfDeleter::operator()(btf* handle) const {
    btf__free(handle);
}

BtfWriter::BtfWriter() : btf_(btf__new_empty()) {}

std::uint32_t BtfWriter::add(const Type& type) {
    if (const auto known = ids_.find(&type); known != ids_.end()) return known->second;
    int id = add_new(type);
    if (id < 0) id = btf__add_fwd(btf_.get(), name_of(type), BTF_FWD_STRUCT);
    return ids_[&type] = std::max(id, 0);
}

void BtfWriter::add_symbols(std::span<const NamedRange> symbols) {
    constexpr std::size_t max_in_section = 0xffff;
    std::vector<std::pair<int, const NamedRange*>> variables;
    for (const NamedRange& symbol : symbols) {
        if (symbol.begin.value > UINT32_MAX || symbol.size_bytes > UINT32_MAX) continue;
        const int id = btf__add_var(btf_.get(), symbol.name.c_str(), BTF_VAR_STATIC, 0);
        if (id > 0) variables.emplace_back(id, &symbol);
    }
    for (std::size_t index = 0; index < variables.size(); ++index) {
        if (index % max_in_section == 0) btf__add_datasec(btf_.get(), "symbols", 0);
        const auto [id, symbol] = variables[index];
        btf__add_datasec_var_info(btf_.get(), id, symbol->begin.value, symbol->size_bytes);
    }
}

std::string BtfWriter::bytes() const {
    if (ids_.empty()) return {};
    std::uint32_t size = 0;
    const void* data = btf__raw_data(btf_.get(), &size);
    return data == nullptr ? std::string() : std::string(static_cast<const char*>(data), size);
}

int BtfWriter::add_new(const Type& type) {
    switch (type.kind) {
    case Type::Kind::none: return 0;
    case Type::Kind::integer:
    case Type::Kind::boolean:
        return btf__add_int(btf_.get(), type.is_character ? "char" : name_of(type), type.size_bytes,
                            encoding_of(type));
    case Type::Kind::floating: return btf__add_float(btf_.get(), name_of(type), type.size_bytes);
    case Type::Kind::enumeration: return add_enum(type);
    case Type::Kind::pointer: return btf__add_ptr(btf_.get(), 0);
    case Type::Kind::array: {
        const auto index = static_cast<int>(add(index_type_));
        const auto element = static_cast<int>(add(*type.element));
        return btf__add_array(btf_.get(), index, element,
                              std::min<std::uint64_t>(type.count, UINT32_MAX));
    }
    case Type::Kind::structure:
    case Type::Kind::union_type: return add_members(type);
    case Type::Kind::opaque: break;
    }
    return -1;
}

int BtfWriter::add_members(const Type& type) {
    // A struct's fields must follow it directly, so their types go first.
    for (const model::Member& member : type.members) add(*member.type);
    const auto add_record = type.kind == Type::Kind::union_type ? btf__add_union : btf__add_struct;
    const int id =
        add_record(btf_.get(), name_of(type), std::min<std::uint64_t>(type.size_bytes, UINT32_MAX));
    for (const model::Member& member : type.members) {
        if (id < 0 || member.is_artificial || member.is_virtual_base ||
            member.offset_bits > max_member_offset_bits) {
            continue;
        }
        btf__add_field(btf_.get(), member.name.c_str(), static_cast<int>(add(*member.type)),
                       member.offset_bits, member.width_bits);
    }
    return id;
}

int BtfWriter::add_enum(const Type& type) {
    const int id = btf__add_enum64(btf_.get(), name_of(type), type.size_bytes, type.is_signed);
    if (id < 0) return id;
    for (const model::Enumerator& enumerator : *type.enumerators) {
        btf__add_enum64_value(btf_.get(), enumerator.name.c_str(),
                              static_cast<std::uint64_t>(enumerator.number));
    }
    return id;
}

}  // namespace upc::types
