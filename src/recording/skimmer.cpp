#include "uprobe-count/recording/skimmer.hpp"

namespace upc::recording {

Result<Skimmer> Skimmer::create(const model::Part& part) {
    TRY_ASSIGN(PageDecoder decoder, PageDecoder::create(part.header_page, part.page_bytes));
    Skimmer skimmer(std::move(decoder));
    TRY(skimmer.update(part));
    return skimmer;
}

}  // namespace upc::recording
