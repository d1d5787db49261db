#pragma once

#include <memory>
#include <optional>
#include <string>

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
    // The same with ReportRow::counters, and an overhead that has never been higher.
    Report counters();
    // The same with only the intervals that end by a time of the records and were not taken before,
    // and the late calls of those that were. Nothing if there are none. Without a time, all of
    // them.
    std::optional<Report> take_intervals(std::optional<std::uint64_t> until_ns);
    // The figures for a checkpoint, which begin_part() takes in again. Only while reading one part.
    std::string store();

    [[nodiscard]] pairing::SinkNeeds needs() const override;
    void preview(const model::Part& part) override;
    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override;
    void end_part() override;
    void on_call(const pairing::Call& call) override;
    void on_unselected(const pairing::Call& call) override;
    void on_gap(const pairing::LossGap& gap) override;
    [[nodiscard]] std::optional<std::uint32_t> resumed_group(std::uint32_t stored) const override;

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::statistics
