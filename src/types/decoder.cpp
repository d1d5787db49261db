#include "uprobe-count/types/decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "go_interface.hpp"
#include "record.hpp"
#include "uprobe-count/model/tagged_union.hpp"
#include "uprobe-count/types/btf.hpp"

namespace upc::types {
namespace {

using model::Type;
using model::UnsignedInteger;
using model::Value;
using model::ValuePiece;

// No record holds this many members and elements, but unions and damaged types could describe more.
constexpr std::size_t max_nodes = 4096;
constexpr const char* past_the_limit = "past the limit of one value";

UnsignedInteger low_bits(UnsignedInteger bits, std::uint64_t count) {
    return count >= 128 ? bits : bits & ((UnsignedInteger{1} << count) - 1);
}

// Up to 128 bits. The caller has checked the bounds.
UnsignedInteger bits_at(Bytes bytes, std::uint64_t from_bit, std::uint64_t count) {
    bytes = bytes.subspan(from_bit / 8, (from_bit % 8 + count + 7) / 8);
    UnsignedInteger bits = 0;
    std::memcpy(&bits, bytes.data(), std::min(bytes.size(), sizeof bits));
    bits >>= from_bit % 8;
    if (bytes.size() > sizeof bits) bits |= UnsignedInteger{bytes.back()} << (128 - from_bit % 8);
    return low_bits(bits, count);
}

// IEEE 754's formats of 80 and 128 bits, which the host need not have. Both have a sign and 15 bits
// of exponent, and only the shorter stores the significand's leading bit.
double wide_float(UnsignedInteger bits, std::uint64_t width_bits) {
    constexpr int bias = 16383;
    const int stored_bits = static_cast<int>(width_bits) - 16;
    const int fraction_bits = width_bits == 128 ? stored_bits : stored_bits - 1;
    const auto exponent = static_cast<int>(low_bits(bits >> stored_bits, 15));
    const UnsignedInteger fraction = low_bits(bits, fraction_bits);
    // What has no leading 1 is far too small for a double, and becomes 0 either way.
    double magnitude =
        std::ldexp(static_cast<double>(fraction | UnsignedInteger{1} << fraction_bits),
                   exponent - bias - fraction_bits);
    if (exponent == 2 * bias + 1 && fraction != 0) magnitude = std::nan("");
    return (bits >> (width_bits - 1) & 1U) != 0 ? -magnitude : magnitude;
}

Value floating_value(const Type& type, UnsignedInteger bits) {
    Value value{.kind = Value::Kind::floating};
    if (type.size_bytes == 4) {
        // By way of its shortest digits, so that 0.1f is shown as 0.1 and is equal to it.
        const std::string digits =
            fmt::to_string(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
        std::from_chars(digits.data(), digits.data() + digits.size(), value.floating);
    } else if (type.size_bytes == 8) {
        value.floating = std::bit_cast<double>(static_cast<std::uint64_t>(bits));
    } else if (type.size_bytes == 16) {
        value.floating = wide_float(bits, type.value_bits());
    } else {
        return unavailable(fmt::format("values of {} are not decoded", type.name));
    }
    return value;
}

// "READ|WRITE", if the enum is one of flags and the number is made of them alone.
std::string flag_names(const model::Enumerators& enumerators, model::Integer number) {
    const auto is_flag = [](model::Integer bits) { return bits > 0 && (bits & (bits - 1)) == 0; };
    model::Integer all_flags = 0;
    std::size_t flag_count = 0;
    std::size_t mask_count = 0;
    std::string names;
    for (const auto& [name, bits] : enumerators) {
        if (!is_flag(bits) || (all_flags & bits) != 0) continue;
        all_flags |= bits;
        ++flag_count;
        if ((number & bits) != 0) names += (names.empty() ? "" : "|") + name;
    }
    for (const auto& [name, bits] : enumerators) {
        if ((bits & ~all_flags) != 0) return {};
        if (bits != 0 && !is_flag(bits)) ++mask_count;
    }
    // An enum that just counts has powers of two as well, but as many numbers between them.
    const auto counts = [&](model::Integer n) {
        return std::ranges::find(enumerators, n, &model::Enumerator::number) != enumerators.end();
    };
    const bool is_sequence = mask_count > 0 && flag_count < 4 && counts(3) && !counts(7);
    return (number & ~all_flags) != 0 || is_sequence || mask_count >= flag_count ? "" : names;
}

Value integer_value(const Type& type, UnsignedInteger bits, std::uint64_t width_bits) {
    const bool is_negative = type.is_signed && (bits >> (width_bits - 1)) != 0;
    if (is_negative) bits |= ~low_bits(~UnsignedInteger{0}, width_bits);
    Value value{
        .kind = type.is_signed ? Value::Kind::signed_integer : Value::Kind::unsigned_integer,
        .integer = static_cast<model::Integer>(bits)};
    if (type.kind == Type::Kind::pointer) value.kind = Value::Kind::pointer;
    if (type.kind == Type::Kind::boolean && bits <= 1) value.kind = Value::Kind::boolean;
    if (type.kind != Type::Kind::enumeration) return value;
    value.enumerators = type.enumerators;
    const auto named =
        std::ranges::find(*type.enumerators, value.integer, &model::Enumerator::number);
    value.text = named != type.enumerators->end() ? named->name
                                                  : flag_names(*type.enumerators, value.integer);
    if (!value.text.empty()) value.kind = Value::Kind::enumerator;
    return value;
}

// Walks a type, taking each scalar's bits from the pieces that cover them.
class ValueMaker {
public:
    ValueMaker(const model::Recipe& recipe, Record record, std::span<const Type* const> types,
               const BtfReader& symbols)
        : recipe_(recipe), record_(record), types_(types), symbols_(symbols) {}

    Value whole() {
        if (!recipe_.unavailable.empty()) return unavailable(recipe_.unavailable);
        if (recipe_.type_id >= types_.size()) return unavailable(Record::damaged);
        if (auto why = record_.broken(recipe_)) return unavailable(std::move(*why));
        const Type& type = *types_[recipe_.type_id];
        if (recipe_.start.empty() && recipe_.dimensions.empty())
            return make(type, 0, recipe_.bit_field_width);
        const std::uint64_t start =
            recipe_.start.empty() ? 0 : record_.evaluate(recipe_.start).value_or(UINT64_MAX);
        if (start > recorded_bits() / 8) return unavailable(Record::damaged);
        return in_window(type, start, recipe_.dimensions);
    }

private:
    Value make(const Type& type, std::uint64_t offset_bits, std::uint32_t width_bits) {
        if (++nodes_ > max_nodes) return unavailable(past_the_limit);
        for (const model::MemberRecipe& member : recipe_.members) {
            if (member.offset_bytes == offset_bits / 8 && has_id(type, member.type_id))
                return ValueMaker(member.recipe, record_, types_, symbols_).whole();
        }
        if (const model::StringRecipe* text = text_for(type, offset_bits))
            return record_.text(*text);
        if (model::is_tagged_union(type)) return variant(type, offset_bits);
        if (type.has_members()) {
            Value value{.kind = Value::Kind::structure};
            add_members(type, offset_bits, value.children);
            for (const model::InterfaceRecipe& interface : recipe_.interfaces) {
                if (interface.offset_bytes == offset_bits / 8 && has_id(type, interface.type_id))
                    return go_interface(std::move(value), interface, record_, symbols_);
            }
            return value;
        }
        if (type.kind == Type::Kind::array) {
            return type.element->is_character ? characters(type, offset_bits)
                                              : elements(*type.element, offset_bits / 8, type.count,
                                                         type.element->size_bytes);
        }
        if (type.kind == Type::Kind::none || type.kind == Type::Kind::opaque) {
            return unavailable(fmt::format("the layout of {} is unknown", type.name));
        }
        return scalar(type, offset_bits, width_bits);
    }

    [[nodiscard]] bool has_id(const Type& type, std::uint32_t id) const {
        return id < types_.size() && types_[id] == &type;
    }

    [[nodiscard]] std::uint64_t recorded_bits() const {
        std::uint64_t bits = 0;
        for (const ValuePiece& piece : recipe_.pieces)
            bits = std::max(bits, std::uint64_t{piece.offset_bits} + piece.size_bits);
        return bits;
    }

    [[nodiscard]] const model::StringRecipe* text_for(const Type& type,
                                                      std::uint64_t offset_bits) const {
        for (const model::StringRecipe& text : recipe_.strings) {
            if (text.offset_bytes == offset_bits / 8 && has_id(type, text.type_id) &&
                (text.when.empty() || record_.evaluate(text.when).value_or(0) != 0)) {
                return &text;
            }
        }
        return nullptr;
    }

    // Sets `why_` where it gives nothing.
    std::optional<UnsignedInteger> read(std::uint64_t offset_bits, std::uint64_t count) {
        UnsignedInteger bits = 0;
        std::uint64_t next = offset_bits;
        why_ = past_the_limit;
        for (const ValuePiece& piece : recipe_.pieces) {
            const std::uint64_t end =
                std::min(std::uint64_t{piece.offset_bits} + piece.size_bits, offset_bits + count);
            if (piece.offset_bits > next || end <= next) continue;
            const auto part = read_piece(piece, next - piece.offset_bits, end - next);
            if (!part) return std::nullopt;
            bits |= *part << (next - offset_bits);
            next = end;
        }
        return next == offset_bits + count ? std::optional(bits) : std::nullopt;
    }

    std::optional<UnsignedInteger> read_piece(const ValuePiece& piece, std::uint64_t skipped_bits,
                                              std::uint64_t count) {
        const std::uint64_t from_bit = piece.from_bit + skipped_bits;
        if (piece.source == ValuePiece::Source::input && piece.input < record_.inputs.size() &&
            from_bit + count <= record_.inputs[piece.input].size() * 8) {
            return bits_at(record_.inputs[piece.input], from_bit, count);
        }
        why_ = piece.source == ValuePiece::Source::missing ? piece.reason.c_str() : Record::damaged;
        if (piece.source != ValuePiece::Source::formula || from_bit + count > 64)
            return std::nullopt;
        const auto number = record_.evaluate(piece.formula);
        if (number) return low_bits(*number >> from_bit, count);
        why_ = "its formula gives no number";
        return std::nullopt;
    }

    Value scalar(const Type& type, std::uint64_t offset_bits, std::uint64_t width_bits) {
        if (width_bits == 0 || width_bits > 128) width_bits = type.value_bits();
        const auto bits = read(offset_bits, width_bits);
        if (!bits) return unavailable(why_);
        if (recipe_.hexadecimal) {
            return {.kind = Value::Kind::hexadecimal,
                    .integer = static_cast<model::Integer>(*bits)};
        }
        if (recipe_.character) {
            const auto byte = static_cast<char>(*bits);
            return {.kind = Value::Kind::character, .integer = byte, .text = {byte}};
        }
        return type.kind == Type::Kind::floating ? floating_value(type, *bits)
                                                 : integer_value(type, *bits, width_bits);
    }

    void add_members(const Type& type, std::uint64_t offset_bits, std::vector<Value>& values) {
        for (const model::Member& member : type.members) {
            if (++nodes_ > max_nodes) return;
            if (member.type->kind == Type::Kind::array && member.type->count == 0) continue;
            if (member.name.empty() && member.type->has_members()) {
                add_members(*member.type, offset_bits + member.offset_bits, values);
                continue;
            }
            Value value = make(*member.type, offset_bits + member.offset_bits, member.width_bits);
            value.name = member.name.empty() ? member.type->name : member.name;
            for (Value& inherited : values) {
                if (inherited.name == value.name) inherited.name.insert(0, "base::");
            }
            values.push_back(std::move(value));
        }
    }

    // None, or {Some: 4}.
    Value variant(const Type& type, std::uint64_t offset_bits) {
        const model::Member& tag = type.members.front();
        const model::Enumerators& names = *tag.type->enumerators;
        // An enum with one possible variant has a tag without enumerators, and that variant first.
        const auto number =
            names.empty() ? 0 : read(offset_bits + tag.offset_bits, tag.type->size_bytes * 8);
        if (!number) return unavailable(why_);
        const auto named = std::ranges::find(names, static_cast<model::Integer>(*number),
                                             &model::Enumerator::number);
        const auto chosen = std::find_if(
            type.members.begin() + 1, type.members.end(), [&](const model::Member& member) {
                return std::ranges::find(names, member.name, &model::Enumerator::name) == named;
            });
        if (chosen == type.members.end()) return unavailable("its tag names no variant");
        Value data = make(*chosen->type, offset_bits + chosen->offset_bits, 0);
        Value whole{.kind = Value::Kind::enumerator,
                    .integer = chosen - type.members.begin() - 1,
                    .text = chosen->name,
                    .enumerators = type.enumerators};
        if (chosen->type->members.empty()) return whole;
        whole.kind = Value::Kind::structure;
        const bool is_wrapper = data.children.size() == 1 && data.children.front().name == "__0";
        whole.children.push_back(std::move(is_wrapper ? data.children.front() : data));
        whole.children.front().name = chosen->name;
        return whole;
    }

    // A negative stride wraps around, and so leaves the recorded bytes too.
    Value elements(const Type& element, std::uint64_t at_bytes, std::uint64_t count,
                   std::uint64_t stride_bytes, std::span<const model::Dimension> inner = {}) {
        Value value{.kind = Value::Kind::array, .integer = count};
        const std::uint64_t recorded_bytes = (recorded_bits() + 7) / 8;
        for (std::uint64_t i = 0; i < count; ++i, at_bytes += stride_bytes) {
            if ((at_bytes >= recorded_bytes && stride_bytes != 0) || nodes_ > max_nodes) {
                value.children.push_back(
                    unavailable(fmt::format("{} more, {}", count - i, past_the_limit)));
                break;
            }
            value.children.push_back(in_window(element, at_bytes, inner));
        }
        return value;
    }

    Value in_window(const Type& type, std::uint64_t at_bytes,
                    std::span<const model::Dimension> dimensions) {
        if (dimensions.empty()) return make(type, at_bytes * 8, 0);
        ++nodes_;
        const auto stated = record_.evaluate(dimensions.front().count);
        const auto stride_bytes = record_.evaluate(dimensions.front().stride_bytes);
        if (!stated || !stride_bytes || type.kind != Type::Kind::array)
            return unavailable(Record::damaged);
        // Fortran's empty arrays have any upper bound below their lower one.
        const std::uint64_t count = *stated > INT64_MAX ? 0 : *stated;
        if (!type.element->is_character || *stride_bytes != 1)
            return elements(*type.element, at_bytes, count, *stride_bytes, dimensions.subspan(1));
        Value value{.kind = Value::Kind::string};
        for (std::uint64_t i = 0; i < count; ++i) {
            const auto character = i < max_nodes ? read((at_bytes + i) * 8, 8) : std::nullopt;
            if (!character && i == 0) return unavailable(why_);
            if (!character) return {.kind = Value::Kind::truncated_string, .text = value.text};
            value.text += static_cast<char>(*character);
        }
        return value;
    }

    Value characters(const Type& type, std::uint64_t offset_bits) {
        Value value{.kind = Value::Kind::string};
        for (std::uint64_t i = 0; i < type.count; ++i) {
            const auto character = i < max_nodes ? read(offset_bits + i * 8, 8) : std::nullopt;
            if (character == 0) break;
            if (!character && i == 0) return unavailable(why_);
            if (!character) {
                // The last one was read only to see whether the string ended there.
                if (why_ == past_the_limit) value.text.pop_back();
                value.kind = Value::Kind::truncated_string;
                break;
            }
            value.text += static_cast<char>(*character);
        }
        return value;
    }

    const model::Recipe& recipe_;
    Record record_;
    std::span<const Type* const> types_;
    const BtfReader& symbols_;
    std::size_t nodes_ = 0;
    const char* why_ = past_the_limit;
};

}  // namespace

struct Decoder::Contents {
    Record of_machine;  // without inputs
    std::unique_ptr<BtfReader> reader;
    std::vector<const Type*>
        types;  // by id; all read at the start, so that decoding changes nothing
};

Decoder::Decoder() : contents_(std::make_unique<Contents>()) {}
Decoder::~Decoder() = default;

Result<std::unique_ptr<Decoder>> Decoder::create(std::string_view btf,
                                                 const machine::Machine& machine) {
    std::unique_ptr<Decoder> decoder(new Decoder);
    Contents& contents = *decoder->contents_;
    TRY_ASSIGN(contents.reader, BtfReader::from_bytes(btf, machine));
    contents.of_machine = {.user_space_end = machine.user_space_end(),
                           .tag_mask = machine.pointer_tag_mask(),
                           .may_cut_words = machine.may_cut_fetched_words()};
    for (std::uint32_t id = 0; id < contents.reader->type_count(); ++id) {
        contents.types.push_back(&contents.reader->type(id));
    }
    return decoder;
}

Value Decoder::decode(const model::Recipe& recipe, std::span<const Bytes> inputs,
                      std::uint64_t load_bias) const {
    Record record = contents_->of_machine;
    record.inputs = inputs;
    record.load_bias = load_bias;
    Value value = ValueMaker(recipe, record, contents_->types, *contents_->reader).whole();
    name_pointers(value, [&](std::uint64_t address) {
        return contents_->reader->symbol_at({address - load_bias});
    });
    return value;
}

const Type* Decoder::type_of(const model::Recipe& recipe) const {
    if (!recipe.unavailable.empty() || recipe.type_id >= contents_->types.size()) return nullptr;
    return contents_->types[recipe.type_id];
}

model::ValueShape Decoder::shape_of(const model::Recipe& recipe) const {
    using Kind = model::ValueShape::Kind;
    // A character is both a number and text.
    if (type_of(recipe) == nullptr || recipe.character) return {};
    // An interface is nil or a name, and has members too.
    if (!recipe.interfaces.empty() && recipe.interfaces.front().type_id == recipe.type_id)
        return {};
    const Type& type = *type_of(recipe);
    const bool is_array = type.kind == Type::Kind::array;
    if ((!recipe.strings.empty() && recipe.strings.front().type_id == recipe.type_id) ||
        (is_array && type.element->is_character)) {
        return {Kind::string};
    }
    return {is_array || type.has_members() ? Kind::aggregate : Kind::number, type.enumerators};
}

}  // namespace upc::types
