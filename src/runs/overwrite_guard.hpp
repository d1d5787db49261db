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
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/install/probed_file.hpp"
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
    // For a process that is about to stop, and so cannot answer a writer. The next
    // find_overwritten() takes the leases again, and reports what was written meanwhile.
    void give_up_leases();

private:
    struct GuardedFile {
        Descriptor descriptor;
        std::string path;  // through the descriptor
        install::FileChecker checker;
        bool is_leased = false;
        bool can_be_leased = true;
        int watch = -1;  // while it has no lease
    };

    static bool take_lease(GuardedFile& file);
    void give_up_lease(GuardedFile& file);
    bool has_waiting_writer(GuardedFile& file);

    std::map<std::uint32_t, GuardedFile> files_;
    Descriptor writes_;
};

}  // namespace upc::runs
