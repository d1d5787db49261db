#include "uprobe-count/recording/transfer.hpp"

#include "part_json.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::recording {

EncodedPlan encode_plan(const model::Plan& plan) {
    EncodedPlan encoded = {.lines = plan_text(plan)};
    for (const model::ProbedBinary& binary : plan.binaries) encoded.types.push_back(binary.btf);
    return encoded;
}

std::string encode_manifest(const model::Part& part) {
    return manifest_text(part, 0);
}

Result<model::Part> decode_manifest(std::string_view manifest) {
    model::Part part;
    TRY(parse_manifest(manifest, part));
    return part;
}

Result<> decode_plan(const EncodedPlan& encoded, model::Plan& plan) {
    for (const std::string_view line : split(encoded.lines, '\n')) TRY(parse_plan_line(line, plan));
    if (plan.binaries.size() != encoded.types.size()) return error("a plan lacks its types");
    for (std::size_t index = 0; index < plan.binaries.size(); ++index) {
        plan.binaries[index].btf = encoded.types[index];
    }
    return {};
}

}  // namespace upc::recording
