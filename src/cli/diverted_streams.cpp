#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "output_file.hpp"
#include "screen.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

std::string read_at(const Descriptor& file, std::uint64_t offset, std::size_t size_bytes) {
    std::string text(size_bytes, '\0');
    const ssize_t got = ::pread(file.get(), text.data(), text.size(), static_cast<off_t>(offset));
    text.resize(std::max<ssize_t>(got, 0));
    return text;
}

std::uint64_t size_of(const Descriptor& file) {
    struct stat status = {};
    return ::fstat(file.get(), &status) == 0 ? status.st_size : 0;
}

}  // namespace

Result<std::unique_ptr<DivertedStreams>> DivertedStreams::divert() {
    if (::isatty(STDOUT_FILENO) == 0 && ::isatty(STDERR_FILENO) == 0) {
        return error("top needs a terminal")
            .hint(
                "for a file or a pipe, use `uprobe-count report` or `uprobe-count trace --follow`");
    }
    std::unique_ptr<DivertedStreams> streams(new DivertedStreams());
    TRY_ASSIGN(streams->kept_, open_scratch_file());
    TRY_ASSIGN(const Descriptor nothing, open_file("/dev/null", O_RDONLY));
    ::fcntl(streams->kept_.get(), F_SETFL, O_APPEND);
    std::fflush(stdout);
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::isatty(number) == 0) continue;
        streams->originals_.at(number) = Descriptor(::fcntl(number, F_DUPFD_CLOEXEC, 0));
        ::dup2((number == STDIN_FILENO ? nothing : streams->kept_).get(), number);
    }
    return streams;
}

int DivertedStreams::terminal() const {
    return originals_.at(originals_[STDOUT_FILENO] ? STDOUT_FILENO : STDERR_FILENO).get();
}

std::string DivertedStreams::last_line() const {
    constexpr std::uint64_t tail_bytes = 1024;
    const std::string tail =
        read_at(kept_, std::max(size_of(kept_), tail_bytes) - tail_bytes, tail_bytes);
    const std::string_view text = trim(tail);
    return std::string(text.substr(text.find_last_of("\r\n") + 1));
}

void DivertedStreams::give_back() {
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (originals_.at(number)) ::dup2(originals_.at(number).get(), number);
    }
    // Only as far as it goes now, or a talkative command would never let this end.
    for (const std::uint64_t end = size_of(kept_); printed_bytes_ < end;) {
        const std::string piece = read_at(kept_, printed_bytes_, 64U << 10U);
        if (piece.empty() || !write_all(terminal(), piece, "the terminal")) return;
        printed_bytes_ += piece.size();
    }
}

}  // namespace upc::cli
