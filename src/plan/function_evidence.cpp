#include <algorithm>
#include <array>

#include "evidence.hpp"

namespace upc::plan {
namespace {

using Flow = Instruction::Flow;
using Role = Instruction::Role;

// The kernel keeps 64 pending returns for a thread. This leaves room for two nested signal
// handlers that go as deep again.
constexpr std::uint32_t max_call_depth = 20;

// C library functions that call nothing of the program's and never look at their callers. The
// allocator and stdio are not among them: profilers replace the one, and hooks reach into the
// other.
bool is_harmless_import(std::string_view name) {
    static constexpr auto harmless = std::to_array<std::string_view>({
        "__errno_location",
        "__stack_chk_fail",
        "__assert_fail",
        "abort",
        "memchr",
        "memcmp",
        "bcmp",
        "memcpy",
        "memmove",
        "memset",
        "memrchr",
        "mempcpy",
        "memmem",
        "__memcpy_chk",
        "__memmove_chk",
        "__memset_chk",
        "stpcpy",
        "strcat",
        "strchr",
        "strcmp",
        "strcpy",
        "strcspn",
        "strlen",
        "strncmp",
        "strncpy",
        "strnlen",
        "strrchr",
        "strspn",
        "strstr",
        "clock_gettime",
        "clock_nanosleep",
        "gettimeofday",
        "time",
        "nanosleep",
        "usleep",
        "sleep",
        "sched_yield",
        "getpid",
        "read",
        "write",
        "pthread_mutex_lock",
        "pthread_mutex_unlock",
        "acos",
        "asin",
        "atan",
        "atan2",
        "ceil",
        "cos",
        "cosf",
        "exp",
        "expf",
        "floor",
        "fmod",
        "log",
        "log2",
        "log10",
        "logf",
        "pow",
        "powf",
        "sin",
        "sincos",
        "sinf",
        "sqrt",
        "sqrtf",
        "tan",
        "tanh",
    });
    return std::ranges::find(harmless, name) != harmless.end();
}

bool switches_stacks(const machine::Registers& registers, const Instruction& instruction) {
    if (!instruction.written.contains(registers.stack_pointer) || instruction.flow != Flow::next)
        return false;
    const auto assignment = instruction.assignment_to(registers.stack_pointer);
    return !assignment || (assignment->source != registers.stack_pointer &&
                           assignment->source != registers.frame_pointer);
}

std::string own_unsafe_reason(const Code& code, const Body& body) {
    if (body.has_hidden_cases) return "makes an indirect jump that cannot be followed";
    if (!body.nodes[body.entry].jumps_in.empty()) return "loops back to its first instruction";
    for (const Node& node : body.nodes) {
        const Instruction& instruction = node.instruction;
        if (instruction.role == Role::system_call) return "makes a system call of its own";
        if (instruction.probing == machine::Probing::rewritten) return "may be patched as it runs";
        if (switches_stacks(code.machine().registers(), instruction))
            return "sets the stack pointer";
        const auto find_rule = [&] { return code.rule_at(instruction.address); };
        if (code.machine().touches_return_address(instruction, find_rule))
            return "may read a return address";
    }
    return {};
}

std::vector<Destination> callees_of(const Code& code, const Body& body) {
    std::vector<Destination> callees;
    for (const TailJump& jump : body.tail_jumps) callees.push_back(jump.to);
    for (const Node& node : body.nodes) {
        if (node.instruction.flow == Flow::call)
            callees.push_back(code.destination_of(node.instruction));
    }
    return callees;
}

}  // namespace

std::string FunctionEvidence::unsafe_reason(LinkAddress function) {
    return judge(function, 0).unsafe_reason;
}

FunctionEvidence::Verdict FunctionEvidence::judge(LinkAddress function, std::uint32_t nesting) {
    if (const auto known = verdicts_.find(function.value); known != verdicts_.end()) {
        return known->second;
    }
    // Giving up here may wrong a shallow callee of a deep chain, which only costs it speed.
    if (nesting > max_call_depth) return {"nests calls too deeply"};
    verdicts_[function.value] = {"can recurse"};  // what its callees find if they come back to it
    const Result<std::shared_ptr<const Body>> body = bodies_.at(function);
    Verdict verdict = body ? judge_body(**body, nesting) : Verdict{"cannot be decoded"};
    return verdicts_[function.value] = std::move(verdict);
}

FunctionEvidence::Verdict FunctionEvidence::judge_body(const Body& body, std::uint32_t nesting) {
    const std::vector<Destination> callees = callees_of(bodies_.code(), body);
    for (const Destination& callee : callees) {
        if (!callee.is_known()) return {"calls through a pointer"};
        const bool is_unseen = !callee.address && !is_harmless_import(callee.name);
        if (is_unseen || (callee.through_loader && is_replaceable_(callee.name))) {
            return {fmt::format("calls {}, which might unwind", callee.name)};
        }
    }
    Verdict verdict;
    for (const Destination& callee : callees) {
        if (!callee.address) continue;
        Verdict below = judge(*callee.address, nesting + 1);
        if (below.unsafe_reason.empty()) {
            verdict.depth = std::max(verdict.depth, below.depth + 1);
            verdict.reaches_probed |= leads_to_probed(callee);
        } else if (below.is_inherited || callee.address == body.at(body.entry).address) {
            return below;
        } else {
            const std::string_view name = callee.name.empty() ? "a function" : callee.name;
            return {fmt::format("reaches {}, which {}", name, below.unsafe_reason), 0, true};
        }
    }
    verdict.unsafe_reason = verdict.depth > max_call_depth
                                ? "nests calls too deeply"
                                : own_unsafe_reason(bodies_.code(), body);
    if (verdict.unsafe_reason.empty() && verdict.reaches_probed && loops_around_probed(body))
        verdict.unsafe_reason = "calls another probed function in a loop";
    return verdict;
}

bool FunctionEvidence::leads_to_probed(const Destination& callee) const {
    if (!callee.address) return false;
    const auto judged = verdicts_.find(callee.address->value);
    return probed_.contains(callee.address->value) ||
           (judged != verdicts_.end() && judged->second.reaches_probed);
}

// A long call under r: that keeps making others under r: stops every tracer on the machine from
// removing a probe, ours included, until it returns. install/disabling.hpp has the cause.
bool FunctionEvidence::loops_around_probed(const Body& body) const {
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        const Instruction& call = body.at(index);
        if (call.flow == Flow::call && leads_to_probed(bodies_.code().destination_of(call)) &&
            body.is_in_loop(index)) {
            return true;
        }
    }
    return false;
}

}  // namespace upc::plan
