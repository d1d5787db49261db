// From the arguments of a probe to what the kernel must fetch, and how to make values of that.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/model/recipe.hpp"
#include "uprobe-count/resolve/target.hpp"
#include "uprobe-count/spec/argument.hpp"

namespace upc::values {

struct Options {
    std::uint32_t string_limit_bytes = 64;
    std::string btf_file;  // --btf
};

struct Reading {
    std::string key;
    model::Recipe recipe;  // its inputs are Readings::fetches
    // Why the recipe gives nothing, as the error to show if that holds at every place.
    std::optional<Diagnostic> problem;
    bool asked_by_name = false;  // as opposed to through $params or $vars
};

// The fetches hold as the instruction is about to run. The site planner may move the probe, and
// then rewrites them so that they read the same.
struct Readings {
    std::vector<model::Fetch> fetches;
    std::vector<Reading> values;
    // Set by at() for a function whose values can be read only after its prologue. All fetches
    // then hold at this address instead.
    std::optional<model::LinkAddress> read_at;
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

    // Raw BTF with every type that a recipe so far refers to.
    std::string btf() const;

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::values
