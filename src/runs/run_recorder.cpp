#include "run_recorder.hpp"

#include "uprobe-count/folding/fold.hpp"
#include "uprobe-count/install/installation.hpp"

namespace upc::runs {

Result<> RunRecorder::open(const RunRequest& request, const model::Part& part,
                           std::function<void(const Diagnostic&)> warn) {
    if (request.directory.empty()) return {};
    warn_ = std::move(warn);
    keep_bytes_ = request.keep_bytes;
    std::optional<recording::FileOwner> owner;
    if (request.owner) owner = {request.owner->id, request.owner->group};
    TRY_ASSIGN(writer_, recording::Writer::create(request.directory, with_limit(part),
                                                  request.force, owner));
    TRY_ASSIGN(code_saver_, stacks::CodeSaver::open(*writer_, part));
    return {};
}

void RunRecorder::discard() {
    if (writer_) writer_->discard();
}

void RunRecorder::append_pages(std::uint32_t cpu, Bytes pages) {
    page_bytes_ += pages.size();
    if (is_writing()) check(writer_->append_pages(cpu, pages));
}

void RunRecorder::append_facts(const process::TaskFacts& facts) {
    if (is_writing()) check(writer_->append_facts(facts.tasks, facts.mappings));
}

void RunRecorder::save(const model::Part& part) {
    if (is_writing())
        check(keep_bytes_ == 0 ? writer_->save(part) : writer_->save(with_limit(part)));
}

// Ranks share one part's description, but each has its own recording.
model::Part RunRecorder::with_limit(model::Part part) const {
    part.keep_bytes = keep_bytes_;
    return part;
}

void RunRecorder::fold(const model::Part& part, std::uint64_t until_ns) {
    if (keep_bytes_ == 0 || page_bytes_ <= keep_bytes_) return;
    save(part);
    if (!is_writing()) return;
    const Result<folding::Folded> folded = folding::fold(*writer_, with_limit(part), until_ns);
    if (folded) page_bytes_ = folded->kept_bytes;
    check(folded);
}

void RunRecorder::close(const model::Part& part) {
    if (writer_ && failure_) {
        model::Part stored = with_limit(part);
        stored.incomplete = true;
        install::warn_readers(stored, "the recording ends early: " + failure_->message);
        (void)writer_->save(stored);  // if not, the missing end tells its readers as much
    }
    save(part);
    if (is_writing()) check(code_saver_->save(part));
    if (part.end_ns) fold(part, *part.end_ns);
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
