// A part on its way to another process, in the form in which a recording stores it.
#pragma once

#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::recording {

// The plan is apart from the rest, since it is large and changes less often.
struct EncodedPlan {
    std::string lines;
    std::vector<std::string> types;  // of each binary
};

EncodedPlan encode_plan(const model::Plan& plan);
std::string encode_manifest(const model::Part& part);

// Gives a part whose plan has only its machine.
Result<model::Part> decode_manifest(std::string_view manifest);
// Adds the rest to such a plan.
Result<> decode_plan(const EncodedPlan& encoded, model::Plan& plan);

}  // namespace upc::recording
