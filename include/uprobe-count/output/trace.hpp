#pragma once

#include <cstdio>
#include <memory>

#include "uprobe-count/output/report.hpp"
#include "uprobe-count/pairing/sink.hpp"

namespace upc::output {

struct TraceStyle {
    Format format = Format::text;

    bool live = false;  // flush at each release, and do not wait long for a call to return
    bool colour = false;
    bool off_cpu = false;     // in text and CSV, split each duration; JSON always does where it can
    bool wall_clock = false;  // times of day too, or in text instead
};

// A sink that prints a line for each call or hit. A failed write finishes it, and shows in
// ferror(stream).
std::unique_ptr<pairing::CallSink> trace_printer(std::FILE* stream, TraceStyle style);

}  // namespace upc::output
