#include "uprobe-count/model/capture.hpp"

#include <algorithm>

#include "uprobe-count/model/plan.hpp"

namespace upc::model {

bool records_callers(const Plan& plan) {
    return std::ranges::any_of(plan.binaries,
                               [](const ProbedBinary& binary) { return binary.capture.callers; });
}

}  // namespace upc::model
