#include "uprobe-count/sets/set.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>

#include "open_set.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/pairing/span_rows.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::sets {
namespace {

constexpr std::size_t max_name_bytes = 64;

Diagnostic no_such_set(const std::string& name) {
    Diagnostic problem = error("there is no probe set '{}' in {}", name, state_directory())
                             .hint("make one: " + command_on_set("add", name) + " BINARY FUNCTION");
    const std::vector<std::string> others = subdirectories(state_directory() + "/sets");
    if (const auto guess = did_you_mean(name, others); guess && others != std::vector{name}) {
        problem.hints.insert(problem.hints.begin(), *guess);
    }
    if (::geteuid() != 0) problem.hints.emplace_back("a set that was added with sudo needs sudo");
    return problem;
}

Diagnostic wait_notice(const std::string& name, const LockHolder& holder) {
    if (holder.pid == 0) {
        return error(
            "waiting for the set '{}', which a process that cannot be seen from here is using",
            name);
    }
    Diagnostic notice = error("waiting for the set '{}', which process {} ({}) is using", name,
                              holder.pid, holder.command);
    if (!holder.is_stopped) return notice;
    return std::move(notice)
        .note("that process is stopped")
        .hint(fmt::format("let it go on: kill -CONT {}", holder.pid));
}

SetLock::OnWait announcer(const SetAccess& access) {
    return
        [&access](const LockHolder& holder) { access.on_wait(wait_notice(access.name, holder)); };
}

// Takes the breakpoints out of the programs. This needs no lock, since it touches neither the
// set's recording nor its records.
Result<> disable_without_lock(const std::string& name) {
    TRY_ASSIGN(const tracefs::Tracefs tracefs, tracefs::Tracefs::open());
    TRY_ASSIGN(const std::optional<SetStore> store, SetStore::open(name, false));
    if (!store) return {};
    TRY_ASSIGN(const std::optional<SetMetadata> metadata, store->load_metadata());
    const auto session = metadata ? install::Session::find(tracefs, metadata->owner) : std::nullopt;
    if (!session) return {};
    store->leave_stop_note("deleted");
    return session->disable_all();
}

Result<std::unique_ptr<OpenSet>> open_existing(const SetAccess& access) {
    TRY_ASSIGN(std::unique_ptr<OpenSet> set, OpenSet::open(access.name, false, announcer(access)));
    if (set) TRY(set->readability());
    if (!set || !set->has_part()) return no_such_set(access.name);
    return set;
}

bool holds_all_pages(const recording::Snapshot& snapshot) {
    const auto is_open = [](const recording::PageSegment& segment) {
        return static_cast<bool>(segment.file);
    };
    return std::ranges::all_of(snapshot.pages, [&](const recording::PageFile& file) {
        return std::ranges::all_of(file.segments, is_open);
    });
}

struct Repeats {
    std::vector<model::RowIndex> redundant;   // of the new plan
    std::vector<model::RowIndex> kept;        // of the set, one for each of those
    std::vector<model::RowIndex> superseded;  // of the set
};

// A span is content with a probe that records more than it needs.
bool does_the_work_of(const model::Row& old, const model::Row& row, const model::Plan& more) {
    if (old.filter != row.filter || old.kind != row.kind) return false;
    if (row.span && old.definition != row.definition) return false;
    if (old.untimed_reason != row.untimed_reason && row.untimed_reason != plan::only_span_end)
        return false;
    const auto ends_here = [&](const model::Row& span) {
        return pairing::is_end_of(more, span, row);
    };
    const auto was_recorded = [&](const std::string& key) {
        return std::ranges::count(old.value_keys, key) != 0;
    };
    // The planner puts spans last.
    const auto spans = std::ranges::partition_point(more.rows, [](auto& any) { return !any.span; });
    return row.span || std::any_of(spans, more.rows.end(), ends_here)
               ? std::ranges::all_of(row.value_keys, was_recorded)
               : old.value_keys == row.value_keys;
}

// Two rows for one function would each take the other's entry for the end of its own call.
Repeats find_repeats(const model::Part& part, const model::Plan& more) {
    std::multimap<std::string_view, model::RowIndex> present;
    for (const model::RowIndex row : install::rows_counting(part)) {
        present.emplace(part.plan.rows[row].name, row);
    }
    Repeats repeats;
    for (model::RowIndex index = 0; index < more.rows.size(); ++index) {
        const model::Row& row = more.rows[index];
        const auto [first, end] = present.equal_range(row.name);
        for (auto entry = first; entry != end; ++entry) {
            const model::Row& old = part.plan.rows[entry->second];
            if (!process::is_same_inode(part.plan.binaries[old.binary].identity,
                                        more.binaries[row.binary].identity)) {
                continue;
            }
            const model::Capture& had = part.plan.binaries[old.binary].capture;
            const model::Capture& has = more.binaries[row.binary].capture;
            if (had.callers == has.callers && had.depth == has.depth &&
                (old.call && old.call->is_nested) == (row.call && row.call->is_nested) &&
                does_the_work_of(old, row, more)) {
                repeats.redundant.push_back(index);
                repeats.kept.push_back(entry->second);
                break;
            }
            repeats.superseded.push_back(entry->second);
        }
    }
    return repeats;
}

// A new span that begins at one of the set's own probes carries all that probe's values.
void carry_kept_values(const model::Plan& old, const Repeats& repeats, model::Plan& more) {
    for (model::Row& span : more.rows) {
        if (!span.span) continue;
        const model::SpanEnd& from = span.span->from;
        for (std::size_t n = 0; n < repeats.kept.size(); ++n) {
            const auto is_it = [&](const model::SpanProbe& probe) {
                return pairing::is_probe_of(more, probe, more.rows[repeats.redundant[n]]);
            };
            if (std::ranges::none_of(from.probes, is_it)) continue;
            for (std::string& key : pairing::carried_keys(old, repeats.kept[n], from.at_return)) {
                add_once(span.value_keys, std::move(key));
            }
        }
    }
}

std::vector<model::RowIndex> rows_from(std::size_t first, const model::Plan& plan) {
    std::vector<model::RowIndex> rows(plan.rows.size() - first);
    std::iota(rows.begin(), rows.end(), first);
    return rows;
}

Result<SetView> join_set(OpenSet& set, model::Plan plan, const SetSettings& settings) {
    TRY(set.collect());
    const Repeats repeats = find_repeats(set.part(), plan);
    std::vector<Diagnostic> warnings;
    if (!repeats.redundant.empty()) {
        const std::size_t others = repeats.redundant.size() - 1;
        warnings.push_back(error("the set already has {}{}", plan.rows[repeats.redundant[0]].name,
                                 others > 0 ? " and " + plural(others, "other") : ""));
    }
    if (!repeats.superseded.empty()) {
        const model::Row& earlier = set.part().plan.rows[repeats.superseded[0]];
        const std::size_t others = repeats.superseded.size() - 1;
        warnings.push_back(error("this replaces the set's probe '{}'{}", earlier.definition,
                                 others > 0 ? " and " + plural(others, "other") : "")
                               .hint("to record more values there, name them all in one probe"));
    }
    carry_kept_values(set.part().plan, repeats, plan);
    plan = install::without_rows(std::move(plan), repeats.redundant);
    const std::size_t first_row = set.part().plan.rows.size();
    if (!plan.rows.empty()) TRY(set.join(std::move(plan)));
    if (!repeats.superseded.empty()) TRY(set.stop(repeats.superseded, "added again differently"));
    if (settings.keep_bytes) TRY(set.set_limit(*settings.keep_bytes));
    set.fold();
    SetView view = set.view(rows_from(first_row, set.part().plan));
    view.warnings.insert(view.warnings.end(), warnings.begin(), warnings.end());
    return view;
}

}  // namespace

