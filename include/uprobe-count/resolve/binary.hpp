#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/code/file_code.hpp"
#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/dwarf/frames.hpp"
#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/elf/go_tables.hpp"
#include "uprobe-count/elf/loader.hpp"

namespace upc::resolve {

struct OpenOptions {
    elf::SearchContext search;
    // The files that the processes to attach to have mapped: the path that they know, and one that
    // opens it even if it was deleted or replaced. BINARY is looked for among these first.
    std::vector<std::pair<std::string, std::string>> mapped_files;
    std::vector<std::string> debug_dirs;
    std::string debug_file;
    std::string source_dir;
    // Told what a slow step is doing, and "" when it ends. May be empty.
    std::function<void(std::string_view)> progress;
};

class FunctionTable;

// One level of a backtrace.
struct SourceFrame {
    std::string function;  // readable, or "0x1234"
    std::string file;      // empty without DWARF
    std::uint32_t line = 0;
    bool is_inlined = false;  // into the next frame
};

// A file to probe, with all that is known about it. Debug files are sought on first need.
class Binary {
public:
    // Seeks a bare name among mapped files, in the current directory, on PATH, then as a library.
    static Result<std::unique_ptr<Binary>> open(const std::string& name,
                                                const OpenOptions& options);
    Binary(const Binary&) = delete;
    Binary& operator=(const Binary&) = delete;
    ~Binary();

    [[nodiscard]] const std::string& path() const;  // absolute, as the traced process names it
    [[nodiscard]] const elf::File& file() const;
    [[nodiscard]] const machine::Machine& machine() const { return file().machine(); }
    [[nodiscard]] const dwarf::Frames& frames() const;
    [[nodiscard]] const code::FileCode& code() const;
    // Null where there is none; missing_debug_info() then says where it looked and what to install.
    [[nodiscard]] const dwarf::DebugInfo* debug() const;
    [[nodiscard]] Diagnostic missing_debug_info() const;
    // The file's symbols with those of its debug file and MiniDebugInfo, by address.
    [[nodiscard]] std::span<const elf::Symbol> symbols() const;
    // The readable name of the function that starts at the address, or "0x1234".
    [[nodiscard]] std::string function_name(model::LinkAddress address) const;
    // The function symbol whose code holds the address; of several names, the one to show.
    [[nodiscard]] const elf::Symbol* symbol_holding(model::LinkAddress address) const;
    // Whether it is a Go program that passes arguments in registers and keeps the running goroutine
    // in one, as those built by Go 1.17 and later do. It needs no debug information.
    [[nodiscard]] bool has_go_register_abi() const;
    [[nodiscard]] const elf::GoTables& go_tables() const;
    // What runs at the address, the innermost inlined copy first. Never empty. For a return
    // address, ask about the byte before it.
    [[nodiscard]] std::vector<SourceFrame> describe(model::LinkAddress address) const;

    [[nodiscard]] const OpenOptions& options() const;
    [[nodiscard]] FunctionTable& functions() const;  // for this module
    void warn(Diagnostic warning);
    // Damage and stale files that were met so far.
    [[nodiscard]] std::vector<Diagnostic> take_warnings();

private:
    struct Contents;
    explicit Binary(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

// Moves the binary's warnings into the error: a stale or missing file may well be its cause.
Diagnostic with_warnings(Binary& binary, Diagnostic problem);

}  // namespace upc::resolve
