#include "uprobe-count/install/installation.hpp"

#include <algorithm>
#include <future>
#include <iterator>

#include "disabling.hpp"
#include "refusal.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/process/processes.hpp"
#include "uprobe-count/process/signals.hpp"

namespace upc::install {
namespace {

std::vector<std::string> event_names(const Session& session, const model::Part& part,
                                     const model::Generation& generation) {
    std::vector<std::string> names;
    for (PackedEvent& event : pack(part.plan, generation, session.group()))
        names.push_back(std::move(event.name));
    return names;
}

std::vector<std::string> live_events(const Session& session, const model::Part& part) {
    std::vector<std::string> names;
    for (const model::Generation& generation : part.generations) {
        if (generation.disabled_ns) continue;
        std::ranges::move(event_names(session, part, generation), std::back_inserter(names));
    }
    return names;
}

}  // namespace

Result<Installation> Installation::define(const Session& session, model::Part& part,
                                          std::vector<std::vector<model::SiteIndex>> groups,
                                          const WhileDefining& meanwhile, const HeldFiles& held) {
    Installation installation(session, part);
    for (std::vector<model::SiteIndex>& sites : groups) {
        part.generations.push_back(next_generation(part, std::move(sites)));
        std::ranges::move(pack(part.plan, part.generations.back(), session.group()),
                          std::back_inserter(installation.events_));
    }
    if (const Result<> defined = installation.define_all(meanwhile, held); !defined) {
        installation.withdraw();
        return defined.error();
    }
    return installation;
}

Result<> Installation::define_all(const WhileDefining& meanwhile, const HeldFiles& held) {
    const model::Plan& plan = part_->plan;
    for (const PackedEvent& event : events_) {
        for (const TaggedSite& tagged : event.sites) {
            const std::uint32_t binary = plan.sites[tagged.site].binary;
            if (files_.contains(binary)) continue;
            const Descriptor* const known = held.contains(binary) ? &held.at(binary) : nullptr;
            TRY_ASSIGN(ProbedFile file, ProbedFile::open(plan.binaries[binary], known));
            files_.emplace(binary, std::move(file));
        }
    }
    // For each site the kernel seeks its event in a list of all sites, so the first of each go
    // first.
    for (const PackedEvent& event : events_) {
        TRY(define_event(session_->group(), event.name, std::span(event.sites).first(1)));
        TRY_ASSIGN(std::string format, session_->instance().format(session_->group(), event.name));
        part_->formats.push_back({session_->group(), event.name, std::move(format)});
    }
    std::future<Result<>> other_work;
    if (meanwhile.in_background) {
        other_work =
            std::async(std::launch::async | std::launch::deferred, meanwhile.in_background);
    }
    // Between these the caller reads its pages. With more sites its buffers could overflow
    // meanwhile, and with fewer the reading would slow the defining.
    constexpr std::size_t sites_at_a_time = 64;
    for (const PackedEvent& event : events_) {
        for (std::size_t next = 1; next < event.sites.size(); next += sites_at_a_time) {
            const std::size_t count = std::min(sites_at_a_time, event.sites.size() - next);
            TRY(define_event(session_->group(), event.name,
                             std::span(event.sites).subspan(next, count)));
            if (meanwhile.keep_up) meanwhile.keep_up();
        }
    }
    if (other_work.valid()) TRY(other_work.get());
    for (const auto& [binary, file] : files_) TRY(file.check_unchanged());
    return {};
}

Result<> Installation::define_event(const std::string& group, const std::string& event,
                                    std::span<const TaggedSite> sites) const {
    for (const auto& [tag, index] : sites) {
        if (tag % 256 == 255 && process::is_interrupted()) return error("interrupted");
        const model::Site& site = part_->plan.sites[index];
        const DefinitionLine line = define_site(backends::machine_of(part_->plan), group, event,
                                                files_.at(site.binary).kernel_path(), site, tag);
        // One line for each write, or the kernel does not say which one it refused.
        const Result<> defined = session_->tracefs().define(line.text);
        if (defined) continue;
        if (defined.error().error_number == 0) return defined;
        return explain_refused_definition(part_->plan, site, line, defined.error().error_number,
                                          session_->tracefs().logged_error(line.text));
    }
    return {};
}

Result<> Installation::enable() {
    for (const PackedEvent& event : events_) set_filter(event);
    TRY(try_in(*session_));
    note_enabled();
    return {};
}

Result<> Installation::enable_while_recording() {
    for (const PackedEvent& event : events_) {
        set_filter(event);
        TRY(session_->instance().enable(session_->group(), event.name));
    }
    note_enabled();
    return {};
}

void Installation::note_enabled() {
    const std::uint64_t now_ns = process::kernel_now_ns();
    for (model::Generation& generation : std::span(part_->generations).subspan(first_generation_)) {
        generation.enabled_ns = now_ns;
    }
}

void Installation::set_filter(const PackedEvent& event) {
    const model::Plan& plan = part_->plan;
    const auto apply = [&](const std::string& filter) {
        return !filter.empty() &&
               session_->instance().set_filter(session_->group(), event.name, filter);
    };
    const std::string wanted = event_filter(plan, event);
    // A set has no pid filter, so it would record this tool's own calls of a library.
    const bool hides_tool =
        !part_->origin.set_name.empty() && std::ranges::any_of(files_, [&](const auto& file) {
            return process::tool_loads_file_named_like(plan.binaries[file.first].path);
        });
    if (!hides_tool) {
        apply(wanted);  // it only saves records: the reader tests the values again
        return;
    }
    const std::string not_tool = fmt::format("comm != \"{}\"", process::tool_thread_name());
    if ((!wanted.empty() && apply(not_tool + " && " + wanted)) || apply(not_tool)) return;
    warn_readers(*part_,
                 "uprobe-count itself uses a probed library, and may not set the kernel's filter "
                 "here, so its own calls are counted too");
}

Result<> Installation::try_in(const Session& other) const {
    for (const PackedEvent& event : events_) {
        const Result<> enabled = other.instance().enable(session_->group(), event.name);
        if (enabled) continue;
        const model::Site& site = part_->plan.sites[find_refused_site(other, event.sites)];
        return explain_refused_site(part_->plan, site, enabled.error().error_number);
    }
    return {};
}

// One bad site fails its whole event, and the kernel logs nothing. So try halves.
model::SiteIndex Installation::find_refused_site(const Session& where,
                                                 std::span<const TaggedSite> sites) const {
    const std::string trial = event_prefix(where.group()) + "trial";
    while (sites.size() > 1) {
        const std::span<const TaggedSite> half = sites.first(sites.size() / 2);
        const bool accepted = define_event(where.group(), trial, half) &&
                              where.instance().enable(where.group(), trial);
        (void)where.instance().disable(where.group(), trial);
        (void)where.tracefs().remove_event(where.group(), trial);
        sites = accepted ? sites.subspan(half.size()) : half;
    }
    return sites.front().site;
}

void Installation::withdraw() {
    for (const PackedEvent& event : events_) {
        // What cannot go now goes with the session.
        (void)session_->tracefs().remove_event(session_->group(), event.name);
        std::erase_if(part_->formats,
                      [&](const model::EventFormat& format) { return format.name == event.name; });
    }
    part_->generations.resize(first_generation_);
}

Result<> disable_generation(const Session& session, model::Part& part, std::size_t index) {
    TRY(disable_events(session.tracefs(), session.instance(), session.group(),
                       event_names(session, part, part.generations[index])));
    part.generations[index].disabled_ns = process::kernel_now_ns();
    return {};
}

Result<> enable_again(const Session& session, const model::Part& part) {
    for (const std::string& event : live_events(session, part)) {
        TRY(session.instance().enable(session.group(), event));
    }
    return {};
}

bool is_undisturbed(const Session& session, const model::Part& part) {
    const Result<std::set<std::string>> enabled = session.instance().enabled_events();
    if (!enabled || !session.instance().is_recording()) return false;
    return std::ranges::all_of(live_events(session, part), [&](const std::string& event) {
        return enabled->contains(session.group() + ":" + event);
    });
}

Result<std::vector<std::uint64_t>> read_site_hits(const Session& session, const model::Part& part,
                                                  std::size_t first_generation) {
    std::vector<std::uint64_t> hits(part.plan.sites.size());
    TRY_ASSIGN(tracefs::HitCounts counts,
               session.tracefs().hit_counts(event_prefix(session.group())));
    for (const model::Generation& generation :
         std::span(part.generations).subspan(first_generation)) {
        for (const PackedEvent& event : pack(part.plan, generation, session.group())) {
            // Calibration's sites come last. With too few, somebody has removed some.
            const std::vector<std::uint64_t>& listed = counts[event.name];
            if (listed.size() < event.sites.size()) continue;
            for (std::size_t n = 0; n < event.sites.size(); ++n)
                hits[event.sites[n].site] += listed[n];
        }
    }
    return hits;
}

void mark_incomplete(model::Part& part, std::string warning) {
    part.incomplete = true;
    warn_readers(part, std::move(warning));
}

void warn_readers(model::Part& part, std::string warning) {
    add_once(part.warnings, std::move(warning));
}

}  // namespace upc::install
