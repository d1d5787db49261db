#include "uprobe-count/stacks/target_namer.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "processes.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/model/call_rows.hpp"
#include "uprobe-count/recording/called_pointer.hpp"
#include "uprobe-count/resolve/callees.hpp"

namespace upc::stacks {
namespace {

// For each row. A program that makes code as it runs has no end of targets.
constexpr std::size_t max_pointers = 1024;

constexpr std::string_view mutable_table_note =
    "the kernel cannot read that far into a table of pointers, so some calls go by what their "
    "entry held when it was first seen";

// None unless the id still means the process that made the record, as it may not after an exec or
// in a pid namespace.
std::vector<model::Mapping> mappings_behind(const recording::EventRecord& record,
                                            const model::Site& site) {
    const std::uint64_t address = record.layout.address.number(record.bytes);
    std::vector<model::Mapping> code;
    bool has_site = false;
    for (FileMapping& mapping : mappings_of(record.tid())) {
        if (!mapping.executable) continue;
        has_site |=
            address < mapping.end && address - mapping.begin + mapping.offset == site.offset.value;
        if (mapping.deleted) continue;
        code.push_back({record.time_ns,
                        record.tid(),
                        mapping.begin,
                        mapping.end,
                        {mapping.offset},
                        std::move(mapping.path)});
    }
    return has_site ? code : std::vector<model::Mapping>();
}

}  // namespace

struct TargetNamer::Contents {
    explicit Contents(model::Part& written) : part(written), files(written, true) {}

    bool add(model::SiteIndex index, std::uint32_t action, const recording::EventRecord& record);
    std::optional<std::uint64_t> read_slot(const model::Site& site, std::int32_t tid,
                                           const recording::CalledPointer& slot);
    std::optional<model::CallEdge> describe(const LoadedFile& loaded, std::uint64_t address,
                                            std::uint32_t binary);

    model::Part& part;
    CodeFiles files;
    std::vector<std::optional<model::SiteIndex>> sites;  // by tag, if they have such a call
    std::unordered_map<model::RowIndex, std::unordered_set<std::uint64_t>> seen;
};

// `tid` is 0 once the process is gone.
std::optional<std::uint64_t> TargetNamer::Contents::read_slot(
    const model::Site& site, std::int32_t tid, const recording::CalledPointer& slot) {
    if (const auto words = read_words(tid, slot.address, 1); !words.empty()) return words.front();
    const resolve::Binary* const binary = files.probed(site.binary)->binary();
    const auto initial = binary != nullptr ? binary->file().pointer_at({slot.key()}) : std::nullopt;
    return initial ? std::optional(initial->value + slot.bias) : std::nullopt;
}

std::optional<model::CallEdge> TargetNamer::Contents::describe(const LoadedFile& loaded,
                                                               std::uint64_t address,
                                                               std::uint32_t binary) {
    resolve::Binary* const holder = loaded.file != nullptr ? loaded.file->binary() : nullptr;
    if (holder == nullptr) return std::nullopt;
    resolve::Callee callee = resolve::callee_at(*holder, {address - loaded.bias});
    model::CallEdge edge{.to = std::move(callee.name), .symbol = std::move(callee.symbol)};
    if (callee.function) edge.callees = {*callee.function};
    if (loaded.file == files.probed(binary)) return edge;
    edge.library = loaded.file->facts().path;
    if (edge.to.starts_with("0x")) {
        edge.to = fmt::format("{}+{}", file_name_of(edge.library), edge.to);
    }
    return edge;
}

bool TargetNamer::Contents::add(model::SiteIndex index, std::uint32_t action,
                                const recording::EventRecord& record) {
    const model::Site& site = part.plan.sites[index];
    const model::RowIndex pointer_row = site.actions[action].row;
    const recording::CalledPointer pointer =
        recording::called_pointer(site, site.actions[action], record);
    std::unordered_set<std::uint64_t>& known = seen[pointer_row];
    if (known.size() >= max_pointers || !known.insert(pointer.key()).second) return false;

    const std::int32_t tid = record.tid();
    const SeenMappings mappings{{{tid, mappings_behind(record, site)}}};
    const bool is_alive = !mappings.by_process.at(tid).empty();
    const std::optional<std::uint64_t> address =
        pointer.is_slot ? read_slot(site, is_alive ? tid : 0, pointer) : pointer.address;
    if (!address) return false;
    Processes processes(part, files, mappings);
    Process& process = processes.get(tid);
    processes.learn(process, {index, action, &record.layout, record.bytes}, {}, record.time_ns);
    const std::optional<model::CallEdge> target =
        describe(process.space.find(*address, record.time_ns), *address, site.binary);
    if (!target) return false;

    model::Row& row = part.plan.rows[model::row_of_target(part.plan, pointer_row, *target)];
    row.call->pointers.push_back(pointer.key());
    if (pointer.is_slot) add_once(row.notes, std::string(mutable_table_note));
    return true;
}

TargetNamer::TargetNamer(model::Part& part) : contents_(std::make_unique<Contents>(part)) {
    for (const model::Row& row : part.plan.rows) {
        if (!row.call || !row.call->pointer_row) continue;
        contents_->seen[*row.call->pointer_row].insert(row.call->pointers.begin(),
                                                       row.call->pointers.end());
    }
    update();
}

TargetNamer::~TargetNamer() = default;

void TargetNamer::update() {
    Contents& own = *contents_;
    own.sites.clear();
    for (const model::Generation& generation : own.part.generations) {
        std::size_t tag = generation.first_tag;
        for (const model::SiteIndex index : generation.sites) {
            const model::Site& site = own.part.plan.sites[index];
            if (std::ranges::any_of(site.actions, &model::Action::calls_pointer)) {
                own.sites.resize(std::max(own.sites.size(), tag + 1));
                own.sites[tag] = index;
                // Now, while the file is sure to be there.
                own.files.probed(site.binary)->open();
            }
            ++tag;
        }
    }
}

bool TargetNamer::note(const recording::EventRecord& record) {
    Contents& own = *contents_;
    const std::uint64_t tag = record.tag().value_or(UINT64_MAX);
    if (tag >= own.sites.size() || !own.sites[tag]) return false;
    const model::SiteIndex index = *own.sites[tag];
    const model::Site& site = own.part.plan.sites[index];
    if (record.layout.fields.size() < site.fields.size()) return false;
    bool has_changed = false;
    for (std::uint32_t number = 0; number < site.actions.size(); ++number) {
        const model::Action& action = site.actions[number];
        if (!action.calls_pointer()) continue;
        const std::optional<model::JumpCondition>& condition = action.condition;
        if (condition &&
            !backends::machine_of(own.part.plan)
                 .condition_holds(condition->code, record.number(condition->tested_field))) {
            continue;
        }
        has_changed |= own.add(index, number, record);
    }
    return has_changed;
}

}  // namespace upc::stacks
