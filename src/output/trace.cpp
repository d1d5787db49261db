#include "uprobe-count/output/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "line_queue.hpp"
#include "report_parts.hpp"
#include "stacks.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/table.hpp"
#include "uprobe-count/output/value.hpp"
#include "uprobe-count/pairing/call_expression.hpp"
#include "uprobe-count/pairing/untimed.hpp"
#include "uprobe-count/statistics/summary.hpp"

namespace upc::output {
namespace {

using pairing::Call;
using Outcome = Call::Outcome;

constexpr std::size_t max_trace_indent = 40;
constexpr std::size_t stack_indent = 26;  // a little past the margin
// How long a live trace holds back the lines after a call, for its result.
constexpr std::uint64_t live_patience_ns = 250'000'000;
// The same where nothing inside the call can be shown before its end.
constexpr std::uint64_t patience_with_children_ns = 5'000'000'000;

// The three formats differ too little in their needs for a class each.
class TracePrinter final : public pairing::CallSink {
public:
    TracePrinter(std::FILE* stream, TraceStyle style) : style_(style), out_(stream) {
        if (style_.format == Format::text) queue_.emplace(out_);
    }

    [[nodiscard]] pairing::SinkNeeds needs() const override {
        return {
            .entries = queue_.has_value(), .values = true, .preview = style_.format == Format::csv};
    }
    void preview(const model::Part& part) override { choose_csv_columns(part); }
    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override;
    void end_part() override;
    void on_entry(const Call& call) override;
    void on_call(const Call& call) override;
    void on_unselected(const Call& call) override {
        if (queue_) on_withdrawn(call.id);
    }
    void on_withdrawn(std::uint64_t id) override;
    void on_held(const Call& call) override {
        if (!call.announced) queue_->push(call.id, call.time_ns);
    }
    void on_gap(const pairing::LossGap& gap) override;
    void on_progress(std::uint64_t time_ns) override;
    [[nodiscard]] bool finished() const override { return out_.failed(); }

private:
    // A row's names, escaped once for the format.
    struct Names {
        std::string row;
        std::vector<std::string> keys;  // each with what follows it; empty for $retval in text
        bool is_function = false;
        bool conditional = false;  // whether a call is shown is known only at its end
    };

    void choose_csv_columns(const model::Part& part);
    [[nodiscard]] std::string csv_headings() const;
    [[nodiscard]] std::uint64_t wall_ns(std::uint64_t time_ns) const {
        return part_->origin.start_wall_ns + (time_ns - part_->origin.start_ns);
    }
    void append_time(std::string& text, std::uint64_t time_ns) const;
    void append_margin(std::string& text, const Call& call, std::uint64_t time_ns) const;
    void append_start(std::string& text, const Call& call) const;
    void append_end(std::string& text, const Call& call) const;
    void print_text(const Call& call);
    void print_json(const Call& call);
    void print_csv(const Call& call);

