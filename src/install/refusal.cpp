#include "refusal.hpp"

#include <algorithm>
#include <cerrno>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/tracefs/instance.hpp"

namespace upc::install {
namespace {

Span whole(const std::string& text) {
    return {.text = text, .begin = 0, .end = text.size()};
}

Diagnostic at_its_probe(Diagnostic problem, const model::Plan& plan, const model::Site& site) {
    if (site.actions.empty()) return problem;
    return std::move(problem).at(whole(plan.rows[site.actions.front().row].definition));
}

// The field that the caret is in. Without a caret, the only one that the planner did not check.
std::optional<std::size_t> field_at_fault(const model::Site& site, const DefinitionLine& line,
                                          const std::optional<tracefs::LoggedError>& logged) {
    std::optional<std::size_t> found;
    for (std::size_t i = 0; i < site.fields.size(); ++i) {
        if (logged) {
            if (logged->column > line.text.rfind(' ', line.fetch_columns[i])) found = i;
        } else if (site.fields[i].base == model::Fetch::Base::verbatim) {
            if (found) return std::nullopt;
            found = i;
        }
    }
    return found;
}

Diagnostic at_field(Diagnostic problem, const model::Fetch& field, std::size_t column_in_fetch) {
    problem.span = field.source;
    // Only a verbatim fetch has a text, which is then exactly what its source covers.
    if (problem.span && column_in_fetch < field.text.size()) {
        problem.span->begin += column_in_fetch;
    }
    problem.notes.insert(problem.notes.end(), field.notes_if_refused.begin(),
                         field.notes_if_refused.end());
    problem.hints = field.hints_if_refused;
    return problem;
}

Diagnostic from_errno(int error_number, const model::Site& site, const DefinitionLine& line) {
    Diagnostic problem =
        system_error(error_number, fmt::format("the kernel refused the probe at {}", site.label));
    if (error_number == E2BIG || line.text.size() > model::max_definition_text) {
        return std::move(problem)
            .note("a value's fetch is too long, or there are too many")
            .hint("ask for fewer or simpler values");
    }
    if (error_number == ENODEV) {
        return std::move(problem)
            .note("the kernel has run out of event ids")
            .hint("remove events that are not needed: uprobe-count clean");
    }
    return std::move(problem).note("its error_log has no entry for it");
}

}  // namespace

Diagnostic explain_refused_definition(const model::Plan& plan, const model::Site& site,
                                      const DefinitionLine& line, int error_number,
                                      const std::optional<tracefs::LoggedError>& logged) {
    Diagnostic problem = logged ? error("the kernel refused the probe: {}", logged->message)
                                : from_errno(error_number, site, line);
    if (const std::optional<std::size_t> field = field_at_fault(site, line, logged)) {
        const std::size_t begin = line.fetch_columns[*field];
        const std::size_t column = logged && logged->column > begin ? logged->column - begin : 0;
        problem = at_field(std::move(problem), site.fields[*field], column);
    }
    if (!problem.span) problem = at_its_probe(std::move(problem), plan, site);
    if (problem.hints.empty())
        problem.hints.emplace_back("--dry-run shows what the kernel is told");
    return problem;
}

Diagnostic explain_refused_site(const model::Plan& plan, const model::Site& site,
                                int error_number) {
    Diagnostic problem =
        error_number == tracefs::unsupported_instruction
            ? error("the kernel cannot probe the instruction at {}: {}", site.label,
                    site.instruction)
            : system_error(error_number, "the kernel cannot enable the probe at " + site.label);
    if (error_number == EIO) {
        problem.notes.emplace_back("the kernel cannot read code from this kind of file system");
        problem.hints.emplace_back("probe a copy on a local disk");
    } else if (error_number == EINVAL) {
        problem.notes.emplace_back("another tracer may be probing it with a different semaphore");
    } else if (!site.actions.empty()) {
        problem.hints.push_back("probe another line, or leave it out: --exclude " +
                                shell_quote(plan.rows[site.actions.front().row].name));
    }
    return at_its_probe(std::move(problem), plan, site);
}

}  // namespace upc::install
