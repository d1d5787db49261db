// Chrome's trace event format: one JSON object for each event, in any order, in microseconds.
// Viewers read those as doubles, so they count from the start, and not from the machine's boot.
//
// A slice is as long as the call was on the clock, probes included, or it would not hold its
// callees. The corrected time is among its arguments.
#include <algorithm>
#include <map>
#include <unordered_map>

#include "slice_stacks.hpp"
#include "timeline.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/exports/export.hpp"
#include "uprobe-count/output/buffered_stream.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/value.hpp"
#include "uprobe-count/pairing/untimed.hpp"

namespace upc::exports {
namespace {

using pairing::Call;
using Track = SliceStacks::Track;

// A goroutine changes threads in mid-call, so it gets a track of its own, under a made-up id.
constexpr Track first_goroutine_track = 2'000'000'000;
// Viewers read numbers as doubles, and would round a larger one without a word.
constexpr model::Integer max_exact_integer = model::Integer{1} << 53U;

void append_microseconds(std::string& out, std::uint64_t nanoseconds) {
    output::append_number(out, nanoseconds / 1000);
    const auto digit = [&](unsigned unit) {
        return static_cast<char>('0' + nanoseconds / unit % 10);
    };
    out += {'.', digit(100), digit(10), digit(1)};
}

void quote_large_integers(model::Value& value) {
    using Kind = model::Value::Kind;
    const bool is_integer = value.kind >= Kind::signed_integer && value.kind <= Kind::hexadecimal;
    if (is_integer && (value.integer > max_exact_integer || value.integer < -max_exact_integer)) {
        value.text = output::text_of(value);
        value.kind = Kind::string;
    }
    for (model::Value& child : value.children) quote_large_integers(child);
}

class ChromeExporter final : public Exporter {
public:
    explicit ChromeExporter(std::FILE* stream) : out_(stream) {
        out_.text() = R"({"displayTimeUnit":"ns","traceEvents":[)";
    }

    [[nodiscard]] pairing::SinkNeeds needs() const override {
        return {.entries = true, .values = true, .preview = true};
    }
    void preview(const model::Part& part) override { timeline_.add(part.origin); }
    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override;
    void end_part() override;
    void on_entry(const Call& call) override {
        if (!is_span(call)) stacks_.open(call.id, track_of(call), call.depth, call.time_ns);
    }
    void on_withdrawn(std::uint64_t id) override { stacks_.forget(id); }
    void on_call(const Call& call) override;
    void on_unselected(const Call& call) override { close_slice(call); }
    void on_held(const Call& call) override { held_.emplace(call.id, close_slice(call)); }
    void on_gap(const pairing::LossGap& gap) override;
    [[nodiscard]] bool finished() const override { return out_.failed(); }
    Result<> complete() override;

private:
    struct TrackFacts {
        std::int64_t process = 0;  // fixed at first sight, so that a thread has one track
        pairing::Thread thread;
        std::uint64_t goroutine = 0;
    };

    [[nodiscard]] bool is_span(const Call& call) const {
        return state_->part->plan.rows[call.row].span.has_value();
    }
    Track track_of(const Call& call);
    SliceStacks::Slice close_slice(const Call& call);
    std::string& begin_event(char phase, std::string_view quoted_name);
    std::string& begin_call_event(char phase, const Call& call, Track track, std::uint64_t time_ns);
    void end_with_arguments(const Call& call);
    void write_overlapping(const Call& call, const SliceStacks::Slice& slice);
    void write_loss(std::string_view what, std::uint64_t time_ns);
    void write_name(std::string_view kind, std::int64_t process, Track track,
                    std::string_view name);

