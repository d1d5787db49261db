#include "uprobe-count/output/metrics.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::output {
namespace {

using statistics::Report;
using statistics::ReportRow;

// They never change, so that histograms add up over machines and over time.
constexpr auto bucket_bounds_ns = std::to_array<std::uint64_t>(
    {1'000,         2'500,         5'000,         10'000,         25'000,         50'000,
     100'000,       250'000,       500'000,       1'000'000,      2'500'000,      5'000'000,
     10'000'000,    25'000'000,    50'000'000,    100'000'000,    250'000'000,    500'000'000,
     1'000'000'000, 2'500'000'000, 5'000'000'000, 10'000'000'000, 30'000'000'000, 60'000'000'000});

// Rows that would have the same labels are added up, since a repeated series voids the whole file.
struct Series {
    statistics::Counters counters;
    std::uint64_t timed = 0;
    std::uint64_t blocked_ns = 0;
    std::uint64_t waiting_ns = 0;
    bool has_times = false;
    std::array<std::uint64_t, bucket_bounds_ns.size()> buckets{};
    std::vector<std::optional<statistics::SumSummary>> sums;
};

std::string label(std::string_view name, std::string_view text) {
    std::string out = fmt::format("{}=\"", name);
    for (std::size_t begin = 0; begin <= text.size();) {
        const std::size_t end = std::min(text.find('\n', begin), text.size());
        for (const char c : printable(text.substr(begin, end - begin)))
            out.append(c == '"' || c == '\\' ? "\\" : "") += c;
        if (end < text.size()) out += "\\n";
        begin = end + 1;
    }
    return out + '"';
}

// "req->userId" becomes req_user_id.
std::string snake_case(std::string_view text) {
    std::string name;
    bool follows_lower = false;
    for (const unsigned char c : text) {
        const bool is_kept = c < 0x80 && std::isalnum(c) != 0;
        const bool begins_word = !is_kept || (follows_lower && std::isupper(c) != 0);
        if (begins_word && !name.empty() && name.back() != '_') name += '_';
        if (is_kept) name += static_cast<char>(std::tolower(c));
        follows_lower = is_kept && std::isupper(c) == 0;
    }
    return name.ends_with('_') ? name.substr(0, name.size() - 1) : name;
}

std::vector<std::string> label_names(const std::vector<std::string>& keys) {
    std::set<std::string> taken = {"source", "probe",    "binary", "filter",  "expression",
                                   "le",     "quantile", "job",    "instance"};
    std::vector<std::string> names;
    for (const std::string& key : keys) {
        std::string name = snake_case(key);
        if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0)
            name.insert(0, "key_");
        while (!taken.insert(name).second) name.insert(0, "key_");
        names.push_back(name);
    }
    return names;
}

std::string key_text(const model::Value& key) {
    switch (key.kind) {
    case model::Value::Kind::unavailable: return "<unavailable>";
    case model::Value::Kind::truncated_string: return key.text + "...";
    case model::Value::Kind::character:
    case model::Value::Kind::string: return key.text;
    default: return text_of(key);
    }
}

void add_row(Series& series, const ReportRow& row) {
    series.counters.calls += row.counters.calls;
    series.counters.sum_ns += row.counters.sum_ns;
    series.counters.self_ns += row.counters.self_ns;
    series.timed += row.summary.timed();
    series.has_times |= row.has_times;
    series.blocked_ns +=
        row.summary.time(statistics::Time::blocked).value_or(statistics::Statistic()).value;
    series.waiting_ns +=
        row.summary.time(statistics::Time::waiting).value_or(statistics::Statistic()).value;
    // Calls within a hundredth of a bound may lie on either side, and are never taken to be faster.
    for (const statistics::Histogram::Bucket& bucket : row.histogram.buckets()) {
        const auto* bound = std::ranges::lower_bound(bucket_bounds_ns, bucket.high_ns - 1);
        if (bound != bucket_bounds_ns.end())
            series.buckets.at(bound - bucket_bounds_ns.begin()) += bucket.count;
    }
    series.sums.resize(row.sums.size());
    for (std::size_t index = 0; index < row.sums.size(); ++index) {
        const statistics::SumSummary& more = row.sums[index];
        if (!more.sum && more.unavailable == 0) continue;
        const statistics::SumSummary own = series.sums[index].value_or(statistics::SumSummary());
        series.sums[index] = {.gains = own.gains + more.gains, .losses = own.losses + more.losses};
    }
}

