#pragma once

#include <map>
#include <span>
#include <vector>

#include "uprobe-count/analysis/report.hpp"
#include "uprobe-count/analysis/selector.hpp"
#include "uprobe-count/analysis/sink.hpp"

namespace upc::analysis {

// Keeps a few of the slowest calls of every function. The slowest of all, which a report has, are
// mostly those of the outermost ones.
class SlowestOfEach final : public CallSink {
public:
    explicit SlowestOfEach(const Selection& selection)
        : raw_(selection.raw), selector_(selection) {}

    // The slowest first. They have no name and no thread.
    [[nodiscard]] std::span<const SlowCall> of(const ReportRow& row) const;

    [[nodiscard]] Needs needs() const override {
        return {.values = true, .preview = selector_.has_condition()};
    }
    void preview(const model::Part& part) override { selector_.preview(part); }
    Result<> begin_part(const PartState& state) override;
    Result<> update_part() override;
    void on_call(const Call& call) override;

private:
    bool raw_;
    Selector selector_;
    const PartState* state_ = nullptr;
    std::map<RowIdentity, std::vector<SlowCall>> calls_;
    std::vector<std::vector<SlowCall>*> rows_;
};

}  // namespace upc::analysis
