// Go computes nothing that it does not use. So what it puts in a register that nothing reads, and
// that is still there at a return, is a result. Results fill their registers in order.
// Only in a loop does it restore registers, after a call, that nothing goes on to read.
#include "go_result_words.hpp"

#include <algorithm>

#include "conventions.hpp"

namespace upc::values {
namespace {

using code::NodeIndex;
using machine::Instruction;

// Every range-over-func loop has paths to these two.
std::size_t words_taken_by_callee(std::string_view callee) {
    if (callee == "runtime.panicrangestate") return 1;
    return callee == "runtime.gopanic" ? 2 : SIZE_MAX;
}

class ResultRegister {
public:
    ResultRegister(const code::Code& code, const code::Body& body, model::Register reg,
                   std::size_t position)
        : code_(code), body_(body), reg_(reg), position_(position) {}

    [[nodiscard]] bool holds_result() const {
        const std::vector<bool> is_read =
            leading_to([&](const code::Node& node) { return reads(node); });
        const std::vector<bool> is_returned = leading_to(
            [](const code::Node& node) { return node.instruction.flow == Instruction::Flow::ret; });
        return std::ranges::any_of(body_.nodes, [&](const code::Node& node) {
            return is_set_by(node.instruction) && node.next && is_returned[*node.next] &&
                   !is_read[*node.next] && !body_.is_in_loop(*node.next);
        });
    }

private:
    // An atomic exchange, a copying loop or a division also writes what nobody asked for.
    [[nodiscard]] bool is_set_by(const Instruction& one) const {
        return one.written.contains(reg_) && one.flow == Instruction::Flow::next &&
               one.role != Instruction::Role::filler && one.role != Instruction::Role::slow &&
               !one.writes_unnamed_memory && !(one.memory && one.memory->written);
    }

    [[nodiscard]] bool reads(const code::Node& node) const {
        const Instruction& one = node.instruction;
        if (one.used.contains(reg_) || (one.is_jump() && !node.taken)) return true;
        return one.flow == Instruction::Flow::call &&
               position_ < words_taken_by_callee(code_.destination_of(one).name);
    }

    // The instructions from which a goal can be reached with the register as it is.
    [[nodiscard]] std::vector<bool> leading_to(const auto& is_goal) const {
        std::vector<bool> leads(body_.nodes.size());
        std::vector<NodeIndex> pending;
        for (NodeIndex index = 0; index < leads.size(); ++index) {
            if (is_goal(body_.nodes[index])) pending.push_back(index);
        }
        const auto add = [&](NodeIndex earlier) {
            const Instruction& one = body_.at(earlier);
            const bool overwrites =
                one.written.contains(reg_) && one.role != Instruction::Role::filler;
            if (!overwrites && one.flow != Instruction::Flow::call) pending.push_back(earlier);
        };
        while (!pending.empty()) {
            const NodeIndex index = pending.back();
            pending.pop_back();
            if (leads[index]) continue;
            leads[index] = true;
            std::ranges::for_each(body_.nodes[index].jumps_in, add);
            if (const std::optional<NodeIndex> previous = body_.nodes[index].previous)
                add(*previous);
        }
        return leads;
    }

    const code::Code& code_;
    const code::Body& body_;
    model::Register reg_;
    std::size_t position_;
};

}  // namespace

std::size_t least_go_result_words(const resolve::Binary& binary, const CompiledFunction& function) {
    const auto body = binary.code().body_at(function.entry);
    if (!body) return 0;
    // Results take the same registers as arguments.
    const std::vector<model::Register> registers =
        argument_registers(binary.machine(), function.convention);
    for (std::size_t count = registers.size(); count > 0; --count) {
        if (ResultRegister(binary.code(), **body, registers[count - 1], count - 1).holds_result())
            return count;
    }
    return 0;
}

}  // namespace upc::values
