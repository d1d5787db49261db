// A plan says where the kernel is to probe, what it records there, and what each record means.
//
// Rows are what the user sees. Sites are what the kernel sees. They are many to many: a function
// has an entry and several exits, and one instruction may end a call, end its tail caller's call
// and be a probed line. So a site lists its actions, and the pairer carries them out in order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/capture.hpp"
#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/model/recipe.hpp"

namespace upc::model {

using RowIndex = std::uint32_t;
using SiteIndex = std::uint32_t;
using FieldIndex = std::uint16_t;

// Enough to tell whether a path still leads to the file that was planned for.
struct FileIdentity {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t size_bytes = 0;
    std::uint64_t modified_ns = 0;

    bool operator==(const FileIdentity&) const = default;
};

// What the command of a run finds at a binary's path, in place of the file that others see.
struct PrivateCopy {
    FileIdentity identity;
    std::string open_path;  // for this process alone, so it is not stored
};

struct ProbedBinary {
    std::string path;       // absolute, as the traced process names it
    std::string open_path;  // how this process reaches it; differs for another mount namespace
    std::string build_id;   // hexadecimal, or empty
    FileIdentity identity;
    std::string btf;  // the types of its recipes, as raw BTF; empty where no value is read
    Capture capture;
    std::uint64_t code_hash = 0;  // stands in for a missing build id once it is probed; else 0
    std::optional<PrivateCopy> copy;
};

// The file that gets a binary's probes, and that the traced processes map.
inline const FileIdentity& probed_identity(const ProbedBinary& binary) {
    return binary.copy ? binary.copy->identity : binary.identity;
}
inline const std::string& probed_path(const ProbedBinary& binary) {
    return binary.copy ? binary.copy->open_path : binary.open_path;
}

// A row at one end of a span. It goes by name, since a probe set may replace it with another.
struct SpanProbe {
    std::uint32_t binary = 0;
    std::string name;
};

struct SpanEnd {
    std::vector<SpanProbe> probes;
    bool at_return = false;         // of a function's calls, instead of at their entries
    std::vector<std::string> keys;  // among the probes' value keys; as many at both ends
};

// Without keys, an end belongs to the innermost open span of its thread. With them, it belongs to
// the one of its process whose keys are equal.
struct SpanEnds {
    SpanEnd from;
    SpanEnd to;
};

// The calls that one function makes of another, on one line.
struct CallEdge {
    std::string from;
    std::string to;
    std::string place;  // Row::location, or without one the address of the call
    // They count only while a call of another such row has led to `from`.
    bool is_nested = false;
    bool is_in_loop = false;
    bool misses_ends = false;          // some return where no probe can see it
    std::vector<LinkAddress> callees;  // where `to` begins, if that is known
    std::string library;               // the file that has those, unless it is the row's own
    std::string symbol;                // instead, the name by which the loader finds it
    std::uint32_t levels_below = 0;    // of a pointer's calls: how many more are to be probed
    // A row for one target of a pointer has no actions. It takes those calls of the pointer's row
    // whose pointer is among these; see recording::CalledPointer::key().
    std::optional<RowIndex> pointer_row;
    std::vector<std::uint64_t> pointers;
};

struct Row {
    enum class Kind : std::uint8_t {
        function,  // counts `enter` and `hit` actions; a paired `leave` times the call
        returns,   // counts `hit` actions and paired `leave` actions; never timed
        line,      // this and the next two count `hit` actions
        instruction,
        usdt,
        span,  // has no actions: it times the way from one row to another
        call,  // like a function, but seen where one caller calls it
    };

    std::string name;  // unique among the rows of its binary
    Kind kind = Kind::function;
    std::uint32_t binary = 0;
    std::string definition;               // the probe as the user typed it
    std::string location;                 // "file.c:12", or empty
    std::vector<std::string> value_keys;  // in the order asked for
    std::string filter;                   // a call or hit counts only if this holds; may be empty
    std::string untimed_reason;           // why some or all of a function's calls are not timed
    bool is_partial = false;  // some of its code could not be probed, so it may count too few
    std::vector<std::string> notes;  // what else a reader of its statistics must know
    std::optional<SpanEnds> span;    // of a span, and of nothing else
    std::optional<CallEdge> call;    // of a call, and of nothing else
};

// Limits an action on a conditional jump to one of its two outcomes.
struct JumpCondition {
    FieldIndex tested_field = 0;  // the register that the jump tests
    std::uint8_t code = 0;        // for the plan's machine to apply to that
};

// Which activation a record belongs to. Within a thread, a call is known by its frame address:
// the stack pointer's value before the call instruction.
struct Frame {
    FieldIndex field = 0;     // the stack pointer or the frame pointer
    std::int32_t offset = 0;  // the frame address is that field plus this

    // Go's stacks move and its goroutines change threads. There a call is known by process,
    // goroutine and (top of the stack - frame address).
    std::optional<FieldIndex> goroutine_field;
    std::optional<FieldIndex> stack_top_field;

