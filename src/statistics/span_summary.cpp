#include "uprobe-count/base/text.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

std::vector<std::string> SpanSummary::remarks() const {
    std::vector<std::string> found;
    const auto remark = [&](std::uint64_t count, std::string_view noun, std::string_view text) {
        if (count != 0) found.push_back(fmt::format("{} {}", plural(count, noun), text));
    };
    remark(counts.begun_twice, "key", "began twice, which leaves the earlier span unfinished");
    remark(counts.stray_ends, "end", "had no beginning");
    remark(counts.unreadable_keys, "key", "could not be read whole, and so paired with nothing");
    remark(counts.evicted, "span", "given up, since too many were open at once");
    remark(counts.interrupted, "span", "given up, since a probe was stopped or replaced");
    return found;
}

}  // namespace upc::statistics
