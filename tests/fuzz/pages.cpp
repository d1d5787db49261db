// The input is raw pages, dealt to two CPUs, for a plan that has every kind of action. It is cut
// into short pages and each is padded, so that few mutations fall on bytes that nothing reads.
#include "../unit/pairing/script.hpp"
#include "print_all.hpp"

namespace {

using upc::testing::ActionKind;
using upc::testing::Script;

Script every_kind_of_action() {
    Script script;
    const auto plain = script.function("plain");
    const auto shared = script.function("shared", {.return_address_field = 1});
    const auto go = script.function("go", {.goroutine_field = 2, .stack_top_field = 3});
    const auto returns = script.row("returns", upc::model::Row::Kind::returns);
    script.part.plan.sites[plain.entry].actions[0].continues_in = {{plain.row}, {shared.row}};
    script.site({Script::action(ActionKind::loop_back, plain.row),
                 Script::action(ActionKind::tail_jump, shared.row)});
    script.site(
        {Script::action(ActionKind::enter, returns), Script::action(ActionKind::hit, go.row)});
    const auto exit = script.site({Script::action(ActionKind::leave, shared.row),
                                   Script::action(ActionKind::leave, returns),
                                   Script::action(ActionKind::leave, plain.row)});
    script.part.plan.sites[exit].actions[2].condition = {.tested_field = 1, .code = 5};
    script.part.generations.push_back({.first_tag = 9, .sites = {plain.entry, plain.exit}});
    script.part.calibration = {.costs = {{{300, 200}}}};
    script.enable_scheduler();
    return script;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    constexpr std::size_t piece_bytes = 512;
    Script script = every_kind_of_action();
    for (std::size_t offset = 0; offset < size; offset += piece_bytes) {
        upc::testing::Pages& pages = script.pages[offset / piece_bytes % 2];
        const std::size_t begin = pages.size();
        pages.insert(pages.end(), data + offset, data + std::min(size, offset + piece_bytes));
        pages.resize(begin + Script::page_bytes);
    }
    upc::testing::print_all(
        [&](const auto& sinks, const auto& selection) { return script.play(sinks, selection); },
        size);
    return 0;
}
