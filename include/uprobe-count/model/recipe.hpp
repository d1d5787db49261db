#pragma once

#include <cstdint>
#include <string>

namespace upc::model {

// How to make one value from the bytes that a site recorded. It names its inputs by number: they
// are the fetches that were planned with it, in their order.
struct Recipe {
    std::uint32_t type_id = 0;  // in the BTF of the site's binary
    std::string unavailable;    // why nothing can be read at this site, if so
};

}  // namespace upc::model
