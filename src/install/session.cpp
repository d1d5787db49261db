#include "uprobe-count/install/session.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "disabling.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::install {
namespace {

using tracefs::Instance;
using tracefs::Tracefs;

std::uint64_t random_bits() {
    std::uint64_t bits = 0;
    // Early in a boot there may be no entropy yet. The names need only differ.
    if (::getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits) bits = monotonic_ns();
    return bits & 0xff'ffff'ffffU;
}

// Also the name of the owner's lock.
std::string instance_name(const std::string& group) {
    const std::size_t mark = group.rfind("_p");
    const bool is_pooled = mark != std::string::npos && parse_unsigned(group.substr(mark + 2));
    return is_pooled ? std::string(pool_prefix) + group.substr(mark + 2) : group;
}

Result<> remove_owner(const Tracefs& tracefs, const std::string& group) {
    const std::string name = instance_name(group);
    const Instance instance(tracefs, name);
    // What fails here is done again below, in the kernel's order.
    (void)disable_events(tracefs, instance, group, tracefs.events(group));
    Result<> outcome = name == group ? instance.remove() : Result<>();
    // An instance that has to stay can still be made to cost nothing.
    if (name != group && instance.exists()) outcome = instance.vacate();
    if (name == group && !outcome) (void)instance.vacate();
    for (const std::string& event : tracefs.events(group)) {
        const Result<> removed = tracefs.remove_event(group, event);
        if (outcome) outcome = removed;
    }
    return outcome;
}

// With the instance's lock held, a run that still has events there is dead.
bool reclaim(const Tracefs& tracefs, const std::string& instance) {
    const auto lives_there = [&](const std::string& group) {
        return instance_name(group) == instance;
    };
    if (std::ranges::any_of(tracefs.groups(set_prefix), lives_there)) return false;
    for (const std::string& group : tracefs.groups(run_prefix)) {
        if (lives_there(group) && !remove_owner(tracefs, group)) return false;
    }
    return static_cast<bool>(Instance(tracefs, instance).vacate());
}

Leftovers visit_runs(const Tracefs& tracefs, bool remove) {
    Leftovers found;
    for (const std::string& owner : owners(tracefs, run_prefix)) {
        const Result<Descriptor> lock = tracefs.try_lock(instance_name(owner));
        if (!lock || !*lock) {
            found.live.push_back(owner);
            continue;
        }
        // It may have ended in good order since it was listed, and another taken its instance.
        if (tracefs.events(owner).empty() && !Instance(tracefs, owner).exists()) continue;
        const Result<> removed = remove ? remove_owner(tracefs, owner) : Result<>();
        if (removed) {
            found.dead.push_back(owner);
        } else {
            found.failures.push_back(removed.error());
        }
    }
    return found;
}

}  // namespace

std::string new_run_owner() {
    return fmt::format("{}{}_{:010x}", run_prefix, ::getpid(), random_bits());
}

std::string new_set_owner() {
    return fmt::format("{}{:010x}", set_prefix, random_bits());
}

Session::Session(const Tracefs& tracefs, std::string group, Descriptor lock)
    : tracefs_(&tracefs),
      group_(std::move(group)),
      instance_(tracefs, instance_name(group_)),
      lock_(std::move(lock)) {}

Session::Session(Session&& other) noexcept
    : tracefs_(other.tracefs_),
      group_(std::move(other.group_)),
      instance_(std::move(other.instance_)),
      lock_(std::move(other.lock_)),
      kept_(std::exchange(other.kept_, true)) {}

Session::~Session() {
    if (!kept_) (void)release();
}

Result<Session> Session::acquire(const Tracefs& tracefs, const std::string& owner) {
    TRY(tracefs.check_features());
    const std::vector<std::string> pool = tracefs.instances(pool_prefix);
    if (::geteuid() != 0 && !pool.empty()) return acquire_from_pool(tracefs, owner, pool);
    TRY_ASSIGN(Descriptor lock, tracefs.try_lock(owner));
    if (!lock) return error("the name {} is in use", owner).hint("try again");
    if (const Result<> made = Instance(tracefs, owner).create(); !made) {
        if (made.error().error_number != EACCES) return made.error();
        return made.take_error()
            .hint("run this command with sudo")
            .hint("or have root make a pool of them: sudo uprobe-count delegate GROUP");
    }
    return Session(tracefs, owner, std::move(lock));
}

Result<Session> Session::acquire_from_pool(const Tracefs& tracefs, const std::string& owner,
                                           const std::vector<std::string>& pool) {
    for (const std::string& instance : pool) {
        TRY_ASSIGN(Descriptor lock, tracefs.try_lock(instance));
        if (!lock || !reclaim(tracefs, instance)) continue;
        const std::string number = instance.substr(pool_prefix.size());
        return Session(tracefs, fmt::format("{}_p{}", owner, number), std::move(lock));
    }
    return error("none of the {} is free", plural(pool.size(), "delegated trace instance"))
        .note("each run and each probe set needs one")
        .hint("see who has them: uprobe-count clean")
        .hint(fmt::format("or have root make more: sudo uprobe-count delegate --instances {} GROUP",
                          2 * pool.size()));
}

std::optional<Session> Session::find(const Tracefs& tracefs, const std::string& owner) {
    for (const std::string& group : owners(tracefs, owner)) {
        if (group != owner && !group.starts_with(owner + "_p")) continue;
        Session session(tracefs, group, Descriptor());
        session.keep();
        return session;
    }
    return std::nullopt;
}

Result<> Session::disable_all() const {
    return disable_events(*tracefs_, instance_, group_, tracefs_->events(group_));
}

Result<> Session::release() {
    kept_ = true;
    Result<> removed = remove_owner(*tracefs_, group_);
    lock_.close();
    return removed;
}

std::vector<std::string> owners(const Tracefs& tracefs, std::string_view prefix) {
    const std::vector<std::string> groups = tracefs.groups(prefix);
    std::vector<std::string> names;
    std::ranges::set_union(groups, tracefs.instances(prefix), std::back_inserter(names));
    return names;
}

Leftovers find_dead_runs(const Tracefs& tracefs) {
    return visit_runs(tracefs, false);
}

Leftovers remove_dead_runs(const Tracefs& tracefs) {
    return visit_runs(tracefs, true);
}

}  // namespace upc::install
