#include "row_requests.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_map>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/filter/condition.hpp"

namespace upc::plan {
namespace {

using ArgumentKind = spec::Argument::Kind;

// Looking into more of a glob's functions for a stray word would read most of the DWARF.
constexpr std::size_t max_places_searched = 64;

struct Found {
    spec::Probe probe;
    resolve::Resolution resolution;
    std::string text;
};

bool is_in_scope(values::Planner& values, const Found& found, const spec::Argument& argument) {
    if (argument.kind != ArgumentKind::variable) return true;
    std::size_t searched = 0;
    for (const resolve::Target& target : found.resolution.targets) {
        for (const resolve::Place& place : target.places) {
            if (values.in_scope(place, argument)) return true;
            if (++searched == max_places_searched) return false;
        }
    }
    return false;
}

Diagnostic ambiguity(const Found& before, const spec::Word& word) {
    const std::string text(trim(word.text));
    return error("'{}' is both a function and a value at '{}'", text, before.text)
        .at({word.text, 0, word.text.size(), word.origin})
        .hint(fmt::format("for the value, put it in the probe's word: {}",
                          shell_quote(before.text + " " + text)))
        .hint(fmt::format("for the function, write {}", shell_quote(text + "@*")));
}

Result<> merge_arguments(RowRequest& row_request, const std::vector<spec::Argument>& more) {
    for (const spec::Argument& argument : more) {
        const auto same =
            std::ranges::find(row_request.arguments, argument.key, &spec::Argument::key);
        if (same == row_request.arguments.end()) {
            TRY(spec::check_room_after(row_request.arguments, argument));
            row_request.arguments.push_back(argument);
        } else if (same->span.covered() != argument.span.covered()) {
            return error("two values of '{}' would both be called '{}'", row_request.target.name,
                         argument.key)
                .at(argument.span)
                .hint(fmt::format("give this one a name of its own: other={}",
                                  argument.expression.covered()));
        }
    }
    return {};
}

void merge_places(resolve::Target& target, const resolve::Target& more) {
    for (const resolve::Place& place : more.places) {
        const bool is_known = std::ranges::any_of(target.places, [&](const resolve::Place& known) {
            return known.kind == place.kind && known.address == place.address &&
                   (known.scope == place.scope || known.kind != resolve::Place::Kind::inlined);
        });
        if (!is_known) target.places.push_back(place);
    }
    for (const std::string& note : more.notes) add_once(target.notes, note);
}

class RequestReader {
public:
    RequestReader(resolve::Binary& binary, values::Planner& values, const Request& request)
        : binary_(binary),
          values_(values),
          options_(request.find),
          count_only_(request.count_only) {}

    // A probe is merged as soon as it is whole, so that a limit stops a long list early.
    Result<> read(const spec::Word& word) {
        TRY(interpret(word));
        return whole_ ? merge(*std::exchange(whole_, std::nullopt)) : Result<>();
    }

    Result<RowRequests> finish(std::span<EndRequest* const> ends) && {
        if (last_) TRY(merge(*std::move(last_)));
        for (EndRequest* end : ends) TRY(bring(*end));
        return std::move(requests_);
    }

private:
    Result<> interpret(const spec::Word& word) {
        Result<spec::Probe> probe = spec::parse_probe(word);
        // Each line of a file is a definition by itself.
        const bool may_be_values = last_ && word.origin.empty();
        auto arguments = spec::parse_arguments({word.text, 0, word.text.size(), word.origin});
        if (!may_be_values || !arguments || arguments->empty()) {
            const bool meant_values = may_be_values && !arguments && !probe &&
                                      trim(word.text).find_first_of("$%@+\\") == 0;
            return meant_values ? arguments.take_error() : add_probe(probe, word);
        }
        const bool is_code = probe && resolve::names_code(binary_, probe->point);
        const spec::Argument& first = arguments->front();
        if (is_code && first.kind != ArgumentKind::variable) return add_probe(probe, word);
        if (is_in_scope(values_, *last_, first)) {
            if (is_code) return ambiguity(*last_, word);
            return add_arguments(*arguments, word);
        }
        Result<> added = add_probe(probe, word);
        if (added || is_code) return added;
        // It is neither. A path of members was surely meant as a value; a bare name may be either.
        if (!first.path.empty() && !binary_.file().is_go()) return add_arguments(*arguments, word);
        return added.take_error().note(
            fmt::format("nor is '{}' a variable at '{}'", first.variable, last_->text));
    }

    Result<> add_probe(const Result<spec::Probe>& probe, const spec::Word& word) {
        if (!probe) return probe.take_error();
        TRY_ASSIGN(resolve::Resolution resolution,
                   resolve::find_targets(binary_, probe->point, options_));
        whole_ = std::exchange(last_,
                               Found{*probe, std::move(resolution), std::string(trim(word.text))});
        return {};
    }

