// Go's DWARF leaves out the results that have no name from a function that returns from inside a
// range-over-func loop, and from one that was inlined somewhere. Only the source has their types.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

using GoTokens = std::vector<std::string>;

// Of a name, a keyword or a number.
bool is_go_letter(char c);

struct GoDeclaration {
    struct Parameter {
        std::string name;  // may be empty
        GoTokens type;
    };
    struct Import {
        std::string alias;  // may be empty
        std::string path;
    };

    std::vector<std::string> type_parameters;  // its own, or its receiver's
    std::vector<Parameter> parameters;         // with the receiver
    std::vector<Parameter> results;
    std::vector<Import> imports;  // of its file
};

class GoSources {
public:
    explicit GoSources(Binary& binary) : binary_(binary) {}

    // Nothing unless the file is at hand, is no newer than the binary, and declares at the
    // function's line one with its name and the names of its parameters.
    std::optional<GoDeclaration> declaration_of(dwarf::DieRef function, model::LinkAddress entry);

private:
    Binary& binary_;
    std::map<std::string, std::vector<std::string>, std::less<>> lines_by_file_;
};

}  // namespace upc::resolve
