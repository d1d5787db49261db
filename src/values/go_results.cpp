// Where one of Go's results is returned depends on the types of all before it, and its DWARF does
// not always list them all; resolve/go_source.hpp says when. So the function's declaration fills
// the gaps, and its code has the last word: Go computes nothing that it does not use, so what is
// put in a register just before a return, and not used again, is a result.
#include "go_results.hpp"

#include <algorithm>

#include "go_types.hpp"
#include "uprobe-count/dwarf/names.hpp"

namespace upc::values {
namespace {

using model::Location;
using model::Type;

struct GoResult {
    std::string name;
    const Type* type = nullptr;
};
using GoResults = std::vector<GoResult>;

GoResults described_results(const VariableScope& scope) {
    GoResults results;
    for (const Local& local : scope.locals()) {
        const std::string& name = local.variable.name;
        if (local.variable.kind == dwarf::Variable::Kind::result)
            results.push_back({name.substr(name.starts_with('~') ? 1 : 0), local.type});
    }
    return results;
}

// Nothing if the type of one is not found.
std::optional<GoResults> declared_results(const VariableScope& scope, const resolve::GoName& name,
                                          const resolve::GoDeclaration& declaration,
                                          const GoResults& described) {
    const GoTypeFinder finder(scope.program(), name, declaration);
    GoResults results;
    for (const auto& [own_name, spelling] : declaration.results) {
        const bool is_blank = own_name.empty() || own_name == "_";
        GoResult result{is_blank ? fmt::format("r{}", results.size()) : own_name};
        const auto known = std::ranges::find(described, result.name, &GoResult::name);
        result.type = known != described.end() ? known->type : finder.find(spelling);
        if (result.type == nullptr) return std::nullopt;
        results.push_back(std::move(result));
    }
    return results;
}

// Results take the same registers as arguments, in the same order.
std::vector<model::Register> result_registers(const VariableScope& scope) {
    std::vector<model::Register> registers;
    for (;;) {
        const std::optional<model::Term> word =
            model::read_bits(scope.program().machine().nth_integer_argument(
                                 scope.function().convention, registers.size()),
                             0, 64);
        if (!word || word->base != model::Term::Base::reg) return registers;
        registers.push_back(word->reg);
    }
}

bool is_set_for_return(const code::Body& body, const code::Node& ret, model::Register reg) {
    for (auto index = ret.previous; index; index = body.nodes[*index].previous) {
        const machine::Instruction& one = body.at(*index);
        if (one.flow != machine::Instruction::Flow::next) break;
        if (one.role == machine::Instruction::Role::filler) continue;
        // An atomic exchange, a copying loop or a division also writes what nobody asked for.
        const bool has_side_products = (one.memory && one.memory->written) ||
                                       one.writes_unnamed_memory ||
                                       one.role == machine::Instruction::Role::slow;
        if (one.written.contains(reg)) return !has_side_products;
        if (one.used.contains(reg)) break;
    }
    return false;
}

// There may be more: one that a callee returned, for one, is passed on untouched.
std::size_t least_result_words(const VariableScope& scope) {
    const auto body = scope.program().binary().code().body_at(scope.function().entry);
    if (!body) return 0;
    std::vector<model::Register> registers = result_registers(scope);
    const auto is_result = [&](model::Register reg) {
        return std::ranges::any_of((*body)->nodes, [&](const code::Node& node) {
            return node.instruction.flow == machine::Instruction::Flow::ret &&
                   is_set_for_return(**body, node, reg);
        });
    };
    while (!registers.empty() && !is_result(registers.back())) registers.pop_back();
    return registers.size();
}

// Several results become one struct.
Object placed_results(const VariableScope& scope, const GoResults& results) {
    Program& program = scope.program();
    machine::Signature signature{.parameters = scope.signature().parameters};
    for (const GoResult& result : results) signature.results.push_back(result.type);
    const machine::CallLayout layout =
        program.machine().lay_out_call(scope.function().convention, signature);
    const Location unknown =
        model::missing(model::Gap::other, "returned after a value whose layout is unknown");
    if (results.size() == 1)
        return {"$retval", results[0].type, layout.results[0].value_or(unknown)};
    Type tuple{.kind = Type::Kind::structure, .name = "the results"};
    Location location;
    for (const auto& [name, type] : results) {
        model::append(location, layout.results[tuple.members.size()].value_or(unknown),
                      tuple.size_bytes * 8, type->size_bytes * 8);
        tuple.members.push_back({name, type, tuple.size_bytes * 8});
        tuple.size_bytes += (type->size_bytes + 7) / 8 * 8;
    }
    model::finish_members(tuple);
    return {"$retval", &program.types().keep(std::move(tuple)), std::move(location)};
}

std::size_t words_taken_by(const Object& results) {
    return std::ranges::count(results.location, model::Fragment::Kind::value,
                              &model::Fragment::kind);
}

Object untyped_words(const VariableScope& scope, std::size_t count) {
    GoResults words;
    while (words.size() < count)
        words.push_back(
            {fmt::format("word{}", words.size()), &scope.program().types().integer(8, false)});
    Object object = placed_results(scope, words);
    object.hexadecimal = true;
    return object;
}

}  // namespace

Result<Object> go_results(const VariableScope& scope) {
    Program& program = scope.program();
    const CompiledFunction& function = scope.function();
    const resolve::GoName name(dwarf::declared_name(function.die));
    const std::optional<resolve::GoDeclaration> declaration =
        program.go_sources().declaration_of(function.die, function.entry);
    std::optional<GoResults> results = described_results(scope);
    if (declaration && declaration->results.size() == results->size() && !results->empty())
        return placed_results(scope, *results);
    if (declaration && declaration->results.size() > results->size())
        results = declared_results(scope, name, *declaration, *results);

    const std::string where = program.binary().function_name(function.entry);
    const std::size_t least_words = least_result_words(scope);
    if (results && !results->empty()) {
        Object placed = placed_results(scope, *results);
        if (words_taken_by(placed) >= least_words) return placed;
    } else if (results && declaration) {
        return error("{} returns nothing", where)
            .hint("leave $retval out; FUNC%return counts the returns by itself");
    }
    if (least_words != 0) return untyped_words(scope, least_words);
    return error("no result of {} is described", where)
        .note("Go leaves out unnamed results if a range-over-func loop returns them, or it inlines")
        .hint(declaration ? "give its results names"
                          : "if it has results, name the top of its source with --source-dir DIR");
}

}  // namespace upc::values
