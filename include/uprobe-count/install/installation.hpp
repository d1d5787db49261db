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

// One generation on its way into the kernel. The session and the part must outlive it.
class Installation {
public:
    // Defines the sites as the part's next generation, and adds that and its formats to the part.
    // If it fails, the part and the kernel are as they were. `meanwhile` is for work that only
    // waits: it runs on another thread, once the events exist and their sites are being added.
    static Result<Installation> define(const Session& session, model::Part& part,
                                       std::vector<model::SiteIndex> sites,
                                       const std::function<Result<>()>& meanwhile = {});

    // For all the plan's sites from `first_site` on.
    static Result<Installation> define(const Session& session, model::Part& part,
                                       std::size_t first_site = 0) {
        return define(session, part, sites_from(part.plan, first_site));
    }
    // Enables it in the session's own instance.
    Result<> enable();
    // Enables it in another's. A refusal names the site at fault.
    Result<> try_in(const Session& other) const;
    // Takes it out of the kernel and the part again. It must not be enabled anywhere.
    void withdraw();

private:
    Installation(const Session& session, model::Part& part) : session_(&session), part_(&part) {}

    Result<> define_all(const std::function<Result<>()>& meanwhile);
    Result<> define_event(const std::string& group, const std::string& event,
                          std::span<const TaggedSite> sites) const;
    void set_filter(const PackedEvent& event);
    [[nodiscard]] model::SiteIndex find_refused_site(const Session& where,
                                                     std::span<const TaggedSite> sites) const;

    const Session* session_;
    model::Part* part_;
    std::vector<PackedEvent> events_;
    std::map<std::uint32_t, ProbedFile> files_;  // by binary
};

// Stops counting some rows. `publish` is called whenever the part has changed in a way that its
// readers must know before they get more pages. If it fails, the rows still read as stopped, but
// their probes stay in place.
//
// A site cannot leave an enabled event, and deleting an event empties the buffer. So the sites that
// are still needed are enabled afresh, and then the old events are disabled and left until the end.
Result<> stop_rows(const Session& session, model::Part& part, std::span<const model::RowIndex> rows,
                   const std::string& reason, const std::function<Result<>()>& publish);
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
