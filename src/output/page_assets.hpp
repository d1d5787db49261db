// The files of src/output/page, built into the program.
#pragma once

#include <string_view>

namespace upc::output {

// With the places {{style}}, {{data}} and {{script}} to fill, in that order.
std::string_view page_markup();
std::string_view page_style();
std::string_view page_script();

}  // namespace upc::output
