#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "uprobe-count/recording/pages.hpp"

namespace upc::recording {

// Packs one CPU's records into pages as the kernel's ring buffer does, which libtraceevent can only
// read. The layout is that of `header_page` and `header_event` below.
class RingPages {
public:
    static constexpr std::uint32_t page_bytes = 4096;
    // What is left after the page's header, the record's, and a count of lost events.
    static constexpr std::size_t max_record_bytes = page_bytes - 16 - 8 - 8;
    static constexpr std::string_view header_page =
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
        "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
        "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";
    static constexpr std::string_view header_event =
        "# compressed entry header\n"
        "\ttype_len    :    5 bits\n\ttime_delta  :   27 bits\n\tarray       :   32 bits\n\n"
        "\tpadding     : type == 29\n\ttime_extend : type == 30\n\ttime_stamp : type == 31\n"
        "\tdata max type_len  == 28\n";

    // Whole pages are appended to `out`.
    explicit RingPages(std::string& out) : out_(out) {}

    // In order of time. The record's size is a multiple of four.
    void add(std::uint64_t time_ns, std::string_view record);
    // Before the next record. A count of 0 is for one that is not known.
    void mark_lost(std::uint64_t events);
    void end_page();

    [[nodiscard]] std::uint64_t written_bytes() const { return written_bytes_; }

private:
    std::string& out_;
    std::string data_;
    std::uint64_t first_ns_ = 0;
    std::uint64_t last_ns_ = 0;
    std::optional<std::uint64_t> lost_events_;
    std::uint64_t written_bytes_ = 0;
};

// The records and gaps of `batch`, which has been split, in pages of that size. A record that does
// not fit is left out, as a kernel with such pages leaves it out. No probe's is that long.
std::string repack(const PageBatch& batch);

}  // namespace upc::recording
