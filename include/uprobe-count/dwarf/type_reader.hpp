#pragma once

#include <memory>
#include <string>

#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/model/type.hpp"

namespace upc::dwarf {

// What a model::Type leaves out.
struct TypeSource {
    bool is_fortran = false;
    DieRef array;  // for shape_of(), if it is an array or a string with bounds of its own
};

// Reads types as they are asked for, and owns them.
class TypeReader {
public:
    TypeReader(const DebugInfo& debug, const machine::Machine& machine);
    TypeReader(const TypeReader&) = delete;
    TypeReader& operator=(const TypeReader&) = delete;
    ~TypeReader();

    // Of a variable, or of a function's result. A struct that its unit only declares is sought in
    // the others.
    const model::Type& type_of(DieRef entity);
    // The one that the entry itself describes.
    const model::Type& type_at(DieRef type);
    [[nodiscard]] TypeSource source_of(const model::Type& type) const;

private:
    class Contents;
    std::unique_ptr<Contents> contents_;
};

// As the source spells it, with typedefs and qualifiers.
std::string type_name_of(DieRef entity);

}  // namespace upc::dwarf
