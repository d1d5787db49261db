#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/exports/export.hpp"
#include "uprobe-count/output/buffered_stream.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::exports {

std::uint64_t print_folded(std::FILE* stream, const statistics::Report& report, Weight weight) {
    constexpr std::string_view deeper_frame = "[deeper calls]";
    output::BufferedStream out(stream);
    // The format has no comments, so the mark is a frame, which every viewer shows.
    std::string chain = report.has_all_records() ? "" : "[records are missing];";
    std::vector<std::size_t> ends = {chain.size()};  // of that, and of each frame with its ';'
    const auto write_line = [&](std::string_view frame, std::uint64_t amount) {
        if (amount == 0) return;
        output::append_number(out.text().append(chain).append(frame).append(" "), amount);
        out.text() += '\n';
        out.wrote();
    };
    std::uint64_t deeper_calls = 0;
    std::uint64_t deeper_amount = 0;
    for (const statistics::TreeNode& node : report.tree) {
        const std::uint64_t calls = node.summary.calls().value;
        const auto self =
            node.summary.time(statistics::Time::self).value_or(statistics::Statistic());
        const std::uint64_t amount = weight == Weight::calls ? calls : self.value;
        if (node.depth >= max_folded_depth) {
            deeper_calls += calls;
            deeper_amount += amount;
            continue;
        }
        write_line(deeper_frame, std::exchange(deeper_amount, 0));
        ends.resize(node.depth + 1);
        chain.resize(ends.back());
        // The format cannot escape its separator, which Rust has in names such as `[u8; 4]`.
        std::string frame = printable(node.name);
        std::ranges::replace(frame, ';', ',');
        write_line(frame, amount);
        chain.append(frame) += ';';
        ends.push_back(chain.size());
        if (out.failed()) return deeper_calls;
    }
    write_line(deeper_frame, deeper_amount);
    out.flush();
    return deeper_calls;
}

}  // namespace upc::exports
