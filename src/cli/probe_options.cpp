#include "probe_options.hpp"

#include <unistd.h>
#include <unistr.h>

#include "option_values.hpp"
#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::cli {
namespace {

constexpr std::size_t max_probe_file_bytes = 16U << 20U;
constexpr std::size_t max_probe_words = 100'000;
constexpr std::uint64_t max_callee_levels = 16;
constexpr std::uint64_t max_string_limit_bytes = model::max_fetch_bytes - 1;
// Enough for the ten or so small frames of an unoptimised container. More makes each hit dearer.
constexpr std::uint32_t wrapper_depth = 24;
constexpr std::uint32_t wrapper_copy_bytes = 1024;

// The text begins with its byte order mark. iconv would need a module of the host's.
std::optional<std::string> from_utf16(std::string_view text) {
    if (text.size() % 2 != 0) return std::nullopt;
    const std::size_t low = text.starts_with('\xff') ? 0 : 1;
    std::vector<std::uint16_t> units;
    for (std::size_t at = 2; at < text.size(); at += 2) {
        units.push_back((text[at + low] & 0xffU) | (text[at + 1 - low] & 0xffU) << 8U);
    }
    // With this much room, the library allocates nothing.
    std::vector<std::uint8_t> converted(3 * units.size() + 1);
    std::size_t size = converted.size();
    if (::u16_to_u8(units.data(), units.size(), converted.data(), &size) == nullptr)
        return std::nullopt;
    return std::string(text_of(Bytes(converted).first(size)));
}

// Windows saves UTF-16, and text pasted from a page has no-break spaces.
Result<std::string> as_plain_utf8(std::string text, const std::string& path) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        std::optional<std::string> converted = from_utf16(text);
        if (!converted) return error("{} cannot be read as UTF-16", path).hint("save it as UTF-8");
        text = *std::move(converted);
    }
    for (std::size_t at = 0; (at = text.find("\xc2\xa0", at)) != std::string::npos;)
        text.replace(at, 2, "  ");
    return text;
}

Result<std::vector<spec::Word>> words_in_file(const std::string& path) {
    const bool is_stdin = path == "-";
    TRY_ASSIGN(std::string contents, is_stdin
                                         ? read_all(STDIN_FILENO, "stdin", max_probe_file_bytes)
                                         : read_file(path, max_probe_file_bytes));
    TRY_ASSIGN(contents, as_plain_utf8(std::move(contents), path));
    // A line takes many times its size once it is a word. Half of them may be comments.
    const auto lines = static_cast<std::size_t>(
        std::max(std::ranges::count(contents, '\n'), std::ranges::count(contents, '\r')));
    if (lines > 2 * max_probe_words) {
        return error("{} has {}, and the limit is {} probes", path, plural(lines, "line"),
                     format_count(max_probe_words))
            .hint("probe fewer functions at a time");
    }
    std::vector<spec::Word> words = spec::split_probe_file(contents, is_stdin ? "stdin" : path);
    if (words.empty()) return error("{} holds no probe", path).hint("write one probe on each line");
    return words;
}

Result<std::vector<plan::BinaryProbes>> group_by_binary(std::span<const Operand> operands) {
    std::vector<plan::BinaryProbes> groups(1);
    bool named = false;  // -f FILE may come before the first BINARY
    for (const Operand& operand : operands) {
        if (operand.option.ends_with("file")) {
            TRY_ASSIGN(const std::vector<spec::Word> words, words_in_file(operand.text));
            groups.back().words.insert(groups.back().words.end(), words.begin(), words.end());
        } else if (!named) {
            groups.back().binary = operand.text;
            named = true;
        } else if (!operand.option.empty()) {
            groups.push_back({.binary = operand.text});
        } else {
            groups.back().words.push_back({.text = operand.text});
        }
    }
    return groups;
}

Result<> check_complete(std::span<const plan::BinaryProbes> groups, bool has_spans) {
    std::size_t words = 0;
    for (const plan::BinaryProbes& group : groups) {
        if (group.binary.empty()) {
            return error("no BINARY is given")
                .hint("name the program or library first, then what to probe in it")
                .usage();
        }
        if (group.words.empty() && !has_spans) {
            return error("no probe is given for {}", group.binary)
                .hint("to list its functions: uprobe-count funcs " + shell_quote(group.binary))
                .usage();
        }
        words += group.words.size();
    }
    if (words <= max_probe_words) return {};
    return error("{} are more than the limit of {}", plural(words, "probe"),
                 format_count(max_probe_words));
}

plan::ExitPolicy exit_policy(std::string_view name) {
    if (name == "return") return plan::ExitPolicy::return_probes;
    if (name == "callers") return plan::ExitPolicy::in_callers;
    return name == "sites" ? plan::ExitPolicy::exit_sites : plan::ExitPolicy::by_evidence;
}

