#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/model/location.hpp"
#include "uprobe-count/model/type.hpp"
#include "uprobe-count/spec/argument.hpp"

namespace upc::values {

// With more, a probe on a few large objects fills its record, and each hit takes microseconds more.
constexpr std::uint64_t max_value_bytes = 512;

// Owns the types that casts and the kernel's own fetches call for.
class TypeStore {
public:
    const model::Type& integer(std::uint64_t size_bytes, bool is_signed);
    // Of the number that a cast asks for, or of each of its elements.
    const model::Type& number(spec::Cast::Kind kind, std::uint64_t size_bytes);
    const model::Type& array(const model::Type& element, std::uint64_t count);
    [[nodiscard]] const model::Type& character() const { return character_; }
    [[nodiscard]] const model::Type& string() const { return string_; }  // char *
    const model::Type& keep(model::Type type) { return kept_.emplace_back(std::move(type)); }

private:
    const model::Type character_ = model::character_type();
    const model::Type string_ = model::pointer_to(character_);
    std::deque<model::Type> kept_;
};

// With a `reason` it is any other condition, as model::Guard describes.
struct FollowedPointer {
    model::Term term;
    std::string name;
    std::string reason;
    std::vector<model::Term> numbers;
};

// The memory at an object's location, where finding its value in it takes arithmetic.
struct Window {
    struct Dimension {
        model::Term count;
        model::Term stride_bytes;
    };

    std::uint64_t size_bytes = 0;
    std::optional<model::Term> start;   // the byte at which the value begins, if not the first
    std::vector<Dimension> dimensions;  // for the outer levels of the type, the outermost first
    bool may_be_nowhere = false;  // when it is empty, so Object::followed alone checks its address
};

struct MemberObject;

// Something in the traced program: a variable, or where some steps from one have led.
struct Object {
    std::string name;  // for messages: "req->owner"
    const model::Type* type = nullptr;
    model::Location location;
    std::vector<FollowedPointer> followed;
    std::uint32_t bit_field_width = 0;
    bool hexadecimal = false;
    bool character = false;
    std::string workaround;  // a hint, where one of the steps left a gap
    std::optional<Window> window;
    std::vector<MemberObject> members;

    [[nodiscard]] std::uint64_t size_bits() const;
    // Why it has no value. A struct or an array has one as long as any of it can be read.
    [[nodiscard]] std::optional<model::Fragment> gap() const;
};

// What to show for a member whose contents lie elsewhere.
struct MemberObject {
    std::uint64_t offset_bytes = 0;
    const model::Type* type = nullptr;  // of the member itself
    Object contents;
};

// Some of a location's bits. Memory stays unbounded, for the sake of flexible arrays and casts.
model::Location part_of(const model::Location& location, std::uint64_t offset_bits,
                        std::uint64_t size_bits);
// Makes a pointer or a reference what it points to.
void dereference(Object& object);
Result<> enter_member(Object& object, const spec::Access& access);

// Takes the steps, looks through references, and applies the cast. An error is a mistake in what
// was asked for; what cannot be read at this place gives an object with a gap.
Result<Object> refine(Object object, std::span<const spec::Access> path,
                      const std::optional<spec::Cast>& cast, TypeStore& types);

}  // namespace upc::values
