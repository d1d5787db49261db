// The kernel's own `userstacktrace` follows frame pointers alone, and knows nothing of return
// trampolines. So each record takes what an unwinder needs, and the walk is done later: three
// registers and a copy of the stack's top. Frame pointers reach past the copy, over frames of any
// size, but following %bp where it holds something else costs a page fault for each word. So that
// chain is recorded only in files that keep it.
#include "uprobe-count/stacks/capture.hpp"

#include <filesystem>
#include <set>

#include "landmarks.hpp"
#include "layout.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::stacks {
namespace {

using model::Fetch;
using model::Register;

// Less often cuts a walk short; more costs each hit a read for each word, and fills the buffer.
constexpr std::uint32_t copy_bytes_per_frame = 256;
// For the event's name, the path and the tag.
constexpr std::size_t definition_overhead = 300;

bool keeps_frame_pointers(const resolve::Binary& binary) {
    constexpr std::size_t samples = 200;
    if (binary.file().is_go()) return true;
    const std::span<const elf::Symbol> symbols = binary.symbols();
    std::size_t with = 0;
    std::size_t without = 0;
    for (std::size_t at = 0; at < symbols.size(); at += symbols.size() / samples + 1) {
        const elf::Symbol& symbol = symbols[at];
        if (symbol.kind != elf::Symbol::Kind::function || symbol.size_bytes == 0) continue;
        const auto rule = binary.frames().rule_at(symbol.address + symbol.size_bytes / 2);
        // Without call frame information there is no other way. A leaf tells nothing.
        if (!rule || rule->reg == Register::bp) {
            ++with;
        } else if (rule->offset > 16) {
            ++without;
        }
    }
    return with > without;
}

// "x32" is 4, "x64[8]" 64. A string's bytes do not count against the limit.
std::size_t size_of(const model::Field& field) {
    const std::string_view type = field.type;
    const std::size_t bracket = std::min(type.find('['), type.size());
    const std::size_t digits = type.substr(0, bracket).find_last_not_of("0123456789") + 1;
    const std::size_t bits = parse_unsigned(type.substr(digits, bracket - digits)).value_or(32);
    if (bracket == type.size()) return bits / 8;
    return bits / 8 *
           parse_unsigned(type.substr(bracket + 1, type.size() - bracket - 2)).value_or(1);
}

// Adds fields to a site while the kernel's limits allow. Its actions share them.
class SiteFiller {
public:
    explicit SiteFiller(model::Site& site) : site_(site), first_added_(site.fields.size()) {
        for (const model::Field& field : site.fields) count(field);
    }

    bool add(model::Action& action, const Fetch& fetch) {
        const model::Field field{model::kernel_fetch(fetch, site_.address),
                                 model::kernel_type(fetch)};
        std::size_t index = first_added_;
        while (index < site_.fields.size() && (site_.fields[index].fetch != field.fetch ||
                                               site_.fields[index].type != field.type)) {
            ++index;
        }
        if (index == site_.fields.size()) {
            count(field);
            if (index + 1 >= model::max_fields || bytes_ > model::max_record_bytes ||
                characters_ > model::max_definition_text) {
                return false;
            }
            site_.fields.push_back(field);
        }
        action.context.push_back(static_cast<model::FieldIndex>(index));
        return true;
    }

private:
    void count(const model::Field& field) {
        bytes_ += size_of(field);
        characters_ += field.fetch.size() + field.type.size() + std::string_view(" f127=:").size();
    }

