#pragma once

#include <string>
#include <vector>

#include "bodies.hpp"
#include "uprobe-count/resolve/target.hpp"

namespace upc::plan {

struct LineStarts {
    std::vector<NodeIndex> nodes;  // one of these runs each time that the line does
    std::string doubt;             // why that may not hold in optimised code, if so
};

// Empty where none of the line's rows can be reached.
LineStarts find_line_starts(const Body& body, const resolve::Place& line);

}  // namespace upc::plan
