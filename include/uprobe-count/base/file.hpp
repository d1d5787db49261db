#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "uprobe-count/base/result.hpp"

namespace upc {

// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { close(); }

    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }
    void close();

private:
    int number_ = -1;
};

// Adds O_CLOEXEC, so that no descriptor leaks into a traced command.
Result<Descriptor> open_file(const std::string& path, int flags, mode_t mode = 0600);

// For code that has a file for each CPU: whether the limit on open files leaves enough for the rest
// of the program if this one stays open. If not, close it after each use. This raises the soft
// limit when it must, so fork a traced command first.
bool may_keep_open(const Descriptor& file);

// Reads to the end, so it suits /proc and tracefs too. More than `limit_bytes` is an error.
Result<std::string> read_file(const std::string& path, std::size_t limit_bytes = 64U << 20U);
Result<std::string> read_all(int descriptor, std::string_view name, std::size_t limit_bytes);

// The subdirectories of `directory` whose names begin with `prefix`, sorted. None if it can't be
// read.
std::vector<std::string> subdirectories(const std::string& directory, std::string_view prefix = "");
// Of those, the numbers that follow the prefix, ascending.
std::vector<std::int32_t> numbered_subdirectories(const std::string& directory,
                                                  std::string_view prefix = "");

Result<> write_all(int descriptor, std::string_view data, std::string_view name);

// A reader sees the old contents or the new, whenever the writer dies. A symbolic link in the
// file's place is replaced, not followed.
Result<> replace_file(const std::string& path, std::string_view data, mode_t mode = 0600);

}  // namespace upc
