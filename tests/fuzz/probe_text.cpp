// The parsers of what users type: probes, files of probes, spans and filters.
#include <cstdint>
#include <cstdlib>
#include <string>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/spec/probe.hpp"
#include "uprobe-count/spec/span.hpp"

namespace {

using namespace upc;

// An error must be printable without steering the terminal.
void check_error(const Result<>& outcome) {
    if (outcome) return;
    if (render(outcome.error(), Severity::error, false).find('\033') != std::string::npos)
        std::abort();
}

void check_spelling(const std::string& name) {
    const Result<spec::Point> point = spec::parse_point({spec::spell_function(name), ""});
    if (!point || point->is_glob || point->function != name) std::abort();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string text(text_of({data, size}));
    check_error(spec::parse_probe({text, ""}));
    for (const spec::Word& word : spec::split_probe_file(text, "probes"))
        check_error(spec::parse_probe(word));
    check_error(spec::parse_span(text));
    check_error(filter::parse({text, 0, text.size()}));
    if (!text.empty() && text.size() < 4096) check_spelling(text);
    return 0;
}
