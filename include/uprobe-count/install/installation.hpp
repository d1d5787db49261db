#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/install/packing.hpp"
#include "uprobe-count/install/probed_file.hpp"
#include "uprobe-count/install/session.hpp"

namespace upc::install {

// What to do while sites are defined, which for thousands takes seconds. Either may be empty.
struct WhileDefining {
    // For work that only waits. It runs on another thread, once the events exist.
    std::function<Result<>()> in_background;
    std::function<void()> keep_up;  // is called every few milliseconds
};

// Generations on their way into the kernel. The session and the part must outlive it.
class Installation {
public:
    // Defines each group of sites as a generation, and adds those and their formats to the part. If
    // it fails, the part and the kernel are as they were. Files that are not `held` are found by
    // their paths.
    static Result<Installation> define(const Session& session, model::Part& part,
                                       std::vector<std::vector<model::SiteIndex>> groups,
                                       const WhileDefining& meanwhile = {},
                                       const HeldFiles& held = {});

    // One generation, of all the plan's sites from `first_site` on.
    static Result<Installation> define(const Session& session, model::Part& part,
                                       std::size_t first_site = 0) {
        return define(session, part, std::vector(1, sites_from(part.plan, first_site)));
    }
    // Enables it in the session's own instance. Finding the site that is refused empties the
    // buffer.
    Result<> enable();
    // The same, without that search.
    Result<> enable_while_recording();
    // Enables it in another's. A refusal names the site at fault.
    Result<> try_in(const Session& other) const;
    // Takes it out of the kernel and the part again. It must not be enabled anywhere.
    void withdraw();

private:
    Installation(const Session& session, model::Part& part)
        : session_(&session), part_(&part), first_generation_(part.generations.size()) {}

    Result<> define_all(const WhileDefining& meanwhile, const HeldFiles& held);
    Result<> define_event(const std::string& group, const std::string& event,
                          std::span<const TaggedSite> sites) const;
    void note_enabled();
    void set_filter(const PackedEvent& event);
    [[nodiscard]] model::SiteIndex find_refused_site(const Session& where,
                                                     std::span<const TaggedSite> sites) const;

    const Session* session_;
    model::Part* part_;
    std::size_t first_generation_;
    std::vector<PackedEvent> events_;
    std::map<std::uint32_t, ProbedFile> files_;  // by binary
};

// Disables the events of one of the part's generations.
Result<> disable_generation(const Session& session, model::Part& part, std::size_t index);

// Enables the events of every generation that the part does not list as disabled.
Result<> enable_again(const Session& session, const model::Part& part);

// Whether the part's probes are enabled and recorded, as they should be.
bool is_undisturbed(const Session& session, const model::Part& part);
// The kernel's count of each site's hits, in the generations from `first_generation` on.
Result<std::vector<std::uint64_t>> read_site_hits(const Session& session, const model::Part& part,
                                                  std::size_t first_generation = 0);

// Adds to Part::warnings, once.
void warn_readers(model::Part& part, std::string warning);
// The same, for a warning that records are missing which nothing has counted.
void mark_incomplete(model::Part& part, std::string warning);

}  // namespace upc::install
