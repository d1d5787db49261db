// Calls in the formats of other tools. A failed write shows in ferror(stream).
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::exports {

// A sink whose memory depends on probes and threads, not on the number of calls.
class Exporter : public pairing::CallSink {
public:
    // Writes what remains, once the last part has ended.
    virtual Result<> complete() = 0;
};

// The JSON that Perfetto's UI and chrome://tracing read.
std::unique_ptr<Exporter> chrome_exporter(std::FILE* stream);

// For trace-cmd and KernelShark. The stream must be able to seek. `scratch` is an empty file, which
// grows about as large as the output.
std::unique_ptr<Exporter> trace_dat_exporter(std::FILE* stream, Descriptor scratch);

enum class Weight : std::uint8_t { self_time, calls };

// Each line repeats its whole chain, so a recursion's output grows with the square of its depth.
constexpr std::uint32_t max_folded_depth = 500;

// "main;parse;read 1200" for each node of the report's tree, as flame graph tools read it. Gives
// the number of calls that lie deeper than max_folded_depth; those below one chain share a frame.
std::uint64_t print_folded(std::FILE* stream, const statistics::Report& report, Weight weight);

}  // namespace upc::exports
