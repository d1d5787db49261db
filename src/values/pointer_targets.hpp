#pragma once

#include <vector>

#include "uprobe-count/model/type.hpp"
#include "uprobe-count/resolve/binary.hpp"
#include "uprobe-count/types/btf.hpp"

namespace upc::values {

// Chooses the symbols that a recording keeps, so that it can name pointers without the binary.
class PointerTargets {
public:
    // A value of this type is recorded. In hexadecimal, any word may be an address.
    void expect(const model::Type& type, bool hexadecimal);
    // By address. None if no value can be a pointer.
    [[nodiscard]] std::vector<types::NamedRange> symbols(const resolve::Binary& binary) const;

private:
    void look_into(const model::Type& type, bool hexadecimal, int& budget);
    void add_go_types(const resolve::Binary& binary, std::vector<types::NamedRange>& chosen) const;

    bool has_pointer_ = false;
    bool has_function_pointer_ = false;
    bool has_interface_ = false;
    bool has_empty_interface_ = false;
};

}  // namespace upc::values
