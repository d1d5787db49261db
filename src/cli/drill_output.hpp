#pragma once

#include <cstdio>
#include <string>

#include "uprobe-count/drill/finding.hpp"

namespace upc::cli {

// With the colour and width that suit the stream.
std::string finding_text(const drill::Finding& finding, std::FILE* stream);
std::string finding_json(const drill::Finding& finding);

}  // namespace upc::cli
