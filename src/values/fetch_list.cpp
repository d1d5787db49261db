#include "fetch_list.hpp"

#include <algorithm>
#include <utility>

#include "uprobe-count/machine/kernel_text.hpp"

namespace upc::values {
namespace {

using model::Fetch;
using model::Term;

// The site planner adds fields of its own, and may lengthen a fetch when it moves the probe.
constexpr std::size_t field_budget = model::max_fields - 8;
constexpr std::size_t byte_budget = model::max_record_bytes - 64;
constexpr std::size_t fetch_text_budget = model::max_fetch_text - 4;
constexpr std::size_t definition_budget = model::max_definition_text - 600;

}  // namespace

Result<Fetch> load_from(const Term& address) {
    if (address.base == Term::Base::zero || address.base == Term::Base::load_bias) {
        return Fetch{.base = address.is_constant() ? Fetch::Base::constant : Fetch::Base::global,
                     .number = address.addend,
                     .offsets = {0}};
    }
    const auto offset = static_cast<std::int64_t>(address.addend);
    if (!std::in_range<std::int32_t>(offset)) {
        return error("further from its pointer than the 2 GiB that the kernel can add");
    }
    Fetch fetch = Fetch::of(address.reg);
    if (address.base == Term::Base::load && address.size_bytes == 8) {
        TRY_ASSIGN(fetch, load_from(address.operands.front()));
    } else if (address.base != Term::Base::reg) {
        return error("at an address that takes more arithmetic than the kernel can do")
            .note("it can only add constants to a register or to a pointer that it has loaded");
    }
    fetch.offsets.push_back(static_cast<std::int32_t>(offset));
    return fetch;
}

Result<std::uint32_t> FetchList::add(Fetch fetch) {
    const auto text_length = [this](const Fetch& one) {
        return machine::kernel_argument(*machine_, one, {}).size();
    };
    std::size_t bytes = fetch.size_bytes;
    std::size_t definition = text_length(fetch);
    for (std::uint32_t i = 0; i < fetches_.size(); ++i) {
        if (fetches_[i].reads_same_as(fetch)) return i;
        bytes += std::max(fetches_[i].size_bytes, 8U);
        definition += text_length(fetches_[i]) + std::string_view(" f100=").size();
    }
    if (fetch.base != Fetch::Base::verbatim &&
        (fetch.offsets.size() > model::max_fetch_loads || text_length(fetch) > fetch_text_budget)) {
        return error("behind more pointers than the kernel can follow")
            .note(fmt::format("one fetch may have {} loads and {} characters",
                              model::max_fetch_loads, model::max_fetch_text))
            .hint("probe a place where a pointer further along the chain is in a variable");
    }
    if (fetches_.size() == field_budget || bytes > byte_budget || definition > definition_budget) {
        has_overflowed_ = true;
        return error("too much for one record")
            .note(fmt::format("a probe's values share {} fields and {} bytes", field_budget,
                              byte_budget))
            .hint("ask for fewer values, for members instead of structs, or for shorter strings");
    }
    fetches_.push_back(std::move(fetch));
    return static_cast<std::uint32_t>(fetches_.size() - 1);
}

Result<std::uint32_t> FetchList::add_memory(const Term& address, std::uint32_t size_bytes) {
    TRY_ASSIGN(Fetch fetch, load_from(address));
    fetch.size_bytes = size_bytes;
    return add(std::move(fetch));
}

Result<std::vector<std::uint32_t>> FetchList::add_block(const Term& address,
                                                        std::uint64_t size_bytes) {
    std::vector<std::uint32_t> inputs;
    for (std::uint64_t done = 0; done < size_bytes;) {
        // The kernel copies an array element by element, so whole words are the cheapest.
        const std::uint64_t left = size_bytes - done;
        const std::uint64_t size =
            left < 8 ? left : std::min(left / 8 * 8, std::uint64_t{model::max_fetch_bytes});
        TRY_ASSIGN(const std::uint32_t input, add_memory(address.plus(done), size));
        inputs.push_back(input);
        done += size;
    }
    return inputs;
}

}  // namespace upc::values
