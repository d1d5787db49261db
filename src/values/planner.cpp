#include "uprobe-count/values/planner.hpp"

#include <algorithm>
#include <set>

#include "designator.hpp"
#include "fortran_scope.hpp"
#include "globals.hpp"
#include "kernel_fetches.hpp"
#include "problems.hpp"
#include "recipe_builder.hpp"
#include "stack_slots.hpp"
#include "typed_fetch.hpp"

namespace upc::values {
namespace {

using model::LinkAddress;
using resolve::Place;
using spec::Argument;
using VariableKind = dwarf::Variable::Kind;

// How much of an array is recorded, and how little if the record would overflow.
constexpr std::uint64_t widest_window_bytes = model::max_fetch_bytes;
constexpr std::uint64_t narrowest_window_bytes = 64;

// Whether $params or $vars stands for it, and `vars` lists it.
bool is_listed(const VariableScope& scope, const Local& local) {
    const dwarf::Variable& variable = local.variable;
    const bool is_compilers =
        (variable.is_artificial && variable.name != "this") || variable.name.empty() ||
        std::string_view(".~").find(variable.name.front()) != std::string_view::npos;
    return !is_compilers && variable.kind != VariableKind::result &&
           scope.local_named(variable.name) == &local;
}

Argument variable_argument(std::string name, const Span& span) {
    if (name.starts_with('&')) name.erase(0, 1);
    return {.key = name, .span = span, .expression = span, .variable = name, .variable_span = span};
}

bool is_static(const Object& object) {
    const auto address = model::address_of(object.location);
    return address && address->base == model::Term::Base::load_bias;
}

// Plans the arguments of one probe at one instruction.
class ArgumentReader {
public:
    ArgumentReader(Program& program, const Place& place, LinkAddress address, bool at_return)
        : scope_(program, place, address), at_return_(at_return), fetches_(program.machine()) {}

    Readings read(std::span<const Argument> arguments) {
        warn_of_early_flang(scope_);
        for (;; window_bytes_ /= 2) {
            fetches_ = FetchList(scope_.program().machine());
            Readings readings = read_once(arguments);
            if (!fetches_.has_overflowed() || !has_windows_ ||
                window_bytes_ == narrowest_window_bytes)
                return readings;
        }
    }

    // Where more of the values could be read, if anywhere.
    [[nodiscard]] std::optional<LinkAddress> better_address() const {
        if (!wants_prologue_ || needs_entry_ || scope_.place().kind != Place::Kind::function ||
            !scope_.function().has_plain_prologue(scope_.program().binary())) {
            return std::nullopt;
        }
        return scope_.function().traits.prologue_end;
    }

    // Where a Fortran procedure has yet to change the values, and may have more of them.
    [[nodiscard]] std::vector<LinkAddress> setup_addresses() const {
        const CompiledFunction& function = scope_.function();
        const resolve::Binary& binary = scope_.program().binary();
        if (!wants_setup_ || needs_entry_ || scope_.place().kind != Place::Kind::function)
            return {};
        if (function.traits.is_optimised && !has_passed_value_) return function.quiet_start(binary);
        if (function.traits.is_optimised || !function.has_plain_prologue(binary)) return {};
        return {*function.traits.prologue_end};
    }

private:
    Readings read_once(std::span<const Argument> arguments) {
        readings_ = {};
        // The kernel's own fetches, and the events of other tools, are for the return itself.
        may_precede_return_ = !scope_.program().wants_typed_fields() &&
                              std::ranges::count(arguments, "", &Argument::variable) == 0;
        for (const Argument& argument : arguments) {
            const std::size_t first = readings_.values.size();
            if (argument.kind == Argument::Kind::params || argument.kind == Argument::Kind::vars) {
                if (!at_return_) read_all(argument, arguments);
            } else if (argument.kind != Argument::Kind::retval || at_return_) {
                read_one(argument).asked_by_name = true;
            }
            for (std::size_t i = first; i < readings_.values.size(); ++i) {
                readings_.values[i].argument = &argument - arguments.data();
            }
        }
        readings_.fetches = fetches_.all();
        return std::move(readings_);
    }

