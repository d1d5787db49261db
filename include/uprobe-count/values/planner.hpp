// From the arguments of a probe to what the kernel must fetch, and how to make values of that.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/code/result_address.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/model/recipe.hpp"
#include "uprobe-count/model/type.hpp"
#include "uprobe-count/resolve/target.hpp"
#include "uprobe-count/spec/argument.hpp"

namespace upc::values {

class Program;

struct Options {
    std::uint32_t string_limit_bytes = 64;
    std::string btf_file;  // --btf
    // For events that other tools read: a value is one fetch of the kernel's own type, with no
    // recipe and nothing to tell a bad pointer by.
    bool typed_fields = false;
};

struct Reading {
    std::string key;
    model::Recipe recipe;  // its inputs are Readings::fetches
    // Why the recipe gives nothing, as the error to show if that holds at every place.
    std::optional<Diagnostic> problem;
    bool asked_by_name = false;         // as opposed to through $params or $vars
    std::size_t argument = 0;           // which of the given arguments asked for it
    const model::Type* type = nullptr;  // where it is known; lives as long as the Planner
    std::optional<std::size_t> fetch;   // under Options::typed_fields, unless there is a problem
};

// The fetches hold as the instruction is about to run. The site planner may move the probe, and
// then rewrites them so that they read the same.
struct Readings {
    std::vector<model::Fetch> fetches;
    std::vector<Reading> values;
    // Set by at() for a function whose values can be read only after its prologue. All fetches
    // then hold at this address instead.
    std::optional<model::LinkAddress> read_at;
    // Set by at_return() for a result that cannot be read at the return instruction. The
    // fetches then hold at these, and Registers::result_address stands for what each holds.
    std::vector<code::ResultHolder> result_holders;
};

struct VariableSummary {
    enum class Kind : std::uint8_t { parameter, local, global, result };

    Kind kind = Kind::local;
    std::string name;  // as an argument spells it
    std::string type;
    std::string unavailable;  // why it cannot be read there, if so
};

// Plans the values of one binary and gathers their types.
class Planner {
public:
    static Result<std::unique_ptr<Planner>> create(resolve::Binary& binary, const Options& options);
    Planner(const Planner&) = delete;
    Planner& operator=(const Planner&) = delete;
    ~Planner();

    // All but $retval, at `address` in the place. A USDT place with no arguments gives arg1, ...
    Readings at(const resolve::Place& place, model::LinkAddress address,
                std::span<const spec::Argument> arguments);

    // The arguments as the function returns: $retval, globals and the kernel's own fetches. They
    // hold at its `ret`, or a tail target's; %sp there points at the return address.
    Readings at_return(const resolve::Place& place, std::span<const spec::Argument> arguments);

    // Whether the argument starts from a variable that is in scope at the place.
    bool in_scope(const resolve::Place& place, const spec::Argument& argument);
    // Whether that variable is a parameter or a local, which is gone once the function returns.
    bool is_local(const resolve::Place& place, const spec::Argument& argument);

    // What is in scope at the place. The globals are those that its unit declares.
    Result<std::vector<VariableSummary>> variables(const resolve::Place& place, bool with_globals);

    // Refuses a filter that does not suit these readings: those of a row's entries and returns.
    static Result<> check_filter(const filter::Condition& condition,
                                 std::span<const Reading> readings);
    // The kernel's text for a filter that passes every record for which the condition may hold;
    // empty where that is all of them. `field_name` gives the unsigned field that holds a fetch,
    // or nothing.
    static std::string kernel_filter(const filter::Condition& condition, const Readings& readings,
                                     const std::function<std::string(std::size_t)>& field_name);

    // Raw BTF with every type that a recipe so far refers to.
    std::string btf() const;

private:
    explicit Planner(std::unique_ptr<Program> program);
    std::unique_ptr<Program> program_;
};

}  // namespace upc::values