    TraceStyle style_;
    const pairing::Selector* selector_ = nullptr;
    bool raw_ = false;
    bool with_children_ = false;
    BufferedStream out_;
    std::optional<LineQueue> queue_;
    const model::Part* part_ = nullptr;
    std::vector<Names> names_;
    bool csv_has_callers_ = false;
    bool csv_has_stacks_ = false;
    std::map<std::string, std::size_t> csv_value_columns_;  // by key
};

void TracePrinter::choose_csv_columns(const model::Part& part) {
    for (const model::ProbedBinary& binary : part.plan.binaries) {
        csv_has_callers_ |= binary.capture.callers;
        csv_has_stacks_ |= binary.capture.depth != 0 && !binary.capture.hides_stack;
    }
    for (const model::Row& row : part.plan.rows) {
        for (const std::string& key : row.value_keys)
            csv_value_columns_.try_emplace(key, csv_value_columns_.size());
    }
}

std::string TracePrinter::csv_headings() const {
    std::vector<std::string> headings = {"time_ns", "rank",  "pid",         "tid",
                                         "depth",   "probe", "duration_ns", "call"};
    if (csv_has_callers_) headings.emplace_back("caller");
    if (csv_has_stacks_) headings.insert(headings.end(), {"stack", "stack_stopped"});
    if (style_.off_cpu) headings.insert(headings.end(), {"running_ns", "blocked_ns", "waiting_ns"});
    if (style_.wall_clock) headings.emplace_back("wall_time");
    std::vector<std::string> values(csv_value_columns_.size());
    for (const auto& [key, column] : csv_value_columns_)
        values[column] = csv_cell(std::ranges::count(headings, key) != 0 ? "args." + key : key);
    headings.insert(headings.end(), values.begin(), values.end());
    return join(headings, ",") + "\n";
}

Result<> TracePrinter::begin_part(const pairing::PartState& state) {
    if (style_.off_cpu && !state.has_scheduler_events && part_ == nullptr) {
        return error("the scheduler's events were not recorded")
            .hint("give --off-cpu to `run` or `add`")
            .usage();
    }
    if (part_ == nullptr && style_.format == Format::csv) {
        choose_csv_columns(*state.part);
        out_.text() += csv_headings();
    }
    part_ = state.part;
    selector_ = state.selector;
    raw_ = state.selection().raw;
    with_children_ = state.selection().with_children && !state.selection().takes_all();
    names_.clear();
    return update_part();
}

Result<> TracePrinter::update_part() {
    const bool json = style_.format == Format::json;
    for (const model::Row& row : std::span(part_->plan.rows).subspan(names_.size())) {
        Names& names = names_.emplace_back();
        names.is_function = row.kind == model::Row::Kind::function;
        names.conditional = selector_->has_condition() || with_children_ ||
                            selector_->selection().unfinished || !row.filter.empty();
        json ? append_json(names.row, row.name) : void(names.row = printable(row.name));
        for (const std::string& key : row.value_keys) {
            std::string& name = names.keys.emplace_back();
            if (json) {
                append_json(name, key);
                name += ": ";
            } else if (key != "$retval" || row.span) {
                name = printable(key) + "=";
            }
        }
    }
    return {};
}

void TracePrinter::end_part() {
    if (queue_) queue_->hurry(UINT64_MAX);
    out_.flush();
}

void TracePrinter::append_time(std::string& text, std::uint64_t time_ns) const {
    if (style_.wall_clock) {
        text += format_time_of_day(wall_ns(time_ns), 6);
    } else {
        append_clock(text, time_ns - std::min(time_ns, part_->origin.start_ns));
    }
}

void TracePrinter::append_margin(std::string& text, const Call& call, std::uint64_t time_ns) const {
    if (style_.colour) text += "\x1b[2m";
    append_time(text, time_ns);
    if (call.thread->rank)
        fmt::format_to(std::back_inserter(text), "  rank {:<3}", *call.thread->rank);
    const fmt::format_int tid(call.thread->tid);
    text.append(9 - std::min<std::size_t>(tid.size(), 7), ' ').append(tid.data(), tid.size());
    if (style_.colour) text += "\x1b[0m";
    text.append(2 + 2 * std::min<std::size_t>(call.depth, max_trace_indent), ' ');
    if (call.depth > max_trace_indent)
        fmt::format_to(std::back_inserter(text), "[{}] ", call.depth);
}

void TracePrinter::append_start(std::string& text, const Call& call) const {
    const Names& names = names_[call.row];
    text += names.row;
    bool any = false;
    for (std::size_t key = 0; key < names.keys.size(); ++key) {
        if (names.keys[key].empty() || call.read_at_exit(key)) continue;
        const std::optional<model::Value> value = call.value(key);
        if (!value) continue;
        text += std::exchange(any, true) ? ", " : "(";
        text += names.keys[key];
        append_text(text, *value);
    }
    if (any) {
        text += ')';
    } else if (names.is_function && names.row.find('(') == std::string::npos) {
        text += "()";
    }
}

void TracePrinter::append_end(std::string& text, const Call& call) const {
    if (const std::string_view why = pairing::untimed_label(call, part_->plan); !why.empty()) {
        text.append("  <").append(why).append(">");
        return;
    }
    const Names& names = names_[call.row];
    for (const bool result : {true, false}) {
        for (std::size_t key = 0; key < names.keys.size(); ++key) {
            if (names.keys[key].empty() != result || (!result && !call.read_at_exit(key))) continue;
            const std::optional<model::Value> value = call.value(key);
            if (!value) continue;
            text += result ? " = " : "  ";
            text += names.keys[key];
            append_text(text, *value);
        }
    }
    if (!call.timed()) return;
    const statistics::Statistic duration = statistics::duration_of(call, raw_);
    text.append("  ").append(duration.mark()).append(format_duration(duration.shown()));
    if (const auto split = style_.off_cpu ? call.time_split(raw_) : std::nullopt) {
        text +=
            fmt::format(" (running {}, blocked {}, waiting {})", format_duration(split->running_ns),
                        format_duration(split->blocked_ns), format_duration(split->waiting_ns));
    }
}

void TracePrinter::on_entry(const Call& call) {
    if (!selector_->in_range(call.time_ns) && !with_children_) return;
    LineQueue::Line& line = queue_->push(call.id, call.time_ns);
    if (names_[call.row].conditional) return;
    append_margin(line.text, call, call.time_ns);
    append_start(line.text, call);
}

void TracePrinter::on_withdrawn(std::uint64_t id) {
    if (LineQueue::Line* const line = queue_->find(id)) queue_->close(*line);
}

void TracePrinter::on_call(const Call& call) {
    if (queue_) {
        print_text(call);
    } else {
        style_.format == Format::json ? print_json(call) : print_csv(call);
        out_.wrote();
    }
}

void TracePrinter::print_text(const Call& call) {
    LineQueue::Line* line = call.announced || with_children_ ? queue_->find(call.id) : nullptr;
    if (line == nullptr) {
        line = &queue_->push(0, call.time_ns);
        if (call.announced && !names_[call.row].conditional) {
            append_margin(line->text, call, call.time_ns + call.duration.raw_ns);
            line->text.append("... ").append(names_[call.row].row);
        }
    }
    if (line->text.empty()) {
        append_margin(line->text, call, call.time_ns);
        append_start(line->text, call);
    }
    append_end(line->text, call);
    if (call.stack != nullptr) {
        const std::size_t depth = std::min<std::size_t>(call.depth, max_trace_indent);
        append_stack(line->text, *call.stack, stack_indent + 2 * depth);
    }
    queue_->close(*line);
}

void TracePrinter::print_json(const Call& call) {
    std::string& text = out_.text();
    const Names& names = names_[call.row];
    const auto member = [&text](std::string_view key, std::optional<std::int64_t> number) {
        text += key;
        number ? append_number(text, *number) : void(text += "null");
    };
    const auto duration = [&call](bool raw) {
        return call.timed() ? std::optional<std::int64_t>(call.duration.shown_ns(raw))
                            : std::nullopt;
    };
    text.append("{\"probe\": ").append(names.row);
    member(", \"pid\": ", call.thread->pid);
    member(", \"tid\": ", call.thread->tid);
    if (call.exit_tid != 0) member(", \"end_tid\": ", call.exit_tid);
    const model::Value goroutine =
        pairing::attribute_of(call, pairing::Attribute::goroutine, part_->plan, raw_);
    if (goroutine.kind != model::Value::Kind::unavailable)
        append_json(text += ", \"goroutine\": ", goroutine);
    if (call.thread->rank) member(", \"rank\": ", call.thread->rank);
    member(", \"time_ns\": ", call.time_ns);
    if (style_.wall_clock) {
        JsonOut json(text += ", ");
        write_wall_clock(json, "wall", wall_ns(call.time_ns), true);
    }
    member(", \"duration_ns\": ", duration(raw_));
    if (part_->calibration) member(", \"raw_duration_ns\": ", duration(true));
    if (const auto split = call.time_split(raw_)) {
        JsonOut json(text += ", ");
        write_time_split(json, *split);
    }
    member(", \"depth\": ", call.depth);
    if (const std::string_view why = pairing::untimed_label(call, part_->plan); !why.empty()) {
        text.append(", \"untimed\": \"").append(why).append("\"");
    }
    if (call.stack != nullptr) {
        JsonOut json(text += ", ");
        write_stack(json, *call.stack);
    }
    text += ", \"args\": {";
    bool any = false;
    for (std::size_t key = 0; key < names.keys.size(); ++key) {
        const std::optional<model::Value> value = call.value(key);
        if (!value) continue;
        if (std::exchange(any, true)) text += ", ";
        text += names.keys[key];
        append_json(text, *value);
    }
    text += "}}\n";
}

void TracePrinter::print_csv(const Call& call) {
    const auto cell = [](std::optional<std::int64_t> number) {
        return number ? std::to_string(*number) : "";
    };
    const std::string& name = part_->plan.rows[call.row].name;
    const std::vector<model::Value> values = call.values();
    std::string& text = out_.text();
    fmt::format_to(std::back_inserter(text), "{},{},{},{},{},{},{},{}", call.time_ns,
                   cell(call.thread->rank), cell(call.thread->pid), call.thread->tid, call.depth,
                   csv_cell(name), call.timed() ? cell(call.duration.shown_ns(raw_)) : "",
                   csv_cell(call_text(name, values)));
    const model::Backtrace none;
    const model::Backtrace& stack = call.stack != nullptr ? *call.stack : none;
    if (csv_has_callers_) text += "," + (stack.caller ? csv_cell(stack.caller->text()) : "");
    if (csv_has_stacks_) {
        text += "," + csv_cell(join(frame_texts(stack), "; "));
        text += "," + (stack.frames.empty() ? "" : csv_cell(stack.stopped));
    }
    if (style_.off_cpu) {
        const auto split = call.time_split(raw_);
        text += split ? fmt::format(",{},{},{}", split->running_ns, split->blocked_ns,
                                    split->waiting_ns)
                      : ",,,";
    }
    if (style_.wall_clock) append_time(text += ',', call.time_ns);
    std::vector<std::string> cells(csv_value_columns_.size());
    for (const model::Value& value : values) {
        const auto column = csv_value_columns_.find(value.name);
        if (column != csv_value_columns_.end()) cells[column->second] = csv_cell(value);
    }
    for (const std::string& each : cells) text.append(",").append(each);
    text += '\n';
}

void TracePrinter::on_gap(const pairing::LossGap& gap) {
    if (!queue_ || !selector_->in_range(gap.end_ns)) return;
    LineQueue::Line& line = queue_->push(0, gap.end_ns);
    append_time(line.text, gap.end_ns);
    line.text += fmt::format("  --- CPU {} lost {} before this ---", gap.cpu,
                             gap.lost_events == 0 ? "events" : plural(gap.lost_events, "event"));
    queue_->close(line);
}

void TracePrinter::on_progress(std::uint64_t time_ns) {
    if (!style_.live) return;
    const std::uint64_t patience_ns = with_children_ ? patience_with_children_ns : live_patience_ns;
    if (queue_) queue_->hurry(time_ns - std::min(time_ns, patience_ns));
    out_.flush();
}

}  // namespace

std::unique_ptr<pairing::CallSink> trace_printer(std::FILE* stream, TraceStyle style) {
    return std::make_unique<TracePrinter>(stream, style);
}

}  // namespace upc::output