    void read_all(const Argument& group, std::span<const Argument> arguments) {
        if (!scope_.is_described()) {
            Reading& reading =
                readings_.values.emplace_back(Reading{.key = group.key, .asked_by_name = true});
            reading.recipe.unavailable = "no debug information";
            reading.problem = explain_missing_description(scope_).at(group.span);
            return;
        }
        for (const Local& local : scope_.locals()) {
            const Argument argument = variable_argument(local.variable.name, group.span);
            const bool is_repeat =
                std::ranges::count(arguments, argument.key, &Argument::key) > 0 ||
                std::ranges::count(readings_.values, argument.key, &Reading::key) > 0;
            if (is_listed(scope_, local) && !is_repeat && local.host == nullptr &&
                (group.kind == Argument::Kind::vars ||
                 local.variable.kind == VariableKind::parameter)) {
                read_one(argument);
            }
        }
    }

    Reading& read_one(const Argument& argument) {
        Reading& reading = readings_.values.emplace_back(Reading{.key = argument.key});
        const bool is_verbatim = argument.kind == Argument::Kind::kernel_fetch &&
                                 !is_understood(scope_.program().machine(), argument.fetch);
        const Result<> planned =
            is_verbatim ? plan_verbatim(argument, reading) : plan(argument, reading);
        if (planned) return reading;
        reading.problem = planned.error();
        if (!reading.problem->span) reading.problem->span = argument.expression;
        if (reading.recipe.unavailable.empty())
            reading.recipe.unavailable = planned.error().message;
        return reading;
    }

    Result<Root> root_of(const Argument& argument) {
        if (argument.kind == Argument::Kind::variable) {
            Result<Root> root = scope_.find(argument);
            if (!root && !scope_.is_described()) return explain_missing_description(scope_);
            if (root && root->local != nullptr && at_return_ && !is_static(root->object)) {
                return error("'{}' is gone once the function returns", argument.variable)
                    .hint(
                        "leave %return out: a plain FUNC shows its arguments and $retval together");
            }
            return root;
        }
        Root root{.path = argument.path};
        if (argument.variable.empty()) {
            const auto base = argument.fetch.base;
            needs_entry_ |= base == spec::RawFetch::Base::reg ||
                            base == spec::RawFetch::Base::stack ||
                            base == spec::RawFetch::Base::nth_argument;
            if (at_return_ && base == spec::RawFetch::Base::nth_argument) {
                return error("the arguments are gone once the function returns")
                    .hint("leave %return out");
            }
            TRY_ASSIGN(root.object, raw_object(scope_, argument));
        } else {
            TRY_ASSIGN(root.object,
                       scope_.result(may_precede_return_ ? &readings_.result_holders : nullptr));
        }
        return root;
    }

    Result<> plan(const Argument& argument, Reading& reading) {
        std::ignore = scope_.take_conditions();
        TRY_ASSIGN(const Root root, root_of(argument));
        Program& program = scope_.program();
        const bool has_bounds = is_designator(scope_, root, argument);
        has_windows_ |= has_bounds;
        TRY_ASSIGN(Object object,
                   has_bounds ? follow_designator(scope_, root, argument, window_bytes_)
                              : refine(root.object, root.path, argument.cast, program.types()));
        const std::vector<FollowedPointer> conditions = scope_.take_conditions();
        object.followed.insert(object.followed.begin(), conditions.begin(), conditions.end());
        reading.type = object.type;
        if (root.local != nullptr && root.local->arrival &&
            root.local->arrival->is_whole_after_prologue) {
            const model::Location bits = model::slice(object.location, 0, object.size_bits());
            wants_prologue_ |= std::ranges::count(bits, model::Fragment::Kind::missing,
                                                  &model::Fragment::kind) > 0;
        }
        has_passed_value_ |=
            root.local != nullptr && root.local->arrival && is_passed_by_value(root.object);
        if (const std::optional<model::Fragment> gap = object.gap()) {
            // Bounds are worked out, and flang's locations begin, a little after the entry.
            wants_setup_ |= has_bounds && root.local != nullptr &&
                            (scope_.function().traits.is_llvm || !root.object.gap() ||
                             (root.local->variable.kind == VariableKind::parameter &&
                              !scope_.function().traits.is_optimised));
            reading.recipe.unavailable = gap->reason();
            return explain_gap(scope_, object, *gap, root.local);
        }
        if (object.type->kind == model::Type::Kind::opaque ||
            object.type->kind == model::Type::Kind::none) {
            return error("the layout of {} is unknown", object.type->name)
                .hint(fmt::format("read its bytes with a type, as in {}:x64[2]", object.name));
        }
        if (program.wants_typed_fields()) {
            const bool as_string = argument.cast && argument.cast->kind == spec::Cast::Kind::string;
            return keep_fetch(typed_fetch(object, as_string), object.name, reading);
        }
        return keep(build_recipe(object, program, fetches_), object.name, reading);
    }

