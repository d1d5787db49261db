// What one writer knows about its records: one `run`, one rank of a job, or one probe set. A
// recording is one or more parts, each with its raw pages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/calibration.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::model {

// Every probe event has the field `tag` (u32) first, then the site's fields f0, f1, ...
constexpr const char* tag_field_name = "tag";

struct Origin {
    std::string host;
    std::string kernel;
    std::string job;  // the launcher's name for the job, or empty
    std::optional<std::int64_t> rank;
    std::optional<std::uint64_t> job_ranks;  // how many the job has, if its launcher says
    std::string set_name;                    // empty for a run
    std::vector<std::string> command;        // empty for a set or an attached run
    std::uint64_t start_wall_ns = 0;         // since 1970
    std::uint64_t start_ns = 0;              // the same moment on the records' clock
};

// The kernel's `format` file of an event that was enabled: a probe event or one of its own.
struct EventFormat {
    std::string group;
    std::string name;
    std::string text;
};

// Sites that were enabled together. A site cannot leave an enabled event, so dropping some means
// a new generation with the rest, enabled before the old one is disabled. Meanwhile one hit
// makes two records, of which the reader uses one.
struct Generation {
    std::uint32_t first_tag = 0;  // sites[N] has the tag first_tag + N; no tag is used twice
    std::vector<SiteIndex> sites;
    std::uint64_t enabled_ns = 0;  // taken once all of it was enabled
    std::optional<std::uint64_t> disabled_ns;
};

// A row that stopped counting before the part ended.
struct StoppedRow {
    RowIndex row = 0;
    std::uint64_t time_ns = 0;
    std::string reason;  // "deleted", "over the overhead budget"
};

// A time in which the probes of stopped rows were being taken out, which can hold the program up.
struct Removal {
    std::uint64_t begin_ns = 0;
    std::optional<std::uint64_t> end_ns;
};

// A fact about a thread that was learned from /proc. The kernel's task_newtask, task_rename,
// sched_process_exec and sched_process_exit records in the pages tell the rest.
struct TaskFact {
    std::uint64_t time_ns = 0;
    std::int32_t tid = 0;
    std::int32_t pid = 0;
    std::string comm;
    std::optional<std::int64_t> rank;  // where the tool ran outside the launcher
};

// An executable mapping that a process was seen to have.
struct Mapping {
    std::uint64_t time_ns = 0;
    std::int32_t pid = 0;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    FileOffset offset;
    std::string path;
};

struct Part {
    Origin origin;
    Plan plan;
    std::uint32_t memory_page_bytes = 4096;  // of the traced processes
    std::uint32_t page_bytes = 4096;         // of the kernel's ring buffer
    // The bits of a return address that may hold its signature, which readers clear.
    std::uint64_t signature_mask = 0;
    std::string header_page;  // the kernel's events/header_page
    std::vector<EventFormat> formats;
    std::vector<Generation> generations;
    std::vector<StoppedRow> stopped;
    // Rows that went on counting, but whose shared return points end no call from then on.
    std::vector<StoppedRow> stopped_sharing;
    std::vector<Removal> removals;  // in order
    // Moments, in order, at which all the probes were disabled for a while. An exit after one may
    // belong to another call than the entry before it.
    std::vector<std::uint64_t> pauses_ns;

    std::optional<Calibration> calibration;  // without one, times are not corrected
    std::optional<CostSampling> cost_sampling;
    std::uint64_t buffer_bytes = 0;  // of the kernel's buffer on each CPU
    // Of a set: the shortest time in which its calls have overflowed that buffer, or 0.
    std::uint64_t buffer_lasts_ns = 0;
    // The most that its pages may take before the oldest are folded; 0 for no limit.
    std::uint64_t keep_bytes = 0;
    // Of a set: each thread with records after this time has facts from then on.
    std::uint64_t facts_restated_ns = 0;

    // For each site, its hits as uprobe_profile counted them, which no lost record affects. Empty
    // where that count would include other processes.
    std::vector<std::uint64_t> site_hits;
    // Older kernels' counters miss hits that come at once on two CPUs. This is whether the buffer's
    // statistics showed that these missed none, and is absent where they could not tell.
    std::optional<bool> site_hits_exact;
    // Records that the kernel overwrote, by its own statistics. The pages mark where.
    std::uint64_t lost_events = 0;
    // Records that a set had to leave in the kernel, as when its disk was full. While there are
    // any, some CPUs' pages reach further than others', so readers stop at `complete_before_ns`.
    std::uint64_t unread_events = 0;
    std::optional<std::uint64_t> complete_before_ns;

    // The size of all the pages stored when the manifest was written, those that were folded
    // included. Only the reader fills this in.
    std::uint64_t stored_page_bytes = 0;

    std::optional<std::uint64_t> end_ns;  // absent while it runs, and if the writer was killed
    std::vector<std::string> warnings;    // for every reader of its statistics
    bool incomplete = false;              // records are missing that nothing counted; see warnings
};

// Puts rows that have no sites before the row `place`, and renumbers those after them.
void insert_rows(Part& part, RowIndex place, const std::vector<Row>& rows);

// For each row, when a generation that held its r: last gave way to another; 0 for never. Since
// Linux 6.13 an event sees only the returns of calls that began while it was enabled
// (handle_uretprobe_chain), so a call that was running then has no exit in either generation.
std::vector<std::uint64_t> return_probes_renewed_ns(const Part& part);

}  // namespace upc::model
