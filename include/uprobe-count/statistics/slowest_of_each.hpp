#pragma once

#include <map>
#include <span>
#include <vector>

#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Keeps a few of the slowest calls of every function. The slowest of all, which a report has, are
// mostly those of the outermost ones.
class SlowestOfEach final : public pairing::CallSink {
public:
    // The slowest first. They have no name and no thread.
    [[nodiscard]] std::span<const SlowCall> of(const ReportRow& row) const;

    [[nodiscard]] pairing::SinkNeeds needs() const override { return {.values = true}; }
    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override;
    void on_call(const pairing::Call& call) override;

private:
    const pairing::PartState* state_ = nullptr;
    std::map<pairing::RowIdentity, std::vector<SlowCall>> calls_;
    std::vector<std::vector<SlowCall>*> rows_;
};

}  // namespace upc::statistics