Result<std::string> choose_set_name(const std::string& option) {
    const char* variable = std::getenv("UPROBE_COUNT_SET");
    std::string name(trim(option.empty() && variable != nullptr ? variable : option));
    if (name.empty()) return std::string("default");
    const auto is_allowed = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
    };
    const std::size_t bad = std::ranges::find_if_not(name, is_allowed) - name.begin();
    if (bad == name.size() && name.size() <= max_name_bytes && name[0] != '.' && name[0] != '-') {
        return name;
    }
    const bool has_bad_character = bad < name.size();
    return error("this cannot be the name of a probe set")
        .at({name, has_bad_character ? bad : 0, has_bad_character ? bad + 1 : name.size(),
             option.empty() ? "UPROBE_COUNT_SET" : ""})
        .hint(fmt::format("use up to {} letters, digits, '_', and after the first, '-' and '.'",
                          max_name_bytes))
        .usage();
}

SetReader::SetReader(SetAccess access) : access_(std::move(access)) {}

SetReader::~SetReader() = default;

Result<> SetReader::lock() {
    TRY_ASSIGN(const bool is_current,
               set_ ? set_->lock_again(announcer(access_)) : Result<bool>(false));
    if (!is_current) {
        TRY_ASSIGN(set_, open_existing(access_));
    }
    return {};
}