Result<> read_stack_options(const ProbeOptions& options, plan::Request& request) {
    request.wrappers = options.wrappers.patterns();
    request.callers = options.callers || !options.stack_depth.empty() || !request.wrappers.empty();
    if (!options.stack_depth.empty()) {
        const std::uint64_t depth = parse_unsigned(trim(options.stack_depth)).value_or(0);
        if (depth == 0 || depth > model::Capture::max_depth) {
            return bad_option_value("--stack", options.stack_depth,
                                    fmt::format("1 to {} frames", model::Capture::max_depth));
        }
        request.stack_depth = depth;
    } else if (!request.wrappers.empty()) {
        request.stack_depth = wrapper_depth;
        request.stack_copy_bytes = wrapper_copy_bytes;
        request.hides_stack = true;
    }
    if (options.stack_bytes.empty()) return {};
    if (request.stack_depth == 0)
        return error("--stack-bytes needs --stack").hint("add --stack 16").usage();
    const std::uint64_t bytes = parse_size(options.stack_bytes, 1).value_or(0);
    if (bytes == 0 || bytes > plan::max_stack_copy_bytes) {
        return bad_option_value("--stack-bytes", options.stack_bytes,
                                fmt::format("1 to {} bytes", plan::max_stack_copy_bytes));
    }
    request.stack_copy_bytes = bytes;
    return {};
}

}  // namespace

void ProbeOptions::declare(std::vector<Option>& options) {
    options.insert(
        options.end(),
        {{"-x,--exec", "BINARY", "the probes that follow are in BINARY", InOrder{}},
         {"-f,--file", "FILE", "read probes from FILE, one on each line", InOrder{}},
         {"--span", "SPAN", "time from one point to another: 'NAME=FROM..TO [by KEY[=TO_KEY]]'",
          &spans},
         {"--exclude", "GLOB", "leave out the functions that match", &excluded},
         {"--inlines", "", "count inlined copies under a glob too", &inlines},
         {"--no-inlines", "", "never count inlined copies", &no_inlines},
         {"--count", "", "only count calls, which costs about half as much", &count_only},
         {"--exits",
          "HOW",
          "see exits the cheapest safe way, by return probes, at the exit instructions, or in "
          "callers",
          &exits,
          {"auto", "return", "sites", "callers"}},
         {"--filter", "EXPRESSION", "keep only the calls whose values satisfy it", &filter},
         {"--callees", "N", "also time the calls that the functions make, N levels down", &callees},
         {"--callers", "", "record who made each call", &callers},
         {"--stack", "N", "record a backtrace of up to N frames for each call", &stack_depth},
         {"--stack-bytes", "BYTES", "copy so much of the stack for it (default 256 a frame)",
          &stack_bytes},
         {"--btf", "FILE", "take types from FILE where there is no DWARF", &btf_file},
         {"--string-limit", "BYTES", "read so much of each string (default 64)", &string_limit}});
    wrappers.declare(options);
    binary.declare(options);
}

Result<plan::Request> ProbeOptions::request(std::span<const Operand> operands) const {
    if (inlines && no_inlines) return error("--inlines and --no-inlines contradict").usage();
    plan::Request request;
    if (!string_limit.empty()) {
        const std::optional<std::uint64_t> bytes = parse_size(string_limit, 1);
        if (!bytes || *bytes == 0 || *bytes > max_string_limit_bytes) {
            return bad_option_value("--string-limit", string_limit,
                                    fmt::format("1 to {} bytes", max_string_limit_bytes));
        }
        request.values.string_limit_bytes = *bytes;
    }
    // Values come first: an option that lacks its own has taken an operand.
    TRY(read_stack_options(*this, request));
    TRY_ASSIGN(request.callee_levels,
               count_from("--callees", callees, drills ? 1 : 0, max_callee_levels));
    if (count_only && request.callee_levels > 1) {
        return error("--count goes only with --callees 1")
            .note("a deeper call is told from other callers' by the timed call that it is inside")
            .hint("leave --count out")
            .usage();
    }
    TRY_ASSIGN(request.binaries, group_by_binary(operands));
    TRY_ASSIGN(request.spans, spec::parse_spans(spans));
    TRY(check_complete(request.binaries, !spans.empty()));
    for (const std::string& library : into) request.binaries.push_back({library});
    request.drills = drills;
    request.open = binary.open_options();
    if (inlines || no_inlines) request.find.inlines = inlines;
    request.find.excluded = excluded;
    request.values.btf_file = btf_file;
    request.exits = exit_policy(exits);
    request.count_only = count_only;
    request.filter = filter;
    return request;
}

}  // namespace upc::cli
