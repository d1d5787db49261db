// The keys of a part's code.jsonl.
#pragma once

#include <array>
#include <string_view>

#include "uprobe-count/model/code_file.hpp"

namespace upc::model {

constexpr auto unwind_bases =
    std::to_array<std::string_view>({"unknown", "frame_address", "sp", "bp", "bx"});

void members(auto& archive, UnwindValue& value) {
    archive.choice("base", value.base, unwind_bases);
    archive("offset", value.offset);
    archive("stored", value.is_stored);
}

void members(auto& archive, UnwindRule& rule) {
    archive("frame_address", rule.frame_address);
    archive("return_address", rule.return_address);
    archive("bp", rule.bp);
    archive("bx", rule.bx);
    archive("signal_frame", rule.is_signal_frame);
    archive("outermost", rule.is_outermost);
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
