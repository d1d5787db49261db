#include "record_source.hpp"

#include <algorithm>

#include "uprobe-count/install/installation.hpp"

namespace upc::runs {

void RecordSource::alert(std::string warning) {
    if (std::ranges::count(part_.warnings, warning) != 0) return;
    consumer_.on_alert(warning);
    install::warn_readers(part_, std::move(warning));
}

}  // namespace upc::runs
