#include "call_source.hpp"

#include <set>

#include "condition_advice.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/sets/set.hpp"
#include "uprobe-count/stacks/tracker.hpp"

namespace upc::cli {
namespace {

// A record is stamped a moment before it can be read, and that moment may hold an interrupt.
constexpr std::uint64_t stamp_margin_ns = 20'000'000;

Result<pairing::Consumers> consumers_of(const CallSource& source,
                                        std::vector<pairing::CallSink*> sinks,
                                        ConditionAdvice& advice) {
    if (source.warns_of_slips) sinks.push_back(&advice);
    TRY_ASSIGN(std::vector<spec::SpanDefinition> spans, spec::parse_spans(source.spans));
    return pairing::Consumers{std::move(sinks), pairing::Selector(source.selection),
                              stacks::make_tracker(source.wrappers.patterns()),
                              pairing::ReaderSpans(std::move(spans))};
}

}  // namespace

Option CallSource::set_option() {
    return {"--set", "NAME", "the probe set to read (default: $UPROBE_COUNT_SET, or 'default')",
            &set};
}

Option CallSource::span_option(std::vector<std::string>& spans) {
    return {"--span", "SPAN",
            "time from one recorded probe to another: 'NAME=FROM..TO [by KEY[=TO_KEY]]'", &spans};
}

Result<> CallSource::take_operands(const Invocation& invocation) {
    for (const Operand& operand : invocation.operands) recordings.push_back(operand.text);
    if (recordings.empty() || set.empty()) return {};
    return error("give either a recording or --set, not both").usage();
}

std::string CallSource::report_command() const {
    std::string command = "uprobe-count report";
    for (const std::string& recording : recordings) command += " " + shell_quote(recording);
    return set.empty() ? command : command + " --set " + shell_quote(set);
}

Result<> CallSource::read(const std::vector<pairing::CallSink*>& sinks) const {
    if (recordings.empty()) return follow(sinks, [] { return false; });
    ConditionAdvice advice(selection.where);
    TRY_ASSIGN(pairing::Consumers consumers, consumers_of(*this, sinks, advice));
    return pairing::replay(recordings, consumers);
}

Result<> CallSource::follow(const std::vector<pairing::CallSink*>& sinks,
                            const std::function<bool()>& wait) const {
    if (!recordings.empty()) {
        return error("only a probe set can be followed, not a recording")
            .hint("to watch a command's calls as it runs, use `uprobe-count run --trace`")
            .usage();
    }
    TRY_ASSIGN(const std::string name, sets::choose_set_name(set));
    sets::SetReader reader({name, print_warning});
    ConditionAdvice advice(selection.where);
    TRY_ASSIGN(pairing::Consumers consumers, consumers_of(*this, sinks, advice));
    std::unique_ptr<pairing::PartReplay> replay;
    std::set<std::string> warned;
    do {
        const std::uint64_t complete_until_ns = process::kernel_now_ns() - stamp_margin_ns;
        TRY_ASSIGN(sets::Collected collected, reader.collect());
        for (const Diagnostic& warning : collected.warnings) {
            if (warned.insert(warning.message).second) print_warning(warning);
        }
        if (collected.starts_afresh) {
            if (replay) replay->finish();
            TRY_ASSIGN(replay, pairing::PartReplay::open(std::move(collected.snapshot), consumers));
        } else {
            TRY(replay->refresh(std::move(collected.snapshot)));
        }
        TRY(replay->read(complete_until_ns));
    } while (!consumers.finished() && wait());
    replay->finish();
    return {};
}

}  // namespace upc::cli
