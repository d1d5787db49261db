#include "run_recorder.hpp"

#include "uprobe-count/install/installation.hpp"

namespace upc::runs {

Result<> RunRecorder::open(const RunRequest& request, const model::Part& part,
                           std::function<void(const Diagnostic&)> warn) {
    if (request.directory.empty()) return {};
    warn_ = std::move(warn);
    std::optional<recording::FileOwner> owner;
    if (request.owner) owner = {request.owner->id, request.owner->group};
    TRY_ASSIGN(writer_, recording::Writer::create(request.directory, part, request.force, owner));
    TRY_ASSIGN(code_saver_, stacks::CodeSaver::open(*writer_, part));
    return {};
}

void RunRecorder::discard() {
    if (writer_) writer_->discard();
}

void RunRecorder::append_pages(std::uint32_t cpu, Bytes pages) {
    if (is_writing()) check(writer_->append_pages(cpu, pages));
}

void RunRecorder::append_facts(const process::TaskFacts& facts) {
    if (is_writing()) check(writer_->append_facts(facts.tasks, facts.mappings));
}

void RunRecorder::save(const model::Part& part) {
    if (is_writing()) check(writer_->save(part));
}

void RunRecorder::close(const model::Part& part) {
    if (writer_ && failure_) {
        model::Part stored = part;
        stored.incomplete = true;
        install::warn_readers(stored, "the recording ends early: " + failure_->message);
        (void)writer_->save(stored);  // if not, the missing end tells its readers as much
    }
    save(part);
    if (is_writing()) check(code_saver_->save(part));
    if (is_writing()) whole_part_directory_ = writer_->part_directory();
    code_saver_.reset();
    has_completed_job_ = writer_ && part.origin.job_ranks > 1U && writer_->leave_job(part.origin);
    writer_.reset();
}

void RunRecorder::check(const Result<>& outcome) {
    if (outcome) return;
    failure_ = outcome.error();
    warn_(outcome.take_error()
              .note("the recording keeps what it has so far, and gets no more")
              .hint("make room, or give -o a directory on another disk"));
}

}  // namespace upc::runs
