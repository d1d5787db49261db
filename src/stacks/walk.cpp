// A walk asks the call frame information where each frame ends and where it saved its caller's
// registers, and reads those from whatever the record holds: the copy of the stack, or the links of
// the frame-pointer chain. So code with and without frame pointers may alternate. Following the
// frame pointer blindly would be simpler, but drops the caller of every function that does not keep
// it.
//
// While a call is under an r: probe, the kernel's trampoline stands in its return address. The
// record of that call's entry had the true one, and the frame address says which call it was. A
// tail call reuses the frame, and finds the first call's address under the same key.
//
// Where a call leaves its return address in a register, a frame pointer does not tell where its
// frame ends. So after a step by it alone the stack pointer is unknown, and the next frame is
// placed by its own frame pointer.
#include "walk.hpp"

#include "uprobe-count/backends/backends.hpp"

namespace upc::stacks {
namespace {

using model::UnwindRule;
using model::UnwindValue;
using Base = UnwindValue::Base;
using MaybeWord = std::optional<std::uint64_t>;

class StackWalk {
public:
    StackWalk(const StackSample& sample, Process& process, std::uint64_t time_ns,
              std::vector<Level>& levels)
        : sample_(sample),
          process_(process),
          time_ns_(time_ns),
          levels_(levels),
          registers_(sample.registers) {}

    // Adds the next level, or says why not.
    std::optional<Stop> step() {
        const Level& level = levels_.back();
        const bool has_rule = level.entry != nullptr && level.entry->note.rule;
        if (levels_.size() == 1 && sample_.frame_address) return step_out_of_probe(has_rule);
        if (interruption_) return step_out_of_signal();
        if (const auto rule = has_rule ? usable(*level.entry->note.rule) : std::nullopt)
            return step_by(*rule);
        if (step_by_guess()) return std::nullopt;
        if (level.file == nullptr) return Stop::unknown_code;
        if (has_rule) return Stop::unsupported_rule;
        return level.entry->is_known ? Stop::no_rule : Stop::file_gone;
    }

private:
    [[nodiscard]] MaybeWord base_of(Base base) const {
        switch (base) {
        case Base::frame_address: return frame_address_;
        case Base::stack_pointer: return registers_.stack_pointer;
        case Base::frame_pointer: return registers_.frame_pointer;
        case Base::base_pointer: return registers_.base_pointer;
        case Base::link_register: return registers_.link_register;
        case Base::unknown: break;
        }
        return std::nullopt;
    }

    [[nodiscard]] MaybeWord value_of(const UnwindValue& value) const {
        const MaybeWord base = base_of(value.base);
        if (!base) return std::nullopt;
        const std::uint64_t sum = *base + value.offset;
        return value.is_stored ? sample_.word_at(sum) : sum;
    }

    // In an epilogue the rule still names the slot from which a register has been popped.
    [[nodiscard]] MaybeWord restored(const UnwindValue& value, MaybeWord present) const {
        const bool is_popped = value.is_stored && value.base == Base::frame_address &&
                               *frame_address_ + value.offset < registers_.stack_pointer;
        return is_popped ? present : value_of(value);
    }

    // For a probe near the start of a function that has no call frame information there.
    [[nodiscard]] UnwindRule rule_in_prologue() const {
        const machine::Machine& machine = *sample_.machine;
        if (registers_.stack_pointer == *frame_address_ - machine.entry_frame().offset) return {};
        UnwindRule rule = machine.frame_pointer_rule();
        const std::uint64_t if_set = *frame_address_ - rule.frame_address.offset;
        if (std::exchange(rule.is_lower_bound, false)) {
            if (registers_.frame_pointer > if_set) rule.frame_pointer = UnwindRule().frame_pointer;
        } else if (registers_.frame_pointer != if_set) {
            rule.frame_pointer = {};
        }
        return rule;
    }

