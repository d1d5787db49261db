#include <algorithm>
#include <limits>

#include "line_targets.hpp"
#include "name_parts.hpp"
#include "not_found.hpp"
#include "source_text.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/resolve/discovery.hpp"

namespace upc::resolve {
namespace {

// How far past a function's last line with code its closing brace is sought.
constexpr std::uint32_t closing_brace_reach = 12;

struct LineRange {
    spec::Point point;
    std::uint64_t first = 0;
    std::uint64_t last = std::numeric_limits<std::uint32_t>::max();
};

Result<LineRange> parse_range(const std::string& text) {
    LineRange range;
    std::string place = text;
    std::optional<std::uint64_t> end;
    const std::size_t sign = text.find_last_of("-+");
    const std::size_t colon = text.rfind(':');
    if (sign != std::string::npos && colon < sign &&
        parse_unsigned(text.substr(colon + 1, sign - colon - 1)) &&
        (end = parse_unsigned(trim(text.substr(sign + 1))))) {
        place.resize(sign);
    }
    TRY_ASSIGN(range.point, spec::parse_point({place, ""}));
    const spec::Point& point = range.point;
    range.first = point.line.value_or(0);
    if (end)
        range.last = text[sign] == '-'
                         ? *end
                         : range.first + std::min(*end, range.last) - (*end > 0 ? 1 : 0);
    if (range.last < range.first) {
        return error("the range ends before it starts")
            .at({text, colon + 1, text.size()})
            .hint("write FIRST-LAST or FIRST+COUNT");
    }
    if (point.kind == spec::Point::Kind::usdt || point.offset || point.source_pattern ||
        point.at_return) {
        return error("lines are listed for a function or a source file")
            .at(point.span)
            .hint("write FUNC or FILE, and :FIRST-LAST for a part of it");
    }
    return range;
}

// The line that closes the function: the first with a brace that is indented no deeper than its
// name.
std::uint32_t closing_line(std::span<const std::string> source, std::uint32_t start,
                           std::uint32_t last_code) {
    if (last_code > source.size() || last_code == start) return last_code;
    const std::size_t indent = source[start - 1].find_first_not_of(" \t");
    for (std::uint32_t line = last_code;
         line <= source.size() && line < last_code + closing_brace_reach; ++line) {
        const std::string& text = source[line - 1];
        const std::size_t begin = text.find_first_not_of(" \t");
        if (begin == std::string::npos || begin > indent) continue;
        if (text[begin] == '}') return line;
        if (text[begin] != '#' && !trim(text).ends_with(':')) break;
    }
    return last_code;
}

// `origin` is the line that is numbered 0: a function's name, or nothing for a whole file.
SourceListing make_listing(Binary& binary, const std::string& name, const SourceLine& origin,
                           const LinePlaces& code, const LineRange& range) {
    SourceListing listing{name, std::string(origin.file)};
    Result<SourceText> source = read_source(binary, origin.file);
    if (!source) binary.warn(source.take_error());
    if (source) listing.file = source->path;
    const std::span<const std::string> text =
        source ? source->lines : std::span<const std::string>();
    const auto add = [&](std::uint32_t line) {
        const std::uint32_t number = line - origin.line;
        if (number < range.first || number > range.last) return;
        const bool has_code = number == 0 || code.contains({origin.file, line});
        listing.lines.push_back({line, number, line <= text.size() ? text[line - 1] : "",
                                 has_code ? fmt::format("{}:{}", name, number) : ""});
    };
    const std::uint32_t last_code = code.empty() ? origin.line : code.rbegin()->first.line;
    const auto size = static_cast<std::uint32_t>(text.size());
    const std::uint32_t last =
        origin.line == 0 ? size : std::min(closing_line(text, origin.line, last_code), size);
    for (std::uint32_t line = std::max(origin.line, 1U); line <= last; ++line) add(line);
    // Beyond the text that was found, only lines with code are known to exist.
    if (origin.line > last && !code.contains(origin)) add(origin.line);
    for (const auto& [where, places] : code) {
        if (where.line > last) add(where.line);
    }
    return listing;
}

std::vector<SourceListing> list_files(Binary& binary, const std::string& typed,
                                      const LineRange& range) {
    std::vector<SourceListing> listings;
    for (const SourceFile& file : find_source_files(binary, typed)) {
        const LinePlaces code = lines_of_file(
            binary, file, [](std::uint32_t) { return true; }, true);
        listings.push_back(make_listing(binary,
                                        spec::spell_source_file(short_path_of(binary, file.path)),
                                        {file.path, 0}, code, range));
    }
    return listings;
}

Result<std::vector<SourceListing>> list_each(Binary& binary,
                                             std::span<const SourceFunction> functions,
                                             const LineRange& range) {
    std::vector<SourceListing> listings;
    std::optional<Diagnostic> problem;
    for (const SourceFunction& function : functions) {
        const Result<dwarf::SourcePosition> start = declaration_of(binary, function);
        if (!start) {
            problem = start.take_error().at(range.point.name_span);
            continue;
        }
        const LinePlaces code = lines_of_function(
            binary, function, *start, [&](std::uint32_t line) { return line >= start->line; });
        listings.push_back(
            make_listing(binary, function.spelling, {start->file, start->line}, code, range));
    }
    if (listings.empty() && problem) return *problem;
    return listings;
}

Result<std::vector<SourceListing>> list_range(Binary& binary, const LineRange& range) {
    spec::Point point = range.point;
    const bool is_source = point.kind == spec::Point::Kind::source;
    if (is_source && binary.debug() == nullptr) return binary.missing_debug_info().at(point.span);
    const std::vector<SourceFunction> functions =
        is_source ? std::vector<SourceFunction>() : find_functions(binary, point, !point.is_glob);
    if (!functions.empty()) return list_each(binary, functions, range);
    if (binary.debug() != nullptr && (is_source || point.source_file.empty())) {
        auto listings = list_files(binary, is_source ? point.source_file : point.function, range);
        if (!listings.empty()) return listings;
    }
    if (!is_source && point.source_file.empty() && spec::looks_like_source_file(point.function)) {
        point.source_file = point.function;
        return source_file_not_found(binary, point).at(point.name_span);
    }
    return (is_source ? source_file_not_found(binary, point)
                      : function_not_found(binary, point, !point.is_glob))
        .at(point.name_span);
}

// Where the scope's own code and its inlined calls lie, without their places.
LinePlaces lines_of_scope(const dwarf::DebugInfo& debug, const dwarf::UnitCode& code,
                          const dwarf::Scope& scope, const dwarf::SourcePosition& start) {
    LinePlaces lines;
    const auto add = [&](const dwarf::SourcePosition& position) {
        if (position.file == start.file && position.line >= start.line)
            lines[{position.file, position.line}];
    };
    for (const dwarf::LineEntry& entry : debug.lines_of(code.unit)) {
        if (!scope.contains(entry.address)) continue;
        const std::vector<const dwarf::Scope*> scopes = code.scopes_at(entry.address);
        // The last position at an address is that of its instruction.
        if (!scopes.empty() && scopes.back() == &scope) add(debug.position_at(entry.address));
    }
    for (const dwarf::Scope& copy : code.copies_in(scope)) {
        if (&code.scopes[copy.parent] == &scope) add(debug.call_site_of(copy.die));
    }
    return lines;
}

}  // namespace

Result<std::vector<SourceListing>> list_lines(Binary& binary, const std::string& range_text) {
    TRY_ASSIGN(const LineRange range, parse_range(range_text));
    Result<std::vector<SourceListing>> found = list_range(binary, range);
    if (!found) return with_warnings(binary, found.take_error());
    std::vector<SourceListing> listings = *std::move(found);
    std::erase_if(listings, [](const SourceListing& one) { return one.lines.empty(); });
    if (!listings.empty()) return listings;
    return error("there are no lines in that range")
        .at(range.point.span)
        .hint("leave the range out; a function's lines count from 0 at its name");
}

std::vector<SourceListing> list_functions_at(Binary& binary, LinkAddress address) {
    std::vector<SourceListing> listings;
    const dwarf::DebugInfo* const debug = binary.debug();
    const dwarf::UnitCode* const code = debug != nullptr ? debug->code_at(address) : nullptr;
    if (code == nullptr) return listings;
    for (const dwarf::Scope* scope : code->scopes_at(address)) {
        const dwarf::SourcePosition start = debug->declaration_of(scope->die);
        if (start.file.empty() || start.line == 0) continue;
        listings.push_back(make_listing(binary, dwarf::name_from_dwarf(scope->origin).qualified,
                                        {start.file, start.line},
                                        lines_of_scope(*debug, *code, *scope, start), {}));
    }
    return listings;
}

}  // namespace upc::resolve
