#pragma once

#include <string>
#include <vector>

#include "command.hpp"

namespace upc::cli {

// The options that say which functions are not to count as callers.
struct WrapperOptions {
    bool usual = false;
    std::vector<std::string> named;

    // The options point into this object, which must not move afterwards.
    void declare(std::vector<Option>& options);
    [[nodiscard]] std::vector<std::string> patterns() const;
};

}  // namespace upc::cli
