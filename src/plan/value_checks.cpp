#include "value_checks.hpp"

#include <algorithm>

namespace upc::plan {

using ArgumentKind = spec::Argument::Kind;

StrictValues::StrictValues(const std::vector<Span>& arguments) {
    for (const Span& span : arguments) tallies_.push_back({span});
}

void StrictValues::add(const RowDraft& draft) {
    for (Tally& tally : tallies_) {
        for (const spec::Argument& argument : draft.request.arguments) {
            if (argument.span.text != tally.span.text || argument.span.begin != tally.span.begin)
                continue;
            for (const values::Reading& reading : draft.readings) {
                if (!reading.asked_by_name || reading.key != argument.key) continue;
                tally.was_read |= !reading.problem;
                if (!tally.problem) tally.problem = reading.problem;
            }
        }
    }
}

Result<> StrictValues::check() const {
    for (const Tally& tally : tallies_) {
        if (!tally.was_read && tally.problem) return *tally.problem;
    }
    return {};
}

Result<> check_return_value(const RowRequest& row_request) {
    const auto argument =
        std::ranges::find(row_request.arguments, ArgumentKind::retval, &spec::Argument::kind);
    const model::Row::Kind kind = row_request.target.kind;
    if (argument == row_request.arguments.end() || kind == model::Row::Kind::returns) return {};
    if (kind != model::Row::Kind::function) {
        return error("'{}' is not a whole function, so it has no return value",
                     row_request.target.name)
            .at(argument->span)
            .hint("ask for $retval with the function's name alone, or with FUNC%return");
    }
    if (row_request.count_only) {
        return error("--count probes entries only, where there is no return value yet")
            .at(argument->span)
            .hint("leave out --count, or count the returns: FUNC%return $retval");
    }
    const auto is_real = [](const resolve::Place& place) {
        return place.kind == resolve::Place::Kind::function;
    };
    if (row_request.is_exact && std::ranges::none_of(row_request.target.places, is_real)) {
        return error("'{}' was inlined everywhere, so it has no return to read a value at",
                     row_request.target.name)
            .at(argument->span)
            .hint("read the result in its caller: CALLER:LINE VARIABLE");
    }
    return {};
}

void add_filter_arguments(RowRequest& row_request, const filter::Condition& condition,
                          values::Planner& values) {
    for (const filter::Condition& operand : condition.operands)
        add_filter_arguments(row_request, operand, values);
    if (condition.kind != filter::Condition::Kind::name || row_request.target.places.empty())
        return;
    const auto is_named = [&](const spec::Argument& known) {
        return filter::same_key(known.key, condition.name);
    };
    const Result<std::vector<spec::Argument>> parsed = spec::parse_arguments(condition.span);
    if (std::ranges::any_of(row_request.arguments, is_named) || !parsed || parsed->size() != 1)
        return;
    const spec::Argument& argument = parsed->front();
    const model::Row::Kind kind = row_request.target.kind;
    const bool is_there =
        argument.kind == ArgumentKind::retval
            ? (kind == model::Row::Kind::function && !row_request.is_only_span_end) ||
                  kind == model::Row::Kind::returns
            : kind != model::Row::Kind::usdt && argument.kind == ArgumentKind::variable &&
                  values.in_scope(row_request.target.places.front(), argument);
    if (is_there) row_request.arguments.push_back(argument);
}

}  // namespace upc::plan
