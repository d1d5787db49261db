#include "uprobe-count/statistics/aggregator.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "call_tree.hpp"
#include "figures.hpp"
#include "part_facts.hpp"
#include "rank_tally.hpp"
#include "splitter.hpp"
#include "stack_tally.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::statistics {
namespace {

// The rows of all parts that have one identity.
struct Function {
    pairing::RowIdentity identity;
    model::Row row;
    Figures* whole = nullptr;  // with Query::by, of the keys past the limit
    std::unordered_map<std::string, Figures*> by_keys;
};

}  // namespace

struct Aggregator::Contents {
    explicit Contents(Query asked) : query(std::move(asked)), splitter(query) {}

    using FunctionNumbers = std::map<pairing::RowIdentity, std::uint32_t>;

    // What each call needs of its row, kept together.
    struct Route {
        Figures* figures = nullptr;
        std::size_t summarised_keys = 0;
    };

    Result<> load_part();
    void tell_filters_apart(FunctionNumbers::const_iterator added);
    void meet_rank(std::int64_t rank);
    Figures& new_figures();
    Figures& figures_by_keys(const pairing::Call& call, Function& function);
    void keep_if_slow(const pairing::Call& call);
    void add_rows(Report& report, std::uint32_t index, const PartFacts::OfRow& entry) const;

    Query query;
    bool raw = false;
    Splitter splitter;
    std::deque<Function> functions;
    FunctionNumbers function_numbers;
    std::deque<Figures> figures;
    RankTally ranks;
    CallTree tree;
    StackTally stacks;
    std::vector<SlowCall> slowest;  // a heap, the fastest first
    std::uint64_t unselected = 0;
    PartFacts facts;
    std::string identity;

    const pairing::PartState* state = nullptr;  // null between parts
    const model::Calibration* calibration = nullptr;
    std::vector<PartRow> rows;
    std::vector<Route> routes;
    std::set<std::int64_t> met_ranks;
};

Result<> Aggregator::Contents::load_part() {
    const model::Part& part = *state->part;
    raw = state->selection().raw;
    TRY(splitter.use_part(part));
    calibration = part.calibration ? &*part.calibration : nullptr;
    if (part.origin.rank) meet_rank(*part.origin.rank);
    for (std::size_t index = rows.size(); index < part.plan.rows.size(); ++index) {
        const model::Row& row = part.plan.rows[index];
        const auto [found, added] =
            function_numbers.try_emplace(state->identities[index], functions.size());
        if (added) {
            functions.push_back({.identity = found->first, .row = row});
            tell_filters_apart(found);
        }
        Function& function = functions[found->second];
        if (added && query.by.empty()) function.whole = &new_figures();
        rows.push_back({.function = found->second});
        ranks.note_function(found->second);
        routes.push_back({query.by.empty() ? function.whole : nullptr,
                          query.values && query.by.empty() ? row.value_keys.size() : 0});
    }
    return {};
}

// Rows that differ only in their filters are neighbours in the map.
void Aggregator::Contents::tell_filters_apart(FunctionNumbers::const_iterator added) {
    const auto first = added == function_numbers.begin() ? added : std::prev(added);
    const auto past = std::ranges::next(added, 2, function_numbers.end());
    for (auto other = first; other != past; ++other) {
        const auto& [binary, name, occurrence, filter] = other->first;
        const pairing::RowIdentity with_same_filter = {binary, name, occurrence,
                                                       added->first.filter};
        if (other == added || added->first != with_same_filter) continue;
        for (const std::uint32_t number : {other->second, added->second}) {
            model::Row& row = functions[number].row;
            if (!row.filter.empty()) row.name = fmt::format("{} [{}]", name, row.filter);
        }
    }
}

// A rank none of whose calls fit the selection counts as 0, unless the rank itself was left out.
void Aggregator::Contents::meet_rank(std::int64_t rank) {
    if (met_ranks.insert(rank).second && state->selector->admits_rank(rank)) ranks.note_rank(rank);
}

Figures& Aggregator::Contents::new_figures() {
    Figures& made = figures.emplace_back();
    made.id = figures.size();
    return made;
}

Figures& Aggregator::Contents::figures_by_keys(const pairing::Call& call, Function& function) {
    const std::vector<model::Value>& keys = splitter.keys_of(call);
    identity.clear();
    for (const model::Value& key : keys) append_identity(identity, key);
    if (const auto known = function.by_keys.find(identity); known != function.by_keys.end()) {
        return *known->second;
    }
    if (splitter.is_bounded() ||
        (function.by_keys.size() < query.max_keys && figures.size() < max_split_lines)) {
        Figures& made = new_figures();
        made.keys = keys;
        return *(function.by_keys[identity] = &made);
    }
    if (function.whole == nullptr) {
        function.whole = &new_figures();
        function.whole->other_keys = true;
    }
    return *function.whole;
}

void Aggregator::Contents::keep_if_slow(const pairing::Call& call) {
    const auto duration_of = [this](const SlowCall& slow) { return slow.duration.shown_ns(raw); };
    if (slowest.size() == query.slowest) {
        if (call.duration.shown_ns(raw) <= duration_of(slowest.front())) return;
        std::ranges::pop_heap(slowest, std::greater(), duration_of);
        slowest.pop_back();
    }
    const std::uint64_t start_ns = std::min(call.time_ns, state->part->origin.start_ns);
    slowest.push_back({state->part->plan.rows[call.row].name, *call.thread, call.time_ns,
                       call.time_ns - start_ns, call.duration, call.values()});
    if (call.stack != nullptr) slowest.back().stack = *call.stack;
    std::ranges::push_heap(slowest, std::greater(), duration_of);
}

