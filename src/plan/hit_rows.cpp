// The sites for what is counted and not timed: lines, inlined copies, instructions and USDT probes.
#include <algorithm>

#include "uprobe-count/plan/entry.hpp"
#include "uprobe-count/plan/line_starts.hpp"
#include "workbench.hpp"

namespace upc::plan {
namespace {

using resolve::Place;
using Kind = model::Action::Kind;

constexpr std::uint32_t max_moved_instructions = 16;

class HitPlanner {
public:
    HitPlanner(Workbench& bench, RowDraft& draft, const Place& place)
        : bench_(bench), draft_(draft), place_(place) {}

    Result<> run() {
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
        const std::optional<AddressRange> piece = bench_.code().extent_at(place_.address);
        Result<std::shared_ptr<const Body>> whole = bench_.bodies.at(place_.function);
        const bool holds_piece =
            whole && piece && std::ranges::any_of((*whole)->nodes, [&](const Node& node) {
                return piece->contains(node.instruction.address);
            });
        return holds_piece || !piece ? whole : bench_.bodies.at(piece->begin);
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
            return label_of(bench_.binary, bench_.code(), node.instruction.address);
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
        std::vector<spec::Argument> arguments = draft_.wish.arguments;
        std::erase_if(arguments, [](const auto& argument) {
            return argument.kind == spec::Argument::Kind::retval;
        });
        if (arguments.empty() && place_.kind != Place::Kind::usdt) return {};
        return bench_.values.at(place_, address, arguments);
    }

    [[nodiscard]] Needs needs_at(LinkAddress address, const values::Readings& readings) const {
        const bool needs_frame = bench_.request.callers || needs_goroutine_;
        return {readings.fetches,
                needs_frame ? return_slot_at(bench_.code(), address) : std::nullopt};
    }

    // A stored frame is only a convenience here, so it never decides where the probe goes.
    Result<Hit> hit_for(NodeIndex node, const values::Readings& readings,
                        std::uint32_t reach) const {
        const Stride stride{
            .max_instructions = reach,
            .may_pass_faults = readings.fetches.empty() && !bench_.binary.file().is_go()};
        Result<Hit> hit = choose_hit(*body_, node, {readings.fetches}, stride);
        if (hit) {
            for (Spot& spot : hit->spots)
                spot.needs.return_slot = needs_at(spot.instruction.address, {}).return_slot;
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
            const std::optional<Spot> later = move_forward(*body_, node, {}, {});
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
        const std::string_view obstacle = arch::obstacle(body_->at(node).probing);
        for (const Spot& spot : hit->spots) {
            std::string why = describe(spot, wanted, hit->is_earlier);
            if (!obstacle.empty())
                why += fmt::format("; the instruction at {:#x} {}", address.value, obstacle);
            place_hit(spot, std::move(why), values, readings, may_filter && !hit->is_earlier);
        }
        return {};
    }

    Placement& place_hit(const Spot& spot, std::string why,
                         const std::vector<model::ActionValue>& values,
                         const values::Readings& readings, bool may_filter) {
        Placement& hit = draft_.place(Kind::hit, spot, std::move(why));
        hit.action.values = values;
        hit.has_frame = hit.is_go = needs_goroutine_;
        complete_start(bench_, hit, readings, may_filter);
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
        std::vector<Spot> loop_backs;
        for (const NodeIndex index : body_->nodes[node].jumps_in) {
            const Instruction& jump = body_->at(index);
            const auto holds_jump = [&](AddressRange range) {
                return range.contains(jump.address);
            };
            if (std::ranges::none_of(place_.ranges, holds_jump) || !is_inner_loop(node, index))
                continue;
            const std::optional<Spot> spot = spot_on_jump(jump, {});
            if (!spot) return error("an inlined copy loops by a jump that cannot be probed");
            loop_backs.push_back(*spot);
        }
        needs_goroutine_ = !loop_backs.empty() && bench_.is_go_function(place_.function);
        TRY(plan_at(node, "an inlined copy's start", max_moved_instructions, loop_backs.empty()));
        for (Spot& spot : loop_backs) {
            spot.needs = needs_at(spot.instruction.address, {});
            Placement& back =
                draft_.place(Kind::loop_back, spot,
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
        const auto nop = arch::decode(bench_.code().bytes_from(place_.address), place_.address);
        if (!nop || nop->role != Instruction::Role::filler)
            return error("its note does not point at a nop");
        TRY(check_is_the_files(bench_.code(), {nop->address, nop->end()}));
        std::optional<model::FileOffset> semaphore;
        if (place_.semaphore) {
            semaphore = bench_.binary.file().file_offset(*place_.semaphore);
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
        for (const Spot& spot : hit.spots) {
            std::string why = "at the nop that the USDT note names";
            if (!nop->may_be_probed()) {
                why = fmt::format("{}; the instruction at {:#x} {}",
                                  describe(spot, "the USDT note's nop", hit.is_earlier),
                                  place_.address.value, arch::obstacle(nop->probing));
            }
            place_hit(spot, std::move(why), values, readings, !hit.is_earlier).semaphore =
                semaphore;
        }
        return {};
    }

    Workbench& bench_;
    RowDraft& draft_;
    const Place& place_;
    std::shared_ptr<const Body> body_;
    bool needs_goroutine_ = false;
};

}  // namespace

Result<> plan_hit(Workbench& bench, RowDraft& draft, const resolve::Place& place) {
    return HitPlanner(bench, draft, place).run();
}

}  // namespace upc::plan
