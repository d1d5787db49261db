#include "attach_warnings.hpp"

#include <map>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/process/processes.hpp"

namespace upc::runs {
namespace {

// "12, 13, 14 and 5 more"
std::string list_of_pids(std::span<const std::int32_t> pids) {
    std::vector<std::string> names;
    for (const std::int32_t pid : pids) names.push_back(std::to_string(pid));
    return list_some(names, 3);
}

std::string processes_run(std::span<const std::int32_t> pids) {
    return pids.size() == 1 ? fmt::format("process {} runs", pids.front())
                            : fmt::format("processes {} run", list_of_pids(pids));
}

}  // namespace

void warn_of_unseen_calls(const Tracees& tracees, model::Part& part) {
    std::map<std::string, std::vector<std::int32_t>> with_other_file;
    std::map<std::string, std::vector<std::int32_t>> with_moved_code;
    for (const Tracees::Root& root : tracees.roots()) {
        for (const std::string& path : process::unprobed_copies(root.pid, part.plan)) {
            with_other_file[path].push_back(root.pid);
        }
        for (const std::string& path : process::files_with_moved_code(root.pid, part.plan)) {
            with_moved_code[path].push_back(root.pid);
        }
    }
    for (const auto& [path, pids] : with_other_file) {
        install::mark_incomplete(
            part, fmt::format("{} another copy of {}, whose calls are not counted; attach "
                              "to that process alone",
                              processes_run(pids), path));
    }
    for (const auto& [path, pids] : with_moved_code) {
        install::mark_incomplete(
            part, fmt::format("{} probed code of {} from a copy in memory, as in huge "
                              "pages, and calls there are not counted; restart the "
                              "program with the copying turned off",
                              processes_run(pids), path));
    }

    const std::span<const std::int32_t> children = tracees.left_out();
    if (children.empty()) return;
    const bool is_one = children.size() == 1;
    install::warn_readers(
        part, fmt::format("{} already running and {} left out ({}); --children takes {} in",
                          is_one ? "1 child process was"
                                 : fmt::format("{} child processes were", children.size()),
                          is_one ? "is" : "are", list_of_pids(children), is_one ? "it" : "them"));
}

}  // namespace upc::runs
