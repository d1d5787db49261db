// How a checkpoint stores the small types that calls and figures share.
#pragma once

#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/recording/archive.hpp"

namespace upc::pairing {

inline void pack(recording::Archive& archive, Elapsed& time) {
    archive(time.raw_ns, time.corrected_ns);
}

inline void pack(recording::Archive& archive, OffCpu& time) {
    archive(time.blocked_ns, time.waiting_ns);
}

inline void pack(recording::Archive& archive, TimeSplit& split) {
    archive(split.running_ns, split.blocked_ns, split.waiting_ns);
}

inline void pack(recording::Archive& archive, Thread& thread) {
    archive(thread.tid, thread.pid, thread.comm, thread.rank);
}

}  // namespace upc::pairing