Result<Collected> SetReader::collect(bool with_all_facts) {
    TRY(lock());
    Result<Collected> collected = collect_locked(with_all_facts);
    set_->unlock();
    return collected;
}

Result<Collected> SetReader::collect_locked(bool with_all_facts) {
    const std::uint64_t complete_until_ns = process::kernel_now_ns() - stamp_margin_ns;
    const Result<> outcome = set_->collect();
    const model::Part& part = set_->part();
    Collected collected = {
        .complete_until_ns = complete_until_ns,
        .starts_afresh = std::exchange(start_ns_, part.origin.start_ns) != part.origin.start_ns};
    const auto take_snapshot = [&](bool from_start) -> Result<> {
        from_start |=
            std::exchange(facts_restated_ns_, part.facts_restated_ns) != part.facts_restated_ns;
        collected.snapshot = {};
        TRY_ASSIGN(collected.snapshot, recording::take_snapshot(set_->part_directory(), part,
                                                                from_start ? 0 : facts_offset_));
        facts_offset_ = collected.snapshot.facts.end_offset;
        return {};
    };
    TRY(take_snapshot(with_all_facts || collected.starts_afresh));
    // Folded pages can still be read through their descriptors. Where those were too few, the
    // reader must begin at the checkpoint that has replaced the pages.
    if (outcome && set_->fold(complete_until_ns) && !holds_all_pages(collected.snapshot))
        TRY(take_snapshot(true));
    collected.warnings = set_->take_warnings();
    // What was stored can be shown all the same, and the part says what it lacks.
    if (!outcome) collected.warnings.push_back(outcome.error());
    return collected;
}

Result<> SetReader::remember(recording::Checkpoint checkpoint) {
    TRY(lock());
    Result<> stored = set_->remember(std::move(checkpoint));
    set_->unlock();
    return stored;
}

bool SetReader::has_ended() const {
    return set_->part().end_ns.has_value();
}

std::string SetReader::describe_new_files() const {
    const model::Plan& plan = set_->part().plan;
    std::set<std::uint32_t> counting;
    for (const model::RowIndex row : install::rows_counting(set_->part()))
        counting.insert(plan.rows[row].binary);
    std::map<std::string, std::uint32_t> latest;  // by path
    for (std::uint32_t index = 0; index < plan.binaries.size(); ++index)
        latest[plan.binaries[index].open_path] = index;
    std::string found;
    for (const auto& [path, index] : latest) {
        const install::FileFate fate = install::FileChecker(plan.binaries[index]).fate();
        // An overwritten file's rows have been stopped. Another's were deleted by the user.
        if (fate == install::FileFate::overwritten ||
            (fate == install::FileFate::replaced && counting.contains(index)))
            found += process::describe_identity(path);
    }
    return found;
}

