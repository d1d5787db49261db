#include "uprobe-count/pairing/span_rows.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>

#include "span_keys.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/recording/validate.hpp"

namespace upc::pairing {
namespace {

using RowKind = model::Row::Kind;
using RowIndices = std::vector<model::RowIndex>;

constexpr std::string_view return_suffix = "%return";

// What the sites of one row have to offer a span.
struct SiteFacts {
    bool has_exit = false;
    bool cuts_short = false;
    bool has_kernel_filter = false;
    bool any_has_goroutine = false;
    bool all_have_goroutine = true;
};

std::vector<SiteFacts> site_facts_by_row(const model::Plan& plan) {
    std::vector<SiteFacts> rows(plan.rows.size());
    for (const model::Site& site : plan.sites) {
        const bool has_goroutine = std::ranges::any_of(site.actions, [](const model::Action& any) {
            return any.frame && any.frame->goroutine_field;
        });
        for (const model::Action& action : site.actions) {
            if (action.kind == model::Action::Kind::tail_jump ||
                action.kind == model::Action::Kind::bypass)
                continue;
            SiteFacts& facts = rows[action.row];
            facts.has_exit |= action.kind == model::Action::Kind::leave;
            facts.cuts_short |= action.cuts_short;
            facts.has_kernel_filter |= !site.kernel_filter.empty();
            facts.any_has_goroutine |= has_goroutine;
            facts.all_have_goroutine &= has_goroutine;
        }
    }
    return rows;
}

class SpanRowMaker {
public:
    SpanRowMaker(const model::Plan& plan, const spec::SpanDefinition& span)
        : plan_(plan), span_(span), facts_(site_facts_by_row(plan)) {}

    Result<model::Row> make(std::span<const model::RowIndex> from,
                            std::span<const model::RowIndex> to) {
        row_ = {.name = span_.name,
                .kind = RowKind::span,
                .binary = plan_.rows[from.front()].binary,
                .definition = span_.text,
                .location = from.size() == 1 ? plan_.rows[from.front()].location : ""};
        model::SpanEnds ends;
        TRY_ASSIGN(ends.from, end_of(span_.from, from));
        TRY_ASSIGN(ends.to, end_of(span_.to, to));
        row_.span = std::move(ends);
        if (is_go_ && !follows_goroutines_ && span_.from.keys.empty()) {
            return error("the probes of the span '{}' do not record their goroutine", span_.name)
                .note("a goroutine changes threads, so a thread does not tell which end is whose")
                .hint("pair them by a key, or give --span to `run` or `add` (Go 1.17 or later)");
        }
        for (const model::RowIndex index : from) TRY(take_values(index));
        if (row_.filter.empty() && !plan_.rows[to.front()].filter.empty())
            row_.notes.emplace_back("not filtered: it has none of the filter's values");
        return std::move(row_);
    }

private:
    Result<model::SpanEnd> end_of(const spec::SpanPoint& typed,
                                  std::span<const model::RowIndex> rows) {
        if (rows.size() > recording::max_span_probes) {
            return error("this end of the span matches {}, and the limit is {}",
                         plural(rows.size(), "probe"), format_count(recording::max_span_probes))
                .at(typed.point.span)
                .hint("use a narrower pattern");
        }
        model::SpanEnd end{.at_return = typed.point.at_return};
        for (const spec::Argument& key : typed.keys) end.keys.push_back(key.key);
        for (const model::RowIndex index : rows) {
            const model::Row& row = plan_.rows[index];
            TRY(check_end(typed, row, facts_[index]));
            note_flaws(typed, row, facts_[index]);
            end.probes.push_back({row.binary, row.name});
            is_go_ |= facts_[index].any_has_goroutine || row.location.find(".go:") != npos;
            follows_goroutines_ &= facts_[index].all_have_goroutine;
        }
        return end;
    }

    static Result<> check_end(const spec::SpanPoint& typed, const model::Row& row,
                              SiteFacts facts) {
        if (typed.point.at_return && row.kind == RowKind::function && !facts.has_exit) {
            return error("no return of '{}' is probed", row.name)
                .at(typed.point.span)
                .note(row.untimed_reason.empty() ? "it is only counted"
                                                 : "it is not timed: " + row.untimed_reason)
                .hint("use a line after its call, or give --span to `run`");
        }
        for (const spec::Argument& key : typed.keys) {
            if (has_key(row, key.key)) continue;
            return error("'{}' was not recorded at '{}'", key.key, row.name)
                .at(key.span)
                .note(row.value_keys.empty() ? "it has no values"
                                             : "it has " + join(row.value_keys, ", "))
                .hint(did_you_mean(key.key, row.value_keys)
                          .value_or("give --span to `run` or `add`, which then record the keys"));
        }
        return {};
    }

