// Text from traced programs and recordings, made safe for each kind of output.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/model/backtrace.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::output {

void append_number(std::string& out, std::uint64_t number);
void append_number(std::string& out, std::int64_t number);

// For a terminal: `7`, `FAST`, `"x"`, `0x4040 <table+8>`, `{a=1, b=[2, 3]}`, `<unavailable: why>`.
void append_text(std::string& out, const model::Value& value);
std::string text_of(const model::Value& value);
// `scale(factor=7, mode=FAST) = -950`
std::string call_text(std::string_view name, std::span<const model::Value> values);

// "parse (input.c:12) [inlined]" for each frame, innermost first. They are not escaped.
std::vector<std::string> frame_texts(const model::Backtrace& stack);

// With its quotes. Control characters are escaped, and a byte that is not UTF-8 becomes U+FFFD.
void append_json(std::string& out, std::string_view text);
void append_json(std::string& out, const model::Value& value);
// An object of named values.
void append_json(std::string& out, std::span<const model::Value> values);

// One cell that holds text. What a spreadsheet would take for a formula gets an apostrophe first.
std::string csv_cell(std::string_view text);
// A number or an address as it is, a string without quotes, and nothing for an unavailable value.
std::string csv_cell(const model::Value& value);

}  // namespace upc::output
