#include "uprobe-count/base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
    if (this != &other) {
        close();
        number_ = std::exchange(other.number_, -1);
    }
    return *this;
}

void Descriptor::close() {
    if (number_ >= 0) ::close(std::exchange(number_, -1));
}

Result<Descriptor> open_file(const std::string& path, int flags, mode_t mode) {
    const int number = ::open(path.c_str(), flags | O_CLOEXEC, mode);
    if (number >= 0) return Descriptor(number);
    return errno_error("cannot open {}", path);
}

bool may_keep_open(const Descriptor& file) {
    rlimit limit = {};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
    // A new descriptor gets the lowest free number, so its number says how full the table is.
    const auto leaves_enough = [&] {
        // With fewer, the program's other files might not open under a low limit. With more, the
        // CPUs' files would be opened again for each use when there is room to keep them.
        constexpr rlim_t min_spare = 24;
        return file.get() + std::max(limit.rlim_cur / 4, min_spare) < limit.rlim_cur;
    };
    if (leaves_enough()) return true;
    limit.rlim_cur = limit.rlim_max;
    return ::setrlimit(RLIMIT_NOFILE, &limit) == 0 && leaves_enough();
}

Result<std::string> read_file(const std::string& path, std::size_t limit_bytes) {
    TRY_ASSIGN(const Descriptor file, open_file(path, O_RDONLY));
    return read_all(file.get(), path, limit_bytes);
}

Result<std::string> read_all(int descriptor, std::string_view name, std::size_t limit_bytes) {
    std::string contents;
    std::array<char, 65536> chunk;
    for (;;) {
        const ssize_t got = ::read(descriptor, chunk.data(), chunk.size());
        if (got == 0) return contents;
        if (got < 0) {
            if (errno == EINTR) continue;
            return errno_error("cannot read {}", name);
        }
        contents.append(chunk.data(), got);
        if (contents.size() > limit_bytes) {
            return error("{} is larger than the limit of {}", name, format_size(limit_bytes));
        }
    }
}

std::vector<std::string> subdirectories(const std::string& directory, std::string_view prefix) {
    std::vector<std::string> names;
    const auto close = [](DIR* open) { ::closedir(open); };
    const std::unique_ptr<DIR, decltype(close)> listing(::opendir(directory.c_str()), close);
    if (!listing) return names;
    while (const dirent* entry = ::readdir(listing.get())) {
        const std::string_view name = entry->d_name;
        const bool is_directory = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
        if (is_directory && name != "." && name != ".." && name.starts_with(prefix)) {
            names.emplace_back(name);
        }
    }
    std::ranges::sort(names);
    return names;
}

std::vector<std::int32_t> numbered_subdirectories(const std::string& directory,
                                                  std::string_view prefix) {
    std::vector<std::int32_t> numbers;
    for (const std::string& name : subdirectories(directory, prefix)) {
        if (const auto number = parse_unsigned(name.substr(prefix.size())))
            numbers.push_back(static_cast<std::int32_t>(*number));
    }
    std::ranges::sort(numbers);
    return numbers;
}

Result<> write_all(int descriptor, std::string_view data, std::string_view name) {
    while (!data.empty()) {
        const ssize_t written = ::write(descriptor, data.data(), data.size());
        if (written < 0) {
            if (errno == EINTR) continue;
            return errno_error("cannot write {}", name);
        }
        data.remove_prefix(written);
    }
    return {};
}

Result<> replace_file(const std::string& path, std::string_view data, mode_t mode) {
    std::string draft = path + ".XXXXXX";
    const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
    if (!file) return errno_error("cannot write {}", path);
    ::fchmod(file.get(), mode);
    Result<> outcome = write_all(file.get(), data, path);
    if (outcome && ::rename(draft.c_str(), path.c_str()) != 0)
        outcome = errno_error("cannot replace {}", path);
    if (!outcome) ::unlink(draft.c_str());
    return outcome;
}

}  // namespace upc