void Aggregator::Contents::add_rows(Report& report, std::uint32_t index,
                                    const PartFacts::OfRow& entry) const {
    const Function& function = functions[index];
    std::vector<const Figures*> lines;
    lines.reserve(function.by_keys.size() + 1);
    for (const auto& [text, line] : function.by_keys) lines.push_back(line);
    std::ranges::sort(lines, [](const Figures* left, const Figures* right) {
        return std::ranges::lexicographical_compare(left->keys, right->keys, comes_before);
    });
    if (function.whole != nullptr) lines.push_back(function.whole);
    for (const Figures* line : lines) {
        ReportRow& row = report.rows.emplace_back(ReportRow{
            .identity = function.identity,
            .name = function.row.name,
            .binary = function.identity.binary,
            .location = function.row.location,
            .kind = function.row.kind,
            .calls_exact = entry.calls_exact,
            .times_exact = entry.times_exact(),
            .filter = function.row.filter,
            .untimed_reason = function.row.untimed_reason,
            .notes = function.row.notes,
            .stopped_after_ns = entry.stopped_after_ns,
            .stopped_reason = entry.stopped_reason,
            .restarted = entry.restarted,
        });
        line->fill(row, query.histograms);
        stacks.fill(row, line->id, raw);
        if (!function.row.filter.empty()) row.notes.push_back("only where " + function.row.filter);
        if (!query.by.empty()) continue;
        row.calls += entry.unrecorded_calls;
        row.overhead_ns = entry.overhead_ns;
        if (ranks.rank_count() < 2) continue;
        row.spread = ranks.spread_of(index, row.timed == 0, raw);
        if (row.spread && row.spread->ranks < ranks.rank_count()) {
            row.notes.push_back(fmt::format("probed in only {} of the {}", row.spread->ranks,
                                            plural(ranks.rank_count(), "rank")));
        }
    }
}

Aggregator::Aggregator(Query query) : contents_(std::make_unique<Contents>(std::move(query))) {}

Aggregator::~Aggregator() = default;

pairing::SinkNeeds Aggregator::needs() const {
    const Contents& own = *contents_;
    const bool names_values = own.splitter.needs_values();
    return {.values = names_values || own.query.values || own.query.slowest != 0,
            .preview = names_values,
            .paths = own.query.tree};
}

void Aggregator::preview(const model::Part& part) {
    contents_->splitter.preview(part);
}

Result<> Aggregator::begin_part(const pairing::PartState& state) {
    Contents& own = *contents_;
    own.state = &state;
    own.rows.clear();
    own.routes.clear();
    own.met_ranks.clear();
    own.tree.begin_part();
    own.ranks.begin_part();
    Result<> loaded = own.load_part();
    if (!loaded) own.state = nullptr;
    return loaded;
}

Result<> Aggregator::update_part() {
    return contents_->load_part();
}

void Aggregator::end_part() {
    Contents& own = *contents_;
    own.facts.add_part(*own.state, own.rows, own.query);
    own.state = nullptr;
}

void Aggregator::on_unselected(const pairing::Call& call) {
    Contents& own = *contents_;
    own.rows[call.row].count(call);
    ++own.unselected;
    if (call.thread->rank) own.meet_rank(*call.thread->rank);
}

void Aggregator::on_call(const pairing::Call& call) {
    Contents& own = *contents_;
    PartRow& row = own.rows[call.row];
    row.count(call);
    const Contents::Route route = own.routes[call.row];
    Figures& figures = route.figures != nullptr
                           ? *route.figures
                           : own.figures_by_keys(call, own.functions[row.function]);
    const pairing::Elapsed added = figures.add(call, own.calibration);
    if (call.stack != nullptr) own.stacks.add(call, figures.id, own.calibration);
    if (route.summarised_keys != 0) figures.add_values(call, route.summarised_keys);
    if (call.thread->rank) own.ranks.add(row.function, *call.thread->rank, added);
    if (own.query.slowest != 0 && call.timed()) own.keep_if_slow(call);
    if (own.query.tree) {
        own.tree.add(call, *own.state,
                     [&own](model::RowIndex index) { return own.rows[index].function; });
    }
}

Report Aggregator::report() const {
    const Contents& own = *contents_;
    PartFacts facts = own.facts;
    if (own.state != nullptr) facts.add_part(*own.state, own.rows, own.query);
    Report report = facts.outline();
    report.query = own.query;
    report.ranks = own.ranks.rank_count();
    report.unselected = own.unselected;
    report.rows.reserve(own.figures.size());
    for (std::uint32_t index = 0; index < own.functions.size(); ++index) {
        own.add_rows(report, index, facts.entry(index));
    }
    const bool raw = own.raw;
    report.tree = own.tree.nodes(raw, [&](std::uint32_t index) {
        // Where records are missing, a call may hang below the wrong caller.
        const PartFacts::OfRow entry = facts.entry(index);
        const bool whole = report.has_all_records();
        return TreeNode{.name = own.functions[index].row.name,
                        .binary = own.functions[index].identity.binary,
                        .calls_exact = whole && entry.calls_exact,
                        .times_exact = (whole || !entry.has_times) && entry.times_exact()};
    });
    if (own.tree.calls_left_out() != 0) {
        report.warnings.push_back(fmt::format("the tree is at its limit of {} and leaves out {}",
                                              plural(pairing::max_paths, "node"),
                                              plural(own.tree.calls_left_out(), "call")));
    }
    report.slowest = own.slowest;
    std::ranges::sort(report.slowest, std::greater(), [raw](const SlowCall& slow) {
        return std::pair(slow.duration.shown_ns(raw), ~slow.time_ns);
    });
    return report;
}

}  // namespace upc::statistics
