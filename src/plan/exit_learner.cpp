// A plan that is made beforehand knows neither the hot paths nor all the callers. So a function
// whose exits are expensive begins with them, which is safe, and its entry records the return
// address. Once those exits have cost enough to matter, and probes in the callers that were seen
// would cost less, those go in and then the exits come out. No entry moves, so counts stay exact.
//
// A caller that appears later gets a probe within milliseconds, and its calls until then are
// counted and not timed. If it can have none, the exits go back in for good. So they do as soon as
// a plug-in is loaded that imports the function, and if a shared return point turns out to be hot.
#include "uprobe-count/plan/exit_learner.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "learned_row.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/plan/growth.hpp"

namespace upc::plan {
namespace {

using ActionKind = model::Action::Kind;
using Stage = LearnedRow::Stage;

// A move takes the kernel some tens of milliseconds, and may leave calls untimed. So there is none
// unless the exits waste this much within a window.
constexpr std::uint64_t window_ns = 300'000'000;
constexpr double min_waste_ns = 10e6;
// Once some rows move, others go along for much less.
constexpr double min_row_waste_ns = 0.2e6;
// The costs are estimates, so a change must promise this much of a difference.
constexpr double max_cost_ratio = 0.85;
constexpr std::uint64_t retry_after_ns = 1'000'000'000;
// Each batch of new callers takes an event. So a few calls wait for more, but not for long.
constexpr std::uint64_t urgent_new_calls = 50;
constexpr std::uint64_t new_caller_patience_ns = 50'000'000;
// Plug-ins are looked for this often, or less so where there are many processes to look at.
constexpr std::uint64_t plug_in_interval_ns = 10'000'000;
constexpr std::uint64_t plug_in_share_divisor = 50;

constexpr std::string_view moved_note =
    "it was hot, so its exit probes moved to its callers while it ran";
constexpr std::string_view moved_reason =
    "calls that never returned, or whose caller had no probe yet";

bool is_own_exit(const model::Site& site, const model::Action& action) {
    return action.kind == ActionKind::leave && !action.return_point &&
           site.kind != model::Site::Kind::returning;
}

}  // namespace

struct ExitLearner::Contents {
    struct Entry {
        LearnedRow* row = nullptr;
        LinkAddress function;
        model::FieldIndex return_address = 0;
    };
    struct WatchedSite {
        LinkAddress address;
        double hit_ns = 0;
        std::uint64_t recent_hits = 0;
        std::vector<Entry> entries;

        [[nodiscard]] double recent_ns() const { return hit_ns * static_cast<double>(recent_hits); }
    };
    // For each row, the sites of its own exits that were hit in this window.
    using HotExits = std::map<LearnedRow*, std::vector<model::SiteIndex>>;

    [[nodiscard]] LearnedRow* find(model::RowIndex row) const {
        return row < by_index.size() ? by_index[row] : nullptr;
    }
    [[nodiscard]] HotExits hot_exits(const model::Plan& plan, std::uint64_t now_ns) const;
    [[nodiscard]] double recent_ns(std::span<const model::SiteIndex> of) const;
    std::set<LearnedRow*> wasteful_rows(const model::Part& part, HotExits& hot);
    void keep_those_that_gain(const model::Part& part, HotExits& hot,
                              std::set<LearnedRow*>& moving);
    std::set<LearnedRow*> choose_moves(const model::Part& part, std::uint64_t now_ns);
    std::set<LearnedRow*> rows_with_new_callers(std::uint64_t now_ns);
    bool settle_expensive_rows(model::Part& part, std::uint64_t now_ns);
    bool settle_rows_of_plug_ins(model::Part& part, std::uint64_t now_ns);
    bool settle_or_place(model::Part& part, std::uint64_t now_ns);
    void settle(LearnedRow& row, model::Part& part, std::uint64_t now_ns);
    void place(LearnedRow& row, model::Part& part, SiteBuilder& builder, bool is_moving);
    bool look_at_file(const model::Plan& plan, const LearnedRow& row);
    void restart_window(std::uint64_t now_ns);

