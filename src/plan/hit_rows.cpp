// The sites for what is counted and not timed: lines, inlined copies, instructions and USDT probes.
#include <algorithm>

#include "context.hpp"
#include "entry.hpp"
#include "line_starts.hpp"

namespace upc::plan {
namespace {

using resolve::Place;
using Kind = model::Action::Kind;

// A shorter reach leaves more probes on instructions that are single-stepped. A longer one takes
// the hit, and its time, further from the place that was named.
constexpr std::uint32_t max_moved_instructions = 16;

class HitPlanner {
public:
    HitPlanner(Context& context, RowDraft& draft, const Place& place)
        : context_(context), draft_(draft), place_(place) {}

    Result<> run() {
        // A hit lies inside the calls that are open on its goroutine, not on its thread.
        needs_goroutine_ = !context_.request.standalone && context_.is_go_function(place_.function);
        if (place_.kind == Place::Kind::usdt) return plan_usdt();
        TRY_ASSIGN(body_, body_of_place());
        if (place_.kind == Place::Kind::line) return plan_line();
        const std::optional<NodeIndex> node = body_->find(place_.address);
        if (place_.kind == Place::Kind::inlined) return node ? plan_inlined(*node) : unreached();
        return node ? plan_at(*node, "the instruction", 0, true) : no_instruction();
    }

private:
    // A piece that its function was not seen to reach is decoded by itself.
    Result<std::shared_ptr<const Body>> body_of_place() {
        const std::optional<AddressRange> piece = context_.code().extent_at(place_.address);
        Result<std::shared_ptr<const Body>> whole = context_.bodies.at(place_.function);
        const bool holds_piece =
            whole && piece && std::ranges::any_of((*whole)->nodes, [&](const Node& node) {
                return piece->contains(node.instruction.address);
            });
        return holds_piece || !piece ? whole : context_.bodies.at(piece->begin);
    }

    // Code that nothing reaches never runs, unless a jump was not understood.
    [[nodiscard]] Result<> unreached() const {
        if (!body_->has_hidden_cases) return {};
        return error("its code lies behind an indirect jump that cannot be followed");
    }

    [[nodiscard]] Diagnostic no_instruction() const {
        const auto after =
            std::ranges::upper_bound(body_->nodes, place_.address, {},
                                     [](const Node& node) { return node.instruction.address; });
        const auto label = [&](const Node& node) {
            return label_of(context_.binary, context_.code(), node.instruction.address);
        };
        const bool is_inside =
            after != body_->nodes.begin() && place_.address < after[-1].instruction.end();
        Diagnostic problem =
            is_inside ? error("it lies inside an instruction, which a probe would corrupt")
                      : error("it is not an instruction that the function can reach");
        if (after != body_->nodes.begin())
            problem.hints.push_back("the instruction before is at " + label(after[-1]));
        if (after != body_->nodes.end()) problem.hints.push_back("the next is at " + label(*after));
        return problem;
    }

    values::Readings read_at(LinkAddress address) {
        std::vector<spec::Argument> arguments = draft_.request.arguments;
        std::erase_if(arguments, [](const auto& argument) {
            return argument.kind == spec::Argument::Kind::retval;
        });
        if (arguments.empty() && place_.kind != Place::Kind::usdt) return {};
        return context_.values.at(place_, address, arguments);
    }

    [[nodiscard]] FetchNeeds needs_at(LinkAddress address, const values::Readings& readings) const {
        const bool needs_frame = context_.request.callers || needs_goroutine_;
        return {readings.fetches,
                needs_frame ? FrameAccess::at(context_.code(), address) : std::nullopt};
    }

    // A stored frame is only a convenience here, so it never decides where the probe goes.
    Result<Hit> hit_for(NodeIndex node, const values::Readings& readings,
                        std::uint32_t reach) const {
        const MotionLimit limit{
            .max_instructions = reach,
            .may_pass_faults = readings.fetches.empty() && !context_.binary.file().is_go()};
        Result<Hit> hit = choose_hit(*body_, node, {readings.fetches}, limit);
        if (hit) {
            for (CandidateSite& candidate : hit->candidates)
                candidate.needs.frame = needs_at(candidate.instruction.address, {}).frame;
        }
        return hit;
    }

    Result<> plan_at(NodeIndex node, std::string_view wanted, std::uint32_t reach,
                     bool may_filter) {
        const LinkAddress address = body_->at(node).address;
        values::Readings readings = read_at(address);
        Result<Hit> hit = hit_for(node, readings, reach);
        if (!hit) {
            // The instruction that cannot be probed overwrites a register that holds a value.
            const std::optional<CandidateSite> later = move_forward(*body_, node, {}, {});
            if (!later) return hit.take_error();
            readings = read_at(later->instruction.address);
            hit = Hit{{{later->instruction,
                        needs_at(later->instruction.address, readings),
                        {},
                        later->distance}},
                      true};
        }
        if (hit->is_after_effect) draft_.note(std::string(after_effect_note));
        const std::vector<model::ActionValue> values = draft_.keep(readings);
        const std::string_view obstacle =
            context_.binary.machine().obstacle(body_->at(node).probing);
        for (const CandidateSite& candidate : hit->candidates) {
            std::string why = context_.describe(candidate, wanted, hit->is_earlier);
            if (!obstacle.empty())
                why += fmt::format("; the instruction at {:#x} {}", address.value, obstacle);
            place_hit(candidate, std::move(why), values, readings, may_filter && !hit->is_earlier);
        }
        return {};
    }

