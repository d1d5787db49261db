// The text of --span:
//
//     NAME=FROM..TO [by KEY[=TO_KEY][,...]]
#pragma once

#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/spec/probe.hpp"

namespace upc::spec {

struct SpanPoint {
    Point point;
    std::vector<Argument> keys;  // as many at one end as at the other
};

struct SpanDefinition {
    std::string name;
    std::string text;  // as typed, without the blanks around it
    SpanPoint from;
    SpanPoint to;

    [[nodiscard]] Span name_span() const { return {text, 0, name.size()}; }
};

Result<SpanDefinition> parse_span(const std::string& typed);
// One that is repeated is taken once.
Result<std::vector<SpanDefinition>> parse_spans(std::span<const std::string> texts);

}  // namespace upc::spec