Result<SetView> add_to_set(const SetAccess& access, model::Plan plan, const SetSettings& settings) {
    TRY(tracefs::Tracefs::open());  // so that a user without the right gets no directory
    install::hash_code(plan);
    TRY_ASSIGN(const std::unique_ptr<OpenSet> set,
               OpenSet::open(access.name, true, announcer(access)));
    SetView view;
    if (set->is_active()) {
        TRY_ASSIGN(view, join_set(*set, std::move(plan), settings));
        if (settings.buffer_bytes && settings.buffer_bytes != view.part.buffer_bytes) {
            view.warnings.push_back(
                error("the set keeps its buffer of {}", format_size(view.part.buffer_bytes))
                    .hint("--buffer-size applies to the first `add` after `del --all`"));
        }
    } else {
        TRY(set->begin(std::move(plan), settings));
        view = set->view(rows_from(0, set->part().plan));
    }
    if (const Result<> watched = settings.scheduler_events ? set->watch_scheduler() : Result<>();
        !watched) {
        view.warnings.push_back(watched.take_error().note("so --off-cpu has no effect"));
    }
    return view;
}

Result<SetView> inspect_set(const SetAccess& access) {
    TRY_ASSIGN(const std::unique_ptr<OpenSet> set,
               OpenSet::open(access.name, false, announcer(access)));
    if (!set) return SetView();
    TRY(set->readability());
    const Result<> collected = set->collect();
    if (collected) set->fold();
    SetView view = set->view(set->is_active() ? install::rows_counting(set->part())
                                              : std::vector<model::RowIndex>());
    if (!collected) view.warnings.push_back(collected.error());
    return view;
}

Result<SetView> delete_from_set(const SetAccess& access, std::span<const std::string> patterns) {
    TRY_ASSIGN(const std::unique_ptr<OpenSet> set, open_existing(access));
    if (!set->is_active()) return error("the set '{}' has no probes", access.name);
    // A full disk is no reason to leave a probe in place.
    const Result<> collected = set->collect();
    const std::vector<model::RowIndex> counting = install::rows_counting(set->part());
    const std::vector<model::Row>& all = set->part().plan.rows;
    std::set<model::RowIndex> chosen;
    for (const std::string& typed : patterns) {
        const std::string pattern(trim(typed));
        std::vector<std::string> passed_over;
        for (const model::RowIndex row : counting) {
            if (model::row_matches(all[row], pattern)) {
                chosen.insert(row);
            } else {
                passed_over.push_back(all[row].name);
            }
        }
        if (passed_over.size() < counting.size()) continue;
        return error("no probe of the set '{}' matches", access.name)
            .at({typed, 0, typed.size()})
            .hint(did_you_mean(pattern, passed_over)
                      .value_or("see them with: " + command_on_set("list", access.name)));
    }
    for (const model::RowIndex span : counting) {
        const auto is_its_end = [&](model::RowIndex row) {
            return pairing::is_end_of(set->part().plan, all[span], all[row]);
        };
        if (all[span].span && std::ranges::any_of(chosen, is_its_end)) chosen.insert(span);
    }
    const std::vector<model::RowIndex> rows(chosen.begin(), chosen.end());
    TRY(set->stop(rows, "deleted"));
    if (collected) set->fold();
    SetView view = set->view(rows);
    if (!collected) view.warnings.push_back(collected.error());
    return view;
}

Result<SetView> end_set(const SetAccess& access) {
    // SIGSTOP cannot be held back, and the probes must not stay for as long as it lasts.
    const auto on_wait = [&access](const LockHolder& holder) {
        Diagnostic notice = wait_notice(access.name, holder);
        if (holder.is_stopped && disable_without_lock(access.name)) {
            notice.notes.emplace_back(
                "the set's probes are disabled already, and cost the programs nothing");
        }
        access.on_wait(notice);
    };
    TRY_ASSIGN(const std::unique_ptr<OpenSet> set, OpenSet::open(access.name, false, on_wait));
    if (!set) return SetView();
    const auto rows =
        set->is_active() ? install::rows_counting(set->part()) : std::vector<model::RowIndex>();
    TRY(set->end());
    set->fold();
    return set->view(rows);
}

Result<SetView> reset_set(const SetAccess& access) {
    TRY_ASSIGN(const std::unique_ptr<OpenSet> set, open_existing(access));
    TRY(set->reset());
    return set->view();
}

}  // namespace upc::sets
