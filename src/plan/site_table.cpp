#include "site_table.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/machine/kernel_text.hpp"

namespace upc::plan {
namespace {

using model::Action;
using model::Fetch;
using model::FieldIndex;
using model::Site;

constexpr std::string_view word_type = "x64";
constexpr std::size_t tag_bytes = 4;
// What a definition needs besides its fields: the event's name, the path and the tag.
constexpr std::size_t definition_overhead = 300;
// Each word of padding costs a hit about 2 ns and 8 bytes of buffer; each further event costs the
// run some 50 ms as it ends.
constexpr std::size_t words_in_smallest_shape = 4;

// Numbers a site's fields. Plain words come last, so that padding can follow them, and the rest
// are sorted by type, so that sites that fetch the same things in another order are alike.
class Fields {
public:
    Fields(const machine::Machine& machine, LinkAddress address)
        : machine_(machine), address_(address) {}

    void want(const Fetch& fetch) { wanted_.try_emplace(key_of(fetch), Wanted{fetch}); }

    std::vector<Fetch> number() {
        std::vector<Fetch> fields;
        for (auto& [key, wanted] : wanted_) {
            wanted.index = static_cast<FieldIndex>(fields.size());
            fields.push_back(std::move(wanted.fetch));
        }
        return fields;
    }

    [[nodiscard]] FieldIndex index_of(const Fetch& fetch) const {
        return wanted_.at(key_of(fetch)).index;
    }

private:
    using Key = std::tuple<bool, std::string, std::string>;
    struct Wanted {
        Fetch fetch;
        FieldIndex index = 0;
    };

    [[nodiscard]] Key key_of(const Fetch& fetch) const {
        const std::string type = model::kernel_type(fetch);
        return {type == word_type, type, machine::kernel_fetch(machine_, fetch, address_)};
    }

