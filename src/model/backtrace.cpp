#include "uprobe-count/model/backtrace.hpp"

#include <fmt/core.h>

namespace upc::model {

std::string StackFrame::text() const {
    const auto last_part = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
    const std::string name = function.empty() ? "??" : function;
    if (line != 0) return fmt::format("{} ({}:{})", name, last_part(file), line);
    if (!address) return name;
    if (binary.empty()) return fmt::format("{:#x} (in no known file)", *address);
    return fmt::format("{} ({}+{:#x})", name, last_part(binary), *address);
}

}  // namespace upc::model
