#include "uprobe-count/tracefs/buffer_reader.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "library.h"
#include "uprobe-count/recording/ring_pages.hpp"

namespace upc::tracefs {

void BufferReader::FreeSource::operator()(tracefs_cpu* source) const {
    tracefs_cpu_free_fd(source);
}

Result<BufferReader> BufferReader::open(const Instance& instance) {
    BufferReader reader;
    reader.page_bytes_ = instance.page_bytes();
    if (reader.page_bytes_ != recording::RingPages::page_bytes) {
        TRY_ASSIGN(const std::string header_page, instance.read("events/header_page"));
        TRY_ASSIGN(reader.large_pages_,
                   recording::PageDecoder::create(header_page, reader.page_bytes_));
    }
    // Long records can take twice the room in small pages.
    const std::size_t read_bytes = reader.large_pages_ ? batch_bytes / 2 : batch_bytes;
    reader.batch_.resize(std::max<std::size_t>(read_bytes, reader.page_bytes_));
    for (const std::uint32_t number : instance.cpus()) {
        Cpu cpu = {.number = number,
                   .path = instance.path(fmt::format("per_cpu/cpu{}/trace_pipe_raw", number))};
        const Result<> opened = reader.open_pipe(cpu);
        if (!opened && opened.error().error_number == ENODEV)
            continue;  // possible, but not present
        if (!opened) return opened.take_error();
        cpu.stays_open = may_keep_open(cpu.pipe);
        close_unless_kept(cpu);
        reader.cpus_.push_back(std::move(cpu));
    }
    if (reader.cpus_.empty()) return error("cannot list {}", instance.path("per_cpu"));
    return reader;
}

// Not with tracefs_cpu_open(), which takes the size of a page from the top level.
Result<> BufferReader::open_pipe(Cpu& cpu) const {
    if (cpu.source) return {};
    TRY_ASSIGN(cpu.pipe, open_file(cpu.path, O_RDONLY | O_NONBLOCK));
    cpu.source.reset(tracefs_cpu_alloc_fd(cpu.pipe.get(), static_cast<int>(page_bytes_), true));
    if (!cpu.source) return system_error(ENOMEM, "cannot read " + cpu.path);
    return {};
}

// Each read takes a whole page, so an open file holds nothing that closing it would lose.
void BufferReader::close_unless_kept(Cpu& cpu) {
    if (cpu.stays_open) return;
    cpu.source.reset();
    cpu.pipe.close();
}

Result<> BufferReader::drain(std::uint64_t now_ns,
                             const std::function<Result<>(const CpuPages&)>& take) {
    // A heap, with the CPU that is furthest behind at its front.
    std::ranges::make_heap(cpus_, std::greater(), &Cpu::read_until_ns);
    while (cpus_.front().read_until_ns < now_ns) {
        std::ranges::pop_heap(cpus_, std::greater(), &Cpu::read_until_ns);
        const std::uint32_t number = cpus_.back().number;
        TRY(open_pipe(cpus_.back()));
        TRY_ASSIGN(const Bytes pages, read_batch(cpus_.back(), now_ns));
        close_unless_kept(cpus_.back());
        std::ranges::push_heap(cpus_, std::greater(), &Cpu::read_until_ns);
        if (!pages.empty()) TRY(take({number, pages, cpus_.front().read_until_ns}));
    }
    return {};
}

Result<Bytes> BufferReader::read_batch(Cpu& cpu, std::uint64_t now_ns) {
    std::size_t filled = 0;
    while (filled + page_bytes_ <= batch_.size() && cpu.read_until_ns < now_ns) {
        std::uint8_t* page = batch_.data() + filled;
        const int got = tracefs_cpu_read(cpu.source.get(), page, true);
        const int cause = errno;
        if (got < 0 && cause == EINTR) continue;
        // An empty buffer gives EAGAIN or 0, depending on the kernel and on the buffer's past. A
        // CPU that has never been online has no buffer.
        if (got < 0 && cause != EAGAIN && cause != ENODEV) {
            return system_error(cause, fmt::format("cannot read the buffer of CPU {}", cpu.number));
        }
        if (got <= 0) {
            cpu.read_until_ns = now_ns;
            break;
        }
        // A page begins with the time of its first record.
        cpu.read_until_ns = std::clamp(load<std::uint64_t>(page), cpu.read_until_ns, now_ns);
        filled += page_bytes_;
    }
    if (!large_pages_) return Bytes(batch_.data(), filled);
    recording::PageBatch large = {.pages = {batch_.data(), batch_.data() + filled}};
    large_pages_->split(large);
    repacked_ = recording::repack(large);
    return bytes_of(repacked_);
}

std::vector<int> BufferReader::descriptors() const {
    std::vector<int> numbers;
    numbers.reserve(cpus_.size());
    for (const Cpu& cpu : cpus_) {
        if (cpu.stays_open) numbers.push_back(cpu.pipe.get());
    }
    return numbers;
}

}  // namespace upc::tracefs
