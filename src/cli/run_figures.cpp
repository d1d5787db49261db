#include "run_figures.hpp"

#include "run_ending.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::cli {

RunFigures::RunFigures(const ReportRequest& request, std::optional<MetricsFile> file, bool prints,
                       OutputThread& printer)
    : request_(request),
      prints_(prints),
      printer_(printer),
      intervals_(request.style),
      file_(std::move(file)) {
    if (file_) metrics_.emplace(metrics_query(request));
    statistics::Query query = request.query;
    // Only a JSON report repeats the intervals, with each late call in its place.
    if (query.intervals) query.intervals->in_report = request.style.format == output::Format::json;
    if (!query.intervals || !prints) {
        table_.emplace(query);
        return;
    }
    feed_.emplace(query, [this](const statistics::Report& report) {
        print(printer_.lines(), intervals_.lines(report));
    });
}

std::vector<pairing::CallSink*> RunFigures::sinks() {
    std::vector<pairing::CallSink*> all;
    feed_ ? all.push_back(&*feed_) : all.push_back(&*table_);
    if (metrics_) all.push_back(&*metrics_);
    return all;
}

void RunFigures::write_metrics() {
    writer_.post([this, report = metrics_->counters()] { written_ = file_->write(report); });
}

void RunFigures::refresh() {
    if (!file_ || monotonic_ns() < next_refresh_ns_ || !writer_.wait({})) return;
    if (!written_ && !std::exchange(has_warned_, true)) printer_.warn(written_.error());
    next_refresh_ns_ = monotonic_ns() + MetricsFile::refresh_ns;
    write_metrics();
}

void RunFigures::finish(const runs::Run& run) {
    if (file_) write_metrics();
    if (!prints_) return;
    statistics::Report report =
        final_report(run, feed_ ? feed_->report() : figures_of(*table_, request_.query));
    printer_.post(
        [report = std::move(report), style = request_.style, was_live = feed_.has_value()] {
            if (was_live && style.format == output::Format::text) print(stderr, "\n");
            if (!was_live || style.format != output::Format::csv)
                return print_statistics(stderr, report, style);
            print_warnings(output::report_warnings(report));
            print_warnings(output::stop_warnings(report));
        });
}

Result<> RunFigures::outcome() {
    while (!writer_.wait(std::chrono::seconds(1))) continue;
    return written_;
}

}  // namespace upc::cli
