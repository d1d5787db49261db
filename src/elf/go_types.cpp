// Go has a descriptor for each type that the program may need to know as it runs (`abi.Type`), but
// no list of them all. It lists the types without a name of their own, such as *T and []T, which
// lead to T, and the tables of methods, each of which names its type.
#include <algorithm>

#include "contents.hpp"
#include "go_module.hpp"
#include "uprobe-count/elf/go_tables.hpp"

namespace upc::elf {
namespace {

class TypeDescriptor {
public:
    TypeDescriptor(const GoModule& module, LinkAddress address)
        : module_(module), address_(address), bytes_(module.file->bytes_from(address)) {}

    [[nodiscard]] std::optional<GoType> type() const {
        constexpr std::uint8_t has_name_or_methods = 1;
        constexpr std::uint8_t has_extra_star = 2;  // T shares the text of its name with *T
        if (!module_.types.contains(address_) || bytes_.size() < common_bytes) return std::nullopt;
        std::string_view name = name_at(module_.types.begin + load<std::uint32_t>(&bytes_[40]));
        const std::uint8_t flags = bytes_[20];
        if (name.empty()) return std::nullopt;
        if ((flags & has_extra_star) != 0) name.remove_prefix(1);
        return GoType{address_, name, (flags & has_name_or_methods) != 0};
    }

    // Of a pointer, slice, array or channel; or a map's key.
    [[nodiscard]] std::optional<LinkAddress> element() const {
        const bool has_one = kind() == 17 || kind() == 18 || (kind() >= 21 && kind() <= 23);
        return has_one ? module_.file->pointer_at(address_ + common_bytes) : std::nullopt;
    }

    // Of a struct.
    [[nodiscard]] std::optional<std::uint64_t> offset_of(std::string_view member) const {
        constexpr std::uint8_t struct_kind = 25;
        constexpr std::uint64_t member_bytes = 24;
        const File& file = *module_.file;
        const auto first = file.pointer_at(address_ + common_bytes + 8);
        const auto count = record_at<std::uint64_t>(bytes_, common_bytes + 16);
        for (std::uint64_t i = 0; kind() == struct_kind && first && i < count; ++i) {
            const auto name = file.pointer_at(*first + i * member_bytes);
            if (!name) break;
            if (name_at(*name) == member)
                return entry_at<std::uint64_t>(file.bytes_from(*first + i * member_bytes), 2);
        }
        return std::nullopt;
    }

private:
    static constexpr std::size_t common_bytes = 48;

    // As reflect.Kind numbers them.
    [[nodiscard]] unsigned kind() const {
        return record_at<std::uint8_t>(bytes_, 23).value_or(0) & 0x1fU;
    }

    // A byte of flags, the length, and the text.
    [[nodiscard]] std::string_view name_at(LinkAddress address) const {
        Bytes bytes = clipped(module_.file->bytes_from(address), 1, SIZE_MAX);
        const std::uint32_t length = take_varint(bytes);
        return length <= bytes.size() ? text_of(bytes.first(length)) : "";
    }

    const GoModule& module_;
    LinkAddress address_;
    Bytes bytes_;
};

std::vector<LinkAddress> unnamed_types(const GoModule& module) {
    const Bytes offsets = module.file->bytes_from(module.type_offsets.first);
    std::vector<LinkAddress> found;
    found.reserve(module.type_offsets.count);
    for (std::uint64_t i = 0; i < module.type_offsets.count; ++i)
        found.push_back(module.types.begin + entry_at<std::uint32_t>(offsets, i).value_or(0));
    return found;
}

std::optional<std::int32_t> find_goroutine_id(const GoModule& module) {
    for (const LinkAddress address : unnamed_types(module)) {
        const TypeDescriptor pointer(module, address);
        if (pointer.type().value_or(GoType()).name != "*runtime.g") continue;
        const TypeDescriptor goroutine(module, pointer.element().value_or(LinkAddress()));
        const std::optional<std::uint64_t> id = goroutine.offset_of("goid");
        if (!id || *id > INT16_MAX) break;
        // Go 1.18 doubles each offset. Every prologue reads this member, so it never moves.
        return goroutine.offset_of("stackguard0") == 32 ? *id / 2 : *id;
    }
    return std::nullopt;
}

}  // namespace

std::vector<GoType> GoTables::types() const {
    if (!module_) return {};
    const File& file = *module_->file;
    std::vector<GoType> found;
    const auto add = [&](std::optional<LinkAddress> address) {
        const auto type = address ? TypeDescriptor(*module_, *address).type() : std::nullopt;
        if (type) found.push_back(*type);
    };
    for (const LinkAddress address : unnamed_types(*module_)) {
        add(address);
        add(TypeDescriptor(*module_, address).element());
    }
    for (std::uint64_t i = 0; i < module_->method_tables.count; ++i) {
        if (const auto table = file.pointer_at(module_->method_tables.first + 8 * i))
            add(file.pointer_at(*table + 8));
    }
    std::ranges::sort(found, {}, &GoType::descriptor);
    found.erase(std::ranges::unique(found, {}, &GoType::descriptor).begin(), found.end());
    return found;
}

std::optional<std::int32_t> GoTables::goroutine_id_offset() const {
    if (!goroutine_id_offset_)
        goroutine_id_offset_.emplace(module_ ? find_goroutine_id(*module_) : std::nullopt);
    return *goroutine_id_offset_;
}

}  // namespace upc::elf
