#pragma once

#include <memory>
#include <string>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::admin {

// A second C library in this process, from a copy of the file, so that probing it touches nobody
// else. The copy goes when this does.
class LibraryCopy {
public:
    static constexpr const char* short_name = "libc";
    static constexpr const char* function = "atoi";

    static Result<std::unique_ptr<LibraryCopy>> load();
    LibraryCopy() = default;
    LibraryCopy(const LibraryCopy&) = delete;
    LibraryCopy& operator=(const LibraryCopy&) = delete;
    ~LibraryCopy();

    [[nodiscard]] const std::string& original() const { return original_; }
    // Counts the function, as `--count libc atoi` would.
    [[nodiscard]] Result<model::Plan> plan() const;
    void call() const { function_("7"); }

private:
    std::string original_;
    std::string directory_;
    std::string path_;
    void* handle_ = nullptr;
    int (*function_)(const char*) = nullptr;
};

}  // namespace upc::admin
