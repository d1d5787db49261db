// From a type as Go's source spells it to the one in the debug information.
#pragma once

#include <span>
#include <string>

#include "program.hpp"
#include "uprobe-count/resolve/go_names.hpp"
#include "uprobe-count/resolve/go_source.hpp"

namespace upc::values {

// For the types in the head of one function.
class GoTypeFinder {
public:
    GoTypeFinder(Program& program, const resolve::GoName& function,
                 const resolve::GoDeclaration& declaration)
        : program_(program), function_(function), declaration_(declaration) {}

    // Null where its layout is not certain, as for an alias.
    [[nodiscard]] const model::Type* find(std::span<const std::string> tokens) const;

private:
    [[nodiscard]] std::string spell(std::span<const std::string> tokens) const;
    [[nodiscard]] std::string spell_name(const std::string& name, bool is_generic) const;
    [[nodiscard]] std::string path_of(const std::string& package) const;
    [[nodiscard]] const model::Type* pointer_to(std::span<const std::string> tokens) const;
    [[nodiscard]] const model::Type* slice_of(std::span<const std::string> tokens) const;

    Program& program_;
    const resolve::GoName& function_;
    const resolve::GoDeclaration& declaration_;
};

}  // namespace upc::values
