// The input is a byte of options, the length of one function, and the machine code of two. The
// options' top bit chooses arm64.
#include <algorithm>

#include "planning.hpp"
#include "src/plan/entry.hpp"
#include "src/plan/exits.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/code/register_use.hpp"

namespace {

using namespace upc;

void decode(const testing::MemoryFile& file, model::Register argument) {
    const auto binary = resolve::Binary::open(file.path(), {});
    if (!binary) std::abort();
    const code::Code& code = (*binary)->code();
    code::use_of_register(code, {testing::code_address}, argument);
    plan::Bodies bodies(code);
    const Result<plan::Route> route = plan::follow_tail_jumps(bodies, {testing::code_address});
    if (!route) return;
    const std::vector fetches{model::Fetch::of(argument, {8})};
    static_cast<void>(plan::choose_entry(code, *route->stages.front().body, {.fetches = fetches}));
    plan::choose_exits(*route, fetches, std::nullopt);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size < 3) return 0;
    const Bytes code(data + 2, size - 2);
    const bool is_arm64 = data[0] >= 128;
    const Elf64_Half elf_machine = is_arm64 ? EM_AARCH64 : EM_X86_64;
    const machine::Machine& machine = *backends::for_elf(elf_machine);
    const std::string_view argument = is_arm64 ? "x0" : "di";
    const unsigned distance = (data[0] >> 4U & 7U) * (is_arm64 ? 4 : 1);
    static_cast<void>(machine.spills_of(code).at(-8 * std::int64_t{distance}, 16));

    const testing::MemoryFile file(testing::small_binary(
        std::string(text_of(code)), std::min<std::size_t>(data[1], code.size()), {}, elf_machine));
    decode(file, machine.register_named(argument)->reg);
    if (!testing::deserves_a_plan({data, size})) return 0;
    const plan::Request request{.exits = static_cast<plan::ExitPolicy>(data[0] & 3U),
                                .hosts = {.known = (data[0] & 4U) != 0, .programs = {file.path()}},
                                .callers = (data[0] & 8U) != 0};
    for (const std::string& probe : {fmt::format("* +8(%{}) $arg2 $retval", argument),
                                     fmt::format("f+{} %{}", distance, argument)}) {
        for (const model::Site& site : testing::plan_of(file, probe, request).sites) {
            const std::uint64_t offset = site.address.value - testing::code_address;
            if (offset >= code.size()) std::abort();
            const auto instruction = machine.decode(code.subspan(offset), site.address);
            if (!instruction || !instruction->may_be_probed()) std::abort();
        }
    }
    return 0;
}