std::string seconds_text(std::uint64_t nanoseconds) {
    std::string text =
        fmt::format("{}.{:09}", nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000);
    text.resize(text.find_last_not_of('0') + 1);
    return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

std::string number_text(double number) {
    if (std::isnan(number)) return "NaN";
    return std::isinf(number) ? "+Inf" : fmt::format("{}", number);
}

class MetricsWriter {
public:
    // Its heading is written only if it gets a sample.
    void begin(std::string_view name, std::string_view type, std::string_view help) {
        name_ = fmt::format("uprobe_count_{}", name);
        heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    }
    void sample(std::string_view labels, const auto& value, std::string_view suffix = {}) {
        out_ += std::exchange(heading_, {});
        fmt::format_to(std::back_inserter(out_), "{}{}{{{}}} {}\n", name_, suffix, labels, value);
    }
    std::string take() { return std::move(out_); }

private:
    std::string out_;
    std::string name_;
    std::string heading_;
};

using AllSeries = std::map<std::string, Series>;  // by their labels

void write_durations(MetricsWriter& out, const AllSeries& all, bool off_cpu) {
    out.begin("duration_seconds", "histogram", "How long the timed calls and spans took.");
    for (const auto& [labels, series] : all) {
        if (!series.has_times) continue;
        std::uint64_t calls = 0;
        for (std::size_t index = 0; index < series.buckets.size(); ++index) {
            out.sample(labels + "," + label("le", seconds_text(bucket_bounds_ns.at(index))),
                       calls += series.buckets.at(index), "_bucket");
        }
        out.sample(labels + "," + label("le", "+Inf"), series.timed, "_bucket");
        out.sample(labels, seconds_text(series.counters.sum_ns), "_sum");
        out.sample(labels, series.timed, "_count");
    }
    const auto write = [&](std::string_view name, std::string_view help, const auto& time_of) {
        out.begin(name, "counter", help);
        for (const auto& [labels, series] : all) {
            if (series.has_times) out.sample(labels, seconds_text(time_of(series)));
        }
    };
    write("self_seconds_total", "Their time outside the other probed functions.",
          [](const Series& series) { return series.counters.self_ns; });
    if (!off_cpu) return;
    write("blocked_seconds_total", "Their time asleep.", std::mem_fn(&Series::blocked_ns));
    write("waiting_seconds_total", "Their time waiting for a CPU.",
          std::mem_fn(&Series::waiting_ns));
}

void write_value_sums(MetricsWriter& out, const AllSeries& all,
                      const std::vector<std::string>& sums) {
    for (const bool is_negative : {false, true}) {
        is_negative
            ? out.begin("negative_sum_total", "counter",
                        "The sizes of the values of --sum that were below zero.")
            : out.begin("sum_total", "counter", "The values of --sum that were above zero.");
        for (const auto& [labels, series] : all) {
            for (std::size_t index = 0; index < series.sums.size(); ++index) {
                const std::optional<statistics::SumSummary>& sum = series.sums[index];
                if (!sum || (is_negative && sum->losses == 0)) continue;
                out.sample(labels + "," + label("expression", sums[index]),
                           number_text(is_negative ? sum->losses : sum->gains));
            }
        }
    }
}

void write_health(MetricsWriter& out, const Report& report, const std::string& labels) {
    out.begin("lost_events_total", "counter", "Records that the kernel's buffer had no room for.");
    out.sample(labels, report.lost_events);
    out.begin("incomplete", "gauge", "1 if other records are missing; the plain report says why.");
    out.sample(labels, report.incomplete || report.unread_events != 0 ? 1 : 0);
    out.begin("overhead_seconds_total", "counter",
              "What the probes cost the programs, by estimate.");
    if (report.calibrated) out.sample(labels, seconds_text(report.overhead_ns));
    out.begin("start_time_seconds", "gauge", "When the counters began, since 1970.");
    out.sample(labels, seconds_text(report.start_wall_ns + report.answered_from_ns.value_or(0)));
}

std::string default_source(const Report& report) {
    if (!report.origins.empty() && !report.origins[0].set_name.empty())
        return report.origins[0].set_name;
    return report.rows.empty() ? "" : std::string(file_name_of(report.rows[0].binary));
}

}  // namespace

std::string metrics_text(const Report& report, std::string_view source) {
    const std::string common = label("source", source.empty() ? default_source(report) : source);
    const std::vector<std::string> names = label_names(report.query.by);
    AllSeries all;
    std::map<std::string, bool> counting;
    for (const ReportRow& row : report.rows) {
        std::string labels = fmt::format("{},{},{}", common, label("probe", row.identity.name),
                                         label("binary", row.binary));
        if (!row.filter.empty()) labels += "," + label("filter", row.filter);
        counting[labels] |= !row.stopped_after_ns || row.restarted;
        for (std::size_t key = 0; key < names.size(); ++key)
            labels += "," + label(names[key], row.other_keys ? "<other>" : key_text(row.keys[key]));
        add_row(all[labels], row);
    }
    MetricsWriter out;
    out.begin("calls_total", "counter", "Calls, hits and spans, whether or not they were timed.");
    for (const auto& [labels, series] : all) out.sample(labels, series.counters.calls);
    write_durations(out, all, report.query.off_cpu);
    write_value_sums(out, all, report.query.sums);
    out.begin("probe_active", "gauge", "0 once the probe was deleted, or dropped for its cost.");
    for (const auto& [labels, is_counting] : counting) out.sample(labels, is_counting ? 1 : 0);
    write_health(out, report, common);
    return out.take();
}

}  // namespace upc::output
