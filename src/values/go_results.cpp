// Where Go passes a parameter or a result depends on the types of all before it, and its DWARF does
// not always list them all. It never has the dictionary of a generic function, it may lack the
// parameters called _, and resolve/go_source.hpp says which results it lacks.
//
// The function's declaration fills the gaps. Two things tell whether a list is whole: the room that
// the function table says the arguments take, and the registers that the code sets for its returns.
#include "go_results.hpp"

#include <algorithm>

#include "go_result_words.hpp"
#include "go_types.hpp"
#include "uprobe-count/dwarf/names.hpp"

namespace upc::values {
namespace {

using model::Location;
using model::Type;

struct GoVariable {
    std::string name;
    const Type* type = nullptr;
};
using GoVariables = std::vector<GoVariable>;

std::uint64_t round_up(std::uint64_t bytes, std::uint64_t alignment_bytes) {
    return (bytes + alignment_bytes - 1) / alignment_bytes * alignment_bytes;
}

class GoHead {
public:
    explicit GoHead(const VariableScope& scope)
        : scope_(scope),
          program_(scope.program()),
          name_(dwarf::declared_name(scope.function().die)),
          listed_(program_.binary().go_tables().function_at(scope.function().entry)) {}

    [[nodiscard]] GoVariables described(dwarf::Variable::Kind kind) const {
        GoVariables found;
        for (const Local& local : scope_.locals()) {
            const std::string& name = local.variable.name;
            if (local.variable.kind == kind)
                found.push_back({name.substr(name.starts_with('~') ? 1 : 0), local.type});
        }
        return found;
    }

    [[nodiscard]] const std::optional<resolve::GoDeclaration>& declaration() {
        const CompiledFunction& function = scope_.function();
        if (!std::exchange(has_sought_declaration_, true))
            declaration_ = program_.go_sources().declaration_of(function.die, function.entry);
        return declaration_;
    }

    // Nothing if some are known to be missing. Without the source, some may be all the same.
    [[nodiscard]] std::optional<GoVariables> results() {
        GoVariables listed = described(dwarf::Variable::Kind::result);
        if (!declaration() || declaration_->results.size() <= listed.size()) return listed;
        return with_types(declaration_->results, listed, 'r');
    }

    // Nothing if some are missing.
    [[nodiscard]] std::optional<GoVariables> parameters(const GoVariables& results) {
        const GoVariables listed = described(dwarf::Variable::Kind::parameter);
        if (GoVariables all = with_dictionary(listed); fits(all, results)) return all;
        const std::optional<GoVariables> declared =
            declaration() ? with_types(declaration_->parameters, listed, 'p') : std::nullopt;
        if (!declared) return std::nullopt;
        GoVariables all = with_dictionary(*declared);
        return fits(all, results) ? std::optional(std::move(all)) : std::nullopt;
    }

    [[nodiscard]] machine::CallLayout lay_out(const GoVariables& parameters,
                                              const GoVariables& results) const {
        machine::Signature signature;
        for (const GoVariable& one : parameters) signature.parameters.push_back(one.type);
        for (const GoVariable& one : results) signature.results.push_back(one.type);
        return program_.machine().lay_out_call(scope_.function().convention, signature);
    }

    [[nodiscard]] bool can_be_checked(const machine::CallLayout& layout) const {
        return listed_ != nullptr && !listed_->is_assembly && layout.is_complete();
    }

    // The room has three parts: the parameters on the stack, the results there, and a place to save
    // each parameter that comes in registers.
    [[nodiscard]] bool fits(const GoVariables& parameters, const GoVariables& results) const {
        const machine::CallLayout layout = lay_out(parameters, results);
        if (!can_be_checked(layout)) return true;
        const auto room_for = [](const GoVariables& all, const auto& places, bool on_stack) {
            std::uint64_t bytes = 0;
            for (std::size_t i = 0; i < all.size(); ++i) {
                if (is_on_stack(*places[i]) == on_stack)
                    bytes = round_up(bytes, all[i].type->alignment_bytes) + all[i].type->size_bytes;
            }
            return round_up(bytes, 8);
        };
        return room_for(parameters, layout.parameters, true) +
                   room_for(results, layout.results, true) +
                   room_for(parameters, layout.parameters, false) ==
               round_up(listed_->argument_bytes, 8);
    }

    static bool is_on_stack(const Location& location) {
        return !location.empty() && location.front().kind == model::Fragment::Kind::memory;
    }

private:
    [[nodiscard]] std::optional<GoVariables> with_types(
        std::span<const resolve::GoDeclaration::Parameter> declared, const GoVariables& listed,
        char letter) {
        const GoTypeFinder finder(program_, name_, *declaration());
        GoVariables all;
        for (const auto& [name, spelling] : declared) {
            const bool is_blank = name.empty() || name == "_";
            const auto known = std::ranges::find(listed, name, &GoVariable::name);
            const Type* type =
                !is_blank && known != listed.end() ? known->type : finder.find(spelling);
            if (type == nullptr) return std::nullopt;
            all.push_back({is_blank ? fmt::format("{}{}", letter, all.size()) : name, type});
        }
        return all;
    }

