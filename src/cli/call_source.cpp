#include "call_source.hpp"

#include <csignal>
#include <ctime>
#include <thread>

#include "condition_advice.hpp"
#include "report_options.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/folding/question.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::cli {
namespace {

folding::ReaderOptions reading_of(const CallSource& source) {
    return {source.selection, source.spans, source.wrappers.patterns()};
}

Result<pairing::Consumers> consumers_of(const CallSource& source,
                                        std::vector<pairing::CallSink*> sinks,
                                        ConditionAdvice& advice) {
    if (source.warns_of_slips) sinks.push_back(&advice);
    return reading_of(source).consumers(std::move(sinks));
}

}  // namespace

bool pause_unless_interrupted() {
    sigset_t endings;
    sigset_t before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, &before);
    const timespec pause{.tv_nsec = 200'000'000};
    const bool interrupted = sigtimedwait(&endings, nullptr, &pause) > 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return !interrupted;
}

FollowedSet::FollowedSet(const std::string& name) : reader({name, print_warning}) {}

Result<sets::Collected> FollowedSet::collect(bool with_all_facts) {
    TRY_ASSIGN(sets::Collected collected, reader.collect(with_all_facts));
    for (const Diagnostic& warning : collected.warnings) warn_once(warning);
    return collected;
}

void FollowedSet::warn_once(const Diagnostic& warning) {
    if (warned.insert(warning.message).second) print_warning(warning);
}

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

Result<statistics::Report> CallSource::ask(const statistics::Query& query) const {
    if (recordings.empty() && folding::Question{reading_of(*this), query}.is_remembered()) {
        TRY_ASSIGN(const std::unique_ptr<FollowedSet> followed, open_set());
        return ask(*followed, query);
    }
    statistics::Aggregator aggregator(query);
    TRY(read({&aggregator}));
    return figures_of(aggregator, query);
}

Result<statistics::Report> CallSource::ask(FollowedSet& followed,
                                           const statistics::Query& query) const {
    // Metrics end where the records are sure to be complete, which must not be before this command.
    if (query.counters)
        std::this_thread::sleep_for(std::chrono::nanoseconds(sets::stamp_margin_ns));
    TRY_ASSIGN(sets::Collected collected, followed.collect(true));
    ConditionAdvice advice(selection.where,
                           [&](const Diagnostic& slip) { followed.warn_once(slip); });
    TRY_ASSIGN(folding::Answer found,
               folding::answer(std::move(collected.snapshot), {reading_of(*this), query},
                               collected.complete_until_ns, {&advice}));
    const Result<> stored =
        found.checkpoint ? followed.reader.remember(*std::move(found.checkpoint)) : Result<>();
    // Without its checkpoint, a plain report only takes longer.
    if (!stored && query.counters)
        followed.warn_once(stored.take_error().note("so these counters may start again"));
    return std::move(found.report);
}

Result<std::unique_ptr<FollowedSet>> CallSource::open_set() const {
    if (!recordings.empty()) {
        return error("only a probe set can be followed, not a recording")
            .hint("to watch a command's calls as it runs, use `uprobe-count run --trace`")
            .usage();
    }
    TRY_ASSIGN(const std::string name, sets::choose_set_name(set));
    return std::make_unique<FollowedSet>(name);
}

Result<> CallSource::follow(const std::vector<pairing::CallSink*>& sinks,
                            const std::function<bool()>& wait) const {
    TRY_ASSIGN(const std::unique_ptr<FollowedSet> followed, open_set());
    ConditionAdvice advice(selection.where);
    TRY_ASSIGN(pairing::Consumers consumers, consumers_of(*this, sinks, advice));
    std::unique_ptr<pairing::PartReplay> replay;
    const auto finish = [&]() -> Result<> {
        TRY(replay->read());
        replay->finish();
        return {};
    };
    do {
        TRY_ASSIGN(sets::Collected collected, followed->collect());
        if (collected.starts_afresh) {
            if (replay) TRY(finish());
            TRY_ASSIGN(replay, pairing::PartReplay::open(std::move(collected.snapshot), consumers));
        } else {
            TRY(replay->refresh(std::move(collected.snapshot)));
        }
        TRY(replay->read(collected.complete_until_ns));
    } while (!consumers.finished() && wait());
    return finish();
}

}  // namespace upc::cli
