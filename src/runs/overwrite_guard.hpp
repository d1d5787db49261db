// A probe belongs to an inode and an offset. If the file is overwritten in place, as `cp new old`
// does, the probes lie inside other instructions, and crash whoever runs the new code.
//
// Noticing the write is too late for `cp new old && ./old`, since removing probes takes grace
// periods. So the guard holds a read lease (fcntl(2)) on each file: the kernel then makes a
// writer's open() wait until the probes are out. A lease needs the file's owner or root, and a file
// system that has them. Without one, the guard reports the write as soon as it has begun.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::runs {

class OverwriteGuard {
public:
    explicit OverwriteGuard(std::span<const model::ProbedBinary> binaries);

    // Readable when a file without a lease is written; may be -1. A lease sends wake_signal.
    [[nodiscard]] int descriptor() const { return writes_.get(); }
    // The binaries whose probes must come out now.
    std::vector<std::uint32_t> find_overwritten();
    // Lets the binary's writer go on, and watches it no more.
    void release(std::uint32_t binary) { files_.erase(binary); }

private:
    struct File {
        Descriptor descriptor;
        model::ProbedBinary binary;  // as last seen, and reached through the descriptor
        bool is_leased = false;
        int watch = -1;
    };

    static bool has_writer(File& file);
    static bool has_changed(File& file);

    std::map<std::uint32_t, File> files_;
    Descriptor writes_;
};

}  // namespace upc::runs
