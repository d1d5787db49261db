#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/code_file.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/checkpoint.hpp"

namespace upc::recording {

// A segment of pages takes no more once it has this many bytes, however little a part may keep.
constexpr std::uint64_t min_segment_bytes = 16U << 10U;

// Whom a recording's files are given to, when root writes them for someone else.
struct FileOwner {
    uid_t user = 0;
    gid_t group = 0;
};

// Writes one part of a recording. Whenever the writer dies, what it wrote so far opens.
class Writer {
public:
    // Makes the recording if need be, and a new part in it. Writers of one job share a recording;
    // a directory that holds anything else is refused. `force` replaces a recording that nobody
    // is writing, and nothing else.
    static Result<std::unique_ptr<Writer>> create(const std::string& directory,
                                                  const model::Part& part, bool force,
                                                  std::optional<FileOwner> owner = {});
    // Goes on with the only part of a recording, and loads its manifest into `part`.
    static Result<std::unique_ptr<Writer>> reopen(const std::string& directory, model::Part& part);
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer();

    // Cheap unless the plan has changed. Save a format or generation before appending its pages.
    Result<> save(const model::Part& part);
    // Whole pages, as trace_pipe_raw gave them.
    Result<> append_pages(std::uint32_t cpu, Bytes pages);
    Result<> append_facts(std::span<const model::TaskFact> tasks,
                          std::span<const model::Mapping> mappings);
    Result<> save_code(std::span<const model::CodeFile> files);
    [[nodiscard]] const std::string& part_directory() const;
    // Each save() replaces this file.
    [[nodiscard]] std::string manifest_path() const;
    // `modified_ns` is for one that only stands in for the last, and is to seem as old.
    Result<> save_checkpoint(const std::string& name, Checkpoint checkpoint,
                             std::optional<std::uint64_t> modified_ns = {});
    Result<> remove_checkpoint(const std::string& name);
    // By CPU. It removes whole segments only.
    Result<> drop_pages_before(const std::map<std::uint32_t, std::uint64_t>& offsets);
    Result<> drop_facts_before(std::uint64_t time_ns);
    // Forgets the pages and the checkpoints, and keeps the rest.
    Result<> clear_pages();
    // Ends the writing. Gives whether every rank of the job now has a part that has ended, or whose
    // writer was killed. Of writers that end at once, only one is told so.
    bool leave_job(const model::Origin& origin);
    // Removes the part, and the recording with it if it was the only one.
    void discard();

private:
    struct Contents;
    explicit Writer(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::recording
