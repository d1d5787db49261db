// Values from a recording whose types, recipes and records are all damaged. The input is a recipe's
// JSON, a NUL, and BTF; the record's fields are cut from the same bytes.
#include <cstdint>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>

#include "../../src/recording/part_json.hpp"
#include "uprobe-count/output/value.hpp"
#include "uprobe-count/types/decoder.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace {

using namespace upc;

constexpr std::uint32_t types_tried = 24;

model::Recipe recipe_from(std::string_view text) {
    const std::string line =
        R"({"site": {"kind": "stepped", "actions": [{"kind": "hit", "values": [{"recipe": )" +
        std::string(text) + "}]}]}}";
    model::Plan plan;
    if (recording::parse_plan_line(line, plan)) {
        for (const model::Site& site : plan.sites) {
            for (const model::Action& action : site.actions) {
                if (!action.values.empty()) return action.values.front().recipe;
            }
        }
    }
    return {.pieces = {{.size_bits = 4096}}};
}

void check_printing(const model::Value& value) {
    std::string json;
    output::append_json(json, value);
    std::string text;
    output::append_text(text, value);
    if (!nlohmann::json::accept(json) || text.find('\033') != std::string::npos) std::abort();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const Bytes all(data, size);
    const std::size_t end_of_recipe = text_of(all).find('\0');
    if (end_of_recipe == std::string_view::npos) return 0;
    const auto decoder =
        types::Decoder::create(text_of(all.subspan(end_of_recipe + 1)), x86_64::backend());
    if (!decoder) return 0;
    model::Recipe recipe = recipe_from(text_of(all.first(end_of_recipe)));
    const std::array<Bytes, 4> inputs = {all, all.last(std::min<std::size_t>(size, 8)),
                                         all.subspan(size / 2), Bytes{}};
    for (std::uint32_t i = 0; i < types_tried; ++i, ++recipe.type_id) {
        check_printing((*decoder)->decode(recipe, inputs, 0x400000));
        static_cast<void>((*decoder)->shape_of(recipe));
    }
    return 0;
}
