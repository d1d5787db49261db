#include "scope.hpp"

#include <algorithm>

#include "conventions.hpp"
#include "fortran_scope.hpp"
#include "globals.hpp"
#include "go_results.hpp"
#include "go_values.hpp"
#include "members.hpp"
#include "stack_slots.hpp"
#include "thunk_calls.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/resolve/commands.hpp"
#include "usdt_arguments.hpp"

namespace upc::values {
namespace {

using VariableKind = dwarf::Variable::Kind;
using Language = dwarf::FunctionTraits::Language;
using model::Fragment;
using model::Gap;
using model::Location;
using model::Term;
using model::Type;
using resolve::Place;

bool depends_on_registers(const Term& term) {
    return term.base == Term::Base::reg || std::ranges::any_of(term.operands, depends_on_registers);
}

// As opposed to a static or a constant, which has its value from the start.
bool is_automatic(const Location& location) {
    return std::ranges::any_of(
        location, [](const Fragment& fragment) { return depends_on_registers(fragment.term); });
}

// On arm64, gcc 12 describes a function only from the end of the nops that it leaves for a patch.
// They change nothing, so what holds there holds at the entry.
Place as_described(const resolve::Binary& binary, Place place) {
    if (place.scope || place.kind != Place::Kind::function || binary.debug() == nullptr)
        return place;
    const model::LinkAddress start = binary.code().entry_padding(place.address).end;
    place.scope = binary.debug()->function_at(start);
    if (place.scope) place.address = place.function = start;
    return place;
}

}  // namespace

VariableScope::VariableScope(Program& program, const Place& place, model::LinkAddress address)
    : program_(program),
      place_(as_described(program.binary(), place)),
      address_(address == place.address ? place_.address : address),
      function_(program.binary(), place_),
      source_(place_.scope),
      viewpoint_{&program.machine()} {
    if (const dwarf::DieRef method = method_of_thunk(program.binary(), place)) {
        read_thunk(method);
    } else if (function_.die) {
        read_dwarf();
        read_hosts();
    } else if (place.kind != Place::Kind::usdt) {
        read_btf();
    }
    adjust_this();
    if (place.kind == Place::Kind::usdt) read_usdt_arguments();
}

void VariableScope::adjust_this() {
    if (locals_.empty() || locals_[0].variable.name != "this") return;
    if (std::optional<Arrival>& self = locals_[0].arrival)
        self->location = adjusted_this(program_.binary(), function_.entry, self->location);
}

void VariableScope::read_usdt_arguments() {
    // The probe's own arguments are its parameters, and the function's mere variables.
    for (Local& local : locals_) local.variable.kind = VariableKind::local;
    for (Object& argument : usdt_arguments(program_, place_.usdt_arguments)) {
        locals_.push_back({{.kind = VariableKind::parameter, .name = argument.name},
                           argument.type,
                           Arrival{argument.location}});
    }
    is_described_ = true;
}

void VariableScope::read_variables() {
    is_described_ = true;
    for (dwarf::Variable& variable : dwarf::variables_of(source_, address_)) {
        if (variable.kind == VariableKind::local && variable.is_declaration) continue;
        const Type* type =
            variable.kind == VariableKind::local ? nullptr : &program_.type_of(variable.die);
        if (type != nullptr)
            (variable.kind == VariableKind::result ? signature_.results : signature_.parameters)
                .push_back(type);
        locals_.push_back({std::move(variable), type});
    }
    const Type& returned = program_.type_of(source_);
    if (returned.kind != Type::Kind::none) signature_.results.push_back(&returned);
}

void VariableScope::read_dwarf() {
    viewpoint_ = function_.viewpoint(program_.binary(), address_);
    entry_values_ = std::make_unique<EntryValues>(program_, function_, viewpoint_);
    if (function_.traits.language == Language::fortran && place_.kind != Place::Kind::function)
        viewpoint_.entry_value = [this](model::Register reg) { return entry_values_->find(reg); };
    read_variables();
    if (!viewpoint_.at_entry || place_.scope != function_.die) return;

    std::vector<dwarf::Variable> parameters;
    for (const Local& local : locals_) {
        if (local.variable.kind == VariableKind::parameter) parameters.push_back(local.variable);
    }
    Arrivals arrived = arrivals(program_, function_, parameters, signature_);
    function_.convention = arrived.convention;
    auto next = arrived.parameters.begin();
    for (Local& local : locals_) {
        if (local.variable.kind == VariableKind::parameter) local.arrival = std::move(*next++);
    }
    if (function_.traits.language == Language::go) place_go_parameters();
}

// Go never changes how a function is called, so its convention is surer than its DWARF.
void VariableScope::place_go_parameters() {
    const std::optional<GoParameterPlaces> places = go_parameter_places(*this);
    if (!places) return;
    for (Local& local : locals_) {
        if (local.variable.kind != VariableKind::parameter) continue;
        const auto place = places->find(local.variable.name);
        local.arrival =
            place != places->end() ? std::optional(Arrival{place->second}) : std::nullopt;
    }
}

void VariableScope::read_hosts() {
    hosts_ =
        hosts_of(program_.binary(), function_, source_, viewpoint_for_bounds(), *entry_values_);
    for (const Host& host : hosts_) {
        for (const dwarf::Variable& variable : host.variables) {
            if (!variable.is_declaration && variable.in_scope)
                locals_.push_back({.variable = variable, .host = &host});
        }
    }
}

// No compiler describes a thunk's parameters. They are its method's, and since it is called through
// a table, no optimiser has moved them from where the convention puts them.
void VariableScope::read_thunk(dwarf::DieRef method) {
    source_ = method;
    read_variables();
    std::erase_if(
        locals_, [](const Local& local) { return local.variable.kind != VariableKind::parameter; });
    const dwarf::FunctionTraits traits = dwarf::traits_of(method, function_.entry);
    function_.convention = declared_convention(traits, place_.symbol);
    function_.convention = observed_convention(program_.binary(), function_, signature_);
    const machine::CallLayout layout =
        program_.machine().lay_out_call(function_.convention, signature_);
    for (std::size_t i = 0; i < locals_.size(); ++i) {
        const bool is_known = layout.parameters[i] &&
                              traits.convention != dwarf::FunctionTraits::Convention::changed &&
                              address_ == function_.entry;
        locals_[i].arrival = {is_known
                                  ? *layout.parameters[i]
                                  : model::missing(Gap::other, "not described in a thunk's code")};
    }
}

void VariableScope::read_btf() {
    types::BtfReader* btf = program_.btf();
    const auto prototype =
        btf != nullptr ? btf->function(dwarf::without_clone_suffix(place_.symbol)) : std::nullopt;
    if (!prototype) return;
    is_described_ = true;
    for (const auto& [name, type] : prototype->parameters) signature_.parameters.push_back(type);
    if (prototype->result->kind != Type::Kind::none)
        signature_.results.push_back(prototype->result);
    function_.convention = observed_convention(program_.binary(), function_, signature_);
    const machine::CallLayout layout =
        program_.machine().lay_out_call(function_.convention, signature_);
    for (const auto& [name, type] : prototype->parameters) {
        Location location = layout.parameters[locals_.size()].value_or(
            model::missing(Gap::other, "passed after a value whose layout is unknown"));
        if (address_ != function_.entry)
            location = model::missing(Gap::other, "known to BTF only at the function's entry");
        if (function_.is_clone) {
            location = model::missing(
                Gap::other,
                fmt::format("perhaps moved or dropped in the clone {}, which BTF does not describe",
                            place_.symbol));
        }
        const std::string key = name.empty() ? fmt::format("arg{}", locals_.size() + 1) : name;
        locals_.push_back(
            {{.kind = VariableKind::parameter, .name = key}, type, Arrival{std::move(location)}});
    }
}

const Local* VariableScope::local_named(std::string_view name) const {
    const Local* found = nullptr;
    for (const Local& local : locals_) {
        if (!local.variable.in_scope || local.variable.name != name) continue;
        if (local.host != nullptr) return found != nullptr ? found : &local;
        // An inner variable hides an outer one only from its declaration on.
        if (found != nullptr && local.variable.die &&
            dwarf::precedes_declaration(place_.scope, address_, local.variable.line)) {
            continue;
        }
        found = &local;
    }
    return found;
}

// For a variable that DWARF gives one place throughout its scope.
bool VariableScope::is_set(const Local& local, const Location& location) const {
    if (!is_automatic(location)) return true;
    const bool in_prologue = function_.is_in_prologue(address_);
    if (local.variable.kind == VariableKind::parameter) {
        const bool stays_in_register =
            function_.traits.is_optimised && !model::address_of(location);
        return !in_prologue || stays_in_register || frame_offset_of(location, viewpoint_) >= 0;
    }
    // Fortran declares all its variables before the first statement, and sets only its own there.
    const bool at_start = place_.kind == Place::Kind::inlined
                              ? address_ == place_.address
                              : place_.kind == Place::Kind::function &&
                                    function_.traits.language == Language::fortran &&
                                    !local.variable.is_artificial;
    return !in_prologue && !at_start &&
           !dwarf::opens_construct_of(local.variable, place_.scope, address_) &&
           (place_.kind == Place::Kind::usdt ||
            !dwarf::precedes_declaration(place_.scope, address_, local.variable.line));
}

Location VariableScope::locate(const Local& local) const {
    if (local.arrival && (place_.kind != Place::Kind::line || !local.variable.die))
        return local.arrival->location;
    dwarf::Viewpoint viewpoint = viewpoint_;
    viewpoint.wants_earliest =
        place_.kind == Place::Kind::inlined && local.variable.kind == VariableKind::parameter;
    const bool is_own_parameter =
        local.variable.kind == VariableKind::parameter && place_.scope == function_.die;
    const auto [location, holds_throughout, holds_from] =
        function_.locate(program_.binary(), viewpoint, local.variable.die,
                         program_.type_of(local.variable.die), is_own_parameter);
    // At a line that shares the entry's address, earlier lines may have changed a parameter.
    if (local.arrival && (holds_throughout || model::address_of(location)))
        return local.arrival->location;
    if (function_.traits.language == Language::go && is_own_parameter && !holds_throughout &&
        local.type->has_members()) {
        const std::int64_t offset = frame_offset_of(location, viewpoint_).value_or(-1);
        if (offset >= 0 && is_inside_go_parameter(*this, local.variable.name, offset))
            return unplaced_go_parts();
    }
    if (holds_throughout && !is_set(local, location)) return model::missing(Gap::not_set_yet);
    const bool is_blank = location.size() == 1 &&
                          location.front().kind == Fragment::Kind::missing &&
                          location.front().gap == Gap::optimised_out;
    if (is_blank && viewpoint_.at_entry && local.variable.kind == VariableKind::local &&
        place_.kind == Place::Kind::function) {
        return model::missing(Gap::not_set_yet);
    }
    return through_got(program_.binary(), location);
}

// Compilers keep such a variable for each bound that is not a constant, and set it once.
Location VariableScope::locate_bound(dwarf::DieRef variable) const {
    const auto local = std::ranges::find_if(
        locals_, [&](const Local& one) { return dwarf::is_instance_of(one.variable, variable); });
    if (local == locals_.end())
        return global_object(program_, dwarf::variable_at(variable)).location;
    const Object bound = object_of(*local);
    if (!bound.gap() || !viewpoint_.at_entry || local->host != nullptr) return bound.location;
    return dwarf::locate_by_entry_values(local->variable.die, viewpoint_).value_or(bound.location);
}

dwarf::Viewpoint VariableScope::viewpoint_for_bounds() const {
    dwarf::Viewpoint viewpoint = viewpoint_;
    viewpoint.is_before_frame = function_.is_in_prologue(address_);
    return viewpoint;
}

dwarf::Viewpoint VariableScope::viewpoint_of(const Local* local) const {
    dwarf::Viewpoint viewpoint = local != nullptr && local->host != nullptr
                                     ? local->host->viewpoint
                                     : viewpoint_for_bounds();
    // What an optimised host keeps outside the record may be stale.
    viewpoint.is_before_frame |= local != nullptr && local->host != nullptr && local->host->record;
    viewpoint.variable = [this](dwarf::DieRef variable) { return locate_bound(variable); };
    return viewpoint;
}

Object VariableScope::object_of(const Local& local) const {
    if (local.host != nullptr) return local.host->object_of(program_, function_, local.variable);
    return {.name = local.variable.name,
            .type = local.type != nullptr ? local.type : &program_.type_of(local.variable.die),
            .location = locate(local)};
}

Result<Root> VariableScope::find(const spec::Argument& argument) const {
    if (dwarf::is_fortran(source_)) {
        Result<std::optional<Root>> root = find_in_fortran(*this, argument);
        if (!root) return root.take_error().at(argument.variable_span);
        if (*root) return std::move(**root);
    }
    std::vector<spec::Access> path = argument.path;
    if (const Local* local = local_named(argument.variable)) {
        if (function_.traits.language == Language::go && local == locals_.data() &&
            local->variable.kind == VariableKind::parameter && place_.scope == function_.die) {
            const std::vector<spec::Access> steps = steps_to_go_receiver(
                program_.binary(), function_.entry, *local->type, argument.variable_span);
            path.insert(path.begin(), steps.begin(), steps.end());
        }
        return Root{object_of(*local), local, std::move(path)};
    }
    // Go calls a variable that lives on the heap &name, and gives its address.
    if (const Local* escaped = local_named("&" + argument.variable)) {
        path.insert(path.begin(), {.span = argument.variable_span});
        return Root{object_of(*escaped), escaped, std::move(path)};
    }
    for (const char* name : {"this", "__closure"}) {
        const Local* self = local_named(name);
        if (self == nullptr) continue;
        Object object = object_of(*self);
        if (object.type->kind != Type::Kind::pointer ||
            !find_member(object.type->pointee(), argument.variable))
            continue;
        path.insert(path.begin(), {.member = argument.variable, .span = argument.variable_span});
        return Root{std::move(object), self, std::move(path)};
    }
    auto global = find_global(program_, source_, argument.variable);
    if (function_.traits.language == Language::go && !path.empty() && (!global || !*global)) {
        global = find_global(program_, source_, argument.variable + "." + path.front().member);
        path.erase(path.begin());
    }
    if (!global) return global.take_error().at(argument.variable_span);
    if (!*global) return not_found(argument);
    return Root{std::move(**global), nullptr, std::move(path)};
}

Diagnostic VariableScope::not_found(const spec::Argument& argument) const {
    const std::string& name = argument.variable;
    const std::string where = program_.binary().function_name(function_.entry);
    Diagnostic problem =
        error("no variable '{}' is in scope in {}", name, where).at(argument.variable_span);
    std::vector<std::string> names = global_names(program_, source_);
    std::vector<std::string> in_scope;
    for (const Local& local : locals_) {
        if (local.variable.name == name) {
            return std::move(problem)
                .note(fmt::format("it belongs to a block that declares it at line {}",
                                  local.variable.line))
                .hint("probe a later line of that block; see them with: " +
                      resolve::lines_command(program_.binary(), place_));
        }
        if (local.variable.in_scope && !local.variable.name.empty() &&
            (!local.variable.is_artificial || local.variable.name == "this"))
            in_scope.push_back(local.variable.name);
    }
    if (auto near = did_you_mean(name, in_scope)) return std::move(problem).hint(*near);
    if (auto near = did_you_mean(name, names)) problem.hints.push_back(*near);
    if (name == "errno")
        problem.notes.emplace_back("errno is thread-local, which the kernel cannot fetch");
    if (!in_scope.empty())
        problem.notes.push_back("the variables there are " + join(in_scope, ", "));
    return std::move(problem).hint("list what can be read with: " +
                                   resolve::vars_command(program_.binary(), place_));
}

Location VariableScope::nth_argument(std::uint32_t index) const {
    const auto by_convention = [&](std::uint32_t position) {
        return program_.machine().nth_integer_argument(function_.convention, position);
    };
    if (!function_.die || !function_.has_changed_signature()) return by_convention(index);
    // The optimiser may have removed this one or an earlier one, and moved the rest up.
    std::uint32_t position = 0;
    for (const Local& local : locals_) {
        if (!local.arrival || local.type->kind == Type::Kind::floating) continue;
        const auto first_byte = [](const Location& location) {
            return model::read_bits(location, 0, 8);
        };
        if (first_byte(local.arrival->location) != first_byte(by_convention(position))) break;
        if (position++ == index) return by_convention(index);
    }
    return model::missing(Gap::other,
                          "perhaps moved or dropped by the optimiser, which changed "
                          "this function's parameters");
}

}  // namespace upc::values
