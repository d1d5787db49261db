#pragma once

#include <memory>

#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/query.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// The sink that makes a report. Rows of different parts are one if their identities agree.
// begin_part() fails if the query names a value that no row has.
class Aggregator final : public pairing::CallSink {
public:
    explicit Aggregator(Query query);
    ~Aggregator() override;

    // The statistics so far. Before the part has ended, calls that are still open are not in them.
    [[nodiscard]] Report report() const;

    [[nodiscard]] pairing::SinkNeeds needs() const override;
    void preview(const model::Part& part) override;
    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override;
    void end_part() override;
    void on_call(const pairing::Call& call) override;
    void on_unselected(const pairing::Call& call) override;

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::statistics
