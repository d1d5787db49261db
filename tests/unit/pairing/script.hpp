// Makes a part and its pages, in the kernel's formats, from a list of what happened.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/pipeline.hpp"
#include "uprobe-count/statistics/aggregator.hpp"
#include "uprobe-count/types/btf.hpp"

namespace upc::testing {

using Pages = std::vector<std::uint8_t>;
using ActionKind = model::Action::Kind;

using statistics::Time;

inline std::uint64_t ns(const statistics::CallSummary& summary, Time which) {
    return summary.time(which).value().value;
}

// Who made a record, and where.
struct On {
    std::int32_t tid = 1;
    std::uint32_t cpu = 0;
    std::uint64_t word = 0;  // field 1: the flags, or the return address
    std::uint64_t goroutine = 0;
    std::uint64_t stack_top = 0;
};

// A row with one entry and one exit.
struct Function {
    model::RowIndex row = 0;
    model::SiteIndex entry = 0;
    model::SiteIndex exit = 0;
};

class Script {
public:
    static constexpr std::uint64_t start_ns = 1'000'000;  // the times below count from here
    static constexpr std::size_t page_bytes = 4096;

    Script() {
        part.origin.start_ns = start_ns;
        part.origin.command = {"app"};
        part.plan.binaries.push_back({.path = "/opt/app"});
        part.generations.push_back({.enabled_ns = start_ns});
        add_format("probe", probe_id, {"__probe_ip", "tag", "f0", "f1", "f2", "f3"});
        add_format("task_newtask", new_task_id, {"pid", "comm", "clone_flags"});
        add_format("sched_process_exec", exec_id, {"pid", "old_pid"});
        add_format("sched_process_exit", exit_id, {"pid"});
    }

    model::RowIndex row(std::string name, model::Row::Kind kind = model::Row::Kind::function) {
        part.plan.rows.push_back({.name = std::move(name), .kind = kind});
        return part.plan.rows.size() - 1;
    }

    // The id of an unsigned word, for recipes.
    std::uint32_t add_word_type() {
        const model::Type word = model::integer_type(8, false);
        types::BtfWriter writer;
        const std::uint32_t id = writer.add(word);
        part.plan.binaries[0].btf = writer.bytes();
        return id;
    }

    // Each row is a function of its own, whose tail jumps lead nowhere.
    static model::Action action(ActionKind kind, model::RowIndex row, model::Frame frame = {}) {
        return {
            .kind = kind, .row = row, .frame = frame, .function = {row}, .continues_in = {{row}}};
    }

    model::SiteIndex site(std::vector<model::Action> actions) {
        part.plan.sites.push_back({.kind = model::Site::Kind::emulated,
                                   .fields = std::vector<model::Fetch>(4),
                                   .actions = std::move(actions)});
        part.generations[0].sites.push_back(part.plan.sites.size() - 1);
        return part.plan.sites.size() - 1;
    }

    Function function(std::string name, model::Frame frame = {}) {
        const model::RowIndex index = row(std::move(name));
        return {index, site({action(ActionKind::enter, index, frame)}),
                site({action(ActionKind::leave, index, frame)})};
    }

    void hit(std::uint64_t time_ns, std::uint32_t tag, std::uint64_t stack_pointer, On on = {}) {
        record(time_ns, probe_id, on, {0, tag, stack_pointer, on.word, on.goroutine, on.stack_top});
    }
    void call(const Function& called, std::uint64_t begin_ns, std::uint64_t end_ns, On on = {}) {
        hit(begin_ns, called.entry, 0x1000, on);
        hit(end_ns, called.exit, 0x1000, on);
    }
    void spawn(std::uint64_t time_ns, std::uint64_t child, bool is_thread, On on = {}) {
        record(time_ns, new_task_id, on, {child, 'x', is_thread ? 0x10000U : 0U});
    }
    void exec(std::uint64_t time_ns, On on = {}) {
        const auto tid = static_cast<std::uint64_t>(on.tid);
        record(time_ns, exec_id, on, {tid, tid});
    }
    void exit(std::uint64_t time_ns, On on = {}) {
        record(time_ns, exit_id, on, {static_cast<std::uint64_t>(on.tid)});
    }

