#include "span_windows.hpp"

#include <algorithm>

#include "span_keys.hpp"
#include "uprobe-count/pairing/span_rows.hpp"

namespace upc::pairing {
namespace {

struct RowLife {
    std::uint64_t enabled_ns = UINT64_MAX;
    std::uint64_t stopped_ns = UINT64_MAX;
    bool has_exit = false;
};

std::vector<RowLife> row_lives(const model::Part& part) {
    std::vector<RowLife> lives(part.plan.rows.size());
    for (const model::Generation& generation : part.generations) {
        for (const model::SiteIndex site : generation.sites) {
            for (const model::Action& action : part.plan.sites[site].actions) {
                RowLife& life = lives[action.row];
                if (life.enabled_ns == UINT64_MAX) life.enabled_ns = generation.enabled_ns;
                life.has_exit |= action.kind == model::Action::Kind::leave;
            }
        }
    }
    for (const model::StoppedRow& stopped : part.stopped)
        lives[stopped.row].stopped_ns = std::min(lives[stopped.row].stopped_ns, stopped.time_ns);
    return lives;
}

bool can_serve(const model::SpanEnd& end, const model::Row& row, const RowLife& life) {
    if (row.span || (end.at_return && row.kind == model::Row::Kind::function && !life.has_exit))
        return false;
    return std::ranges::all_of(end.keys, [&](const std::string& key) { return has_key(row, key); });
}

// Keeps what the windows have in common with the turns that the probe's rows took. A row is
// enabled before the one that it replaces is stopped, and meanwhile both see each hit.
std::vector<SpanWindow> narrowed(const std::vector<SpanWindow>& windows, const model::Plan& plan,
                                 const std::vector<RowLife>& lives, const model::SpanEnd& end,
                                 const model::SpanProbe& probe,
                                 std::vector<model::RowIndex> SpanWindow::*side) {
    std::vector<SpanWindow> kept;
    std::uint64_t taken_until_ns = 0;
    for (model::RowIndex row = 0; row < plan.rows.size(); ++row) {
        const RowLife& life = lives[row];
        if (!is_probe_of(plan, probe, plan.rows[row]) || !can_serve(end, plan.rows[row], life))
            continue;
        for (SpanWindow window : windows) {
            window.begin_ns = std::max({window.begin_ns, life.enabled_ns, taken_until_ns});
            if (life.stopped_ns < window.end_ns) {
                window.end_ns = life.stopped_ns;
                window.ended_by = row;
            }
            (window.*side).push_back(row);
            if (window.begin_ns < window.end_ns) kept.push_back(std::move(window));
        }
        taken_until_ns = std::max(taken_until_ns, life.stopped_ns);
    }
    return kept;
}

}  // namespace

std::vector<SpanWindow> span_windows(const model::Part& part, model::RowIndex span) {
    const model::Plan& plan = part.plan;
    const model::Row& row = plan.rows[span];
    const std::vector<RowLife> lives = row_lives(part);
    std::vector<SpanWindow> windows = {{.end_ns = lives[span].stopped_ns, .ended_by = span}};
    // A span that is added again goes on from where the earlier one stopped.
    for (model::RowIndex earlier = 0; earlier < span; ++earlier) {
        if (is_probe_of(plan, {row.binary, row.name}, plan.rows[earlier]) &&
            lives[earlier].stopped_ns != UINT64_MAX) {
            windows[0].begin_ns = lives[earlier].stopped_ns;
        }
    }
    const auto& [from, to] = *row.span;
    for (const model::SpanProbe& probe : from.probes)
        windows = narrowed(windows, plan, lives, from, probe, &SpanWindow::from);
    for (const model::SpanProbe& probe : to.probes)
        windows = narrowed(windows, plan, lives, to, probe, &SpanWindow::to);
    for (SpanWindow& window : windows) {
        std::ranges::sort(window.from);
        std::ranges::sort(window.to);
    }
    return windows;
}

std::optional<model::StoppedRow> forced_stop(const model::Part& part, model::RowIndex span,
                                             const std::vector<SpanWindow>& windows) {
    for (auto window = windows.begin(); window != windows.end(); ++window) {
        if (window->ended_by == span) break;
        const auto next = std::next(window);
        const bool goes_on = next != windows.end();
        if (goes_on && next->begin_ns <= std::max(window->end_ns, part.origin.start_ns)) continue;
        const auto cause =
            std::ranges::find(part.stopped, window->ended_by, &model::StoppedRow::row);
        return model::StoppedRow{
            span, window->end_ns,
            fmt::format("its probe {}: {}{}", part.plan.rows[cause->row].name, cause->reason,
                        goes_on ? "; the statistics go on from the later probe" : "")};
    }
    return std::nullopt;
}

}  // namespace upc::pairing