    // Some compilers describe a prologue only at its end. The planner follows the code itself.
    std::optional<Stop> step_out_of_probe(bool has_rule) {
        frame_address_ = sample_.frame_address;
        UnwindRule rule = has_rule ? *levels_.back().entry->note.rule : UnwindRule();
        if (!has_rule || rule.is_lower_bound ||
            value_of(rule.frame_address).value_or(*frame_address_) != *frame_address_) {
            rule = rule_in_prologue();
        }
        // The copy lacks the bottom of a large frame. Had the frame pointer been set to a record
        // there, the chain would have that, so it is still the caller's.
        if (sample_.has_chain && rule.frame_pointer.is_stored && !value_of(rule.frame_pointer))
            rule.frame_pointer = UnwindRule().frame_pointer;
        return enter_caller(rule, *sample_.return_address, false);
    }

    std::optional<Stop> step_out_of_signal() {
        const machine::Interruption interrupted = *std::exchange(interruption_, std::nullopt);
        registers_ = interrupted.registers;
        knows_stack_pointer_ = true;
        levels_.push_back(locate(interrupted.address, true, false));
        return std::nullopt;
    }

    // Nothing for a rule that needs the stack pointer, if that is unknown and no frame record, of
    // the frame pointer and the return address, can stand in for it.
    [[nodiscard]] std::optional<UnwindRule> usable(UnwindRule rule) const {
        if (knows_stack_pointer_ || rule.is_outermost ||
            rule.frame_address.base != Base::stack_pointer) {
            return rule;
        }
        const UnwindValue& saved = rule.frame_pointer;
        if (saved.base != Base::frame_address || saved.offset + 8 != rule.return_address.offset)
            return std::nullopt;
        rule.frame_address = {Base::frame_pointer, -saved.offset};
        return rule;
    }

    std::optional<Stop> step_by(const UnwindRule& rule) {
        if (rule.is_outermost) return Stop::outermost;
        const bool is_in_link = rule.return_address.base == Base::link_register;
        if (rule.frame_address.base == Base::unknown || rule.return_address.base == Base::unknown ||
            (is_in_link && !registers_.link_register)) {
            return Stop::unsupported_rule;
        }
        frame_address_.reset();
        frame_address_ = value_of(rule.frame_address);
        const MaybeWord return_address = value_of(rule.return_address);
        if (!frame_address_ || !return_address) return Stop::past_copy;
        // A signal handler may have a stack of its own, and a leaf may have no frame at all.
        if (!rule.is_signal_frame &&
            *frame_address_ + (is_in_link ? 1 : 0) <= registers_.stack_pointer)
            return Stop::not_rising;
        return enter_caller(rule, *return_address, false);
    }

    // Compilers that work at run time keep frame pointers. Otherwise that register is an outer
    // frame's, or no address at all.
    bool step_by_guess() {
        if (!registers_.frame_pointer || *registers_.frame_pointer < registers_.stack_pointer ||
            *registers_.frame_pointer % 8 != 0)
            return false;
        const UnwindRule rule = sample_.machine->frame_pointer_rule();
        frame_address_ = value_of(rule.frame_address);
        const MaybeWord return_address = value_of(rule.return_address);
        return return_address && !enter_caller(rule, *return_address, true);
    }

    std::optional<Stop> enter_caller(const UnwindRule& rule, std::uint64_t address, bool is_guess) {
        address &= ~sample_.signature_mask;
        if (address == 0) return Stop::null_return;
        if (!rule.is_signal_frame && is_trampoline(address, process_, time_ns_)) {
            const auto hidden = process_.hidden_returns.find(*frame_address_);
            if (hidden == process_.hidden_returns.end()) return Stop::trampoline;
            address = hidden->second;
        }
        registers_ = {frame_address_, restored(rule.frame_pointer, registers_.frame_pointer),
                      restored(rule.base_pointer, registers_.base_pointer)};
        knows_stack_pointer_ = !rule.is_lower_bound;
        Level& caller = levels_.emplace_back(locate(address, rule.is_signal_frame, is_guess));
        caller.follows_gap = is_guess;
        if (registers_.frame_pointer &&
            (caller.entry == nullptr || !caller.entry->note.ends_call)) {
            interruption_ = sample_.machine->interruption_at(
                *frame_address_, *registers_.frame_pointer,
                [this](std::uint64_t at) { return sample_.word_at(at); });
            caller.is_signal_frame = interruption_.has_value();
        }
        return std::nullopt;
    }

