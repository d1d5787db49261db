#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/spec/probe.hpp"

namespace upc::resolve {

// Where some functions match fully, those that match loosely are not meant: `put(int)` beside
// `put(int) const`, or Go's `main.*` beside `runtime.main.func1`, or Fortran's
// `mpi_send` beside C's `MPI_Send`.
enum class Match : std::uint8_t { none, loose, full };

// The function's name or glob in a probe.
class NamePattern {
public:
    explicit NamePattern(const spec::Point& point);

    [[nodiscard]] Match match(const dwarf::FunctionName& name) const;
    // By the linker's name: a mangled one, or one with a clone's suffix.
    [[nodiscard]] bool names_symbol(std::string_view symbol, bool is_fortran = false) const;

    [[nodiscard]] bool is_glob() const { return !glob_.empty(); }
    [[nodiscard]] const std::string& text() const { return text_; }  // without the version
    [[nodiscard]] const std::string& version() const { return version_; }
    // last_word() of every function that an exact name can match.
    [[nodiscard]] const std::vector<std::string>& last_words() const { return last_words_; }

private:
    [[nodiscard]] Match match_go(const std::string& name) const;
    [[nodiscard]] Match match_exactly(std::string_view qualified, std::string_view signature) const;
    [[nodiscard]] bool glob_matches_scopes(std::string_view qualified,
                                           std::string_view signature) const;

    std::string text_;
    std::string glob_;
    std::string version_;
    std::vector<std::string> components_;
    std::string signature_;
    std::vector<std::string> last_words_;
    std::shared_ptr<const NamePattern> in_lower_case_;  // if that differs
    bool is_anchored_ = false;                          // starts with "::"
};

// Words of a name or glob that any mangled symbol for it must contain as they are.
std::vector<std::string> literal_words(std::string_view name);

}  // namespace upc::resolve
