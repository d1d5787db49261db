#include "usdt_targets.hpp"

#include <algorithm>
#include <map>

#include "entries.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/elf/notes.hpp"
#include "uprobe-count/resolve/commands.hpp"

namespace upc::resolve {
namespace {

std::string row_name(std::string_view provider, std::string_view name) {
    return fmt::format("sdt_{}:{}", provider, name);
}

// DTrace and SystemTap write function__entry as function-entry.
std::string with_underscores(std::string name) {
    for (std::size_t at = 0; (at = name.find('-', at)) != std::string::npos;)
        name.replace(at, 1, "__");
    return name;
}

bool is_named(const elf::UsdtSite& site, const spec::Point& point) {
    const std::string name(site.name);
    return (point.provider.empty() || glob_matches(point.provider, std::string(site.provider))) &&
           (glob_matches(point.glob, name) || with_underscores(point.function) == name);
}

}  // namespace

std::vector<Target> usdt_targets(const Binary& binary, const spec::Point& point) {
    std::map<std::string, std::vector<Place>> places_by_name;
    for (const elf::UsdtSite& site : elf::usdt_sites(binary.file())) {
        if (!is_named(site, point)) continue;
        std::vector<Place>& places = places_by_name[row_name(site.provider, site.name)];
        // Each object file that has a function from a header notes the one copy that was kept.
        if (std::ranges::count(places, site.address, &Place::address) > 0) continue;
        places.push_back(place_at(binary, Place::Kind::usdt, site.address));
        places.back().usdt_arguments = site.arguments;
        places.back().semaphore = site.semaphore;
    }
    std::vector<Target> targets;
    for (auto& [name, places] : places_by_name)
        targets.push_back({name, model::Row::Kind::usdt, "", std::move(places)});
    return targets;
}

Diagnostic usdt_not_found(const Binary& binary, const spec::Point& point) {
    const std::vector<elf::UsdtSite> sites = elf::usdt_sites(binary.file());
    if (sites.empty()) {
        return error("{} has no USDT probes", binary.path())
            .note(
                "it has no .note.stapsdt section; some programs get one only when configured for "
                "DTrace or SystemTap")
            .hint("probe a function instead, or name the library that has the probe");
    }
    const bool has_provider = !point.provider.empty();
    std::vector<std::string> names;
    for (const elf::UsdtSite& site : sites) {
        names.push_back(has_provider ? row_name(site.provider, site.name)
                                     : fmt::format("%{}", site.name));
    }
    const std::string typed =
        has_provider ? row_name(point.provider, point.function) : "%" + point.function;
    Diagnostic problem = error("{} has no USDT probe '{}'", binary.path(), typed);
    if (const auto near = did_you_mean(typed, names)) problem.hints.push_back(*near);
    return std::move(problem).hint("list them with: " + listing_command(binary, "funcs", "sdt_*"));
}

}  // namespace upc::resolve
