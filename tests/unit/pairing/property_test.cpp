// Random programs of several threads that call, recurse, throw and change CPU, while CPUs lose
// records. The generator knows each call's true entry and exit, which gives the answer with no
// pairing at all. The pipeline gets the pages a few at a time, as in a live run.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "script.hpp"

namespace upc::testing {
namespace {

constexpr std::uint32_t cpu_count = 3;
constexpr std::uint32_t function_count = 4;
constexpr std::int32_t thread_count = 3;

struct TrueCall {
    std::int32_t tid = 0;
    model::RowIndex row = 0;
    std::uint64_t frame = 0;
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;  // 0 if it never returned
    bool entry_recorded = false;
    bool exit_recorded = false;

    [[nodiscard]] bool holds(const TrueCall& other) const {
        return tid == other.tid && begin_ns < other.begin_ns && other.end_ns < end_ns;
    }
};

struct Sums {
    std::uint64_t calls = 0;
    std::uint64_t timed = 0;
    std::uint64_t total_ns = 0;
    std::uint64_t self_ns = 0;
};

class RandomProgram {
public:
    explicit RandomProgram(unsigned seed) : random_(seed), lossy_(seed % 2 == 1) {
        for (std::uint32_t index = 0; index < function_count; ++index) {
            functions_.push_back(script.function(fmt::format("f{}", index)));
        }
        for (std::int32_t tid = 1; tid <= thread_count; ++tid) {
            script.facts.push_back({.tid = tid, .pid = 1});
        }
        for (int count = 0; count < 500; ++count) step();
        // So that every loss is marked by a later page.
        const auto line = script.site(
            {Script::action(ActionKind::hit, script.row("line", model::Row::Kind::line))});
        for (std::uint32_t cpu = 0; cpu < cpu_count; ++cpu) {
            cpus_[cpu].losing = 0;
            ++now_ns_;
            emit(line, 0, {.cpu = cpu});
        }
    }

    [[nodiscard]] std::vector<Sums> expected() const {
        std::vector<Sums> sums(function_count);
        std::vector<TrueCall> timed;
        for (const TrueCall& call : calls_) {
            sums[call.row].calls += call.entry_recorded;
            const auto crosses = [&](const auto& gap) {
                return call.begin_ns < gap.second && call.end_ns > gap.first;
            };
            if (call.entry_recorded && call.exit_recorded && std::ranges::none_of(gaps_, crosses)) {
                timed.push_back(call);
            }
        }
        for (const TrueCall& call : timed) {
            const std::uint64_t duration_ns = call.end_ns - call.begin_ns;
            const TrueCall* parent = nullptr;
            bool recursive = false;
            for (const TrueCall& outer : timed) {
                if (!outer.holds(call)) continue;
                parent = &outer;
                recursive |= outer.row == call.row;
            }
            ++sums[call.row].timed;
            sums[call.row].total_ns += recursive ? 0 : duration_ns;
            sums[call.row].self_ns += duration_ns;
            if (parent != nullptr) sums[parent->row].self_ns -= duration_ns;
        }
        return sums;
    }

    Script script;
    std::uint64_t lost = 0;

private:
    struct Cpu {
        std::uint64_t last_ns = 0;
        std::uint64_t losing = 0;
        bool in_gap = false;
    };

    std::uint32_t below(std::size_t limit) { return random_() % limit; }

    bool emit(model::SiteIndex site, std::uint64_t frame, On on) {
        Cpu& cpu = cpus_[on.cpu];
        if (cpu.losing != 0) {
            --cpu.losing;
            cpu.in_gap = true;
            script.lose(on.cpu, 1);
            ++lost;
            return false;
        }
        if (std::exchange(cpu.in_gap, false)) gaps_.emplace_back(cpu.last_ns, now_ns_);
        cpu.last_ns = now_ns_;
        script.hit(now_ns_, site, frame, on);
        return true;
    }

    void step() {
        now_ns_ += 1 + below(1000);
        const On on{.tid = static_cast<std::int32_t>(1 + below(thread_count)),
                    .cpu = below(cpu_count)};
        if (lossy_ && below(100) == 0) cpus_[on.cpu].losing = 1 + below(5);
        std::vector<std::size_t>& stack = stacks_[on.tid];
        const std::uint32_t choice = below(100);
        if (stack.empty() || choice < 52) {
            const std::uint64_t above = stack.empty() ? on.tid << 20U : calls_[stack.back()].frame;
            TrueCall call{on.tid, below(function_count), above - 16 * (1 + below(3)), now_ns_};
            call.entry_recorded = emit(functions_[call.row].entry, call.frame, on);
            stack.push_back(calls_.size());
            calls_.push_back(call);
        } else if (choice < 95) {
            TrueCall& call = calls_[stack.back()];
            call.end_ns = now_ns_;
            call.exit_recorded = emit(functions_[call.row].exit, call.frame, on);
            stack.pop_back();
        } else {
            stack.resize(below(stack.size()));
        }
    }

    std::mt19937 random_;
    bool lossy_;
    std::vector<Function> functions_;
    std::uint64_t now_ns_ = 0;
    std::map<std::int32_t, std::vector<std::size_t>> stacks_;
    std::array<Cpu, cpu_count> cpus_;
    std::vector<TrueCall> calls_;
    std::vector<std::pair<std::uint64_t, std::uint64_t>> gaps_;
};

// A page from each CPU in turn, released up to the start of the earliest page just added.
statistics::Report report_in_drains(const Script& script) {
    statistics::Aggregator aggregator({});
    pairing::Consumers consumers{{&aggregator}};
    const auto pipeline = pairing::Pipeline::create(script.part, consumers);
    (*pipeline)->add_tasks(script.facts);
    for (std::size_t offset = 0;; offset += Script::page_bytes) {
        std::uint64_t until_ns = UINT64_MAX;
        for (const auto& [cpu, pages] : script.pages) {
            if (offset >= pages.size()) continue;
            script.add_pages(**pipeline, cpu, Bytes(pages).subspan(offset, Script::page_bytes));
            until_ns = std::min(until_ns, load<std::uint64_t>(&pages[offset]));
        }
        if (until_ns == UINT64_MAX) break;
        (*pipeline)->release(until_ns);
    }
    (*pipeline)->finish();
    return aggregator.report();
}

TEST(PairerProperty, AgreesWithWhatTheProgramDid) {
    for (unsigned seed = 0; seed < 200; ++seed) {
        SCOPED_TRACE(fmt::format("seed {}", seed));
        const RandomProgram program(seed);
        const statistics::Report report = report_in_drains(program.script);
        const std::vector<Sums> expected = program.expected();
        ASSERT_EQ(report.lost_events, program.lost);
        for (std::size_t index = 0; index < expected.size(); ++index) {
            const statistics::ReportRow& row = report.rows[index];
            ASSERT_EQ(row.summary.calls().value, expected[index].calls);
            ASSERT_EQ(row.summary.calls().is_complete(), program.lost == 0);
            ASSERT_EQ(row.summary.timed(), expected[index].timed);
            ASSERT_EQ(ns(row.raw, Time::total), expected[index].total_ns);
            ASSERT_EQ(ns(row.raw, Time::self), expected[index].self_ns);
        }
    }
}

}  // namespace
}  // namespace upc::testing