    PlannedAction& place_hit(const CandidateSite& candidate, std::string why,
                             const std::vector<model::ActionValue>& values,
                             const values::Readings& readings, bool may_filter) {
        PlannedAction& hit = draft_.place(Kind::hit, candidate, std::move(why));
        hit.action.values = values;
        hit.has_frame = hit.is_go = needs_goroutine_;
        complete_start(context_, hit, readings, may_filter);
        return hit;
    }

    Result<> plan_line() {
        const LineStarts starts = find_line_starts(*body_, place_);
        if (starts.nodes.empty()) return unreached();
        for (const NodeIndex node : starts.nodes)
            TRY(plan_at(node, "the line's start", max_moved_instructions, true));
        draft_.note(starts.doubt);
        return {};
    }

    Result<> plan_inlined(NodeIndex node) {
        // A copy that begins with a loop comes back to its first instruction without a new call.
        std::vector<CandidateSite> loop_backs;
        for (const NodeIndex index : body_->nodes[node].jumps_in) {
            const Instruction& jump = body_->at(index);
            const auto holds_jump = [&](AddressRange range) {
                return range.contains(jump.address);
            };
            if (std::ranges::none_of(place_.ranges, holds_jump) || !is_inner_loop(node, index))
                continue;
            const std::optional<CandidateSite> candidate = candidate_on_jump(jump, {});
            if (!candidate) return error("an inlined copy loops by a jump that cannot be probed");
            loop_backs.push_back(*candidate);
        }
        TRY(plan_at(node, "an inlined copy's start", max_moved_instructions, loop_backs.empty()));
        for (CandidateSite& candidate : loop_backs) {
            candidate.needs = needs_at(candidate.instruction.address, {});
            PlannedAction& back =
                draft_.place(Kind::loop_back, candidate,
                             "jumps back to an inlined copy's start, which is then no call");
            back.has_frame = back.is_go = needs_goroutine_;
        }
        return {};
    }

    // Whether the jump is reached from the copy's start without running any of the caller's code.
    // If not, the loop is the caller's, and each round is a call.
    [[nodiscard]] bool is_inner_loop(NodeIndex start, NodeIndex jump) const {
        std::vector<NodeIndex> callers_code;
        for (NodeIndex index = 0; index < body_->nodes.size(); ++index) {
            const Instruction& instruction = body_->at(index);
            const auto holds = [&](AddressRange range) {
                return range.contains(instruction.address);
            };
            if (instruction.role != Instruction::Role::filler &&
                std::ranges::none_of(place_.ranges, holds)) {
                callers_code.push_back(index);
            }
        }
        return body_->reachable(std::array{start}, callers_code)[jump];
    }

    // The note names a nop that the compiler put there for the purpose.
    Result<> plan_usdt() {
        const auto nop = context_.code().instruction_at(place_.address);
        if (!nop || nop->role != Instruction::Role::filler)
            return error("its note does not point at a nop");
        TRY(context_.bodies.patches().check({nop->address, nop->end()}));
        std::optional<model::FileOffset> semaphore;
        if (place_.semaphore) {
            semaphore = context_.binary.file().file_offset(*place_.semaphore);
            if (!semaphore)
                return error("its semaphore has no bytes in the file, so the kernel cannot set it");
        }
        const values::Readings readings = read_at(place_.address);
        Hit hit{{{*nop, needs_at(place_.address, readings)}}};
        if (!nop->may_be_probed()) {
            TRY_ASSIGN(body_, body_of_place());
            const std::optional<NodeIndex> node = body_->find(place_.address);
            if (!node) return unreached();
            TRY_ASSIGN(hit, hit_for(*node, readings, max_moved_instructions));
        }
        const std::vector<model::ActionValue> values = draft_.keep(readings);
        for (const CandidateSite& candidate : hit.candidates) {
            std::string why = "at the nop that the USDT note names";
            if (!nop->may_be_probed()) {
                why = fmt::format(
                    "{}; the instruction at {:#x} {}",
                    context_.describe(candidate, "the USDT note's nop", hit.is_earlier),
                    place_.address.value, context_.binary.machine().obstacle(nop->probing));
            }
            place_hit(candidate, std::move(why), values, readings, !hit.is_earlier).semaphore =
                semaphore;
        }
        return {};
    }

    Context& context_;
    RowDraft& draft_;
    const Place& place_;
    std::shared_ptr<const Body> body_;
    bool needs_goroutine_ = false;
};

}  // namespace

Result<> plan_hit(Context& context, RowDraft& draft, const resolve::Place& place) {
    return HitPlanner(context, draft, place).run();
}

}  // namespace upc::plan
