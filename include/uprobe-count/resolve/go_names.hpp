// The parts of a Go function's name, such as example.org/shop.(*Cart[go.shape.int]).Put.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

struct GoName {
    explicit GoName(std::string_view name);

    // Whether it is a function literal, the body of a range loop, or made for `go` or `defer`.
    [[nodiscard]] bool is_closure() const;

    std::string package;   // its path
    std::string receiver;  // "Cart". For a closure, what it lies in.
    std::string base;      // "Put"
    std::vector<std::string> type_arguments;
    bool has_pointer_receiver = false;
    bool is_method_value = false;  // NAME-fm, which finds its receiver in a closure
};

std::string without_type_arguments(std::string_view go_name);
// A symbol ends in .abi0 where the code takes its arguments on the stack, as most assembly does.
std::string_view without_abi_suffix(std::string_view go_name);

// The method that the compiler copied into the wrapper at this address. Empty for other code.
std::string method_copied_into(const Binary& binary, model::LinkAddress entry);

}  // namespace upc::resolve