    // From Go 1.20 on it follows the receiver.
    [[nodiscard]] GoVariables with_dictionary(GoVariables parameters) const {
        const bool has_one = !name_.is_closure() && !name_.type_arguments.empty() &&
                             name_.type_arguments.front().starts_with("go.shape.");
        const bool is_second = !name_.receiver.empty() && !parameters.empty() &&
                               !program_.binary().go_tables().are_before_1_20();
        if (has_one) {
            parameters.insert(parameters.begin() + (is_second ? 1 : 0),
                              {".dict", &program_.types().integer(8, false)});
        }
        return parameters;
    }

    const VariableScope& scope_;
    Program& program_;
    resolve::GoName name_;
    const elf::GoFunction* listed_;
    std::optional<resolve::GoDeclaration> declaration_;
    bool has_sought_declaration_ = false;
};

// Several results become one struct.
Object placed_results(GoHead& head, const GoVariables& results, TypeStore& types) {
    const std::optional<GoVariables> parameters = head.parameters(results);
    const machine::CallLayout layout = head.lay_out(parameters.value_or(GoVariables()), results);
    const auto place_of = [&](std::size_t index) {
        const std::optional<Location>& place = layout.results[index];
        return place && (parameters || !GoHead::is_on_stack(*place))
                   ? *place
                   : model::missing(model::Gap::other,
                                    "returned after a value that is not described");
    };
    if (results.size() == 1) return {"$retval", results[0].type, place_of(0)};
    Type tuple{.kind = Type::Kind::structure, .name = "the results"};
    Location location;
    for (const auto& [name, type] : results) {
        model::append(location, place_of(tuple.members.size()), tuple.size_bytes * 8,
                      type->size_bytes * 8);
        tuple.members.push_back({name, type, tuple.size_bytes * 8});
        tuple.size_bytes += round_up(type->size_bytes, 8);
    }
    model::finish_members(tuple);
    return {"$retval", &types.keep(std::move(tuple)), std::move(location)};
}

Object untyped_words(GoHead& head, std::size_t count, TypeStore& types) {
    GoVariables words;
    while (words.size() < count)
        words.push_back({fmt::format("word{}", words.size()), &types.integer(8, false)});
    Object object = placed_results(head, words, types);
    object.hexadecimal = true;
    return object;
}

}  // namespace

Result<Object> go_results(const VariableScope& scope) {
    Program& program = scope.program();
    GoHead head(scope);
    const std::optional<GoVariables> results = head.results();
    const std::string where = program.binary().function_name(scope.function().entry);
    if (results && results->empty() && head.declaration()) {
        return error("{} returns nothing", where)
            .hint("leave $retval out; FUNC%return counts the returns by itself");
    }
    const std::size_t least_words = least_go_result_words(program.binary(), scope.function());
    if (results && !results->empty()) {
        Object placed = placed_results(head, *results, program.types());
        const std::size_t words = std::ranges::count(placed.location, model::Fragment::Kind::value,
                                                     &model::Fragment::kind);
        if (head.declaration() || words >= least_words) return placed;
    }
    if (least_words != 0) return untyped_words(head, least_words, program.types());
    return error("no result of {} is described", where)
        .note("Go may leave out those that have no names")
        .hint(head.declaration()
                  ? "give its results names"
                  : "if it has results, name the top of its source tree with --source-dir DIR");
}

std::optional<GoParameterPlaces> go_parameter_places(const VariableScope& scope) {
    using Kind = dwarf::Variable::Kind;
    GoHead head(scope);
    GoVariables parameters = head.described(Kind::parameter);
    GoVariables results = head.described(Kind::result);
    if (!head.can_be_checked(head.lay_out(parameters, results))) return std::nullopt;
    if (!head.fits(parameters, results)) {
        results = head.results().value_or(GoVariables());
        parameters = head.parameters(results).value_or(GoVariables());
    }
    const machine::CallLayout layout = head.lay_out(parameters, results);
    GoParameterPlaces places;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        if (const std::optional<Location>& place = layout.parameters[i])
            places.emplace(parameters[i].name, *place);
    }
    return places;
}

bool is_inside_go_parameter(const VariableScope& scope, const std::string& name,
                            std::int64_t frame_offset) {
    const std::optional<GoParameterPlaces> places = go_parameter_places(scope);
    if (!places) return false;
    const auto place = places->find(name);
    if (place == places->end()) return true;
    const std::optional<model::Term> start = model::address_of(place->second);
    return start && static_cast<std::int64_t>(start->addend) !=
                        frame_offset + scope.program().machine().entry_frame().offset;
}

}  // namespace upc::values
