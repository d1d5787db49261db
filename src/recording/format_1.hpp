// What every version of the format keeps from the first: x86-64 as the default, and a site's
// fields in the kernel's syntax. No other code reads that syntax back.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::recording::format_1 {

// Of a part that names none.
constexpr std::string_view default_machine = "x86-64";

// The keys of the registers in an unwind rule.
constexpr const char* frame_pointer_key = "bp";
constexpr const char* base_pointer_key = "bx";
// In the order of model::UnwindValue::Base.
constexpr auto unwind_bases = std::to_array<std::string_view>(
    {"unknown", "frame_address", "sp", frame_pointer_key, base_pointer_key, "link"});
// Of the field that a jump's condition tests.
constexpr const char* tested_field_key = "flags_field";

struct StoredField {
    std::string fetch;  // "+8(%di)"
    std::string type;   // "x32", "x64[8]", "string"
};

// A fetch that has exactly this spelling, so that a probe set can define its site again. What is
// not in one of the planner's own forms comes back as a verbatim fetch.
model::Fetch read_field(const machine::Machine& machine, const StoredField& stored);

}  // namespace upc::recording::format_1
