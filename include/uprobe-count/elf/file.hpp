#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/plan.hpp"

struct Elf;

namespace upc::elf {

using model::AddressRange;
using model::FileOffset;
using model::LinkAddress;

struct Symbol {
    enum class Kind : std::uint8_t { function, ifunc, object, thread_local_object };

    std::string_view name;  // as the linker knows it, without a version
    LinkAddress address;
    std::uint64_t size_bytes = 0;  // may be 0
    Kind kind = Kind::function;
    bool is_local = false;
    bool is_preemptible = false;  // another object's definition may take its place
    bool is_weak = false;
    bool is_untyped = false;      // an assembler's global label in code, taken for a function
    bool is_old_version = false;  // name@VERSION, as opposed to the default name@@VERSION
    std::string_view version;
    std::string_view source_file;  // of a local symbol, without its directory; may be empty

    [[nodiscard]] bool is_ifunc() const { return kind == Kind::ifunc; }
    [[nodiscard]] bool is_code() const { return kind == Kind::function || is_ifunc(); }
};

// A pointer-sized slot that the loader fills.
struct Relocation {
    using Kind = machine::RelocationKind;

    LinkAddress slot;
    Kind kind = Kind::symbol;
    std::string_view symbol;            // for `symbol` and `copy`
    std::optional<LinkAddress> target;  // where this file defines it; the resolver for `ifunc`
};

struct Section {
    std::string_view name;
    AddressRange range;
    bool is_code = false;
    Bytes bytes;  // empty for .bss
};

// The part of a program header's memory that is in the file.
struct Segment {
    LinkAddress address;
    FileOffset offset;
    std::uint64_t size_bytes = 0;
    bool is_code = false;
    bool is_writable = false;
};

// What the dynamic section asks of the loader.
struct LoaderNeeds {
    std::string_view interpreter;
    std::vector<std::string_view> libraries;
    std::string_view rpath;
    std::string_view runpath;
};

// For a symbol of a Go program. With cgo, C files bring their own symbols, pieces and mangled
// names.
bool is_from_go(const Symbol& symbol);

// Sorts by address and merges what several tables say of one symbol.
void sort_and_merge(std::vector<Symbol>& symbols);

// An executable or shared object for a supported machine. Views that it hands out live as long as
// it does. Its bytes are the file's true ones, without the breakpoints of anybody's probes.
class File {
public:
    // Refuses what is not such a file, and says what it is instead.
    static Result<std::unique_ptr<File>> open(const std::string& path);
    // Also takes a file that has no code, such as objcopy --only-keep-debug and dwz write.
    static Result<std::unique_ptr<File>> open_debug(const std::string& path);
    // The symbols that .gnu_debugdata holds (MiniDebugInfo), as a file. Null without that section.
    [[nodiscard]] Result<std::unique_ptr<File>> open_mini_debug_info() const;
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    [[nodiscard]] const std::string& path() const;
    [[nodiscard]] model::FileIdentity identity() const;
    // Its bytes are mapped, so they may be read later only while this holds.
    [[nodiscard]] bool is_unchanged() const;
    [[nodiscard]] const std::string& build_id() const;
    [[nodiscard]] Elf* handle() const;
    [[nodiscard]] const machine::Machine& machine() const;

    [[nodiscard]] bool is_program() const;  // as opposed to a library; libc.so.6 is a library
    [[nodiscard]] bool is_static() const;
    [[nodiscard]] bool has_fixed_addresses() const;  // it is loaded at its link addresses
    [[nodiscard]] bool is_go() const;
    [[nodiscard]] LinkAddress entry_point() const;
    [[nodiscard]] std::string_view soname() const;
    [[nodiscard]] const LoaderNeeds& needs() const;
    [[nodiscard]] bool has_symbol_table() const;  // .symtab, which stripping removes
    [[nodiscard]] bool has_dwarf() const;
    [[nodiscard]] Bytes image() const;  // the whole file

    [[nodiscard]] std::vector<Segment> segments() const;  // those that are loaded
    [[nodiscard]] std::optional<Segment> dynamic_segment() const;
    [[nodiscard]] std::span<const Section> sections() const;
    [[nodiscard]] const Section* section(std::string_view name) const;
    // From the address to the end of its segment's bytes in the file; empty outside them.
    [[nodiscard]] Bytes bytes_from(LinkAddress address) const;
    [[nodiscard]] bool is_code(LinkAddress address) const;
    [[nodiscard]] bool is_writable(LinkAddress address) const;
    [[nodiscard]] std::optional<FileOffset> file_offset(LinkAddress address) const;

    // Defined symbols of .symtab and .dynsym, by address, without repeats.
    [[nodiscard]] std::span<const Symbol> symbols() const;
    // What the mapping symbols of .symtab mark as data in the sections of code, by address.
    [[nodiscard]] std::vector<AddressRange> data_in_code() const;
    // Undefined symbols of .dynsym.
    [[nodiscard]] std::span<const std::string_view> imports() const;
    // Dynamic relocations, by slot.
    [[nodiscard]] std::span<const Relocation> relocations() const;
    [[nodiscard]] const Relocation* relocation_at(LinkAddress slot) const;
    // The link address that a pointer in the file's data will hold.
    [[nodiscard]] std::optional<LinkAddress> pointer_at(LinkAddress slot) const;

private:
    struct Contents;
    static Result<std::unique_ptr<File>> read(std::unique_ptr<Contents> contents);
    explicit File(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::elf
