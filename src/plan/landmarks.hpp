#pragma once

#include <optional>
#include <vector>

#include "uprobe-count/elf/loader.hpp"
#include "uprobe-count/model/capture.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::plan {

// Fills in the capture's landmarks and `sees_program`, and gives their fetches in order.
std::vector<model::Fetch> choose_landmarks(const elf::File& file, const elf::SearchContext& search,
                                           model::Capture& capture);

}  // namespace upc::plan
