#include <algorithm>

#include "buffered_stream.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/export.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::output {

void print_folded(std::FILE* stream, const analysis::Report& report, Weight weight) {
    BufferedStream out(stream);
    std::string chain;
    std::vector<std::size_t> ends;  // of each frame in the chain
    for (const analysis::TreeNode& node : report.tree) {
        ends.resize(node.depth);
        chain.resize(ends.empty() ? 0 : ends.back());
        // The format cannot escape its separator, which Rust has in names such as `[u8; 4]`.
        std::string frame = printable(node.name);
        std::ranges::replace(frame, ';', ',');
        chain.append(ends.empty() ? "" : ";").append(frame);
        ends.push_back(chain.size());

        const std::uint64_t amount =
            weight == Weight::calls ? node.calls : node.self.shown_ns(report.query.selection.raw);
        if (amount == 0) continue;
        append_number(out.text().append(chain).append(" "), amount);
        out.text() += '\n';
        out.wrote();
        if (out.failed()) return;
    }
    out.flush();
}

}  // namespace upc::output
