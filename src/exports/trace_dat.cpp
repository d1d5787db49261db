// Version 6 of trace-cmd's file, which every trace-cmd and KernelShark reads; trace-cmd.dat.v6(5)
// describes it. It holds all formats first, then each CPU's records in order of time. Calls arrive
// in order of return and one part after another, so their records are sorted on the way.
#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>

#include "record_sorter.hpp"
#include "timeline.hpp"
#include "trace_dat_events.hpp"
#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/exports/export.hpp"
#include "uprobe-count/output/buffered_stream.hpp"
#include "uprobe-count/pairing/untimed.hpp"
#include "uprobe-count/recording/ring_pages.hpp"

namespace upc::exports {
namespace {

using namespace std::string_view_literals;
using model::Value;
using pairing::Call;

// Among the records of one time: a gap, then entries by their ids, then returns as they came.
constexpr std::uint64_t gap_order = 0;
constexpr std::uint64_t first_return_order = 1ULL << 63U;
constexpr std::size_t first_field_offset = 8;

struct Extent {
    std::uint64_t offset = 0;
    std::uint64_t size_bytes = 0;
};

Value number(std::string name, std::uint64_t amount) {
    return {.kind = Value::Kind::unsigned_integer, .integer = amount, .name = std::move(name)};
}

template <class Size>
void append_sized(std::string& out, std::string_view text) {
    append_binary<Size>(out, text.size());
    out += text;
}

class TraceDatExporter final : public Exporter {
public:
    TraceDatExporter(std::FILE* stream, Descriptor scratch)
        : stream_(stream),

          sorter_(std::move(scratch)) {}

    [[nodiscard]] pairing::SinkNeeds needs() const override {
        return {.values = true, .preview = true};
    }
    void preview(const model::Part& part) override { timeline_.add(part.origin); }
    Result<> begin_part(const pairing::PartState& state) override {
        state_ = &state;
        part_ = state.part;
        timeline_.use(part_->origin);
        rows_.clear();
        return update_part();
    }
    Result<> update_part() override {
        rows_.resize(part_->plan.rows.size());
        return {};
    }
    void end_part() override {
        if (!state_->has_unmarked_loss()) return;
        on_gap({.end_ns = std::max(state_->last_ns, part_->origin.start_ns),
                .lost_events = part_->unread_events});
    }
    void on_call(const Call& call) override;
    void on_gap(const pairing::LossGap& gap) override;
    [[nodiscard]] bool finished() const override { return !outcome_; }
    Result<> complete() override;

private:
    struct RowEvents {
        TraceDatEvents::Event* entry = nullptr;
        TraceDatEvents::Event* exit = nullptr;
    };

    const RowEvents& events_of(model::RowIndex index);
    void add(TraceDatEvents::Event& event, std::int32_t tid, std::span<const Value> values,
             RecordSorter::Key key);
    [[nodiscard]] std::string header(std::size_t cpus) const;

    std::FILE* stream_;

