// The kernel's own `userstacktrace` follows frame pointers alone, and knows nothing of return
// trampolines. So each record takes what an unwinder needs, and the walk is done later: three
// registers and a copy of the top of the stack. Frame pointers reach past the copy, over frames of
// any size, but following that register where it holds something else costs a page fault for each
// word. So that chain is recorded only in files that keep it.
#include "stack_capture.hpp"

#include <algorithm>
#include <filesystem>

#include "landmarks.hpp"
#include "site_table.hpp"
#include "uprobe-count/backends/backends.hpp"

namespace upc::plan {
namespace {

using model::Fetch;

// Less often cuts a walk short; more costs each hit a read for each word, and fills the buffer.
constexpr std::uint32_t copy_bytes_per_frame = 256;
// Of the probed function's own frame, however large, only the saved registers at its top are
// needed.
constexpr std::int32_t saved_register_bytes = 64;

bool keeps_frame_pointers(const resolve::Binary& binary) {
    // With fewer, a few functions that were built otherwise could decide for the whole file. More
    // would only slow the planning.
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
        if (!rule || rule->reg == binary.machine().registers().frame_pointer ||
            binary.machine().has_set_frame_pointer(binary.file().bytes_from(symbol.address),
                                                   symbol.size_bytes / 2)) {
            ++with;
        } else if (rule->offset > model::Capture::link_bytes) {
            ++without;
        }
    }
    return with > without;
}

bool begins_call(const model::Action& action) {
    return !action.call &&
           (action.kind == model::Action::Kind::enter || action.kind == model::Action::Kind::hit);
}

// Appends fields to a site while the kernel's limits allow. Its actions share them.
class ContextFields {
public:
    ContextFields(const machine::Machine& machine, model::Site& site)
        : machine_(machine), site_(site), first_(site.fields.size()) {}

    bool add(model::Action& action, const Fetch& fetch) {
        std::vector<Fetch>& fields = site_.fields;
        std::size_t index = first_;
        while (index < fields.size() && !fields[index].reads_same_as(fetch)) ++index;
        if (index == fields.size()) {
            fields.push_back(fetch);
            if (!RecordSize(machine_, site_).fits()) {
                fields.pop_back();
                return false;
            }
        }
        action.context.push_back(static_cast<model::FieldIndex>(index));
        return true;
    }

    void add_stack_copy(model::Action& action, std::uint32_t copy_bytes) {
        const model::Register stack_pointer = machine_.registers().stack_pointer;
        model::Register base = stack_pointer;
        std::int32_t first = 0;
        if (action.frame) {
            base = site_.fields[action.frame->field].reg;
            first = std::max(action.frame->offset, 0) - saved_register_bytes;
            if (base == stack_pointer) first = std::max(first, 0);
        }
        for (std::uint32_t done = 0; done < copy_bytes; done += model::max_fetch_bytes) {
            Fetch piece = Fetch::of(base, {first + static_cast<std::int32_t>(done)});
            piece.size_bytes = std::min(model::max_fetch_bytes, (copy_bytes - done + 7) / 8 * 8);
            if (!add(action, piece)) return;
        }
    }

private:
    const machine::Machine& machine_;
    model::Site& site_;
    std::size_t first_;
};

}  // namespace

std::vector<Fetch> choose_context(const resolve::Binary& binary, const Request& request,
                                  model::Capture& capture) {
    std::error_code ignored;
    capture = {.callers = true,
               .depth = request.stack_depth,
               .wrappers = request.wrappers,
               .hides_stack = request.hides_stack,
               .directory = std::filesystem::current_path(ignored),
               .debug_dirs = request.open.debug_dirs,
               .debug_file = request.open.debug_file};
    std::vector<Fetch> fetches = choose_landmarks(binary.file(), request.open.search, capture);
    if (capture.depth == 0) return fetches;
    const machine::Registers& registers = binary.file().machine().registers();
    for (const model::Register reg :
         {registers.stack_pointer, registers.frame_pointer, registers.base_pointer}) {
        fetches.push_back(Fetch::of(reg));
    }
    if (keeps_frame_pointers(binary)) {
        capture.chain_links = std::min<std::uint32_t>(capture.depth, model::max_fetch_loads);
    }
    for (std::size_t loads = 1; loads <= capture.chain_links; ++loads) {
        fetches.push_back(Fetch::of(registers.frame_pointer, std::vector<std::int32_t>(loads)));
        fetches.back().size_bytes = model::Capture::link_bytes;
    }
    return fetches;
}

std::vector<Fetch> choose_target_context(const resolve::Binary& binary, const Request& request,
                                         model::Capture& capture) {
    std::vector<Fetch> all = choose_context(binary, request, capture);
    all.resize(capture.registers_index());
    if (request.callers) return all;
    // /proc tells as much of a process that lives long, so only what is cheap or likely is kept.
    const bool is_short_lived = !request.drills && request.hosts.pids.empty();
    std::vector<Fetch> fetches;
    const std::vector<model::Landmark> landmarks = std::exchange(capture.landmarks, {});
    for (std::size_t index = 0; is_short_lived && index < landmarks.size(); ++index) {
        if (all[2 * index].load_count() > 1 && elf::is_system_library(landmarks[index].path))
            continue;
        capture.landmarks.push_back(landmarks[index]);
        fetches.insert(fetches.end(), {all[2 * index], all[2 * index + 1]});
    }
    capture.callers = capture.sees_program = false;
    return fetches;
}

Result<> add_context(model::Plan& plan, std::span<const std::vector<Fetch>> by_binary,
                     const Request& request) {
    const std::uint32_t copy_bytes =
        request.stack_copy_bytes != 0
            ? request.stack_copy_bytes
            : std::min(request.stack_depth * copy_bytes_per_frame, max_stack_copy_bytes);
    const std::vector<bool> under_return_probe = model::sites_under_return_probes(plan);
    for (std::size_t index = 0; index < plan.sites.size(); ++index) {
        model::Site& site = plan.sites[index];
        ContextFields fields(backends::machine_of(plan), site);
        for (model::Action& action : site.actions) {
            const auto add = [&](const Fetch& fetch) { return fields.add(action, fetch); };
            if (begins_call(action) && !std::ranges::all_of(by_binary[site.binary], add)) {
                return error("the values at {} leave no room in its record for callers", site.label)
                    .hint("ask for fewer values there, or for shorter strings");
            }
        }
        for (model::Action& action : site.actions) {
            if (begins_call(action)) fields.add_stack_copy(action, copy_bytes);
        }
        // A call that the filter rejects gets a trampoline too, which other calls' stacks cross.
        if (under_return_probe[index]) site.kernel_filter.clear();
    }
    return {};
}

}  // namespace upc::plan
