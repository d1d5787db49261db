// The input is the text of an event's `format` file, and also that of `header_page`.
#include "uprobe-count/recording/events.hpp"
#include "uprobe-count/recording/pages.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string text(upc::text_of({data, size}));
    (void)upc::recording::parse_event_format({.text = text});
    (void)upc::recording::PageDecoder::create(text, 4096);
    return 0;
}
