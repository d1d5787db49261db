// The files of a part that are only appended to.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "directory.hpp"
#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::recording {

// An append-only file that never keeps half of a write.
class Log {
public:
    // Cuts off what lies past the last whole unit.
    static Result<Log> open(const Directory& directory, const std::string& name,
                            std::uint64_t unit_bytes, std::uint64_t max_bytes = UINT64_MAX);

    [[nodiscard]] const Descriptor& file() const { return file_; }
    [[nodiscard]] std::uint64_t size_bytes() const { return size_bytes_; }
    Result<> append(std::string_view data);

private:
    Result<> cut_back();

    std::string path_;
    Descriptor file_;
    std::uint64_t size_bytes_ = 0;
};

// The pages of all CPUs.
class PageLogs {
public:
    explicit PageLogs(const Directory& directory) : directory_(directory) {}

    void use_part(const model::Part& part);
    Result<> append(std::uint32_t cpu, Bytes pages);
    // Removes the segments that end no later than their CPU's offset.
    Result<> drop_before(const std::map<std::uint32_t, std::uint64_t>& offsets);
    Result<> clear();

private:
    // A CPU's last segment.
    struct Tail {
        std::uint64_t begin = 0;
        std::optional<Log> log;  // absent between writes where open files are scarce
    };

    Result<> find_tails();
    Result<> open_tail(std::uint32_t cpu, Tail& tail) const;
    [[nodiscard]] std::uint64_t segment_bytes() const;

    const Directory& directory_;
    std::uint32_t page_bytes_ = 0;
    std::uint64_t keep_bytes_ = 0;
    std::map<std::uint32_t, Tail> tails_;
};

}  // namespace upc::recording
