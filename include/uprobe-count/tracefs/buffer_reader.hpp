#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/recording/pages.hpp"
#include "uprobe-count/tracefs/instance.hpp"

struct tracefs_cpu;

namespace upc::tracefs {

struct CpuPages {
    std::uint32_t cpu = 0;
    Bytes pages;  // valid until the next batch
    // Every record older than this has now been handed over, whatever its CPU.
    std::uint64_t complete_before_ns = 0;
};

// Takes pages out of an instance's buffers. The instance can't be removed while a reader lives.
//
// The pages that it hands over have the size of recording::RingPages. Each drain takes a page from
// every busy CPU however little that holds, so an arm64 kernel's pages of 16 or 64 KB would fill
// disks with padding. Their records are packed again.
class BufferReader {
public:
    // Smaller batches cost more calls for the same pages. Larger ones cost memory for each CPU, and
    // leave the other CPUs' buffers unread for longer.
    static constexpr std::size_t batch_bytes = 256U << 10U;

    static Result<BufferReader> open(const Instance& instance);

    // Hands over everything that was recorded before `now_ns`, which must have passed, and a little
    // more. The CPU that is furthest behind is read first, so that whoever merges them by time
    // holds about a batch for each, however large the kernel's buffers are.
    Result<> drain(std::uint64_t now_ns, const std::function<Result<>(const CpuPages&)>& take);

    // One becomes readable when its buffer needs a drain soon. CPUs past the limit on open files
    // have none, so drain by the clock too.
    [[nodiscard]] std::vector<int> descriptors() const;

private:
    struct FreeSource {
        void operator()(tracefs_cpu* source) const;
    };
    struct Cpu {
        std::uint32_t number = 0;
        std::string path;
        Descriptor pipe;  // between batches, only if may_keep_open() allows it
        std::unique_ptr<tracefs_cpu, FreeSource> source;
        bool stays_open = false;
        std::uint64_t read_until_ns = 0;
    };

    Result<> open_pipe(Cpu& cpu) const;
    static void close_unless_kept(Cpu& cpu);
    Result<Bytes> read_batch(Cpu& cpu, std::uint64_t now_ns);

    std::vector<Cpu> cpus_;
    std::uint32_t page_bytes_ = 0;  // the kernel's
    std::vector<std::uint8_t> batch_;
    std::optional<recording::PageDecoder> large_pages_;
    std::string repacked_;
};

}  // namespace upc::tracefs
