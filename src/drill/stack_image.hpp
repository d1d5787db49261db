// Finds the calls that were under way before their probes went in.
//
// No probe fires for those, so their return addresses are sought in the thread's stack, which is
// read through /proc without stopping it. Of a running thread the stack pointer cannot be had, and
// what lies below it is left from calls that have returned. So a return address there is a running
// call's only if its function is running, and is not in a loop of its own.
//
// Where a call leaves its return address in a register, the callee saves that anywhere in its
// frame, and a leaf does not save it at all.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::drill {

using model::LinkAddress;

// Frame addresses are as pairing::Call has them.
struct StackedCall {
    LinkAddress function;  // that makes it
    LinkAddress returns_to;
    std::uint64_t return_address = 0;            // the same, in the process
    std::uint64_t frame_address = 0;             // of the callee
    std::optional<std::uint64_t> callers_frame;  // in the process
    bool is_sure = false;  // of that, which may otherwise rest on a word that is no frame pointer
    std::int64_t callers_slot = 0;  // of the caller's own return address, from its frame
};

// A copy of part of one stack, with the file whose calls are sought in it.
class StackImage {
public:
    // Nothing where the memory cannot be read, or the process does not have the file.
    static std::optional<StackImage> below(resolve::Binary& binary,
                                           const model::ProbedBinary& probed, std::int32_t tid,
                                           std::uint64_t goroutine, std::uint64_t frame_address);
    // Of the process's threads, or in Go its goroutines.
    static std::vector<StackImage> all_of(resolve::Binary& binary,
                                          const model::ProbedBinary& probed, std::int32_t pid);

    [[nodiscard]] std::int32_t tid() const { return tid_; }
    [[nodiscard]] std::uint64_t goroutine() const { return goroutine_; }
    // Then it ends at the stack pointer.
    [[nodiscard]] bool is_blocked() const { return is_blocked_; }

    // The last call of the function that has this frame, which is one of `expected` if it can be.
    [[nodiscard]] std::optional<StackedCall> call_from(std::uint64_t frame_address,
                                                       std::span<const LinkAddress> expected) const;
    // The frame of the outermost call of one of the functions that is still running.
    [[nodiscard]] std::optional<std::uint64_t> frame_of(
        std::span<const LinkAddress> functions) const;
    // Whether the function may be in a call that has left no return address on the stack: one that
    // can follow the given return point, or else any.
    [[nodiscard]] bool may_hide_call(LinkAddress function, std::optional<LinkAddress> after) const;

private:
    StackImage(resolve::Binary& binary, std::int32_t tid) : binary_(&binary), tid_(tid) {}

    bool place(const model::ProbedBinary& probed);
    bool read_thread(std::optional<std::uint64_t> top);
    bool read_goroutine(std::uint64_t goroutine);
    bool read(std::uint64_t low, std::uint64_t high);
    [[nodiscard]] std::uint64_t word_at(std::uint64_t address) const;
    [[nodiscard]] std::optional<StackedCall> call_at(std::uint64_t slot) const;
    void place_frames(StackedCall& call, std::uint64_t slot,
                      std::optional<std::int64_t> callees_slot) const;
    [[nodiscard]] bool has_live_callers(StackedCall call) const;

    resolve::Binary* binary_;
    std::int32_t tid_;
    std::uint64_t goroutine_ = 0;
    bool is_blocked_ = false;
    std::uint64_t bias_ = 0;
    std::vector<FileMapping> code_;
    std::uint64_t low_ = 0;
    std::uint64_t origin_ = 0;  // that frame addresses count from
    std::vector<std::uint64_t> words_;
};

}  // namespace upc::drill
