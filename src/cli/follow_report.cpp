// Each refresh of the metrics is a whole reading that goes on from the last one's checkpoint. So
// the follower holds nothing that could grow, and its counters outlast it.
#include "follow_report.hpp"

#include <set>

#include "terminal.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/intervals.hpp"
#include "uprobe-count/statistics/interval_feed.hpp"

namespace upc::cli {
namespace {

class Follower {
public:
    Follower(const CallSource& source, const ReportRequest& request,
             const std::optional<MetricsFile>& metrics, bool until_replaced)
        : source_(source),
          query_(metrics_query(request)),
          metrics_(metrics),
          until_replaced_(until_replaced) {}

    // Whether to go on.
    Result<bool> look(bool is_last = false) {
        if (!is_last && monotonic_ns() < next_look_ns_) return true;
        if (!set_) {
            TRY_ASSIGN(set_, source_.open_set());
        }
        if (metrics_) {
            TRY_ASSIGN(const statistics::Report report, source_.ask(*set_, query_));
            const Result<> written = metrics_->write(report);
            // A full disk may pass, and the counters lose nothing by it.
            if (!written && next_look_ns_ == 0) return written.error();
            if (!written) set_->warn_once(written.error());
        } else {
            TRY(set_->collect());
        }
        next_look_ns_ = monotonic_ns() + MetricsFile::refresh_ns;
        if (set_->reader.has_ended()) return end("The probe set has ended.\n");
        // One that is still being written would be planned for in vain.
        const std::string replaced = until_replaced_ ? set_->reader.describe_new_files() : "";
        if (std::exchange(replaced_, replaced) != replaced || replaced.empty()) return true;
        return end("A probed file has been replaced.\n");
    }

    [[nodiscard]] bool has_ended() const { return has_ended_; }

private:
    bool end(std::string_view why) {
        has_ended_ = true;
        print(stderr, why);
        return false;
    }

    const CallSource& source_;
    statistics::Query query_;
    const std::optional<MetricsFile>& metrics_;
    bool until_replaced_;
    std::unique_ptr<FollowedSet> set_;
    std::uint64_t next_look_ns_ = 0;
    std::string replaced_;
    bool has_ended_ = false;
};

}  // namespace

Result<> follow_report(const CallSource& source, const ReportRequest& request,
                       const std::optional<MetricsFile>& metrics, bool until_replaced) {
    Follower follower(source, request, metrics, until_replaced);
    Result<bool> going = true;
    const auto wait = [&] {
        going = follower.look();
        return going && *going && std::ferror(stdout) == 0 && pause_unless_interrupted();
    };
    if (request.query.intervals) {
        output::IntervalPrinter printer(request.style);
        std::set<std::string> warned;
        statistics::Query query = request.query;
        query.values = query.intervals->in_report = false;
        statistics::IntervalFeed feed(query, [&](const statistics::Report& report) {
            print(stdout, printer.lines(report));
            std::fflush(stdout);
            for (const Diagnostic& warning : output::report_warnings(report)) {
                // One whose figures have changed is no news.
                std::string gist = warning.message;
                std::erase_if(gist, [](char c) { return c == ',' || (c >= '0' && c <= '9'); });
                if (warned.insert(gist).second) print_warning(warning);
            }
        });
        TRY(source.follow({&feed}, wait));
        print_warnings(output::stop_warnings(feed.report()));
    } else {
        while (wait()) continue;
    }
    if (!going) return going.take_error();
    if (metrics && !follower.has_ended()) TRY(follower.look(true));
    return {};
}

}  // namespace upc::cli