    void note_flaws(const spec::SpanPoint& typed, const model::Row& row, SiteFacts facts) {
        const auto note = [&](std::string_view flaw) {
            row_.is_partial = true;
            add_once(row_.notes, fmt::format("spans may be missing or lack their end: {}", flaw));
        };
        if (row.is_partial) note(fmt::format("not all of {} is probed", row.name));
        if (typed.point.at_return && !row.untimed_reason.empty())
            note(fmt::format("not every return of {} is seen ({})", row.name, row.untimed_reason));
        if (typed.point.at_return && facts.cuts_short)
            note(fmt::format("some calls of {} are followed only up to a tail jump", row.name));
        if (facts.has_kernel_filter)
            note(fmt::format("the kernel dropped the hits of {} that failed --filter", row.name));
    }

    // A filter chooses among whole spans. If it chose among their ends, the wrong ones would pair.
    Result<> take_values(model::RowIndex index) {
        const model::Row& start = plan_.rows[index];
        const std::vector<std::string> carried =
            carried_keys(plan_, index, span_.from.point.at_return);
        for (const std::string& key : carried) add_once(row_.value_keys, key);
        if (start.filter.empty()) return {};
        row_.filter = start.filter;
        TRY_ASSIGN(filter::Condition condition, filter::parse_text(row_.filter));
        filter::join_components(condition, start.value_keys);
        for (const std::string& key : start.value_keys) {
            if (std::ranges::count(carried, key) != 0 || !filter::mentions(condition, key))
                continue;
            return error("the filter tests {}, which the span '{}' does not carry", key, span_.name)
                .at(span_.from.point.span)
                .hint(fmt::format("begin it at {}%return, or use --where instead", start.name));
        }
        return {};
    }

    static constexpr std::size_t npos = std::string::npos;

