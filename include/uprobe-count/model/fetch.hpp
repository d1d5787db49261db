#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/diagnostic.hpp"
#include "uprobe-count/model/address.hpp"

namespace upc::model {

// A register that the kernel can fetch, by the number that its machine gives it.
enum class Register : std::uint8_t {};

// What every supported kernel accepts in one definition.
constexpr std::size_t max_fetch_text = 63;
constexpr std::size_t max_fetch_loads = 8;
constexpr std::uint32_t max_fetch_bytes = 512;
constexpr std::size_t max_fields = 128;
constexpr std::size_t max_record_bytes = 3072;
constexpr std::size_t max_definition_text = 4094;

// Something for the kernel to record when a probe fires: start from the base, then for each offset
// load from (value + offset). The last load takes `size_bytes`, the others a pointer.
struct Fetch {
    enum class Base : std::uint8_t {
        reg,       // the value of `reg`
        global,    // where link address `number` lies in the process; needs an offset
        constant,  // `number` itself
        verbatim,  // `text`, in the kernel's own syntax, handed over unread; offsets only count
                   // loads
    };

    Base base = Base::constant;
    Register reg{};
    std::uint64_t number = 0;
    std::vector<std::int32_t> offsets;
    // 1, 2, 4 or 8. From memory also anything up to 64, and multiples of 8 up to 512.
    std::uint32_t size_bytes = 8;
    std::string text;  // verbatim: the fetch without its type
    std::string type;  // the kernel's type, where the one that follows from the size won't do

    // For the case that the kernel refuses it: the user's words, and what to tell them. Recordings
    // do not keep these.
    std::optional<Span> source;
    std::vector<std::string> notes_if_refused;
    std::vector<std::string> hints_if_refused;

    static Fetch of(Register reg, std::vector<std::int32_t> offsets = {});

    [[nodiscard]] bool reads_same_as(const Fetch& other) const;
    // How many times the kernel reads the process's memory for it.
    [[nodiscard]] std::uint32_t load_count() const;
};

// The kernel's type for a fetch: "x32", "x64[8]".
std::string kernel_type(const Fetch& fetch);

}  // namespace upc::model
