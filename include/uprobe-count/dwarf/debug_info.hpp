#pragma once

#include <memory>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/elf/file.hpp"

struct Dwarf;
struct Dwarf_CU;

namespace upc::dwarf {

// Names a debugging entry outside this module. Valid while its DebugInfo lives.
struct DieRef {
    void* address = nullptr;   // Dwarf_Die::addr
    Dwarf_CU* unit = nullptr;  // Dwarf_Die::cu

    explicit operator bool() const { return address != nullptr; }
    auto operator<=>(const DieRef&) const = default;
};

// The DWARF of one binary, wherever it was found.
class DebugInfo {
public:
    DebugInfo(const DebugInfo&) = delete;
    DebugInfo& operator=(const DebugInfo&) = delete;
    ~DebugInfo();

    [[nodiscard]] Dwarf* handle() const;
    // The concrete DW_TAG_subprogram whose code holds the address. Reads that unit alone.
    [[nodiscard]] DieRef function_at(model::LinkAddress address) const;

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::dwarf
