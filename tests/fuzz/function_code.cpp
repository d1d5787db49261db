// The input is a byte of options, the length of one function, and the machine code of two.
#include <algorithm>

#include "planning.hpp"
#include "src/plan/entry.hpp"
#include "src/plan/exits.hpp"
#include "uprobe-count/code/register_use.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace {

using namespace upc;

void decode(const testing::MemoryFile& file) {
    const auto binary = resolve::Binary::open(file.path(), {});
    if (!binary) std::abort();
    const code::Code& code = (*binary)->code();
    code::use_of_register(code, {testing::code_address}, x86_64::di);
    plan::Bodies bodies(code);
    const Result<plan::Route> route = plan::follow_tail_jumps(bodies, {testing::code_address});
    if (!route) return;
    const std::vector fetches{model::Fetch::of(x86_64::di, {8})};
    static_cast<void>(plan::choose_entry(code, *route->stages.front().body, {.fetches = fetches}));
    plan::choose_exits(*route, fetches, std::nullopt);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size < 3) return 0;
    const Bytes code(data + 2, size - 2);
    static_cast<void>(x86_64::backend().spills_of(code).at(-8 * (data[0] >> 4U), 16));

    const testing::MemoryFile file(testing::small_binary(
        std::string(text_of(code)), std::min<std::size_t>(data[1], code.size())));
    decode(file);
    if (!testing::deserves_a_plan({data, size})) return 0;
    const plan::Request request{.exits = static_cast<plan::ExitPolicy>(data[0] & 3U),
                                .hosts = {.known = (data[0] & 4U) != 0, .programs = {file.path()}},
                                .callers = (data[0] & 8U) != 0};
    for (const std::string& probe :
         {std::string("* +8(%di) %si $retval"), fmt::format("f+{} %ax", data[0] >> 4U)}) {
        for (const model::Site& site : testing::plan_of(file, probe, request).sites) {
            const std::uint64_t offset = site.address.value - testing::code_address;
            if (offset >= code.size()) std::abort();
            const auto instruction = x86_64::backend().decode(code.subspan(offset), site.address);
            if (!instruction || !instruction->may_be_probed()) std::abort();
        }
    }
    return 0;
}
