// What Go's linker tells the runtime about a program's functions and types, from release 1.18 on.
// Stripping leaves all of it. Views live as long as the file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::elf {

struct GoModule;

struct GoFunction {
    std::string_view name;
    AddressRange code;          // with the padding after it; empty for an inlined copy
    bool is_generated = false;  // by the compiler, which mostly makes wrappers
    bool is_assembly = false;
    std::uint32_t argument_bytes = 0;  // of the room that a caller leaves for it on the stack
    Bytes record;
};

struct GoType {
    LinkAddress descriptor;
    std::string_view name;  // as %T prints it
    bool may_have_methods = false;
};

class GoTables {
public:
    // They are empty for any other file, and where their layout is not recognised.
    explicit GoTables(const File& file);
    GoTables(const GoTables&) = delete;
    GoTables& operator=(const GoTables&) = delete;
    ~GoTables();

    [[nodiscard]] bool are_before_1_20() const;

    // By address.
    [[nodiscard]] std::span<const GoFunction> functions() const { return functions_; }
    [[nodiscard]] std::vector<Symbol> function_symbols() const;
    // Null unless one begins there.
    [[nodiscard]] const GoFunction* function_at(LinkAddress entry) const;
    // The copies of which it holds some code. Each comes before those inside it.
    [[nodiscard]] std::vector<GoFunction> inlined_in(const GoFunction& function) const;

    // Those that an interface may hold, by address.
    [[nodiscard]] std::vector<GoType> types() const;
    // Where a goroutine keeps the number by which tracebacks know it.
    [[nodiscard]] std::optional<std::int32_t> goroutine_id_offset() const;

private:
    void read_functions();

    std::unique_ptr<GoModule> module_;  // may be null
    std::vector<GoFunction> functions_;
    std::uint8_t wrapper_id_ = 0;
    mutable std::optional<std::optional<std::int32_t>> goroutine_id_offset_;
};

}  // namespace upc::elf
