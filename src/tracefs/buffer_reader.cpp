#include "uprobe-count/tracefs/buffer_reader.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "library.h"

namespace upc::tracefs {

void BufferReader::FreeSource::operator()(tracefs_cpu* source) const {
    upc_page_source_free(source);
}

Result<BufferReader> BufferReader::open(const Instance& instance) {
    BufferReader reader;
    reader.page_bytes_ = instance.page_bytes();
    reader.batch_.resize(std::max<std::size_t>(batch_bytes, reader.page_bytes_));
    for (const std::uint32_t number : instance.cpus()) {
        const std::string path = instance.path(fmt::format("per_cpu/cpu{}/trace_pipe_raw", number));
        Result<Descriptor> pipe = open_file(path, O_RDONLY | O_NONBLOCK);
        if (!pipe && pipe.error().error_number == ENODEV) continue;  // possible, but not present
        TRY(static_cast<const Result<>&>(pipe));
        Cpu cpu = {.number = number, .pipe = *std::move(pipe)};
        cpu.source.reset(upc_page_source_new(cpu.pipe.get(), static_cast<int>(reader.page_bytes_)));
        if (!cpu.source) return system_error(ENOMEM, "cannot read " + path);
        reader.cpus_.push_back(std::move(cpu));
    }
    if (reader.cpus_.empty()) return error("cannot list {}", instance.path("per_cpu"));
    return reader;
}

Result<> BufferReader::sweep(std::uint64_t now_ns,
                             const std::function<Result<>(const Batch&)>& take) {
    const auto furthest_behind = [this] {
        return &*std::ranges::min_element(cpus_, {}, &Cpu::read_until_ns);
    };
    for (Cpu* cpu = furthest_behind(); cpu->read_until_ns < now_ns; cpu = furthest_behind()) {
        TRY_ASSIGN(const Bytes pages, read_batch(*cpu, now_ns));
        if (!pages.empty()) TRY(take({cpu->number, pages, furthest_behind()->read_until_ns}));
    }
    return {};
}

Result<Bytes> BufferReader::read_batch(Cpu& cpu, std::uint64_t now_ns) {
    std::size_t filled = 0;
    while (filled + page_bytes_ <= batch_.size() && cpu.read_until_ns < now_ns) {
        std::uint8_t* page = batch_.data() + filled;
        const int got = upc_page_source_read(cpu.source.get(), page);
        const int cause = errno;
        if (got < 0 && cause == EINTR) continue;
        // A CPU that has never been online has no buffer.
        if (got < 0 && cause != ENODEV) {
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
    return Bytes(batch_.data(), filled);
}

std::vector<int> BufferReader::descriptors() const {
    std::vector<int> numbers;
    numbers.reserve(cpus_.size());
    for (const Cpu& cpu : cpus_) numbers.push_back(cpu.pipe.get());
    return numbers;
}

}  // namespace upc::tracefs