    void enable_scheduler() {
        add_format("sched_switch", switch_id, {"prev_pid", "prev_state", "next_pid"});
        add_format("sched_waking", waking_id, {"pid"});
    }
    void context_switch(std::uint64_t time_ns, std::uint64_t from, std::uint64_t state,
                        std::uint64_t to) {
        record(time_ns, switch_id, {}, {from, state, to});
    }
    void wake(std::uint64_t time_ns, std::uint64_t tid) { record(time_ns, waking_id, {}, {tid}); }

    // The CPU's next record starts a page that says so.
    void lose(std::uint32_t cpu, std::uint64_t records) { cursors_[cpu].lost += records; }

    void add_pages(pairing::Pipeline& pipeline, std::uint32_t cpu, Bytes bytes) const {
        recording::PageBatch batch{.pages = {bytes.begin(), bytes.end()}};
        recording::PageDecoder::create(part.header_page, page_bytes)->split(batch);
        pipeline.add_pages(cpu, batch);
    }

    Result<> play(std::vector<pairing::CallSink*> sinks, pairing::Selection selection = {}) const {
        pairing::Consumers consumers{std::move(sinks), pairing::Selector(std::move(selection))};
        TRY_ASSIGN(const auto pipeline, pairing::Pipeline::create(part, consumers));
        pipeline->add_tasks(facts);
        for (const auto& [cpu, bytes] : pages) add_pages(*pipeline, cpu, bytes);
        pipeline->finish();
        return {};
    }

    [[nodiscard]] statistics::Report report(statistics::Query query = {},
                                            pairing::Selection selection = {}) const {
        statistics::Aggregator aggregator(std::move(query));
        const Result<> played = play({&aggregator}, std::move(selection));
        return played ? aggregator.report()
                      : statistics::Report{.warnings = {played.error().message}};
    }

    model::Part part;
    std::vector<model::TaskFact> facts;
    std::map<std::uint32_t, Pages> pages;

private:
    enum : std::uint16_t { probe_id = 1, new_task_id, exec_id, exit_id, switch_id, waking_id };

    struct Cursor {
        std::size_t used = page_bytes;
        std::uint64_t time_ns = 0;
        std::uint64_t lost = 0;
        std::uint64_t marked = 0;
    };

    void add_format(const std::string& name, int id, const std::vector<std::string>& fields) {
        std::string text = fmt::format(
            "name: {}\nID: {}\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
            name, id);
        for (std::size_t index = 0; index < fields.size(); ++index) {
            text += fmt::format("\tfield:u64 {};\toffset:{};\tsize:8;\tsigned:0;\n", fields[index],
                                8 + 8 * index);
        }
        part.formats.push_back({"test", name, text});
    }

    void record(std::uint64_t time_ns, std::uint16_t id, On on, std::vector<std::uint64_t> words) {
        words.insert(words.begin(), id | static_cast<std::uint64_t>(on.tid) << 32U);
        const std::size_t size = words.size() * 8;
        time_ns += start_ns;
        Cursor& cursor = cursors_[on.cpu];
        Pages& bytes = pages[on.cpu];
        if (cursor.lost != 0 || cursor.used + size + 12 > page_bytes ||
            time_ns - cursor.time_ns >= 1U << 27U) {
            bytes.resize(bytes.size() + page_bytes);
            std::memcpy(&bytes[bytes.size() - page_bytes], &time_ns, 8);
            cursor = {.used = 16, .time_ns = time_ns, .marked = cursor.lost};
        }
        std::uint8_t* const page = &bytes[bytes.size() - page_bytes];
        const std::uint32_t header = size / 4 | (time_ns - cursor.time_ns) << 5U;
        std::memcpy(page + cursor.used, &header, 4);
        std::memcpy(page + cursor.used + 4, words.data(), size);
        cursor.used += 4 + size;
        cursor.time_ns = time_ns;
        const std::uint64_t commit = (cursor.used - 16) | (cursor.marked != 0 ? 3U << 30U : 0);
        std::memcpy(page + 8, &commit, 8);
        std::memcpy(page + cursor.used, &cursor.marked, 8);
    }

    std::map<std::uint32_t, Cursor> cursors_;
};

}  // namespace upc::testing
