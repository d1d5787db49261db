// A viewer draws a thread as slices that nest, and drops one that only partly overlaps another.
// Calls are not so tidy. One that an exception skipped has no end, and is found out long after its
// caller returned; the calls of two fibers interleave. So each track's open calls are kept as a
// stack, and one that is still on it when something below moves on is set aside. If that call never
// returns, its slice ends where it was last known to be open. If it does, it fits on no track.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace upc::exports {

class SliceStacks {
public:
    using Track = std::int64_t;

    struct Slice {
        Track track = 0;
        std::uint64_t end_ns = 0;
        bool nests = true;
    };

    // `depth` is how many open calls it is inside.
    void open(std::uint64_t id, Track track, std::uint32_t depth, std::uint64_t time_ns);
    // Something without a duration happened.
    void note(Track track, std::uint32_t depth, std::uint64_t time_ns);

    // Each takes the id of an open call.
    Slice returned(std::uint64_t id, std::uint64_t time_ns);
    // `open_until_ns`: 0, or a time until which it was open unless it has been set aside.
    Slice never_returned(std::uint64_t id, std::uint64_t open_until_ns);
    // It will not be drawn.
    void forget(std::uint64_t id);

private:
    struct Open {
        Track track = 0;
        std::uint32_t depth = 0;
        std::uint64_t seen_ns = 0;  // when it was last known to be open
        bool aside = false;
    };
    using Stack = std::vector<Open*>;

    // Sets aside the calls at this depth and deeper. Each was open as long as those inside it.
    Stack& unwind_to(Track track, std::uint32_t depth);

    std::unordered_map<std::uint64_t, Open> open_;
    std::unordered_map<Track, Stack> stacks_;
};

}  // namespace upc::exports