    output::BufferedStream out_;
    Timeline timeline_;
    SliceStacks stacks_;
    std::unordered_map<std::uint64_t, SliceStacks::Slice> held_;  // by the call's id
    const pairing::PartState* state_ = nullptr;
    std::vector<std::string> quoted_names_;
    std::unordered_map<Track, TrackFacts> tracks_;
    std::map<std::pair<std::int64_t, std::uint64_t>, Track> goroutines_;
    std::uint64_t events_ = 0;
    bool has_all_records_ = true;
};

Result<> ChromeExporter::begin_part(const pairing::PartState& state) {
    state_ = &state;
    timeline_.use(state.part->origin);
    quoted_names_.clear();
    return update_part();
}

Result<> ChromeExporter::update_part() {
    for (const model::Row& row : std::span(state_->part->plan.rows).subspan(quoted_names_.size())) {
        output::append_json(quoted_names_.emplace_back(), row.name);
    }
    return {};
}

Track ChromeExporter::track_of(const Call& call) {
    const pairing::Thread& thread = *call.thread;
    const std::int64_t process = timeline_.id(thread.pid.value_or(thread.tid));
    Track track = timeline_.id(thread.tid);
    if (call.goroutine != 0) {
        const Track next = first_goroutine_track + static_cast<Track>(goroutines_.size());
        track = goroutines_.try_emplace({process, call.goroutine}, next).first->second;
    }
    const auto [facts, added] = tracks_.try_emplace(track);
    if (added) facts->second = {process, thread, call.goroutine};
    if (!thread.comm.empty()) facts->second.thread = thread;
    return track;
}

SliceStacks::Slice ChromeExporter::close_slice(const Call& call) {
    if (const auto held = held_.extract(call.id)) return held.mapped();
    const Track track = track_of(call);
    const std::uint64_t last_ns = state_->part->end_ns.value_or(state_->last_ns);
    if (is_span(call)) {
        const bool is_open = call.outcome == Call::Outcome::unfinished;
        return {track, is_open ? last_ns : call.time_ns + call.duration.raw_ns, false};
    }
    if (!call.announced) {
        stacks_.note(track, call.depth, call.time_ns);
        return {track, call.time_ns};
    }
    if (call.timed()) return stacks_.returned(call.id, call.time_ns + call.duration.raw_ns);
    if (call.outcome != Call::Outcome::unfinished) return stacks_.never_returned(call.id, 0);
    return stacks_.never_returned(call.id, last_ns);
}

std::string& ChromeExporter::begin_event(char phase, std::string_view quoted_name) {
    std::string& text = out_.text();
    text.append(events_++ == 0 ? "\n" : ",\n").append(R"({"ph":")") += phase;
    return text.append(R"(","name":)").append(quoted_name);
}

std::string& ChromeExporter::begin_call_event(char phase, const Call& call, Track track,
                                              std::uint64_t time_ns) {
    std::string& text = begin_event(phase, quoted_names_[call.row]);
    output::append_number(text += R"(,"pid":)", tracks_[track].process);
    output::append_number(text += R"(,"tid":)", track);
    append_microseconds(text += R"(,"ts":)", timeline_.since_start_ns(time_ns));
    return text;
}

// The keys of our own have a space in them, which no value's key has.
void ChromeExporter::end_with_arguments(const Call& call) {
    std::string& text = out_.text().append(R"(,"args":{)");
    const auto key = [&text](std::string_view name) -> std::string& {
        if (text.back() != '{') text += ',';
        output::append_json(text, name);
        return text += ':';
    };
    for (model::Value& value : call.values()) {
        quote_large_integers(value);
        output::append_json(key(value.name), value);
    }
    if (call.resolution_ns && !state_->selection().raw) {
        output::append_number(key("corrected ns"), call.duration.shown_ns(false));
    }
    if (const auto split = call.time_split(state_->selection().raw)) {
        output::append_number(key("running ns"), split->running_ns);
        output::append_number(key("blocked ns"), split->blocked_ns);
        output::append_number(key("waiting ns"), split->waiting_ns);
    }
    if (const std::string_view why = pairing::untimed_label(call, state_->part->plan);
        !why.empty()) {
        output::append_json(key("not timed"), why);
    }
    if (const model::Backtrace* const stack = call.stack) {
        output::append_json(key("called from"), stack->caller_text());
        if (!stack->frames.empty()) {
            output::JsonOut(key("call stack")).array(output::frame_texts(*stack));
            if (!stack->stopped.empty()) output::append_json(key("stack stopped"), stack->stopped);
        }
    }
    text += "}}";
}

// As a pair of asynchronous events, which viewers put on tracks below the threads.
void ChromeExporter::write_overlapping(const Call& call, const SliceStacks::Slice& slice) {
    const std::string identity = fmt::format(R"(,"cat":"{}","id2":{{"local":"{:#x}"}})",
                                             is_span(call) ? "span" : "fiber", events_);
    begin_call_event('b', call, slice.track, call.time_ns) += identity;
    end_with_arguments(call);
    begin_call_event('e', call, slice.track, slice.end_ns).append(identity) += '}';
}

void ChromeExporter::on_call(const Call& call) {
    const SliceStacks::Slice slice = close_slice(call);

    if (call.outcome == Call::Outcome::hit) {
        begin_call_event('i', call, slice.track, call.time_ns) += R"(,"s":"t")";
        end_with_arguments(call);
    } else if (slice.nests) {
        std::string& text = begin_call_event('X', call, slice.track, call.time_ns);
        append_microseconds(text += R"(,"dur":)",
                            timeline_.since_start_ns(std::max(slice.end_ns, call.time_ns)) -
                                timeline_.since_start_ns(call.time_ns));
        end_with_arguments(call);
    } else {
        write_overlapping(call, slice);
    }
    out_.wrote();
}

void ChromeExporter::on_gap(const pairing::LossGap& gap) {
    if (!state_->selector->in_range(gap.end_ns)) return;
    const std::string lost = gap.lost_events == 0 ? "events" : plural(gap.lost_events, "event");
    write_loss(fmt::format("CPU {} lost {}", gap.cpu, lost), gap.end_ns);
}

void ChromeExporter::write_loss(std::string_view what, std::uint64_t time_ns) {
    std::string& text = begin_event('i', fmt::format(R"("{}")", what));
    append_microseconds(text += R"(,"cat":"lost","s":"g","pid":0,"tid":0,"ts":)",
                        timeline_.since_start_ns(time_ns));
    text += '}';
    out_.wrote();
}

void ChromeExporter::write_name(std::string_view kind, std::int64_t process, Track track,
                                std::string_view name) {
    if (name.empty()) return;
    std::string& text = begin_event('M', fmt::format(R"("{}_name")", kind));
    text += fmt::format(R"(,"pid":{},"tid":{},"args":{{"name":)", process, track);
    output::append_json(text, name);
    text += "}}";
    out_.wrote();
}

// Names come last, since a thread usually takes its own after it has started.
void ChromeExporter::end_part() {
    has_all_records_ &= state_->has_all_records();
    if (state_->has_unmarked_loss()) {
        write_loss("records are missing", std::max(state_->last_ns, state_->part->origin.start_ns));
    }
    std::map<std::int64_t, const pairing::Thread*> processes;
    for (const auto& [track, facts] : tracks_) {
        write_name("thread", facts.process, track,
                   facts.goroutine == 0 ? facts.thread.comm
                                        : fmt::format("goroutine {:#x}", facts.goroutine));
        const pairing::Thread*& namesake = processes[facts.process];
        if (namesake == nullptr || track == facts.process) namesake = &facts.thread;
    }
    for (const auto& [process, thread] : processes) {
        std::string name = thread->comm;
        if (thread->rank) name = fmt::format("rank {}: {}", *thread->rank, name);
        if (timeline_.has_several_machines()) name += " on " + state_->part->origin.host;
        write_name("process", process, process, name);
    }
    tracks_.clear();
    stacks_ = {};
}

Result<> ChromeExporter::complete() {
    out_.text() +=
        fmt::format("\n],\"otherData\":{{\"times_exact\":{},\"start_wall_ns\":\"{}\"}}}}\n",
                    has_all_records_, timeline_.start_wall_ns());
    out_.flush();
    return {};
}

}  // namespace

std::unique_ptr<Exporter> chrome_exporter(std::FILE* stream) {
    return std::make_unique<ChromeExporter>(stream);
}

}  // namespace upc::exports
