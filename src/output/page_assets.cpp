#include "page_assets.hpp"

// C++20 cannot embed a file, but the assembler can. The paths are from where make runs.
// The scripts become one, in this order.
asm(R"(
    .pushsection .rodata
upc_page_markup:
    .incbin "src/output/page/page.html"
    .byte 0
upc_page_style:
    .incbin "src/output/page/page.css"
    .byte 0
upc_page_script:
    .incbin "src/output/page/common.js"
    .incbin "src/output/page/table.js"
    .incbin "src/output/page/detail.js"
    .incbin "src/output/page/history.js"
    .incbin "src/output/page/flame.js"
    .incbin "src/output/page/page.js"
    .byte 0
    .popsection
)");

extern "C" {
[[gnu::visibility("hidden")]] extern const char upc_page_markup[];
[[gnu::visibility("hidden")]] extern const char upc_page_style[];
[[gnu::visibility("hidden")]] extern const char upc_page_script[];
}

namespace upc::output {

std::string_view page_markup() {
    return upc_page_markup;
}

std::string_view page_style() {
    return upc_page_style;
}

std::string_view page_script() {
    return upc_page_script;
}

}  // namespace upc::output
