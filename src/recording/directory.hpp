#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/recording/writer.hpp"

namespace upc::recording {

// An open directory of a recording. Root may be writing here for a user who can change it
// meanwhile, so every name is taken from the descriptor, and no link in it is followed.
class Directory {
public:
    Directory() = default;
    struct FirstFile {
        std::string name;
        std::string contents;
    };

    // Makes it, and the directories above it, if need be; `made` says whether it was. Nobody sees
    // it without its first file.
    static Result<Directory> make(const std::string& path, std::optional<FileOwner> owner,
                                  const std::optional<FirstFile>& first, bool& made);
    static Result<Directory> open(const std::string& path);

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] Result<std::vector<std::string>> names() const;
    // Keeps other writers out until the result is closed.
    [[nodiscard]] Descriptor lock() const;
    // Marks the directory as being written until the result is closed, or its holder dies.
    [[nodiscard]] Result<Descriptor> mark_in_use() const;
    [[nodiscard]] bool is_in_use() const;
    // Whether the mark is there, and whether its holder is also known to have died.
    [[nodiscard]] bool is_marked_in_use() const;
    [[nodiscard]] bool is_abandoned() const;

    [[nodiscard]] Result<Directory> open_directory(const std::string& name) const;
    [[nodiscard]] Result<Directory> make_directory(const std::string& name) const;
    // Makes the file if need be.
    [[nodiscard]] Result<Descriptor> open_to_append(const std::string& name) const;
    // A reader sees the old contents or the new, whenever the writer dies.
    [[nodiscard]] Result<> replace(const std::string& name, std::string_view data) const;
    [[nodiscard]] Result<> rename(const std::string& from, const std::string& to) const;
    // A file, or a directory of files.
    [[nodiscard]] Result<> remove(const std::string& name) const;

private:
    [[nodiscard]] Result<> place_directory(const std::string& name,
                                           const std::optional<FirstFile>& first) const;
    [[nodiscard]] Result<Descriptor> open_at(const std::string& name, int flags) const;
    [[nodiscard]] Result<> hand_over(const Descriptor& file, const std::string& name) const;
    [[nodiscard]] Diagnostic failure(std::string_view verb, const std::string& name) const;

    std::string path_;
    Descriptor descriptor_;
    std::optional<FileOwner> owner_;
};

}  // namespace upc::recording
