// What the calling conventions of all machines have in common.
#include "uprobe-count/machine/calling_convention.hpp"

#include <algorithm>

namespace upc::machine {
namespace {

using model::Fragment;
using model::Gap;
using model::Location;
using model::Type;

constexpr std::uint64_t max_value_bytes = 4096;
// More than any value that goes into registers has. Unions of unions could describe millions.
constexpr std::size_t max_scalars = 1024;

// False if the type is not fully known.
bool gather_scalars(const Type& type, std::uint64_t offset_bits, std::vector<Scalar>& parts,
                    std::size_t& budget) {
    if (type.kind == Type::Kind::opaque || budget == 0) return false;
    --budget;
    if (type.kind == Type::Kind::array && !type.is_vector) {
        for (std::uint64_t i = 0; i < type.count && type.size_bytes > 0; ++i) {
            const std::uint64_t at = offset_bits + i * type.element->size_bytes * 8;
            if (!gather_scalars(*type.element, at, parts, budget)) return false;
        }
    } else if (!type.has_members()) {
        const bool is_vector = type.is_vector || type.kind == Type::Kind::floating;
        parts.push_back({offset_bits, type.size_bytes * 8, is_vector, &type});
    }
    return std::ranges::all_of(type.members, [&](const model::Member& member) {
        const std::uint64_t at = offset_bits + member.offset_bits;
        if (member.width_bits == 0) return gather_scalars(*member.type, at, parts, budget);
        parts.push_back({at, member.width_bits, false, member.type, true});
        return true;
    });
}

bool continues(const Fragment& first, const Fragment& second) {
    if (first.kind != second.kind || first.gap != second.gap || first.detail != second.detail)
        return false;
    return first.kind == Fragment::Kind::missing ||
           (first.term == second.term && first.from_bit + first.size_bits == second.from_bit);
}

}  // namespace

Location Spills::at(std::int64_t offset, std::uint64_t size_bytes) const {
    Location location;
    for (std::uint64_t i = 0; i < std::min(size_bytes, max_value_bytes); ++i) {
        const auto stored = bytes.find(static_cast<std::int64_t>(offset + i));
        Fragment byte = stored == bytes.end() ? Fragment{.gap = Gap::not_set_yet} : stored->second;
        byte.offset_bits = i * 8;
        byte.size_bits = 8;
        if (!location.empty() && continues(location.back(), byte)) {
            location.back().size_bits += 8;
        } else {
            location.push_back(std::move(byte));
        }
    }
    return location;
}

std::optional<std::vector<Scalar>> scalars_of(const Type& type) {
    std::vector<Scalar> parts;
    std::size_t budget = max_scalars;
    if (!gather_scalars(type, 0, parts, budget)) return std::nullopt;
    return parts;
}

Location realign_go_pieces(const Location& pieces, const Type& type) {
    const auto scalars = scalars_of(type);
    if (pieces.empty() || pieces.front().size_bits == model::Fragment::unbounded_bits || !scalars)
        return pieces;
    const auto is_blank = [](const model::Fragment& piece) {
        return piece.kind == model::Fragment::Kind::missing && piece.gap == Gap::optimised_out;
    };
    Location aligned;
    auto next = pieces.begin();
    for (const Scalar& scalar : *scalars) {
        while (next != pieces.end() && next->size_bits != scalar.size_bits && is_blank(*next))
            ++next;
        if (next == pieces.end() || next->size_bits != scalar.size_bits) return {};
        aligned.push_back(*next++);
        aligned.back().offset_bits = scalar.offset_bits;
    }
    return std::all_of(next, pieces.end(), is_blank) ? aligned : Location{};
}

}  // namespace upc::machine
