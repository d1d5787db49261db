// A unit may only declare a struct, and leave its layout to another. Nothing links the two but the
// name, and in C each file is free to give one name to a struct of its own.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "die.hpp"

namespace upc::dwarf {

class Definitions {
public:
    // Reads every unit.
    explicit Definitions(const DebugInfo& debug);

    // One for each layout that a declaration with this qualified name could mean.
    [[nodiscard]] std::vector<Dwarf_Die> distinct(const std::string& name) const;

private:
    std::unordered_map<std::string, std::vector<DieRef>> by_name_;
};

}  // namespace upc::dwarf