    [[nodiscard]] bool is_passed_by_value(const Object& parameter) const {
        return !parameter.gap() &&
               (!model::address_of(parameter.location) ||
                frame_offset_of(parameter.location, scope_.viewpoint_of(nullptr)));
    }

    static Result<> keep(Result<model::Recipe> recipe, const std::string& name, Reading& reading) {
        if (recipe) {
            reading.recipe = *std::move(recipe);
            return {};
        }
        Diagnostic problem = recipe.take_error();
        reading.recipe.unavailable = problem.message;
        problem.message = fmt::format("'{}' is {}", name, problem.message);
        return problem;
    }

    Result<> keep_fetch(const Result<model::Fetch>& fetch, const std::string& name,
                        Reading& reading) {
        const Result<std::uint32_t> input = fetch ? fetches_.add(*fetch) : fetch.take_error();
        if (!input) return keep(input.take_error(), name, reading);
        reading.fetch = *input;
        return {};
    }

    Result<> plan_verbatim(const Argument& argument, Reading& reading) {
        const model::Fetch fetch = verbatim_fetch(scope_, argument);
        TRY(keep_fetch(fetch, fetch.text, reading));
        const auto input = static_cast<std::uint32_t>(*reading.fetch);
        Program& program = scope_.program();
        const bool is_string = !fetch.type.empty();
        const auto kind = argument.cast ? argument.cast->kind : spec::Cast::Kind::hexadecimal;
        reading.type =
            is_string ? &program.types().string() : &program.types().number(kind, fetch.size_bytes);
        model::Recipe& recipe = reading.recipe;
        recipe.type_id = program.type_id(*reading.type);
        if (is_string) {
            recipe.strings.push_back({.type_id = recipe.type_id, .inputs = {input}});
        } else {
            recipe.pieces.push_back({.size_bits = fetch.size_bytes * 8, .input = input});
            recipe.hexadecimal = kind == spec::Cast::Kind::hexadecimal;
            recipe.character = kind == spec::Cast::Kind::character;
        }
        return {};
    }

