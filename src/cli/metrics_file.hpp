#pragma once

#include <cstdint>
#include <string>

#include "command.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::cli {

// The file of --metrics-file. A collector that reads it never sees half of it.
class MetricsFile {
public:
    // Prometheus seldom scrapes more often than every few seconds.
    static constexpr std::uint64_t refresh_ns = 1'000'000'000;

    static Option option(std::string& path);
    // Writes nothing yet. `is_run`: its series go by the file's name, since a run has none.
    static Result<MetricsFile> open(const std::string& path, bool is_run);

    [[nodiscard]] Result<> write(const statistics::Report& report) const;

private:
    std::string path_;
    std::string source_;
};

}  // namespace upc::cli