    model::Site& site_;
    std::size_t first_added_;
    std::size_t bytes_ = 4;  // the tag
    std::size_t characters_ = definition_overhead;
};

// What is the same at all sites of a binary.
Result<std::vector<Fetch>> prepare(model::ProbedBinary& planned, const Wish& wish,
                                   resolve::OpenOptions options) {
    options.mapped_files = {{planned.path, planned.open_path}};
    TRY_ASSIGN(const auto binary, resolve::Binary::open(planned.path, options));
    std::error_code ignored;
    model::Capture& capture = planned.capture = {.callers = true,
                                                 .depth = wish.depth,
                                                 .folder = std::filesystem::current_path(ignored),
                                                 .debug_dirs = options.debug_dirs,
                                                 .debug_file = options.debug_file};
    std::vector<Fetch> fetches = choose_landmarks(binary->file(), options.search, capture);
    if (wish.depth == 0) return fetches;
    for (const Register reg : {Register::sp, Register::bp, Register::bx}) {
        fetches.push_back(Fetch::of(reg));
    }
    if (keeps_frame_pointers(*binary)) {
        capture.chain_links = std::min<std::uint32_t>(wish.depth, model::max_fetch_loads);
    }
    for (std::size_t loads = 1; loads <= capture.chain_links; ++loads) {
        fetches.push_back(Fetch::of(Register::bp, std::vector<std::int32_t>(loads)));
        fetches.back().size_bytes = link_bytes;
    }
    return fetches;
}

void add_copy(SiteFiller& filler, const model::Site& site, model::Action& action,
              std::uint32_t copy_bytes) {
    Register base = Register::sp;
    if (action.frame) {
        base =
            model::register_named(site.fields[action.frame->field].fetch.substr(1)).value_or(base);
    }
    const std::int32_t first = copy_offset(site, action);
    for (std::uint32_t done = 0; done < copy_bytes; done += piece_bytes) {
        Fetch piece = Fetch::of(base, {first + static_cast<std::int32_t>(done)});
        piece.size_bytes = std::min(piece_bytes, (copy_bytes - done + 7) / 8 * 8);
        if (!filler.add(action, piece)) return;
    }
}

Result<> equip_site(model::Site& site, std::span<const Fetch> common, std::uint32_t copy_bytes) {
    SiteFiller filler(site);
    for (model::Action& action : site.actions) {
        if (!begins_call(action)) continue;
        action.context.clear();
        if (!std::ranges::all_of(common,
                                 [&](const Fetch& each) { return filler.add(action, each); })) {
            return error("the values at {} leave no room in its record for callers", site.label)
                .hint("ask for fewer values there, or for shorter strings");
        }
    }
    for (model::Action& action : site.actions) {
        if (begins_call(action)) add_copy(filler, site, action, copy_bytes);
    }
    return {};
}

}  // namespace

std::vector<bool> sites_under_return_probes(const model::Plan& plan) {
    std::set<std::pair<std::uint32_t, model::LinkAddress>> returning;
    for (const model::Site& site : plan.sites) {
        if (site.kind == model::Site::Kind::returning) returning.emplace(site.binary, site.address);
    }
    std::vector<bool> under;
    under.reserve(plan.sites.size());
    for (const model::Site& site : plan.sites) {
        under.push_back(site.kind != model::Site::Kind::returning &&
                        returning.contains({site.binary, site.address}));
    }
    return under;
}

Result<> equip(model::Plan& plan, const Wish& wish, const resolve::OpenOptions& options) {
    if (!wish.callers) return {};
    std::vector<std::vector<Fetch>> common;
    for (model::ProbedBinary& binary : plan.binaries) {
        TRY_ASSIGN(common.emplace_back(), prepare(binary, wish, options));
    }
    const std::uint32_t copy_bytes =
        wish.copy_bytes != 0 ? wish.copy_bytes
                             : std::min(wish.depth * copy_bytes_per_frame, max_copy_bytes);
    const std::vector<bool> under_return_probe = sites_under_return_probes(plan);
    for (std::size_t index = 0; index < plan.sites.size(); ++index) {
        model::Site& site = plan.sites[index];
        TRY(equip_site(site, common[site.binary], copy_bytes));
        // A call that the filter rejects gets a trampoline too, which other calls' stacks cross.
        if (under_return_probe[index]) site.kernel_filter.clear();
    }
    return {};
}

}  // namespace upc::stacks
