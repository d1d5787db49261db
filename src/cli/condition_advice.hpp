#pragma once

#include <functional>
#include <set>
#include <string>

#include "terminal.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/pairing/sink.hpp"

namespace upc::cli {

// Warns, once, of a --where that is valid but hardly what was meant. Put it after the sinks that
// may refuse the condition.
class ConditionAdvice final : public pairing::CallSink {
public:
    using Warn = std::function<void(const Diagnostic&)>;
    explicit ConditionAdvice(std::string where, Warn warn = print_warning)
        : where_(std::move(where)), warn_(std::move(warn)) {}

    [[nodiscard]] pairing::SinkNeeds needs() const override { return {.preview = !where_.empty()}; }
    void preview(const model::Part& part) override;
    Result<> begin_part(const pairing::PartState& state) override;
    void on_call(const pairing::Call& /*call*/) override {}
    [[nodiscard]] bool finished() const override { return true; }

private:
    void examine(const filter::Condition& condition) const;

    std::string where_;
    Warn warn_;
    std::set<std::string> probes_;
    std::set<std::string> value_keys_;
    bool has_checked_ = false;
};

}  // namespace upc::cli
