// Checks on values that can be made only once every place has been planned.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "context.hpp"

namespace upc::plan {

// A value that an exact probe asks for by name must be readable at one of its places at least.
class StrictValues {
public:
    explicit StrictValues(const std::vector<Span>& arguments);

    void add(const RowDraft& draft);
    [[nodiscard]] Result<> check() const;

private:
    struct Tally {
        Span span;
        bool was_read = false;
        std::optional<Diagnostic> problem;
    };
    std::vector<Tally> tallies_;
};

// Refuses $retval where there is no return to read it at.
Result<> check_return_value(const RowRequest& row_request);

// Records the variables that the filter names, so that the user need not name them twice.
void add_filter_arguments(RowRequest& row_request, const filter::Condition& condition,
                          values::Planner& values);

}  // namespace upc::plan
