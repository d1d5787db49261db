#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "uprobe-count/process/task_watcher.hpp"
#include "uprobe-count/recording/writer.hpp"
#include "uprobe-count/runs/run.hpp"
#include "uprobe-count/stacks/tracker.hpp"

namespace upc::runs {

// Writes a run's recording, if it has one. A recording that cannot be written is no reason to stop
// the command, or to stop counting: so this warns of the first failure, and then writes no more.
class RunRecorder {
public:
    Result<> open(const RunRequest& request, const model::Part& part,
                  std::function<void(const Diagnostic&)> warn);
    void discard();

    void append_pages(std::uint32_t cpu, Bytes pages);
    void append_facts(const process::TaskFacts& facts);
    void save(const model::Part& part);
    // Keeps the pages to their limit. All the records up to that time have been appended.
    void fold(const model::Part& part, std::uint64_t until_ns);
    // Saves the finished part, after which another run may replace it.
    void close(const model::Part& part);

    [[nodiscard]] bool has_failed() const { return failure_.has_value(); }
    // Whether it was the last of its job's ranks to close.
    [[nodiscard]] bool has_completed_job() const { return has_completed_job_; }
    // Empty unless it was closed with everything written.
    [[nodiscard]] const std::string& whole_part_directory() const { return whole_part_directory_; }

private:
    [[nodiscard]] bool is_writing() const { return writer_ && !failure_; }
    void check(const Result<>& outcome);
    [[nodiscard]] model::Part with_limit(model::Part part) const;

    std::function<void(const Diagnostic&)> warn_;
    std::unique_ptr<recording::Writer> writer_;
    std::optional<stacks::CodeSaver> code_saver_;
    std::optional<Diagnostic> failure_;
    std::string whole_part_directory_;
    std::uint64_t keep_bytes_ = 0;
    std::uint64_t page_bytes_ = 0;  // that are on the disk
    bool has_completed_job_ = false;
};

}  // namespace upc::runs
