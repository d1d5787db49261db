#pragma once

#include <cstdint>
#include <string_view>

#include "uprobe-count/base/units.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

// Shows how far a pass over units has got, if it lasts long enough for anyone to wonder.
class Progress {
public:
    Progress(const Binary& binary, std::string_view activity, std::size_t units)
        : show_(binary.options().progress), activity_(activity), units_(units) {}
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() {
        if (is_shown_) show_("");
    }

    void step() {
        ++done_;
        if (!show_ || monotonic_ns() < next_ns_) return;
        show_(
            fmt::format("{}: unit {} of {}", activity_, format_count(done_), format_count(units_)));
        is_shown_ = true;
        next_ns_ = monotonic_ns() + interval_ns;
    }

private:
    // Also the wait for the first line. With less, a quick step would flicker; with more, a slow
    // one would seem to hang.
    static constexpr std::uint64_t interval_ns = 150'000'000;

    const std::function<void(std::string_view)>& show_;
    std::string_view activity_;
    std::size_t units_;
    std::size_t done_ = 0;
    std::uint64_t next_ns_ = monotonic_ns() + interval_ns;
    bool is_shown_ = false;
};

}  // namespace upc::resolve
