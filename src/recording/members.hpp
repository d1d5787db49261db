// The keys of a recording's JSON. A key is never renamed, and its meaning never changes.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "format_1.hpp"
#include "uprobe-count/machine/kernel_text.hpp"
#include "uprobe-count/model/code_file.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::recording::format_1 {

void members(auto& archive, StoredField& field) {
    archive("fetch", field.fetch);
    archive("type", field.type);
}

}  // namespace upc::recording::format_1

namespace upc::model {

// In the order of their enumerators.
constexpr auto row_kinds = std::to_array<std::string_view>(
    {"function", "returns", "line", "instruction", "usdt", "span", "call"});
constexpr auto action_kinds =
    std::to_array<std::string_view>({"enter", "leave", "hit", "loop_back", "tail_jump", "bypass"});
constexpr auto site_kinds = std::to_array<std::string_view>({"emulated", "stepped", "returning"});

void members(auto& archive, FileIdentity& identity) {
    archive("device", identity.device);
    archive("inode", identity.inode);
    archive("size_bytes", identity.size_bytes);
    archive("modified_ns", identity.modified_ns);
}

void members(auto& archive, Landmark& landmark) {
    archive("path", landmark.path);
    archive("build_id", landmark.build_id);
    archive("target", landmark.target);
}

void members(auto& archive, Capture& capture) {
    archive("callers", capture.callers);
    archive("depth", capture.depth);
    archive("wrappers", capture.wrappers);
    archive.unless_zero("hides_stack", capture.hides_stack);
    archive("chain_links", capture.chain_links);
    archive("landmarks", capture.landmarks);
    archive("sees_program", capture.sees_program);
    archive("folder", capture.directory);
    archive("debug_dirs", capture.debug_dirs);
    archive("debug_file", capture.debug_file);
}

void members(auto& archive, PrivateCopy& copy) {
    archive("identity", copy.identity);
}

void members(auto& archive, ProbedBinary& binary) {
    archive("path", binary.path);
    archive("open_path", binary.open_path);
    archive("build_id", binary.build_id);
    archive("identity", binary.identity);
    archive("code_hash", binary.code_hash);
    archive("capture", binary.capture);
    archive("copy", binary.copy);
}

void members(auto& archive, SpanProbe& probe) {
    archive("binary", probe.binary);
    archive("name", probe.name);
}

void members(auto& archive, SpanEnd& end) {
    archive("probes", end.probes);
    archive.unless_zero("at_return", end.at_return);
    archive("keys", end.keys);
}

void members(auto& archive, SpanEnds& ends) {
    archive("from", ends.from);
    archive("to", ends.to);
}

void members(auto& archive, CallEdge& edge) {
    archive("from", edge.from);
    archive("to", edge.to);
    archive("place", edge.place);
    archive.unless_zero("nested", edge.is_nested);
    archive.unless_zero("in_loop", edge.is_in_loop);
    archive.unless_zero("misses_ends", edge.misses_ends);
    archive("callees", edge.callees);
    archive("library", edge.library);
    archive("symbol", edge.symbol);
    archive.unless_zero("levels_below", edge.levels_below);
    archive("pointer_row", edge.pointer_row);
    archive("pointers", edge.pointers);
}

void members(auto& archive, Row& row) {
    archive("name", row.name);
    archive.choice("kind", row.kind, row_kinds);
    archive("binary", row.binary);
    archive("definition", row.definition);
    archive("location", row.location);
    archive("value_keys", row.value_keys);
    archive("filter", row.filter);
    archive("untimed_reason", row.untimed_reason);
    archive("is_partial", row.is_partial);
    archive("notes", row.notes);
    archive("span", row.span);
    archive("call", row.call);
}

void members(auto& archive, Guard& guard) {
    archive("pointer", guard.pointer);
    archive("name", guard.name);
    archive("reason", guard.reason);
    archive("numbers", guard.numbers);
}

void members(auto& archive, Dimension& dimension) {
    archive("count", dimension.count);
    archive("stride_bytes", dimension.stride_bytes);
}

template <class Archive>
void members(Archive& archive, ValuePiece& piece) {
    using Source = ValuePiece::Source;
    archive("size_bits", piece.size_bits);
    archive.unless_zero("offset_bits", piece.offset_bits);
    archive.unless_zero("from_bit", piece.from_bit);
    if constexpr (Archive::is_reader) {
        piece.source = archive.has("formula") ? Source::formula : Source::missing;
        if (archive.has("input")) piece.source = Source::input;
    }
    switch (piece.source) {
    case Source::input: archive("input", piece.input); break;
    case Source::formula: archive("formula", piece.formula); break;
    case Source::missing: archive("missing", piece.reason); break;
    }
}

void members(auto& archive, MappedRange& range) {
    archive("begin", range.begin);
    archive("size_bytes", range.size_bytes);
}

void members(auto& archive, StringRecipe& string) {
    archive.unless_zero("offset_bytes", string.offset_bytes);
    archive.unless_zero("type", string.type_id);
    archive("when", string.when);
    archive("guards", string.guards);
    archive("address", string.address);
    archive("length", string.length);
    archive("inputs", string.inputs);
    archive.unless_zero("lead_bytes", string.lead_bytes);
    archive("mapped", string.mapped);
    archive.unless_zero("limit_bytes", string.limit_bytes);
}

void members(auto& archive, InterfaceRecipe& interface) {
    archive.unless_zero("offset_bytes", interface.offset_bytes);
    archive.unless_zero("type", interface.type_id);
    archive("descriptor", interface.descriptor);
}

void own_members(auto& archive, Recipe& recipe) {
    archive.unless_zero("type", recipe.type_id);
    archive("unavailable", recipe.unavailable);
    archive("guards", recipe.guards);
    archive("pieces", recipe.pieces);
    archive("texts", recipe.strings);
    archive("interfaces", recipe.interfaces);
    archive.unless_zero("bit_field_width", recipe.bit_field_width);
    archive.unless_zero("hexadecimal", recipe.hexadecimal);
    archive.unless_zero("character", recipe.character);
    archive("start", recipe.start);
    archive("dimensions", recipe.dimensions);
}

void members(auto& archive, MemberRecipe& member) {
    archive.unless_zero("offset_bytes", member.offset_bytes);
    archive.unless_zero("member_type", member.type_id);
    own_members(archive, member.recipe);
}

// Older readers ignore windows and conditions, and would show other bytes. So a recipe that has any
// is stored as unavailable, with a reason that only they believe.
template <class Archive>
void members(Archive& archive, Recipe& recipe) {
    const std::string too_new = "recorded by a newer uprobe-count";
    own_members(archive, recipe);
    archive("members", recipe.members);
    const bool is_new =
        !recipe.start.empty() || !recipe.dimensions.empty() || !recipe.members.empty() ||
        std::ranges::any_of(recipe.guards, [](const Guard& one) { return !one.reason.empty(); });
    if constexpr (Archive::is_reader) {
        if (is_new && recipe.unavailable == too_new) recipe.unavailable.clear();
        if (archive.take_unknown_operation()) recipe = {.unavailable = too_new};
    } else if (is_new && recipe.unavailable.empty()) {
        archive("unavailable", too_new);
    }
}

void members(auto& archive, JumpCondition& condition) {
    archive(recording::format_1::tested_field_key, condition.tested_field);
    archive("code", condition.code);
}

void members(auto& archive, Frame& frame) {
    archive("field", frame.field);
    archive("offset", frame.offset);
    archive("goroutine_field", frame.goroutine_field);
    archive("stack_top_field", frame.stack_top_field);
    archive("return_address_field", frame.return_address_field);
}

void members(auto& archive, ReturnPoint& point) {
    archive("address", point.address);
    archive.unless_zero("shared", point.is_shared);
}

void members(auto& archive, CallSite& call) {
    archive("returns_to", call.returns_to);
    archive("caller", call.caller);
    archive.unless_zero("table_offset", call.table_offset);
    archive.unless_zero("table_scale", call.table_scale);
}

void members(auto& archive, ActionValue& value) {
    archive("key", value.key);
    archive("recipe", value.recipe);
}

void members(auto& archive, Action& action) {
    archive.choice("kind", action.kind, action_kinds);
    archive("row", action.row);
    archive("condition", action.condition);
    archive("frame", action.frame);
    archive("return_point", action.return_point);
    archive.unless_zero("cuts_short", action.cuts_short);
    archive("call", action.call);
    archive("function", action.function);
    archive("continues_in", action.continues_in);
    archive("values", action.values);
    archive("inputs", action.inputs);
    archive("context", action.context);
    archive("goroutine_id_field", action.goroutine_id_field);
    archive("reason", action.reason);
}

template <class Archive>
void members(Archive& archive, Site& site) {
    archive("binary", site.binary);
    archive.choice("kind", site.kind, site_kinds);
    archive("address", site.address);
    archive("offset", site.offset);
    archive("semaphore", site.semaphore);
    archive("label", site.label);
    archive("instruction", site.instruction);
    std::vector<recording::format_1::StoredField> stored;
    for (const Fetch& fetch : site.fields) {
        stored.push_back(
            {kernel_fetch(archive.machine(), fetch, site.address), kernel_type(fetch)});
    }
    archive("fields", stored);
    if constexpr (Archive::is_reader) {
        for (const auto& field : stored)
            site.fields.push_back(read_field(archive.machine(), field));
    }
    archive("kernel_filter", site.kernel_filter);
    archive("actions", site.actions);
    archive("replaces", site.replaces);
}

void members(auto& archive, Skipped& skipped) {
    archive("name", skipped.name);
    archive("reason", skipped.reason);
}

void members(auto& archive, Origin& origin) {
    archive("host", origin.host);
    archive("kernel", origin.kernel);
    archive("job", origin.job);
    archive("rank", origin.rank);
    archive("job_ranks", origin.job_ranks);
    archive("set_name", origin.set_name);
    archive("command", origin.command);
    archive("start_wall_ns", origin.start_wall_ns);
    archive("start_ns", origin.start_ns);
}

void members(auto& archive, EventFormat& format) {
    archive("group", format.group);
    archive("name", format.name);
    archive("text", format.text);
}

void members(auto& archive, Generation& generation) {
    archive("first_tag", generation.first_tag);
    archive("sites", generation.sites);
    archive("enabled_ns", generation.enabled_ns);
    archive("disabled_ns", generation.disabled_ns);
}

void members(auto& archive, StoppedRow& stopped) {
    archive("row", stopped.row);
    archive("time_ns", stopped.time_ns);
    archive("reason", stopped.reason);
}

void members(auto& archive, Removal& removal) {
    archive("begin_ns", removal.begin_ns);
    archive("end_ns", removal.end_ns);
}

void members(auto& archive, SiteCost& cost) {
    archive("before_ns", cost.before_ns);
    archive("after_ns", cost.after_ns);
}

void members(auto& archive, Calibration& calibration) {
    for (std::size_t kind = 0; kind < calibration.costs.size(); ++kind) {
        archive(site_kinds.at(kind).data(), calibration.costs.at(kind));
    }
    archive("load_ns", calibration.load_ns);
    archive("interrupts_permille", calibration.interrupts_permille);
    archive("resolution_ns", calibration.resolution_ns);
}

void members(auto& archive, CostSampling& sampling) {
    archive("tid", sampling.tid);
    for (std::size_t kind = 0; kind < sampling.hit_ns.size(); ++kind) {
        archive(site_kinds.at(kind).data(), sampling.hit_ns.at(kind));
    }
}

void members(auto& archive, Part& part) {
    archive("origin", part.origin);
    archive("machine", part.plan.machine);
    archive("memory_page_bytes", part.memory_page_bytes);
    archive("page_bytes", part.page_bytes);
    archive.unless_zero("signature_mask", part.signature_mask);
    archive("header_page", part.header_page);
    archive("formats", part.formats);
    archive("generations", part.generations);
    archive("stopped", part.stopped);
    archive("stopped_sharing", part.stopped_sharing);
    archive("removals", part.removals);
    archive("pauses_ns", part.pauses_ns);
    archive("calibration", part.calibration);
    archive("pace_sampling", part.cost_sampling);
    archive("buffer_bytes", part.buffer_bytes);
    archive.unless_zero("buffer_lasts_ns", part.buffer_lasts_ns);
    archive.unless_zero("keep_bytes", part.keep_bytes);
    archive.unless_zero("facts_restated_ns", part.facts_restated_ns);
    archive("site_hits", part.site_hits);
    archive("site_hits_exact", part.site_hits_exact);
    archive("lost_events", part.lost_events);
    archive("unread_events", part.unread_events);
    archive("complete_before_ns", part.complete_before_ns);
    archive("stored_page_bytes", part.stored_page_bytes);
    archive("end_ns", part.end_ns);
    archive("warnings", part.warnings);
    archive("incomplete", part.incomplete);
}

void members(auto& archive, TaskFact& task) {
    archive("time_ns", task.time_ns);
    archive("tid", task.tid);
    archive("pid", task.pid);
    archive("comm", task.comm);
    archive("rank", task.rank);
}

void members(auto& archive, Mapping& mapping) {
    archive("time_ns", mapping.time_ns);
    archive("pid", mapping.pid);
    archive("begin", mapping.begin);
    archive("end", mapping.end);
    archive("offset", mapping.offset);
    archive("path", mapping.path);
}

void members(auto& archive, UnwindValue& value) {
    archive.choice("base", value.base, recording::format_1::unwind_bases);
    archive("offset", value.offset);
    archive("stored", value.is_stored);
}

void members(auto& archive, UnwindRule& rule) {
    archive("frame_address", rule.frame_address);
    archive("return_address", rule.return_address);
    archive(recording::format_1::frame_pointer_key, rule.frame_pointer);
    archive(recording::format_1::base_pointer_key, rule.base_pointer);
    archive("signal_frame", rule.is_signal_frame);
    archive("outermost", rule.is_outermost);
    archive.unless_zero("lower_bound", rule.is_lower_bound);
}

void members(auto& archive, StackFrame& frame) {
    archive("function", frame.function);
    archive("file", frame.file);
    archive("line", frame.line);
    archive("inlined", frame.is_inlined);
}

void members(auto& archive, CodeNote& note) {
    archive("address", note.address);
    archive("frames", note.frames);
    archive("rule", note.rule);
    archive("ends_call", note.ends_call);
}

void members(auto& archive, CodeSegment& segment) {
    archive("address", segment.address);
    archive("offset", segment.offset);
    archive("size_bytes", segment.size_bytes);
}

// Its notes have lines of their own.
void members(auto& archive, CodeFile& file) {
    archive("name", file.name);
    archive("path", file.path);
    archive("id", file.id);
    archive("changed_ns", file.changed_ns);
    archive("segments", file.segments);
    archive("dynamic_section", file.dynamic_section);
    archive("dynamic_words", file.dynamic_words);
}

}  // namespace upc::model
