// The probe language as a tree. Every node remembers where the user typed it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/spec/argument.hpp"

namespace upc::spec {

struct Point {
    enum class Kind : std::uint8_t { function, source, address, usdt };

    Kind kind = Kind::function;
    std::string group;  // of [[GROUP:]EVENT=]
    std::string event;
    std::string function;  // without escapes; for USDT the probe's name
    bool is_glob = false;
    std::string glob;         // `function` for fnmatch(), with what is no wildcard escaped
    std::string provider;     // USDT
    std::string source_file;  // @SRC, or the SRC of SRC:LINE
    std::optional<std::uint32_t> line;    // relative for a function, absolute for a source file
    std::optional<std::uint64_t> offset;  // +OFFSET, or the address
    std::optional<std::string> source_pattern;
    bool at_return = false;
    Span span;       // the whole point
    Span name_span;  // the function, file or address
};

struct Probe {
    Point point;
    std::vector<Argument> arguments;
};

// One definition, with the place it came from if that is a file ("probes.txt:3").
struct Word {
    std::string text;
    std::string origin;
};

Result<Probe> parse_probe(const Word& word);

// A word that is a point and nothing more.
Result<Point> parse_point(const Word& word);

// `main.go:12` is a file's line and `main.work:2` a function's. Where this guess finds nothing,
// the resolver tries the other.
bool looks_like_source_file(std::string_view name);

// The text that parses as exactly this function's name: the name itself, or else with escapes.
std::string spell_function(std::string_view name);
std::string spell_source_file(std::string_view path);

// The definitions in a file with one on each line.
std::vector<Word> split_probe_file(std::string_view contents, std::string_view file_name);

}  // namespace upc::spec