    const model::Plan& plan_;
    const spec::SpanDefinition& span_;
    std::vector<SiteFacts> facts_;
    model::Row row_;
    bool is_go_ = false;
    bool follows_goroutines_ = true;
};

// Of the rows that a probe set has had under one name, the last stands for all.
RowIndices rows_where(const model::Plan& plan, const std::function<bool(const model::Row&)>& fits) {
    RowIndices rows;
    std::set<std::tuple<std::uint64_t, std::uint64_t, std::string_view>> seen;
    for (model::RowIndex index = plan.rows.size(); index-- > 0;) {
        const model::Row& row = plan.rows[index];
        const model::FileIdentity& file = plan.binaries[row.binary].identity;
        if (row.kind != RowKind::span && fits(row) &&
            seen.emplace(file.device, file.inode, row.name).second) {
            rows.push_back(index);
        }
    }
    std::ranges::reverse(rows);
    return rows;
}

// By its name, by the probe that made it, or as a probe would find it. There is no binary to ask.
RowIndices rows_called(const model::Plan& plan, const std::string& text, RowKind loose_kind) {
    RowIndices rows = rows_where(plan, [&](const model::Row& row) { return row.name == text; });
    if (!rows.empty()) return rows;
    return rows_where(plan, [&](const model::Row& row) {
        return row.definition == text || row.definition.starts_with(text + " ") ||
               (row.kind == loose_kind && model::row_matches(row, text));
    });
}

RowIndices recorded_rows(const model::Plan& plan, const spec::SpanPoint& end) {
    const spec::Point& point = end.point;
    if (point.kind == spec::Point::Kind::usdt) {
        std::string name = point.glob;
        for (std::size_t at = 0; (at = name.find('-', at)) != std::string::npos;)
            name.replace(at, 1, "__");
        const std::string provider = point.provider.empty() ? "*" : point.provider;
        return rows_called(plan, fmt::format("sdt_{}:{}", provider, name), RowKind::usdt);
    }
    std::string text(point.span.covered());
    if (!point.at_return)
        return rows_called(plan, text, point.line ? RowKind::line : RowKind::function);
    // A function that was timed has its returns too, and with them the values of the whole call.
    const RowIndices returns = rows_called(plan, text, RowKind::returns);
    if (const std::size_t at = text.rfind(return_suffix); at != std::string::npos)
        text.erase(at, return_suffix.size());
    RowIndices calls = rows_called(plan, text, RowKind::function);
    std::erase_if(calls, [&](auto row) { return plan.rows[row].kind != RowKind::function; });
    const std::vector<SiteFacts> facts = site_facts_by_row(plan);
    const bool calls_serve = !calls.empty() && std::ranges::all_of(calls, [&](auto row) {
        const auto is_there = [&](const auto& key) { return has_key(plan.rows[row], key.key); };
        return facts[row].has_exit && std::ranges::all_of(end.keys, is_there);
    });
    return calls_serve || returns.empty() ? calls : returns;
}

Result<RowIndices> find_recorded(const model::Plan& plan, const spec::SpanPoint& end) {
    RowIndices rows = recorded_rows(plan, end);
    if (!rows.empty()) return rows;
    std::vector<std::string> names;
    for (const model::Row& row : plan.rows) {
        if (row.kind != RowKind::span) names.push_back(row.name);
    }
    const std::string_view text = end.point.span.covered();
    Diagnostic problem = error("'{}' was not probed", text).at(end.point.span);
    if (const auto near = did_you_mean(text, names)) problem.hints.push_back(*near);
    return std::move(problem).hint(
        "`report --all` lists the probes; with `run` or `add`, a span brings its own");
}

// Nothing if the part has that very span already.
Result<std::optional<model::Row>> row_for_reader(const model::Plan& plan,
                                                 const spec::SpanDefinition& span) {
    const auto is_stored = [&](const model::Row& row) {
        return row.kind == RowKind::span && row.definition == span.text;
    };
    if (std::ranges::any_of(plan.rows, is_stored)) return std::optional<model::Row>();
    TRY_ASSIGN(const RowIndices from, find_recorded(plan, span.from));
    TRY_ASSIGN(const RowIndices to, find_recorded(plan, span.to));
    TRY_ASSIGN(model::Row row, make_span_row(plan, span, from, to));
    return std::optional(std::move(row));
}

}  // namespace

Result<model::Row> make_span_row(const model::Plan& plan, const spec::SpanDefinition& span,
                                 std::span<const model::RowIndex> from,
                                 std::span<const model::RowIndex> to) {
    if (const auto same = std::ranges::find(plan.rows, span.name, &model::Row::name);
        same != plan.rows.end()) {
        return error("there is a {} called '{}' already", same->span ? "span" : "probe", span.name)
            .at(span.name_span())
            .hint("give this span another name");
    }
    return SpanRowMaker(plan, span).make(from, to);
}

bool is_probe_of(const model::Plan& plan, const model::SpanProbe& probe, const model::Row& row) {
    const model::FileIdentity& wanted = plan.binaries[probe.binary].identity;
    const model::FileIdentity& own = plan.binaries[row.binary].identity;
    return row.name == probe.name && own.device == wanted.device && own.inode == wanted.inode;
}

bool is_end_of(const model::Plan& plan, const model::Row& span, const model::Row& row) {
    const auto is_it = [&](const model::SpanProbe& probe) { return is_probe_of(plan, probe, row); };
    return span.span && (std::ranges::any_of(span.span->from.probes, is_it) ||
                         std::ranges::any_of(span.span->to.probes, is_it));
}

std::vector<std::string> carried_keys(const model::Plan& plan, model::RowIndex row,
                                      bool at_return) {
    const std::vector<std::string>& all = plan.rows[row].value_keys;
    if (at_return) return all;
    std::vector<bool> at_entry(all.size());
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            if (action.row != row || action.kind == model::Action::Kind::leave) continue;
            for (const model::ActionValue& value : action.values) at_entry[value.key] = true;
        }
    }
    std::vector<std::string> keys;
    for (std::size_t key = 0; key < all.size(); ++key) {
        if (at_entry[key]) keys.push_back(all[key]);
    }
    return keys;
}

void ReaderSpans::preview(model::Part& part) {
    for (const spec::SpanDefinition& span : spans_) {
        Result<std::optional<model::Row>> row = row_for_reader(part.plan, span);
        if (row) fitting_.insert(span.name);
        if (row && *row) part.plan.rows.push_back(**std::move(row));
    }
}

Result<> ReaderSpans::add_to(model::Part& part) const {
    for (const spec::SpanDefinition& span : spans_) {
        Result<std::optional<model::Row>> row = row_for_reader(part.plan, span);
        if (!row && !fitting_.contains(span.name)) return row.take_error().usage();
        if (!row) {
            part.warnings.push_back(
                fmt::format("the span {} is left out: {}", span.name, row.error().message));
        } else if (*row) {
            part.plan.rows.push_back(**std::move(row));
        }
    }
    return {};
}

}  // namespace upc::pairing
