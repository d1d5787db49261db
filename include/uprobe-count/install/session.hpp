// Who owns what in the kernel.
//
// The kernel frees nothing when a tracer dies, so each event and instance carries its owner in its
// name. An owner has one group of events, and one instance:
//
//   upc_run_PID_HEX   a run. It holds the lock of that name while it lives, which tells a dead run
//                     from one in another pid namespace.
//   upc_set_HEX       a probe set. It has no process, and is never taken for dead.
//   ..._pN            either kind, in the instance upc_pool_N that root has delegated. The lock has
//                     that instance's name, and a set's group marks the instance as taken.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/tracefs/instance.hpp"

namespace upc::install {

constexpr std::string_view run_prefix = "upc_run_";
constexpr std::string_view set_prefix = "upc_set_";
constexpr std::string_view pool_prefix = "upc_pool_";

std::string new_run_owner();
std::string new_set_owner();

// An owner's instance and group. Unless it is kept, they go when it does. The Tracefs must outlive
// it.
class Session {
public:
    // Makes an instance, or without the right to, takes a free one from the pool.
    static Result<Session> acquire(const tracefs::Tracefs& tracefs, const std::string& owner);
    // What an earlier command kept, if any of it is left. It stays kept.
    static std::optional<Session> find(const tracefs::Tracefs& tracefs, const std::string& owner);

    Session(Session&& other) noexcept;
    Session& operator=(Session&&) = delete;
    ~Session();

    [[nodiscard]] const tracefs::Tracefs& tracefs() const { return *tracefs_; }
    [[nodiscard]] const tracefs::Instance& instance() const { return instance_; }
    [[nodiscard]] const std::string& group() const { return group_; }

    // Takes the breakpoints out of the programs, and leaves the records in the buffer.
    Result<> disable_all() const;
    void keep() { kept_ = true; }
    // Every file of the instance must be closed first.
    Result<> release();

private:
    Session(const tracefs::Tracefs& tracefs, std::string group, Descriptor lock);
    static Result<Session> acquire_from_pool(const tracefs::Tracefs& tracefs,
                                             const std::string& owner,
                                             const std::vector<std::string>& pool);

    const tracefs::Tracefs* tracefs_;
    std::string group_;
    tracefs::Instance instance_;
    Descriptor lock_;
    bool kept_ = false;
};

// The groups and instances whose names begin so, each name once.
std::vector<std::string> owners(const tracefs::Tracefs& tracefs, std::string_view prefix);

struct Leftovers {
    std::vector<std::string> dead;  // runs that were killed
    std::vector<std::string> live;
    std::vector<Diagnostic> failures;  // of removing dead ones
};

Leftovers find_dead_runs(const tracefs::Tracefs& tracefs);
// Removes what dead runs left, and nothing else. `dead` are those that are now gone.
Leftovers remove_dead_runs(const tracefs::Tracefs& tracefs);

}  // namespace upc::install
