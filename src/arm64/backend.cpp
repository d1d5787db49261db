// The machine's numbers and names.
#include "backend.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace upc::arm64 {
namespace {

constexpr std::array<std::string_view, 34> register_names = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",    "x10", "x11",
    "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",   "x22", "x23",
    "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",  "pstate"};

}  // namespace

const Machine& backend() {
    static const Arm64Backend only;
    return only;
}

std::string_view Arm64Backend::name() const {
    return "arm64";
}

bool Arm64Backend::is_host() const {
#ifdef __aarch64__
    return true;
#else
    return false;
#endif
}

std::uint16_t Arm64Backend::elf_number() const {
    return EM_AARCH64;
}

std::optional<RelocationKind> Arm64Backend::relocation_kind(std::uint64_t type) const {
    switch (type) {
    case R_AARCH64_RELATIVE: return RelocationKind::relative;
    case R_AARCH64_IRELATIVE: return RelocationKind::ifunc;
    case R_AARCH64_COPY: return RelocationKind::copy;
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_JUMP_SLOT:
    case R_AARCH64_ABS64: return RelocationKind::symbol;
    default: return std::nullopt;
    }
}

const LibraryLayout& Arm64Backend::libraries() const {
    static const LibraryLayout layout{
        .platform = "aarch64", .triplet = "aarch64-linux-gnu", .cache_flags = 0xa03};
    return layout;
}

// By the Arm C Language Extensions: "default", or features as in "_MdotprodMsve".
bool Arm64Backend::names_function_version(std::string_view word) const {
    return word == "default" || (word.size() > 2 && word.starts_with("_M"));
}

std::uint64_t Arm64Backend::user_space_end() const {
    return std::uint64_t{1} << 48U;
}

std::uint64_t Arm64Backend::pointer_tag_mask() const {
    return std::uint64_t{0xff} << 56U;
}

const Registers& Arm64Backend::registers() const {
    static constexpr Registers all{
        .names = register_names,
        .dwarf_count = static_cast<unsigned>(pc) + 1,
        .stack_pointer = sp,
        .frame_pointer = fp,
        .base_pointer = x(19),
        .program_counter = pc,
        .return_address = lr,
        .first_argument = x(0),
        .result = x(0),
        .result_address = x(8),
        .static_chain = x(18),
        .goroutine = x(28),
        .callee_saved = {x(19), x(20), x(21), x(22), x(23), x(24), x(25), x(26), x(27), x(28), fp},
        .fetchable_kinds = "the general registers, %sp, %pc and %pstate",
        .general_names = "%x0 to %x30 and %sp",
        .thread_pointer = "%tpidr_el0"};
    return all;
}

std::optional<RegisterPart> Arm64Backend::register_named(std::string_view name) const {
    if (name == "fp" || name == "lr") return {{name == "fp" ? fp : lr}};
    const bool is_half = name.starts_with('w');
    const std::string whole = is_half ? fmt::format("x{}", name.substr(1)) : std::string(name);
    const auto known = std::ranges::find(register_names, whole);
    if (known == register_names.end()) return std::nullopt;
    return {{x(known - register_names.begin()), is_half ? 4U : 8U}};
}

model::Location Arm64Backend::unfetchable_register(std::uint64_t number) const {
    constexpr std::uint64_t v0 = 64;
    constexpr std::uint64_t z0 = 96;
    if (number - v0 < 32)
        return model::missing(model::Gap::vector_register, fmt::format("v{}", number - v0));
    if (number - z0 < 32)
        return model::missing(model::Gap::vector_register, fmt::format("z{}", number - z0));
    return model::missing(model::Gap::other,
                          fmt::format("in register {}, which the kernel cannot fetch", number));
}

FrameRule Arm64Backend::entry_frame() const {
    return {sp, 0};
}

std::optional<model::Fetch> Arm64Backend::return_address(FrameRule rule) const {
    if (rule.hides_return_address) return std::nullopt;
    if (!rule.return_slot) return model::Fetch::of(lr);
    const std::int64_t offset = rule.offset + *rule.return_slot;
    if (!std::in_range<std::int32_t>(offset)) return std::nullopt;
    return model::Fetch::of(rule.reg, {static_cast<std::int32_t>(offset)});
}

std::uint32_t Arm64Backend::red_zone_bytes() const {
    return 0;
}

// A long double is IEEE's binary128.
std::uint32_t Arm64Backend::padding_bits_of(const model::Type& /*number*/) const {
    return 0;
}

}  // namespace upc::arm64