    // Recorded where an exit is shared with other functions. If both entry and exit have it, they
    // pair only where it agrees, or where one is the kernel's trampoline (the start of a page).
    std::optional<FieldIndex> return_address_field;
};

// The instruction after a call, near which a probe sees that call end.
struct ReturnPoint {
    LinkAddress address;
    // It is also reached without a call of the row: by a jump, or after a call of another function.
    // Then `bypass` actions lie on those ways, and it ends only calls that began once all were in.
    bool is_shared = false;
};

// A call instruction or a tail jump. Its action's frame is that of the callee, and its `function`
// is the caller. Through a pointer, its inputs are either the pointer, or the index and base of a
// table of them and perhaps that table's first entries.
struct CallSite {
    // Absent for a tail call, which ends with the call whose frame it takes over.
    std::optional<LinkAddress> returns_to;
    std::optional<Frame> caller;  // where the call frame information tells
    // The pointer lies at base + table_offset + index * table_scale.
    std::int64_t table_offset = 0;
    std::uint8_t table_scale = 0;
};

struct ActionValue {
    std::uint16_t key = 0;  // into Row::value_keys
    Recipe recipe;
};

struct Action {
    enum class Kind : std::uint8_t {
        // A call of `function` begins. Calls that are open at the same frame address never
        // returned, except those of other rows whose `continues_in` holds `function`.
        enter,
        // Every call of the row that is open at this frame address ends. Without one, nothing
        // happens: the code also runs for other callers, in forked children and for filtered calls.
        // With no condition, in the record that began the call, it ends it untimed.
        leave,
        // Counted, with nothing to pair: a line, an inlined copy, a function with no exit to probe.
        hit,
        // A jump back to the row's entry: this thread's next `enter` or `hit` of the row is no
        // call.
        loop_back,
        // A tail jump in a cycle of them: at this thread's next `enter` of the row, all calls that
        // are open at its frame address go on, the row's own included.
        tail_jump,
        // The caller is on its way to a shared return point, and not from a call of the row. One
        // that is open at this frame address never returned.
        bypass,
    };

    Kind kind = Kind::hit;
    RowIndex row = 0;
    std::optional<JumpCondition> condition;
    // Always there for `enter`, `leave` and `bypass`. In Go also for `loop_back` and for the `hit`
    // that it cancels, which then meet by goroutine instead of by thread.
    std::optional<Frame> frame;
    // For a `leave` or `bypass` in the caller. It comes before the site's other actions, and spares
    // the calls that are known to return elsewhere.
    std::optional<ReturnPoint> return_point;
    // For a `leave` at a tail jump whose target is not probed. It ends only the calls that no
    // return point will see, and their times are lower bounds.
    bool cuts_short = false;
    std::optional<CallSite> call;           // for the `enter` or `hit` of a row of that kind
    LinkAddress function;                   // enter: the function's first instruction
    std::vector<LinkAddress> continues_in;  // enter: itself and where its tail jumps lead, sorted
    std::vector<ActionValue> values;
    std::vector<FieldIndex> inputs;  // input N of each recipe is field inputs[N] of the site
    std::vector<FieldIndex>
        context;  // enter and hit: what ProbedBinary::capture asks for, in order
    // enter and hit, in Go: the goroutine's number. Unlike its address, that is never used again.
    std::optional<FieldIndex> goroutine_id_field;
    std::string reason;  // why here and why this way, for --dry-run

    [[nodiscard]] bool calls_pointer() const { return call && !inputs.empty(); }
};

struct Site {
    enum class Kind : std::uint8_t {
        emulated,   // p: on an instruction that the kernel emulates
        stepped,    // p: on one that it single-steps
        returning,  // r:
    };

    std::uint32_t binary = 0;
    Kind kind = Kind::stepped;
    LinkAddress address;
    FileOffset offset;
    std::optional<FileOffset> semaphore;  // of a USDT probe
    std::string label;                    // "parse+4"
    std::string instruction;              // disassembled
    std::vector<Fetch> fields;  // f0, f1, ...; padded, so that many sites have the same types
    std::string kernel_filter;  // over f0, f1, ...: records that fail it mean nothing
    std::vector<Action> actions;
    // An earlier site on the same instruction, all of whose actions this one has too. A hit that
    // both record counts once.
    std::optional<SiteIndex> replaces;
};

struct Skipped {
    std::string name;
    std::string reason;
};

struct Plan {
    std::vector<ProbedBinary> binaries;
    std::vector<Row> rows;
    std::vector<Site> sites;
    std::vector<Skipped> skipped;
    std::string machine;  // the name of its back end; empty for that of this computer
};

// Adds `more` to `plan`, renumbering what it refers to.
void append(Plan& plan, Plan more);

// For each site, the first of those that it replaces in turn, or else itself.
std::vector<SiteIndex> original_sites(const Plan& plan);

// As in a probe, the pattern may leave out leading scopes and the signature.
bool row_matches(const Row& row, const std::string& pattern);

bool records_callers(const Plan& plan);
bool records_goroutines(const Plan& plan);

// For each site, whether an r: at the same instruction replaces the return address that it reads.
std::vector<bool> sites_under_return_probes(const Plan& plan);

}  // namespace upc::model