    std::deque<MovableRows> files;
    std::deque<LearnedRow> rows;
    std::vector<LearnedRow*> by_index;
    std::vector<WatchedSite> sites;
    std::vector<model::SiteIndex> recent_sites;
    std::set<LearnedRow*> listening;
    std::uint64_t signature_mask = 0;
    std::uint64_t window_start_ns = 0;
    std::optional<std::uint64_t> new_callers_since_ns;
    std::uint64_t next_plug_in_look_ns = 0;
    bool has_moved = false;
    bool sees_waste = false;
    std::map<std::uint32_t, bool> intact_files;  // those that this review has looked at
};

ExitLearner::Contents::HotExits ExitLearner::Contents::hot_exits(const model::Plan& plan,
                                                                 std::uint64_t now_ns) const {
    HotExits hot;
    for (const model::SiteIndex index : recent_sites) {
        for (const model::Action& action : plan.sites[index].actions) {
            LearnedRow* const row = find(action.row);
            if (row == nullptr || row->stage != Stage::at_exits || now_ns < row->next_try_ns ||
                !is_own_exit(plan.sites[index], action)) {
                continue;
            }
            std::vector<model::SiteIndex>& own = hot[row];
            if (own.empty() || own.back() != index) own.push_back(index);
        }
    }
    return hot;
}

double ExitLearner::Contents::recent_ns(std::span<const model::SiteIndex> of) const {
    double sum_ns = 0;
    for (const model::SiteIndex site : of) sum_ns += sites[site].recent_ns();
    return sum_ns;
}

// A row that only shares a hot exit is among them, since that exit stays while any row needs it.
std::set<LearnedRow*> ExitLearner::Contents::wasteful_rows(const model::Part& part, HotExits& hot) {
    const auto least_ns = static_cast<double>(
        part.calibration->cost_of({.kind = model::Site::Kind::emulated}).total_ns());
    std::set<LearnedRow*> wasteful;
    std::set<model::SiteIndex> exits;
    double needed_ns = 0;
    for (const auto& [row, own] : hot) {
        const double row_needs_ns = least_ns * static_cast<double>(row->recent_calls);
        if (recent_ns(own) - row_needs_ns < min_row_waste_ns) continue;
        wasteful.insert(row);
        exits.insert(own.begin(), own.end());
        needed_ns += row_needs_ns;
    }
    const double waste_ns = recent_ns(std::vector(exits.begin(), exits.end())) - needed_ns;
    sees_waste = waste_ns >= min_waste_ns / 4;
    if (waste_ns < min_waste_ns) wasteful.clear();
    return wasteful;
}

void ExitLearner::Contents::keep_those_that_gain(const model::Part& part, HotExits& hot,
                                                 std::set<LearnedRow*>& moving) {
    const auto would_go = [&](model::SiteIndex index) {
        const model::Site& site = part.plan.sites[index];
        return std::ranges::all_of(site.actions, [&](const model::Action& action) {
            LearnedRow* const row = find(action.row);
            return row != nullptr && is_own_exit(site, action) &&
                   (row->stage == Stage::in_callers || moving.contains(row));
        });
    };
    const auto gains_nothing = [&](LearnedRow* row) {
        std::vector<model::SiteIndex>& own = hot[row];
        std::erase_if(own, [&](model::SiteIndex site) { return !would_go(site); });
        if (row->has_callers_elsewhere()) return true;
        const std::optional<double> call_ns = row->cost_in_callers_ns(*part.calibration);
        const auto calls = static_cast<double>(row->recent_calls);
        row->exits_cost_ns = recent_ns(own) / std::max(calls, 1.0);
        return !call_ns || *call_ns * calls >= max_cost_ratio * recent_ns(own);
    };
    // One that stays keeps the exits that it shares, so the others are judged again.
    for (auto row = moving.begin(); row != moving.end();) {
        if (gains_nothing(*row)) {
            moving.erase(row);
            row = moving.begin();
        } else {
            ++row;
        }
    }
}

std::set<LearnedRow*> ExitLearner::Contents::choose_moves(const model::Part& part,
                                                          std::uint64_t now_ns) {
    HotExits hot = hot_exits(part.plan, now_ns);
    std::set<LearnedRow*> moving = wasteful_rows(part, hot);
    if (moving.empty()) return moving;
    for (LearnedRow* row : moving) row->next_try_ns = now_ns + retry_after_ns;
    std::erase_if(moving, [&](LearnedRow* row) { return !look_at_file(part.plan, *row); });
    keep_those_that_gain(part, hot, moving);
    return moving;
}

std::set<LearnedRow*> ExitLearner::Contents::rows_with_new_callers(std::uint64_t now_ns) {
    std::set<LearnedRow*> found;
    std::uint64_t calls = 0;
    for (LearnedRow* row : listening) {
        if (row->calls_of_new_callers() != 0) found.insert(row);
        calls += row->calls_of_new_callers();
    }
    if (found.empty()) return found;
    const std::uint64_t since_ns = new_callers_since_ns.value_or(now_ns);
    new_callers_since_ns = since_ns;
    if (calls < urgent_new_calls && now_ns < since_ns + new_caller_patience_ns) found.clear();
    return found;
}

bool ExitLearner::Contents::settle_expensive_rows(model::Part& part, std::uint64_t now_ns) {
    std::map<LearnedRow*, double> costs_ns;
    for (const model::SiteIndex index : recent_sites) {
        const std::vector<model::Action>& actions = part.plan.sites[index].actions;
        for (const model::Action& action : actions) {
            LearnedRow* const row = find(action.row);
            if (row != nullptr && row->stage == Stage::in_callers && row->has_shared_points &&
                action.return_point && row->was_learned(action.return_point->address)) {
                costs_ns[row] += sites[index].recent_ns() / static_cast<double>(actions.size());
            }
        }
    }
    bool any = false;
    for (const auto& [row, cost_ns] : costs_ns) {
        const double at_exits_ns = row->exits_cost_ns * static_cast<double>(row->recent_calls);
        if (max_cost_ratio * cost_ns - at_exits_ns < min_waste_ns) continue;
        settle(*row, part, now_ns);
        any = true;
    }
    return any;
}

bool ExitLearner::Contents::settle_rows_of_plug_ins(model::Part& part, std::uint64_t now_ns) {
    if (!has_moved) return false;
    if (now_ns >= next_plug_in_look_ns) {
        const std::uint64_t start_ns = monotonic_ns();
        for (MovableRows& file : files) {
            if (!file.binary->file().is_unchanged()) continue;
            file.importers->look_at(file.bodies->patches().processes());
        }
        const std::uint64_t taken_ns = monotonic_ns() - start_ns;
        next_plug_in_look_ns =
            now_ns + std::max(plug_in_interval_ns, plug_in_share_divisor * taken_ns);
    }
    bool any = false;
    for (LearnedRow* row : std::vector(listening.begin(), listening.end())) {
        if (row->stage != Stage::in_callers || !row->has_callers_elsewhere()) continue;
        settle(*row, part, now_ns);
        any = true;
    }
    return any;
}

void ExitLearner::Contents::settle(LearnedRow& row, model::Part& part, std::uint64_t now_ns) {
    row.stage = Stage::settled;
    if (!row.is_cut_short()) listening.erase(&row);
    part.stopped_sharing.push_back({row.index(), now_ns, "back at its own exits"});
}

void ExitLearner::Contents::place(LearnedRow& row, model::Part& part, SiteBuilder& builder,
                                  bool is_moving) {
    model::Row& shown = part.plan.rows[row.index()];
    if (is_moving) {
        row.stage = Stage::in_callers;
        listening.insert(&row);
        has_moved = true;
        row.place_direct_callers(builder);
        add_once(shown.notes, std::string(moved_note));
        shown.untimed_reason += shown.untimed_reason.empty() ? "" : "; ";
        shown.untimed_reason += moved_reason;
    }
    const std::set<LinkAddress> shared =
        row.place_new_callers(builder, row.stage == Stage::in_callers);
    if (shared.empty()) return;
    add_once(shown.notes, fmt::format("its probes in {} also fire on other paths there",
                                      function_names_at(*row.file().binary, shared)));
}

// False for a file that may have been written to, whose code can no longer be read.
bool ExitLearner::Contents::look_at_file(const model::Plan& plan, const LearnedRow& row) {
    const auto [looked, is_first] = intact_files.try_emplace(row.binary());
    MovableRows& file = row.file();
    if (is_first && file.binary->file().is_unchanged()) {
        file.bodies->look_again(*file.binary, probed_identity(plan.binaries[row.binary()]));
        file.importers->look_at(file.bodies->patches().processes());
        looked->second = true;
    }
    return looked->second;
}

void ExitLearner::Contents::restart_window(std::uint64_t now_ns) {
    window_start_ns = now_ns;
    for (const model::SiteIndex site : recent_sites) {
        sites[site].recent_hits = 0;
        for (const Entry& entry : sites[site].entries) entry.row->recent_calls = 0;
    }
    recent_sites.clear();
}

bool ExitLearner::Contents::settle_or_place(model::Part& part, std::uint64_t now_ns) {
    bool has_changed = false;
    const std::set<LearnedRow*> moving = choose_moves(part, now_ns);
    std::set<LearnedRow*> growing = rows_with_new_callers(now_ns);
    for (LearnedRow* row : growing) {
        if (row->stage != Stage::in_callers) continue;
        if (look_at_file(part.plan, *row) && row->cost_in_callers_ns(*part.calibration)) continue;
        settle(*row, part, now_ns);
        has_changed = true;
    }
    std::erase_if(growing, [&](LearnedRow* row) {
        return !listening.contains(row) || !look_at_file(part.plan, *row);
    });
    growing.insert(moving.begin(), moving.end());

    std::map<std::uint32_t, std::vector<LearnedRow*>> by_binary;
    for (LearnedRow* row : growing) by_binary[row->binary()].push_back(row);
    for (const auto& [binary, of_file] : by_binary) {
        const resolve::Binary& file = *of_file.front()->file().binary;
        SiteBuilder builder(file, file.code());
        for (LearnedRow* row : of_file) place(*row, part, builder, moving.contains(row));
        has_changed |= builder.size() != 0 || !moving.empty();
        if (add_built_sites(part.plan, binary, builder)) continue;
        for (LearnedRow* row : of_file) settle(*row, part, now_ns);
    }
    if (!growing.empty()) new_callers_since_ns.reset();
    if (!moving.empty() || now_ns >= window_start_ns + window_ns) restart_window(now_ns);
    return has_changed;
}

ExitLearner::ExitLearner() : contents_(std::make_unique<Contents>()) {}
ExitLearner::~ExitLearner() = default;

void ExitLearner::adopt(MovableRows rows, const model::Plan& plan) {
    Contents& own = *contents_;
    MovableRows& file = own.files.emplace_back(std::move(rows));
    file.importers.emplace(file.binary->file());
    for (MovableRow& row : std::exchange(file.rows, {})) {
        row.index += plan.rows.size();
        own.by_index.resize(row.index + 1);
        own.by_index.back() = &own.rows.emplace_back(std::move(row), file, plan.binaries.size());
    }
}

bool ExitLearner::may_retire(const model::Site& site, const model::Action& action) const {
    return contents_->find(action.row) != nullptr && is_own_exit(site, action);
}

bool ExitLearner::wants(const model::Site& site, const model::Action& action) const {
    const LearnedRow* const row = contents_->find(action.row);
    if (row == nullptr) return true;
    if (is_own_exit(site, action)) return row->stage != Stage::in_callers;
    if (row->stage != Stage::settled || !action.return_point) return true;
    return !action.return_point->is_shared &&
           (row->is_cut_short() || !row->was_learned(action.return_point->address));
}

void ExitLearner::update(const model::Part& part) {
    Contents& own = *contents_;
    own.signature_mask = part.signature_mask;
    for (const model::Site& site : std::span(part.plan.sites).subspan(own.sites.size())) {
        Contents::WatchedSite& watched = own.sites.emplace_back();
        watched.address = site.address;
        if (part.calibration) {
            watched.hit_ns = static_cast<double>(part.calibration->cost_of(site).total_ns());
        }
        for (const model::Action& action : site.actions) {
            LearnedRow* const row = own.find(action.row);
            if (row == nullptr) continue;
            if (action.kind == ActionKind::leave) row->note_planned(action);
            if (action.cuts_short) own.listening.insert(row);
            const auto field = action.frame ? action.frame->return_address_field : std::nullopt;
            if (action.kind == ActionKind::enter && field && row->has(action.function)) {
                watched.entries.push_back({row, action.function, *field});
            }
        }
    }
}

void ExitLearner::count(model::SiteIndex site, const recording::EventRecord& record) {
    Contents::WatchedSite& watched = contents_->sites[site];
    if (watched.recent_hits++ == 0) contents_->recent_sites.push_back(site);
    for (const Contents::Entry& entry : watched.entries) {
        const std::uint64_t distance =
            (record.number(entry.return_address) & ~contents_->signature_mask) -
            record.layout.address.number(record.bytes);
        entry.row->count_call(entry.function, watched.address + distance);
    }
}

bool ExitLearner::review(model::Part& part, std::uint64_t now_ns) {
    Contents& own = *contents_;
    if (!part.calibration) return false;
    own.intact_files.clear();
    for (const model::StoppedRow& stopped : part.stopped) {
        LearnedRow* const row = own.find(stopped.row);
        if (row != nullptr) row->stage = Stage::settled;
        own.listening.erase(row);
    }
    // Calls go untimed until the exits are back, so that waits for nothing else.
    const bool has_changed = own.settle_rows_of_plug_ins(part, now_ns) ||
                             own.settle_expensive_rows(part, now_ns) ||
                             own.settle_or_place(part, now_ns);
    update(part);
    return has_changed;
}

bool ExitLearner::is_attentive() const {
    return contents_->has_moved || contents_->sees_waste;
}

}  // namespace upc::plan