    const machine::Machine& machine_;
    LinkAddress address_;
    std::map<Key, Wanted> wanted_;
};

// Fills in the action's field numbers, asking `index_of` for each fetch that it needs.
void wire(const machine::Registers& registers, PlannedAction& placement,
          const std::function<FieldIndex(const Fetch&)>& index_of) {
    Action& action = placement.action;
    const CandidateSite& candidate = placement.candidate;
    action.inputs.resize(candidate.needs.fetches.size());
    std::ranges::transform(candidate.needs.fetches, action.inputs.begin(), index_of);
    if (candidate.condition)
        action.condition = {index_of(Fetch::of(candidate.condition->tested)),
                            candidate.condition->code};
    action.context.resize(placement.context.size());
    std::ranges::transform(placement.context, action.context.begin(), index_of);
    if (const std::optional<std::int32_t> offset = placement.goroutine_id_offset)
        action.goroutine_id_field = index_of(Fetch::of(registers.goroutine, {*offset}));
    const auto frame_of = [&](const FrameAccess& access, bool has_return_address) {
        model::Frame frame{index_of(Fetch::of(access.base)), access.offset};
        if (has_return_address) {
            // By the time that an r: fires, the address has been popped into the program counter.
            frame.return_address_field = index_of(
                placement.on_return ? Fetch::of(registers.program_counter) : access.return_address);
        }
        if (placement.is_go) {
            constexpr std::int32_t stack_top_in_goroutine = 8;  // runtime.g.stack.hi
            frame.goroutine_field = index_of(Fetch::of(registers.goroutine));
            frame.stack_top_field =
                index_of(Fetch::of(registers.goroutine, {stack_top_in_goroutine}));
        }
        return frame;
    };
    if (placement.has_frame && candidate.needs.frame) {
        action.frame = frame_of(*candidate.needs.frame, placement.has_return_address);
    }
    if (placement.caller) {
        action.call->caller = frame_of(*placement.caller, placement.has_callers_return_address);
    }
}

// The kernel cuts an offset to 32 bits without a word, and -mcmodel=medium puts data further away.
Result<> reach_far_global(Fetch& fetch, const Site& site, const elf::File& file) {
    if (fetch.base != Fetch::Base::global || fetch.offsets.empty()) return {};
    const LinkAddress global{fetch.number + fetch.offsets.front()};
    if (std::in_range<std::int32_t>(static_cast<std::int64_t>(global - site.address))) return {};
    if (file.has_fixed_addresses()) {
        fetch.base = Fetch::Base::constant;
        return {};
    }
    return error(
               "the global at {:#x} lies more than 2 GiB from {}, which is as far as the kernel "
               "can add",
               global.value, site.label)
        .hint("read it through a pointer to it, or link the program with -no-pie");
}

// A call begins before anything in it, and ends after.
std::pair<int, std::size_t> turn_of(const PlannedAction& placement) {
    switch (placement.action.kind) {
    case Action::Kind::bypass:
    case Action::Kind::enter: return {0, 0};
    case Action::Kind::hit: return {1, 0};
    case Action::Kind::loop_back:
    case Action::Kind::tail_jump: return {2, 0};
    case Action::Kind::leave: break;
    }
    return {3, placement.stage};
}

}  // namespace

RecordSize::RecordSize(const machine::Machine& machine, const Site& site)
    : fields(1 + site.fields.size()), bytes(tag_bytes), characters(definition_overhead) {
    for (const Fetch& fetch : site.fields) {
        bytes += fetch.size_bytes;
        characters += std::string_view(" f127=").size() +
                      machine::kernel_argument(machine, fetch, site.address).size();
    }
}

bool RecordSize::fits() const {
    return fields <= model::max_fields && bytes <= model::max_record_bytes &&
           characters <= model::max_definition_text;
}

std::string label_of(const resolve::Binary& binary, const Code& code, LinkAddress address) {
    const std::optional<AddressRange> extent = code.extent_at(address);
    if (!extent) return fmt::format("{:#x}", address.value);
    const elf::Symbol* symbol = binary.symbol_holding(address);
    const std::string name = symbol != nullptr && binary.code().is_cold_piece(*symbol)
                                 ? std::string(symbol->name)
                                 : binary.function_name(extent->begin);
    return address == extent->begin ? name : fmt::format("{}+{}", name, address - extent->begin);
}

std::string function_names_at(const resolve::Binary& binary,
                              const std::set<LinkAddress>& addresses) {
    std::set<LinkAddress> functions;
    for (const LinkAddress address : addresses) {
        const std::vector<LinkAddress> around = binary.code().functions_around(address);
        functions.insert(around.empty() ? address : around.front());
    }
    std::vector<std::string> names;
    names.reserve(functions.size());
    for (const LinkAddress function : functions) names.push_back(binary.function_name(function));
    return list_some(names, 3);
}

void SiteBuilder::add(PlannedAction placement) {
    const std::pair key{placement.candidate.instruction.address, placement.on_return};
    placements_[key].push_back(std::move(placement));
}

Result<Site> SiteBuilder::make_site(std::vector<PlannedAction>& placements) const {
    const CandidateSite& first = placements.front().candidate;
    const LinkAddress address = first.instruction.address;
    Site site{.kind = first.is_cheap() ? Site::Kind::emulated : Site::Kind::stepped,
              .address = address,
              .label = label_of(binary_, code_, address),
              .instruction = code_.machine().disassemble(code_.bytes_from(address), address)};
    if (placements.front().on_return) site.kind = Site::Kind::returning;
    const std::optional<model::FileOffset> offset = binary_.file().file_offset(address);
    if (!offset) return error("the code of {} is not in the file", site.label);
    site.offset = *offset;

    std::ranges::stable_sort(placements, {}, turn_of);
    const machine::Machine& machine = binary_.file().machine();
    Fields fields(machine, address);
    for (PlannedAction& placement : placements) {
        for (Fetch& fetch : placement.candidate.needs.fetches) {
            TRY(reach_far_global(fetch, site, binary_.file()));
        }
        wire(code_.machine().registers(), placement, [&](const Fetch& fetch) {
            fields.want(fetch);
            return FieldIndex();
        });
    }
    site.fields = fields.number();
    if (const RecordSize size(machine, site); !size.fits()) {
        return error("the probes at {} record more than the kernel allows at one instruction",
                     site.label)
            .note(fmt::format(
                "they need {} and {}; the limits are {} and {}, in a line of {} characters",
                plural(site.fields.size(), "field"), plural(size.bytes - tag_bytes, "byte"),
                model::max_fields - 1, model::max_record_bytes - tag_bytes,
                model::max_definition_text))
            .hint("ask for fewer values there, or for shorter strings or stacks");
    }
    for (PlannedAction& placement : placements) {
        wire(code_.machine().registers(), placement,
             [&](const Fetch& fetch) { return fields.index_of(fetch); });
        if (placement.semaphore) site.semaphore = placement.semaphore;
        if (placements.size() == 1 && placement.kernel_filter) {
            site.kernel_filter = placement.kernel_filter([&](std::size_t fetch) {
                return fmt::format("f{}", placement.action.inputs.at(fetch));
            });
        }
        site.actions.push_back(std::move(placement.action));
    }
    return site;
}

Result<std::vector<Site>> SiteBuilder::finish() {
    std::vector<Site> sites;
    sites.reserve(placements_.size());
    while (!placements_.empty()) {
        TRY_ASSIGN(Site site, make_site(placements_.begin()->second));
        sites.push_back(std::move(site));
        placements_.erase(placements_.begin());
    }
    return sites;
}

void pad_to_common_shapes(std::vector<Site>& sites) {
    // Sites are alike if they differ only in the number of plain words, by up to a factor of two.
    using Family = std::tuple<bool, std::string, std::size_t>;
    std::map<Family, std::vector<Site*>> families;
    for (Site& site : sites) {
        std::string other_types;
        std::size_t words = 0;
        for (const Fetch& fetch : site.fields) {
            if (const std::string type = model::kernel_type(fetch); type == word_type) {
                ++words;
            } else {
                other_types += type + ' ';
            }
        }
        const std::size_t room = std::bit_ceil(std::max(words, words_in_smallest_shape));
        // Near the limits there may be no room for padding.
        const bool is_small = site.fields.size() < model::max_fields / 4;
        families[{site.kind == Site::Kind::returning, other_types, is_small ? room : words}]
            .push_back(&site);
    }
    for (const auto& [family, members] : families) {
        std::size_t most = 0;
        for (const Site* site : members) most = std::max(most, site->fields.size());
        for (Site* site : members) site->fields.resize(most);  // a default fetch is the constant 0
    }
}

}  // namespace upc::plan
