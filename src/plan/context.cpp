#include "context.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"

namespace upc::plan {

ReturnProbePolicy::ReturnProbePolicy(const resolve::Binary& binary, Bodies& bodies,
                                     const Request& request)
    : binary_(binary), request_(request), functions_(bodies, [this](std::string_view name) {
          return hosts().replaceable.contains(std::string(name));
      }) {}

const HostEvidence& ReturnProbePolicy::hosts() {
    if (!hosts_) hosts_ = examine_hosts(binary_, request_.hosts, request_.open.search);
    return *hosts_;
}

std::string ReturnProbePolicy::unsafe_reason(LinkAddress function) {
    if (hosts_ && !hosts_->unsafe_reason.empty()) return hosts_->unsafe_reason;
    if (const std::string own = functions_.unsafe_reason(function); !own.empty())
        return "it " + own;
    if (!hosts().unsafe_reason.empty()) return hosts().unsafe_reason;
    return tail_targets_.contains(function) ? "its exits are probed for a tail caller anyway" : "";
}

bool Context::is_go_function(LinkAddress function) const {
    return has_go_register_abi && is_go_code(binary, function);
}

bool is_go_code(const resolve::Binary& binary, LinkAddress function) {
    // C code linked into a Go program has .eh_frame entries, and Go's own has none. Assembly code
    // need not keep the goroutine in its register, and only a symbol table tells which does.
    if (!binary.file().is_go() || binary.frames().extent_at(function)) return false;
    const elf::GoFunction* listed = binary.go_tables().function_at(function);
    if (listed != nullptr && listed->is_assembly && !binary.file().has_symbol_table()) return false;
    return !binary.function_name(function).ends_with(".abi0");
}

std::vector<model::ActionValue> RowDraft::keep(const values::Readings& found) {
    std::vector<model::ActionValue> values;
    for (const values::Reading& reading : found.values) {
        const auto key = static_cast<std::uint16_t>(std::ranges::find(row.value_keys, reading.key) -
                                                    row.value_keys.begin());
        if (key == row.value_keys.size()) row.value_keys.push_back(reading.key);
        readings.push_back(reading);
        if (std::ranges::count(values, key, &model::ActionValue::key) == 0) {
            values.push_back({key, reading.recipe});
            // A typed field is its value whole.
            if (reading.fetch && reading.recipe.pieces.empty()) {
                values.back().recipe.pieces.push_back(
                    {.input = static_cast<std::uint32_t>(*reading.fetch)});
            }
        }
    }
    return values;
}

PlannedAction& RowDraft::place(model::Action::Kind kind, CandidateSite candidate,
                               std::string reason) {
    placements.push_back(
        {std::move(candidate), {.kind = kind, .row = index, .reason = std::move(reason)}});
    return placements.back();
}

void RowDraft::note(std::string text) {
    if (!text.empty()) add_once(row.notes, std::move(text));
}

void complete_start(Context& context, PlannedAction& start, const values::Readings& readings,
                    bool may_filter) {
    if (context.request.callers) start.has_frame = start.has_return_address = true;
    if (context.has_go_register_abi && !context.request.standalone) {
        const auto function = context.code().extent_at(start.candidate.instruction.address);
        if (function && context.is_go_function(function->begin))
            start.goroutine_id_offset = context.binary.go_tables().goroutine_id_offset();
    }
    if (context.filter == nullptr || !may_filter) return;
    start.kernel_filter = [&values = context.values, &filter = *context.filter,
                           readings = readings](const FieldNamer& name) mutable {
        return values.kernel_filter(filter, readings, name);
    };
}

std::string describe_site(const machine::Machine& machine, const CandidateSite& candidate,
                          std::string_view wanted, bool is_earlier) {
    const std::string where =
        candidate.distance == 0 ? fmt::format("at {}", wanted)
                                : fmt::format("{} {} {}", plural(candidate.distance, "instruction"),
                                              is_earlier ? "before" : "after", wanted);
    if (!candidate.is_cheap())
        return where + ", single-stepped: no emulated instruction is equivalent";
    if (!candidate.condition) return where + ", emulated";
    return fmt::format("{}, emulated; %{} tells which way it jumps", where,
                       machine.registers().name_of(candidate.condition->tested));
}

}  // namespace upc::plan
