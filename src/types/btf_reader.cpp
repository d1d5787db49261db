#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include <bit>
#include <cerrno>
#include <span>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/types/btf.hpp"

namespace upc::types {
namespace {

using model::Type;

// The header's offsets are not checked for alignment by libbpf, which then reads through them.
bool has_aligned_types(std::string_view bytes) {
    btf_header header{};
    if (bytes.size() < sizeof header) return false;
    std::memcpy(&header, bytes.data(), sizeof header);
    return header.magic == BTF_MAGIC && header.hdr_len % 4 == 0 && header.type_off % 4 == 0;
}

Type convert_number(const btf_type& raw, std::string name) {
    Type type = model::integer_type(raw.size, false);
    type.name = std::move(name);
    if (type.kind == Type::Kind::opaque) return type;
    if (btf_is_float(&raw)) {
        type.kind = Type::Kind::floating;
        return type;
    }
    if ((btf_int_encoding(&raw) & BTF_INT_BOOL) != 0) type.kind = Type::Kind::boolean;
    type.is_signed = (btf_int_encoding(&raw) & BTF_INT_SIGNED) != 0;
    type.is_character = type.name == "char" && raw.size == 1;
    // pahole writes floats as integers unless it is told otherwise.
    if (type.name == "float" || type.name == "double" || type.name == "long double") {
        type.kind = Type::Kind::floating;
    }
    return type;
}

}  // namespace

BtfReader::BtfReader(btf* handle, const machine::Machine& machine)
    : machine_(machine), btf_(handle), by_id_(btf__type_cnt(handle)) {
    for (std::uint32_t id = 1; id < type_count(); ++id) {
        const btf_type* raw = btf__type_by_id(handle, id);
        if (btf_is_datasec(raw)) sections_.push_back(raw);
        if (btf_is_var(raw)) by_id_[id] = &damaged_;  // it is no type, and there may be very many
    }
}

Result<std::unique_ptr<BtfReader>> BtfReader::from_bytes(std::string_view bytes,
                                                         const machine::Machine& machine) {
    libbpf_set_print(nullptr);
    if (!bytes.empty() && !has_aligned_types(bytes)) return error("the BTF types are damaged");
    btf* handle = bytes.empty() ? btf__new_empty() : btf__new(bytes.data(), bytes.size());
    if (handle == nullptr) return error("the BTF types are damaged");
    return std::unique_ptr<BtfReader>(new BtfReader(handle, machine));
}

Result<std::unique_ptr<BtfReader>> BtfReader::from_file(const std::string& path,
                                                        const machine::Machine& machine) {
    libbpf_set_print(nullptr);
    TRY(open_file(path, 0));
    btf* handle = btf__parse(path.c_str(), nullptr);
    if (handle == nullptr) {
        return error("{} holds no BTF", path)
            .hint("give raw BTF, or an ELF file with a .BTF section such as `pahole -J` adds");
    }
    return std::unique_ptr<BtfReader>(new BtfReader(handle, machine));
}

std::uint32_t BtfReader::type_count() const {
    return by_id_.size();
}

std::string BtfReader::name_at(std::uint32_t offset) const {
    const char* name = btf__name_by_offset(btf_.get(), offset);
    return name == nullptr ? "" : name;
}

const Type& BtfReader::type(std::uint32_t id) {
    if (id >= by_id_.size() || depth_ > 4 * Type::max_depth) return damaged_;
    if (by_id_[id] != nullptr) return *by_id_[id];
    by_id_[id] = &damaged_;  // what a type that contains itself finds
    const btf_type& raw = *btf__type_by_id(btf_.get(), id);
    ++depth_;
    const bool is_alias = btf_is_mod(&raw) || btf_is_typedef(&raw);
    by_id_[id] = is_alias ? &type(raw.type) : &owned_.emplace_back(convert(raw));
    --depth_;
    return *by_id_[id];
}

Type BtfReader::convert(const btf_type& raw) {
    switch (btf_kind(&raw)) {
    case BTF_KIND_UNKN: return {.name = "void"};
    case BTF_KIND_INT:
    case BTF_KIND_FLOAT: {
        Type number = convert_number(raw, name_at(raw.name_off));
        number.padding_bits = machine_.padding_bits_of(number);
        return number;
    }
    case BTF_KIND_PTR: {
        Type pointer = model::pointer_to(damaged_);
        pointer.name = "a pointer";
        pointer.pointee = [this, id = raw.type]() -> const Type& { return type(id); };
        return pointer;
    }
    case BTF_KIND_ARRAY:
        return model::array_of(type(btf_array(&raw)->type), btf_array(&raw)->nelems);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION: return convert_members(raw);
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64: return convert_enum(raw);
    default: return model::opaque_type(name_at(raw.name_off));
    }
}

Type BtfReader::convert_members(const btf_type& raw) {
    Type record{.kind = btf_is_union(&raw) ? Type::Kind::union_type : Type::Kind::structure,
                .name = name_at(raw.name_off),
                .size_bytes = raw.size};
    for (std::uint32_t i = 0; i < btf_vlen(&raw); ++i) {
        const btf_member& member = btf_members(&raw)[i];
        record.members.push_back({.name = name_at(member.name_off),
                                  .type = &type(member.type),
                                  .offset_bits = btf_member_bit_offset(&raw, i),
                                  .width_bits = btf_member_bitfield_size(&raw, i)});
    }
    model::finish_members(record);
    return record;
}

Type BtfReader::convert_enum(const btf_type& raw) const {
    Type type = model::integer_type(raw.size, btf_kflag(&raw));
    type.name = name_at(raw.name_off);
    if (type.kind == Type::Kind::opaque) return type;
    model::Enumerators enumerators;
    for (std::uint32_t i = 0; i < btf_vlen(&raw); ++i) {
        if (btf_is_enum64(&raw)) {
            const std::uint64_t bits = btf_enum64_value(&btf_enum64(&raw)[i]);
            enumerators.push_back({name_at(btf_enum64(&raw)[i].name_off),
                                   type.is_signed ? model::Integer{static_cast<std::int64_t>(bits)}
                                                  : model::Integer{bits}});
        } else {
            // Older writers give no sign. As in C, an enum is then an int.
            enumerators.push_back({name_at(btf_enum(&raw)[i].name_off), btf_enum(&raw)[i].val});
            type.is_signed |= btf_enum(&raw)[i].val < 0;
        }
    }
    type.kind = Type::Kind::enumeration;
    type.enumerators = std::make_shared<const model::Enumerators>(std::move(enumerators));
    return type;
}

const btf_type* BtfReader::declared(std::string_view name, int kind) {
    const bool is_indexed = !declarations_.empty();
    for (std::uint32_t id = 1; !is_indexed && id < type_count(); ++id) {
        const btf_type* raw = btf__type_by_id(btf_.get(), id);
        if (btf_is_func(raw) || btf_is_var(raw)) declarations_.emplace(name_at(raw->name_off), raw);
    }
    const btf_type* found = nullptr;
    for (auto [next, end] = declarations_.equal_range(name); next != end; ++next) {
        if (btf_kind(next->second) != kind) continue;
        if (found != nullptr && found->type != next->second->type) return nullptr;
        found = next->second;
    }
    return found;
}

std::optional<Prototype> BtfReader::function(std::string_view name) {
    const btf_type* found = declared(name, BTF_KIND_FUNC);
    const btf_type* raw = found == nullptr ? nullptr : btf__type_by_id(btf_.get(), found->type);
    if (raw == nullptr || !btf_is_func_proto(raw)) return std::nullopt;
    Prototype prototype{.result = &type(raw->type)};
    for (const btf_param& parameter : std::span(btf_params(raw), btf_vlen(raw))) {
        if (parameter.type == 0) break;  // "..."
        prototype.parameters.emplace_back(name_at(parameter.name_off), &type(parameter.type));
    }
    return prototype;
}

const Type* BtfReader::variable(std::string_view name) {
    const btf_type* found = declared(name, BTF_KIND_VAR);
    return found == nullptr ? nullptr : &type(found->type);
}

std::string NamedRange::name_of(model::LinkAddress address) const {
    const std::uint64_t offset = address.value - begin.value;
    if (offset >= size_bytes) return {};
    return offset == 0 ? name : fmt::format("{}+{}", name, offset);
}

std::string BtfReader::symbol_at(model::LinkAddress address) const {
    if (address.value > UINT32_MAX) return {};
    for (auto section = sections_.rbegin(); section != sections_.rend(); ++section) {
        const std::span entries(btf_var_secinfos(*section), btf_vlen(*section));
        const auto past =
            std::ranges::upper_bound(entries, address.value, {}, &btf_var_secinfo::offset);
        if (past == entries.begin()) continue;
        const btf_var_secinfo& entry = *std::prev(past);
        const btf_type* variable = btf__type_by_id(btf_.get(), entry.type);
        if (variable == nullptr) return {};
        return NamedRange{name_at(variable->name_off), {entry.offset}, entry.size}.name_of(address);
    }
    return {};
}

}  // namespace upc::types