    // A return address may be the first of another line or function, so the call itself is looked
    // up. Where there is no call, the file is not the one that ran, or the word no return address.
    Level locate(std::uint64_t address, bool was_interrupted, bool is_guess) {
        const std::uint64_t inside = was_interrupted ? address : address - 1;
        const LoadedFile loaded = process_.space.find(inside, time_ns_);
        if (loaded.file == nullptr) return {address};
        CodeIndex::Entry& entry = loaded.file->at({inside - loaded.bias});
        const bool is_believed = entry.note.ends_call || was_interrupted ||
                                 (loaded.is_proven && !is_guess) ||
                                 (entry.note.rule && entry.note.rule->is_signal_frame);
        return is_believed ? Level{address - loaded.bias, loaded.file, &entry} : Level{address};
    }

    const StackSample& sample_;
    Process& process_;
    std::uint64_t time_ns_;
    std::vector<Level>& levels_;
    machine::FrameValues registers_;
    bool knows_stack_pointer_ = true;  // otherwise it is a lower bound
    MaybeWord frame_address_;
    std::optional<machine::Interruption> interruption_;  // by the signal whose frame is the last
};

}  // namespace

void StackSample::load(const pairing::SiteRecord& record, const model::Part& part) {
    const model::Plan& plan = part.plan;
    const model::Site& site = plan.sites[record.site];
    const model::Action& action = site.actions[record.action];
    const auto number = [&](model::FieldIndex index) { return load_unsigned(record.field(index)); };
    machine = &backends::machine_of(plan);
    signature_mask = part.signature_mask;
    registers = {};
    frame_address = return_address = std::nullopt;
    pieces_.clear();
    if (action.frame && action.frame->return_address_field) {
        frame_address = number(action.frame->field) + action.frame->offset;
        return_address = number(*action.frame->return_address_field);
    }
    const model::Capture& capture = plan.binaries[site.binary].capture;
    has_chain = capture.chain_links != 0;
    const std::span<const model::FieldIndex> context = action.context;
    if (context.size() < capture.copy_index()) return;
    registers = {number(context[capture.registers_index()]),
                 number(context[capture.registers_index() + 1]),
                 number(context[capture.registers_index() + 2])};

    // Each piece of the copy is one load, from the frame's register or else the stack pointer.
    const std::uint64_t base =
        action.frame ? number(action.frame->field) : *registers.stack_pointer;
    for (const model::FieldIndex index : context.subspan(capture.copy_index())) {
        const std::vector<std::int32_t>& offsets = site.fields[index].offsets;
        if (offsets.size() == 1) pieces_.emplace_back(base + offsets.front(), record.field(index));
    }
    // An unreadable link reads as 0. The fields after it are left from some earlier record.
    std::uint64_t address = *registers.frame_pointer;
    for (std::size_t link = capture.chain_index(); link < capture.copy_index() && address != 0;
         ++link) {
        address = load_unsigned(pieces_.emplace_back(address, record.field(context[link])).second);
    }
}

std::optional<std::uint64_t> StackSample::word_at(std::uint64_t address) const {
    for (const auto& [begin, bytes] : pieces_) {
        if (bytes.size() >= 8 && address - begin <= bytes.size() - 8) {
            return upc::load<std::uint64_t>(&bytes[address - begin]);
        }
    }
    return std::nullopt;
}

// The trampoline is at the start of a page of its own.
bool is_trampoline(std::uint64_t word, Process& process, std::uint64_t time_ns) {
    return process.space.page_start(word) == word &&
           process.space.find(word, time_ns).file == nullptr;
}

Stop walk(const StackSample& sample, Process& process, std::uint64_t time_ns, std::size_t depth,
          std::vector<Level>& levels) {
    StackWalk walk(sample, process, time_ns, levels);
    while (levels.size() < depth) {
        if (const std::optional<Stop> stop = walk.step()) return *stop;
    }
    const CodeIndex::Entry* const last = levels.back().entry;
    return last != nullptr && last->note.rule && last->note.rule->is_outermost ? Stop::outermost
                                                                               : Stop::depth;
}

}  // namespace upc::stacks