    VariableScope scope_;
    bool at_return_;
    bool wants_prologue_ = false;
    bool wants_setup_ = false;
    bool has_passed_value_ = false;  // which the first instructions may change
    bool needs_entry_ = false;
    bool has_windows_ = false;
    std::uint64_t window_bytes_ = widest_window_bytes;
    bool may_precede_return_ = false;
    FetchList fetches_;
    Readings readings_;
};

bool is_readable_here(const Reading& reading) {
    return reading.recipe.unavailable.empty();
}

// And lacks none that the other has.
bool has_more_values(const Readings& readings, const Readings& other) {
    const auto readable = [](const Readings& all) {
        std::set<std::string_view> keys;
        for (const Reading& one : all.values) {
            if (is_readable_here(one)) keys.insert(one.key);
        }
        return keys;
    };
    const std::set<std::string_view> more = readable(readings);
    const std::set<std::string_view> fewer = readable(other);
    return more.size() > fewer.size() && std::ranges::includes(more, fewer);
}

std::string type_name(const dwarf::Variable& variable, const model::Type* type) {
    return variable.die ? dwarf::type_name_of(variable.die) : type->name;
}

}  // namespace

Planner::Planner(std::unique_ptr<Program> program) : program_(std::move(program)) {}
Planner::~Planner() = default;

Result<std::unique_ptr<Planner>> Planner::create(resolve::Binary& binary, const Options& options) {
    std::unique_ptr<types::BtfReader> btf;
    if (!options.btf_file.empty()) {
        TRY_ASSIGN(btf, types::BtfReader::from_file(options.btf_file, binary.machine()));
    }
    return std::unique_ptr<Planner>(
        new Planner(std::make_unique<Program>(binary, options, std::move(btf))));
}

Readings Planner::at(const Place& place, LinkAddress address, std::span<const Argument> arguments) {
    if (arguments.empty() && place.kind == Place::Kind::usdt) {
        const Argument all{.kind = Argument::Kind::params};
        return at(place, address, {&all, 1});
    }
    if (arguments.empty()) return {};
    ArgumentReader reader(*program_, place, address, false);
    Readings readings = reader.read(arguments);
    if (const std::optional<LinkAddress> later = reader.better_address()) {
        readings = ArgumentReader(*program_, place, *later, false).read(arguments);
        readings.read_at = later;
        return readings;
    }
    for (const LinkAddress later : reader.setup_addresses()) {
        Readings there = ArgumentReader(*program_, place, later, false).read(arguments);
        if (!has_more_values(there, readings)) continue;
        readings = std::move(there);
        readings.read_at = later;
        if (std::ranges::all_of(readings.values, is_readable_here)) break;
    }
    return readings;
}

Readings Planner::at_return(const Place& place, std::span<const Argument> arguments) {
    if (arguments.empty()) return {};
    return ArgumentReader(*program_, place, place.address, true).read(arguments);
}

bool Planner::in_scope(const Place& place, const Argument& argument) {
    return argument.kind != Argument::Kind::variable ||
           VariableScope(*program_, place, place.address).find(argument);
}

bool Planner::is_local(const Place& place, const Argument& argument) {
    if (argument.kind == Argument::Kind::params || argument.kind == Argument::Kind::vars)
        return true;
    if (argument.kind != Argument::Kind::variable)
        return argument.fetch.base == spec::RawFetch::Base::nth_argument;
    const VariableScope scope(*program_, place, place.address);
    const Result<Root> root = scope.find(argument);
    return root && root->local != nullptr && !is_static(root->object);
}

Result<std::vector<VariableSummary>> Planner::variables(const Place& place, bool with_globals) {
    using Kind = VariableSummary::Kind;
    const VariableScope scope(*program_, place, place.address);
    if (!scope.is_described()) return explain_missing_description(scope);
    std::vector<VariableSummary> summaries;
    const auto add = [&](Kind kind, const std::string& name, std::string type) {
        const Argument argument = variable_argument(name, {});
        const Readings readings = at(place, place.address, {&argument, 1});
        summaries.push_back(
            {kind, argument.key, std::move(type), readings.values.front().recipe.unavailable});
    };
    for (const Local& local : scope.locals()) {
        if (!is_listed(scope, local)) continue;
        const bool is_parameter =
            local.variable.kind == VariableKind::parameter && local.host == nullptr;
        add(is_parameter ? Kind::parameter : Kind::local, local.variable.name,
            type_name(local.variable, local.type));
    }
    std::vector<code::ResultHolder> holders;
    if (const Result<Object> result = scope.result(&holders);
        result && place.kind == Place::Kind::function) {
        const bool has_written_type =
            scope.source() && scope.function().convention != machine::Convention::go_registers;
        summaries.push_back(
            {Kind::result, "$retval",
             has_written_type ? dwarf::type_name_of(scope.source()) : result->type->name,
             result->gap() ? result->gap()->reason() : ""});
    }
    if (!with_globals || !scope.source()) return summaries;
    std::vector<dwarf::Variable> globals =
        program_->globals_of(dwarf::source_unit_of(scope.source()));
    if (scope.function().traits.language == dwarf::FunctionTraits::Language::fortran) {
        std::erase_if(globals, [](const dwarf::Variable& global) { return global.is_artificial; });
        std::ranges::move(variables_used_from_elsewhere(*program_, scope.source()),
                          std::back_inserter(globals));
    }
    for (const dwarf::Variable& global : globals) {
        const Span name{global.name, 0, global.name.size()};
        const auto parsed = spec::parse_arguments(name);
        if (!parsed || parsed->size() != 1 || scope.local_named(global.name) != nullptr) continue;
        const std::optional<model::Fragment> gap = global_object(*program_, global).gap();
        summaries.push_back(
            {Kind::global, global.name, type_name(global, nullptr), gap ? gap->reason() : ""});
    }
    return summaries;
}

std::string Planner::btf() const {
    return program_->recorded_types();
}

}  // namespace upc::values