    Result<> add_arguments(std::vector<spec::Argument>& arguments, const spec::Word& word) {
        std::vector<spec::Argument>& all = last_->probe.arguments;
        for (spec::Argument& argument : arguments) {
            TRY(spec::check_room_after(all, argument));
            all.push_back(std::move(argument));
        }
        last_->text += fmt::format(" {}", trim(word.text));
        return {};
    }

    // A function's return is taken from its timed calls, which have the values of the whole call
    // and can be seen to end in more ways. A row that counts its returns serves if it is there.
    Result<resolve::Resolution> find_end(spec::Point point) {
        TRY_ASSIGN(resolve::Resolution found, resolve::find_targets(binary_, point, options_));
        if (!point.at_return || point.kind != spec::Point::Kind::function) return found;
        point.at_return = false;
        TRY_ASSIGN(resolve::Resolution calls, resolve::find_targets(binary_, point, options_));
        const auto is_there = [&](const resolve::Target& one) {
            return by_name_.contains(one.name);
        };
        const bool counts_returns = std::ranges::any_of(found.targets, is_there) &&
                                    std::ranges::none_of(calls.targets, is_there);
        return counts_returns ? std::move(found) : std::move(calls);
    }

    Result<> bring(EndRequest& end) {
        const spec::Point& point = end.typed->point;
        TRY_ASSIGN(resolve::Resolution found, find_end(point));
        for (const resolve::Target& target : found.targets) end.rows.push_back(target.name);
        const std::size_t named = requests_.rows.size();
        TRY(merge({{point}, std::move(found), std::string(point.span.covered())}));
        for (const std::string& name : end.rows) {
            const std::size_t index = by_name_.at(name);
            RowRequest& row = requests_.rows[index];
            row.bounds_span = true;
            if (index >= named && !count_only_) row.count_only = row.is_only_span_end = true;
            if (point.at_return) row.count_only = row.is_only_span_end = false;
            for (const spec::Argument& key : end.typed->keys) TRY(add_key(row, key));
        }
        return {};
    }

    Result<> add_key(RowRequest& row, const spec::Argument& key) {
        // The probe may have given a value that name, or a type.
        if (!key.cast && std::ranges::any_of(row.arguments, [&](const spec::Argument& known) {
                return filter::same_key(known.key, key.key);
            })) {
            return {};
        }
        // With no values named, a USDT probe has all its arguments, and it keeps them.
        if (row.arguments.empty() && row.target.kind == model::Row::Kind::usdt && !key.cast)
            row.arguments.push_back({.kind = ArgumentKind::params, .key = "$params"});
        requests_.strict_arguments.push_back(key.span);
        return merge_arguments(row, {key});
    }

    Result<> merge(Found found) {
        const spec::Point& point = found.probe.point;
        for (resolve::Target& target : found.resolution.targets) {
            const auto [known, is_new] = by_name_.try_emplace(target.name, requests_.rows.size());
            if (is_new) {
                requests_.rows.push_back({std::move(target), {}, found.text, point.span});
                requests_.rows.back().count_only = count_only_;
            } else if (requests_.rows[known->second].target.kind != target.kind) {
                return error("two different probes would both be called '{}'", target.name)
                    .at(point.span)
                    .hint("give this one another event name");
            } else {
                merge_places(requests_.rows[known->second].target, target);
            }
            RowRequest& row_request = requests_.rows[known->second];
            TRY(merge_arguments(row_request, found.probe.arguments));
            if (!point.is_glob && !std::exchange(row_request.is_exact, true)) {
                row_request.span = point.span;
                row_request.definition = found.text;
            }
        }
        if (!point.is_glob) {
            for (const spec::Argument& argument : found.probe.arguments) {
                requests_.strict_arguments.push_back(argument.span);
            }
        }
        std::ranges::move(found.resolution.skipped, std::back_inserter(requests_.skipped));
        return {};
    }

    resolve::Binary& binary_;
    values::Planner& values_;
    const resolve::FindOptions& options_;
    bool count_only_;
    std::optional<Found> last_;  // the next word may add values to it
    std::optional<Found> whole_;
    RowRequests requests_;
    std::unordered_map<std::string, std::size_t> by_name_;
};

}  // namespace

Result<RowRequests> read_row_requests(resolve::Binary& binary, values::Planner& values,
                                      std::span<const spec::Word> words,
                                      std::span<EndRequest* const> ends, const Request& request) {
    RequestReader reader(binary, values, request);
    for (const spec::Word& word : words) TRY(reader.read(word));
    return std::move(reader).finish(ends);
}

}  // namespace upc::plan