    RecordSorter sorter_;
    Timeline timeline_;
    TraceDatEvents events_;
    Result<> outcome_;
    const pairing::PartState* state_ = nullptr;
    const model::Part* part_ = nullptr;
    std::vector<RowEvents> rows_;
    std::map<std::int32_t, std::string> thread_names_;
    std::vector<std::uint32_t> cpus_of_machines_;
    std::uint64_t returns_ = 0;
    std::vector<Value> at_entry_;
    std::vector<Value> at_exit_;
    std::string record_;
};

// Named as perf probe names them.
const TraceDatExporter::RowEvents& TraceDatExporter::events_of(model::RowIndex index) {
    if (rows_[index].entry != nullptr) return rows_[index];
    const model::Row& row = part_->plan.rows[index];
    const std::filesystem::path binary = part_->plan.binaries[row.binary].path;
    const std::string file = binary.filename();
    const std::string system = "probe_" + file.substr(0, file.find('.'));
    return rows_[index] = {&events_.event(system, row.name, ""),
                           &events_.event(system, row.name, "__return")};
}

void TraceDatExporter::add(TraceDatEvents::Event& event, std::int32_t tid,
                           std::span<const Value> values, RecordSorter::Key key) {
    key.machine = timeline_.machine();
    key.time_ns = timeline_.time_ns(key.time_ns);
    if (cpus_of_machines_.size() <= key.machine) cpus_of_machines_.resize(key.machine + 1);
    cpus_of_machines_[key.machine] = std::max(cpus_of_machines_[key.machine], key.cpu + 1);
    if (outcome_) outcome_ = events_.encode(event, tid, values, record_);
    if (outcome_) outcome_ = sorter_.add(key, record_);
}

void TraceDatExporter::on_call(const Call& call) {
    const auto tid = static_cast<std::int32_t>(timeline_.id(call.thread->tid));
    if (!call.thread->comm.empty()) thread_names_[tid] = call.thread->comm;
    at_entry_.clear();
    at_exit_.clear();
    for (std::size_t key = 0; key < part_->plan.rows[call.row].value_keys.size(); ++key) {
        const bool later = call.outcome != Call::Outcome::hit && call.read_at_exit(key);
        if (auto value = call.value(key))
            (later ? at_exit_ : at_entry_).push_back(*std::move(value));
    }
    if (const std::string_view why = pairing::untimed_label(call, part_->plan); !why.empty()) {
        at_entry_.push_back(
            {.kind = Value::Kind::string, .text = std::string(why), .name = "untimed"});
    }
    if (call.stack != nullptr) {
        at_entry_.push_back(
            {.kind = Value::Kind::string, .text = call.stack->caller_text(), .name = "caller"});
    }
    const RowEvents& events = events_of(call.row);
    add(*events.entry, tid, at_entry_,
        {.cpu = call.cpu, .time_ns = call.time_ns, .order = call.id});
    if (!call.timed()) return;
    at_exit_.push_back(number("duration_ns", call.duration.shown_ns(state_->selection().raw)));
    const auto exit_tid =
        call.exit_tid == 0 ? tid : static_cast<std::int32_t>(timeline_.id(call.exit_tid));
    add(*events.exit, exit_tid, at_exit_,
        {.cpu = call.exit_cpu,
         .time_ns = call.time_ns + call.duration.raw_ns,
         .order = first_return_order + returns_++});
}

// The file's own mark belongs to the record after it, so a gap brings one along.
void TraceDatExporter::on_gap(const pairing::LossGap& gap) {
    if (!state_->selector->in_range(gap.end_ns)) return;
    std::vector<Value> values;
    if (gap.lost_events != 0) values.push_back(number("count", gap.lost_events));
    add(events_.event("uprobe_count", "lost_events", ""), 0, values,
        {.cpu = gap.cpu, .time_ns = gap.end_ns, .order = gap_order});
}

// All up to the table of the CPUs' extents.
std::string TraceDatExporter::header(std::size_t cpus) const {
    std::string out("\x17\x08\x44tracing6\0"sv);
    out += {0, sizeof(std::uint64_t)};  // little-endian, and the size of a long
    append_binary(out, recording::RingPages::page_bytes);
    append_sized<std::uint64_t>(out += "header_page\0"sv, recording::RingPages::header_page);
    append_sized<std::uint64_t>(out += "header_event\0"sv, recording::RingPages::header_event);
    append_binary<std::uint32_t>(out, 0);  // ftrace's own events
    append_binary<std::uint32_t>(out, events_.formats().size());
    for (const auto& [system, formats] : events_.formats()) {
        append_binary<std::uint32_t>(out.append(system) += '\0', formats.size());
        for (const std::string& format : formats) append_sized<std::uint64_t>(out, format);
    }
    append_sized<std::uint32_t>(out, "");  // kernel symbols
    append_sized<std::uint32_t>(out, "");  // trace_printk formats
    std::string names;
    for (const auto& [tid, comm] : thread_names_) {
        // trace-cmd reads no further names after a blank one.
        if (!trim(comm).empty()) names += fmt::format("{} {}\n", tid, printable(comm));
    }
    append_sized<std::uint64_t>(out, names);
    append_binary<std::uint32_t>(out, cpus);
    return out += "flyrecord\0"sv;
}

Result<> TraceDatExporter::complete() {
    TRY(outcome_);
    // The CPUs of each further machine are numbered on from those before it.
    std::vector<std::size_t> first_cpus = {0};
    for (const std::uint32_t cpus : cpus_of_machines_)
        first_cpus.push_back(first_cpus.back() + cpus);
    std::vector<Extent> extents(std::max<std::size_t>(first_cpus.back(), 1));

    output::BufferedStream out(stream_);
    std::string& text = out.text() = header(extents.size());
    const auto table_offset = static_cast<long>(text.size());
    text.append(extents.size() * sizeof(Extent), '\0');
    text.append(-text.size() % recording::RingPages::page_bytes, '\0');
    const std::uint64_t data_offset = text.size();

    recording::RingPages pages(text);
    std::size_t begun = 0;
    const auto begin_cpus = [&](std::size_t count) {
        for (; begun < count; ++begun) {
            pages.end_page();
            const std::uint64_t offset = data_offset + pages.written_bytes();
            if (begun > 0) extents[begun - 1].size_bytes = offset - extents[begun - 1].offset;
            if (begun < extents.size()) extents[begun].offset = offset;
        }
    };
    TRY(sorter_.drain([&](const RecordSorter::Key& key, std::string_view record) {
        begin_cpus(first_cpus[key.machine] + key.cpu + 1);
        if (key.order == gap_order) {
            pages.mark_lost(load_unsigned(bytes_of(record.substr(first_field_offset))));
        }
        pages.add(key.time_ns, record);
        out.wrote();
    }));
    begin_cpus(extents.size() + 1);
    out.flush();

    if (out.failed()) return {};
    if (std::fseek(stream_, table_offset, SEEK_SET) != 0) return system_error(errno, "cannot seek");
    for (const Extent& extent : extents) append_binary(text, extent);
    out.flush();
    return {};
}

}  // namespace

std::unique_ptr<Exporter> trace_dat_exporter(std::FILE* stream, Descriptor scratch) {
    return std::make_unique<TraceDatExporter>(stream, std::move(scratch));
}

}  // namespace upc::exports
