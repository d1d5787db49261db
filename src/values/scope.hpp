#pragma once

#include "function.hpp"
#include "hosts.hpp"
#include "object.hpp"
#include "result_location.hpp"

namespace upc::values {

// A parameter or a local.
struct Local {
    dwarf::Variable variable;  // without DWARF, only its name and kind
    const model::Type* type = nullptr;
    std::optional<Arrival> arrival;  // where that is not for DWARF alone to say
    const Host* host = nullptr;      // the function that declares it, if this one is nested in that
};

// Where an argument starts from.
struct Root {
    Object object;
    const Local* local = nullptr;  // also for a member of `this`
    std::vector<spec::Access> path;
};

// The variables that can be named at one instruction.
class VariableScope {
public:
    VariableScope(Program& program, const resolve::Place& place, model::LinkAddress address);
    VariableScope(const VariableScope&) = delete;
    VariableScope& operator=(const VariableScope&) = delete;

    [[nodiscard]] Program& program() const { return program_; }
    [[nodiscard]] const resolve::Place& place() const { return place_; }
    [[nodiscard]] model::LinkAddress address() const { return address_; }
    [[nodiscard]] const CompiledFunction& function() const { return function_; }
    [[nodiscard]] dwarf::DieRef source() const { return source_; }
    // Whether anything says what the function's parameters are.
    [[nodiscard]] bool is_described() const { return is_described_; }
    [[nodiscard]] const std::vector<Local>& locals() const { return locals_; }

    [[nodiscard]] const machine::Signature& signature() const { return signature_; }

    // Null if it is not in scope. The innermost of that name.
    [[nodiscard]] const Local* local_named(std::string_view name) const;
    [[nodiscard]] Object object_of(const Local& local) const;
    [[nodiscard]] Result<Root> find(const spec::Argument& argument) const;
    // For the bounds of the variable's arrays. Null is for a global. It refers to this scope.
    [[nodiscard]] dwarf::Viewpoint viewpoint_of(const Local* local) const;
    // On which the locations that were asked for since the last time depend.
    [[nodiscard]] std::vector<FollowedPointer> take_conditions() {
        return entry_values_ ? entry_values_->take_conditions() : std::vector<FollowedPointer>();
    }
    // At the function's entry, as $argN means it. Counts from 0.
    [[nodiscard]] model::Location nth_argument(std::uint32_t index) const;
    // As the function returns. Some results can be read only a little earlier, and then only if
    // there are `holders` to fill as Readings::result_holders describes.
    [[nodiscard]] Result<Object> result(std::vector<code::ResultHolder>* holders) const;

private:
    void read_dwarf();
    void place_go_parameters();
    void read_thunk(dwarf::DieRef method);
    void read_btf();
    void read_usdt_arguments();
    void read_variables();
    void read_hosts();
    void adjust_this();
    [[nodiscard]] dwarf::Viewpoint viewpoint_for_bounds() const;
    [[nodiscard]] model::Location locate_bound(dwarf::DieRef variable) const;
    [[nodiscard]] ResultLocation locate_result() const;
    [[nodiscard]] model::Location locate(const Local& local) const;
    [[nodiscard]] bool is_set(const Local& local, const model::Location& location) const;
    [[nodiscard]] Diagnostic not_found(const spec::Argument& argument) const;

    Program& program_;
    resolve::Place place_;
    model::LinkAddress address_;
    CompiledFunction function_;
    dwarf::DieRef source_;  // says what the names mean: the place's scope, or a thunk's method
    dwarf::Viewpoint viewpoint_;
    bool is_described_ = false;
    std::unique_ptr<EntryValues> entry_values_;  // null without DWARF
    std::vector<Host> hosts_;
    std::vector<Local> locals_;
    machine::Signature signature_;
};

}  // namespace upc::values
