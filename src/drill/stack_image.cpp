#include "stack_image.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/resolve/callees.hpp"

namespace upc::drill {
namespace {

constexpr std::uint64_t word_bytes = sizeof(std::uint64_t);
// The outermost frames are those that stay for long.
constexpr std::uint64_t max_image_bytes = 1U << 20U;
constexpr std::size_t max_goroutines = 1000;
constexpr int max_checked_callers = 64;
constexpr int max_tail_jumps = 4;

// The words of runtime.g: its stack's two ends, and its stack pointer while it does not run.
constexpr std::size_t stack_low_word = 0;
constexpr std::size_t stack_high_word = 1;
constexpr std::size_t saved_pointer_word = 7;

// "NUMBER ARGUMENTS... SP PC", or "running".
std::optional<std::uint64_t> stack_pointer_if_blocked(std::int32_t tid) {
    const std::string line = read_proc(tid, "syscall");
    const std::vector<std::string_view> words = split(trim(line), ' ');
    return words.size() < 3 ? std::nullopt : parse_unsigned(words[words.size() - 2]);
}

// The mapping that holds the address or, without one, the first thread's stack. Reading beyond a
// stack could make it grow.
std::optional<FileMapping> stack_mapping(std::int32_t tid, std::optional<std::uint64_t> address) {
    for (const FileMapping& one : parse_all_mappings(read_proc(tid, "maps"))) {
        if (address ? one.begin <= *address && *address < one.end : one.path == "[stack]")
            return one;
    }
    return std::nullopt;
}

// The C library keeps a thread's list of robust locks just above its stack.
std::optional<std::uint64_t> top_of_stack(std::int32_t tid) {
    if (process_of(tid) == tid) {
        const std::optional<FileMapping> first = stack_mapping(tid, std::nullopt);
        return first ? std::optional(first->end) : std::nullopt;
    }
    std::uint64_t head = 0;
    std::size_t size = 0;
    if (::syscall(SYS_get_robust_list, tid, &head, &size) != 0 || head == 0) return std::nullopt;
    return head - head % word_bytes;
}

bool may_lead_to(const code::Code& code, LinkAddress callee, LinkAddress function, int jumps) {
    if (callee == function) return true;
    const Result<std::shared_ptr<const code::Body>> body = code.body_at(callee);
    if (!body || jumps == 0) return false;
    return std::ranges::any_of((*body)->tail_jumps, [&](const code::TailJump& jump) {
        return !jump.to.is_known() ||
               (jump.to.address && may_lead_to(code, *jump.to.address, function, jumps - 1));
    });
}

const machine::Instruction* call_ending_at(const code::Body& body, LinkAddress end) {
    const std::optional<code::NodeIndex> node = body.ending_at(end);
    const bool is_call = node && body.at(*node).flow == machine::Instruction::Flow::call;
    return is_call ? &body.at(*node) : nullptr;
}

// Where the callee of a call keeps the return address.
struct ReturnSlot {
    std::optional<std::int64_t> offset;  // from the callee's frame address
    bool is_absent = false;
};

ReturnSlot return_slot_of(const code::Code& code, const machine::Instruction& call) {
    const machine::FrameRule entry = code.machine().entry_frame();
    if (!code.machine().return_address(entry)->offsets.empty()) return {-entry.offset};
    const std::optional<LinkAddress> callee = code.destination_of(call).address;
    const auto body = callee ? code.body_at(*callee) : error("it is in another file");
    if (!body || !(*body)->tail_jumps.empty()) return {};
    for (const code::Node& node : (*body)->nodes) {
        if (node.instruction.flow != machine::Instruction::Flow::call) continue;
        return {code.rule_at(node.instruction.address).value_or(entry).return_slot};
    }
    return {.is_absent = true};
}

}  // namespace

std::optional<StackImage> StackImage::below(resolve::Binary& binary,
                                            const model::ProbedBinary& probed, std::int32_t tid,
                                            std::uint64_t goroutine, std::uint64_t frame_address) {
    StackImage image(binary, tid);
    const bool is_read = image.place(probed) && (goroutine != 0 ? image.read_goroutine(goroutine)
                                                                : image.read_thread(frame_address));
    return is_read ? std::optional(std::move(image)) : std::nullopt;
}

std::vector<StackImage> StackImage::all_of(resolve::Binary& binary,
                                           const model::ProbedBinary& probed, std::int32_t pid) {
    std::vector<StackImage> images;
    StackImage empty(binary, living_thread(pid));
    if (!empty.place(probed)) return images;
    const auto goroutines =
        std::ranges::find(binary.symbols(), "runtime.allgs", &elf::Symbol::name);
    if (!binary.has_go_register_abi() || goroutines == binary.symbols().end()) {
        for (const std::int32_t tid : threads_of(pid)) {
            StackImage image = empty;
            image.tid_ = tid;
            if (image.read_thread(std::nullopt)) images.push_back(std::move(image));
        }
        return images;
    }
    const auto slice = read_words(empty.tid_, empty.bias_ + goroutines->address.value, 2);
    if (slice.size() != 2) return images;
    for (const std::uint64_t goroutine :
         read_words(empty.tid_, slice[0], std::min<std::size_t>(slice[1], max_goroutines))) {
        StackImage image = empty;
        if (image.read_goroutine(goroutine)) images.push_back(std::move(image));
    }
    return images;
}

bool StackImage::place(const model::ProbedBinary& probed) {
    code_ = mappings_of(tid_);
    std::erase_if(code_, [](const FileMapping& mapping) { return !mapping.executable; });
    for (const FileMapping& mapping : code_) {
        if (mapping.inode != probed_identity(probed).inode && mapping.path != probed.path) continue;
        for (const elf::Segment& segment : binary_->file().segments()) {
            const std::uint64_t into = segment.offset.value - mapping.offset;
            if (!segment.is_code || into >= mapping.end - mapping.begin) continue;
            bias_ = mapping.begin + into - segment.address.value;
            return true;
        }
    }
    return false;
}

bool StackImage::read_thread(std::optional<std::uint64_t> top) {
    const std::optional<std::uint64_t> pointer = stack_pointer_if_blocked(tid_);
    if (!top) top = top_of_stack(tid_);
    const auto mapping = top ? stack_mapping(tid_, *top - 1) : std::nullopt;
    if (!mapping) return false;
    // It may be on another stack, such as a fiber's.
    is_blocked_ = pointer && mapping->begin <= *pointer && *pointer < mapping->end;
    // A thread that woke meanwhile may have changed what was read.
    return read(is_blocked_ ? *pointer : mapping->begin, *top) &&
           (!is_blocked_ || stack_pointer_if_blocked(tid_) == pointer);
}

bool StackImage::read_goroutine(std::uint64_t goroutine) {
    const std::vector<std::uint64_t> state = read_words(tid_, goroutine, saved_pointer_word + 1);
    if (state.size() <= saved_pointer_word) return false;
    goroutine_ = goroutine;
    const std::uint64_t pointer = state[saved_pointer_word];
    origin_ = state[stack_high_word] + 1;
    is_blocked_ = state[stack_low_word] <= pointer && pointer < state[stack_high_word];
    return read(is_blocked_ ? pointer : state[stack_low_word], state[stack_high_word]);
}

bool StackImage::read(std::uint64_t low, std::uint64_t high) {
    if (high <= low) return false;
    low_ = std::max(low - low % word_bytes, high - std::min(high, max_image_bytes));
    words_ = read_words(tid_, low_, (high - low_) / word_bytes);
    const std::uint64_t signature_mask = binary_->machine().signature_mask_on_this_system();
    for (std::uint64_t& word : words_) word &= ~signature_mask;
    return !words_.empty();
}

std::uint64_t StackImage::word_at(std::uint64_t address) const {
    const std::uint64_t index = (address - low_) / word_bytes;
    return index < words_.size() ? words_[index] : 0;
}

// If the word there is the return address of a call in the file.
std::optional<StackedCall> StackImage::call_at(std::uint64_t slot) const {
    const LinkAddress end{word_at(slot) - bias_};
    if (!binary_->file().is_code({end.value - 1})) return std::nullopt;
    for (const LinkAddress function : binary_->code().functions_around({end.value - 1})) {
        const auto body = binary_->code().body_at(function);
        const machine::Instruction* const made = body ? call_ending_at(**body, end) : nullptr;
        if (made == nullptr) continue;
        const ReturnSlot kept = return_slot_of(binary_->code(), *made);
        if (kept.is_absent) break;
        StackedCall call{function, end, word_at(slot)};
        place_frames(call, slot, kept.offset);
        return call;
    }
    return std::nullopt;
}

// Either frame gives the other if the caller finds its own by the stack pointer. Its frame pointer
// is known only if the callee saved that beside the return address, as one that keeps its own does.
void StackImage::place_frames(StackedCall& call, std::uint64_t slot,
                              std::optional<std::int64_t> callees_slot) const {
    constexpr auto word = static_cast<std::int64_t>(word_bytes);
    const machine::Machine& machine = binary_->machine();
    const auto rule = binary_->code().rule_at({call.returns_to.value - 1});
    const bool is_by_stack_pointer =
        rule && rule->reg == machine.registers().stack_pointer && !rule->indirect;
    call.callers_slot = rule ? rule->return_slot.value_or(-word) : -word;
    std::uint64_t callees_frame = slot - callees_slot.value_or(-word);  // or else higher
    const std::uint64_t saved = word_at(slot - word_bytes);
    if (is_by_stack_pointer && callees_slot) {
        call.callers_frame = callees_frame + rule->offset;
        call.is_sure = true;
    } else if (saved > slot && saved - slot <= max_image_bytes) {
        call.callers_frame = saved + word_bytes - call.callers_slot;
        if (is_by_stack_pointer)
            callees_frame = std::max(callees_frame, *call.callers_frame - rule->offset);
        call.is_sure = machine.frame_pointer_rule().is_lower_bound &&
                       machine.has_set_frame_pointer(
                           binary_->file().bytes_from(call.function),
                           call.returns_to - call.function - machine.breakpoint().size());
    }
    call.frame_address = callees_frame - origin_;
}

std::optional<StackedCall> StackImage::call_from(std::uint64_t frame_address,
                                                 std::span<const LinkAddress> expected) const {
    const std::uint64_t frame = frame_address + origin_;
    if (frame > low_ + words_.size() * word_bytes) return std::nullopt;
    std::optional<StackedCall> other;
    for (std::uint64_t slot = frame - 2 * word_bytes; slot >= low_ && slot < frame;
         slot -= word_bytes) {
        const std::optional<StackedCall> call = call_at(slot);
        if (!call) continue;
        const bool fits = call->callers_frame == frame;
        if (std::ranges::count(expected, call->function) != 0 && (fits || !call->is_sure))
            return call;
        if (!other && fits) other = call;
    }
    return other;
}

// What a call that has returned leaves behind looks the same, up to the caller that has gone on to
// call something else.
bool StackImage::has_live_callers(StackedCall inner) const {
    for (int level = 0; level < max_checked_callers && inner.callers_frame; ++level) {
        const std::uint64_t slot = *inner.callers_frame + inner.callers_slot;
        const std::optional<StackedCall> call = call_at(slot);
        if (!call) {
            return std::ranges::any_of(code_, [word = word_at(slot)](const FileMapping& mapping) {
                return mapping.begin <= word && word < mapping.end;
            });
        }
        const std::shared_ptr<const code::Body> body = *binary_->code().body_at(call->function);
        const auto callee = resolve::callee_of(*binary_, *call_ending_at(*body, call->returns_to));
        if (callee && !(callee->function && may_lead_to(binary_->code(), *callee->function,
                                                        inner.function, max_tail_jumps))) {
            return false;
        }
        inner = *call;
    }
    return true;
}

std::optional<std::uint64_t> StackImage::frame_of(std::span<const LinkAddress> functions) const {
    for (std::size_t index = words_.size(); index-- > 0;) {
        const std::uint64_t slot = low_ + index * word_bytes;
        const LinkAddress last_byte{words_[index] - bias_ - 1};
        if (!binary_->file().is_code(last_byte)) continue;
        const std::vector<LinkAddress> around = binary_->code().functions_around(last_byte);
        if (std::ranges::find_first_of(around, functions) == around.end()) continue;
        const std::optional<StackedCall> call = call_at(slot);
        if (!call) continue;
        // It lies at least this high, which serves until one of its own probes says where.
        if (!call->callers_frame) return call->frame_address + word_bytes;
        if (has_live_callers(*call)) return *call->callers_frame - origin_;
    }
    return std::nullopt;
}

bool StackImage::may_hide_call(LinkAddress function, std::optional<LinkAddress> after) const {
    const code::Code& code = binary_->code();
    const auto body = code.body_at(function);
    if (!body) return false;
    const std::optional<code::NodeIndex> start = after ? (*body)->find(*after) : (*body)->entry;
    if (!start) return false;
    const std::vector<bool> may_run = (*body)->reachable({&*start, 1});
    for (code::NodeIndex index = 0; index < may_run.size(); ++index) {
        const machine::Instruction& one = (*body)->at(index);
        if (may_run[index] && one.flow == machine::Instruction::Flow::call &&
            return_slot_of(code, one).is_absent)
            return true;
    }
    return false;
}

}  // namespace upc::drill
