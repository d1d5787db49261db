// The keys of a recording's JSON. A key is never renamed, and its meaning never changes.
#pragma once

#include <array>
#include <string_view>

#include "uprobe-count/model/part.hpp"

namespace upc::model {

// In the order of their enumerators.
constexpr auto row_kinds =
    std::to_array<std::string_view>({"function", "returns", "line", "instruction", "usdt"});
constexpr auto action_kinds =
    std::to_array<std::string_view>({"enter", "leave", "hit", "loop_back", "tail_jump"});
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
    archive("chain_links", capture.chain_links);
    archive("landmarks", capture.landmarks);
    archive("sees_program", capture.sees_program);
    archive("folder", capture.folder);
    archive("debug_dirs", capture.debug_dirs);
    archive("debug_file", capture.debug_file);
}

void members(auto& archive, ProbedBinary& binary) {
    archive("path", binary.path);
    archive("open_path", binary.open_path);
    archive("build_id", binary.build_id);
    archive("identity", binary.identity);
    archive("code_hash", binary.code_hash);
    archive("capture", binary.capture);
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
}

void members(auto& archive, Field& field) {
    archive("fetch", field.fetch);
    archive("type", field.type);
}

void members(auto& archive, JumpCondition& condition) {
    archive("flags_field", condition.flags_field);
    archive("code", condition.code);
}

void members(auto& archive, Frame& frame) {
    archive("field", frame.field);
    archive("offset", frame.offset);
    archive("goroutine_field", frame.goroutine_field);
    archive("stack_top_field", frame.stack_top_field);
    archive("return_address_field", frame.return_address_field);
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
    archive("function", action.function);
    archive("continues_in", action.continues_in);
    archive("values", action.values);
    archive("inputs", action.inputs);
    archive("context", action.context);
    archive("reason", action.reason);
}

void members(auto& archive, Site& site) {
    archive("binary", site.binary);
    archive.choice("kind", site.kind, site_kinds);
    archive("address", site.address);
    archive("offset", site.offset);
    archive("semaphore", site.semaphore);
    archive("label", site.label);
    archive("instruction", site.instruction);
    archive("fields", site.fields);
    archive("kernel_filter", site.kernel_filter);
    archive("actions", site.actions);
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

void members(auto& archive, PaceSampling& sampling) {
    archive("tid", sampling.tid);
    for (std::size_t kind = 0; kind < sampling.hit_ns.size(); ++kind) {
        archive(site_kinds.at(kind).data(), sampling.hit_ns.at(kind));
    }
}

void members(auto& archive, Part& part) {
    archive("origin", part.origin);
    archive("page_bytes", part.page_bytes);
    archive("header_page", part.header_page);
    archive("formats", part.formats);
    archive("generations", part.generations);
    archive("stopped", part.stopped);
    archive("calibration", part.calibration);
    archive("pace_sampling", part.pace_sampling);
    archive("buffer_bytes", part.buffer_bytes);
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

}  // namespace upc::model
