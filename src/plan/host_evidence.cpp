#include <algorithm>
#include <array>
#include <set>

#include "evidence.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::plan {
namespace {

struct Hazard {
    std::string_view prefix;  // of a function's name
    std::string_view effect;
    bool needs_handler;  // it reaches a function that never calls it only from a signal handler
};

constexpr auto hazards = std::to_array<Hazard>({
    {"sigaltstack", "runs signal handlers on another stack", false},
    {"swapcontext", "switches stacks", false},
    {"setcontext", "switches stacks", false},
    {"jump_fcontext", "switches stacks", false},
    {"pthread_cancel", "cancels threads", false},
    {"dlopen", "loads code that cannot be examined", false},
    {"dlmopen", "loads code that cannot be examined", false},
    {"backtrace", "may unwind in a signal handler", true},
    {"_Unwind_Backtrace", "may unwind in a signal handler", true},
    {"_Unwind_RaiseException", "may unwind in a signal handler", true},
    {"_Unwind_ForcedUnwind", "may unwind in a signal handler", true},
    {"unw_", "may unwind in a signal handler", true},
    {"__cxa_throw", "may unwind in a signal handler", true},
    {"__cxa_rethrow", "may unwind in a signal handler", true},
    {"__gxx_personality", "may unwind in a signal handler", true},
    {"pthread_exit", "may unwind in a signal handler", true},
    {"thrd_exit", "may unwind in a signal handler", true},
    {"syscall", "may run signal handlers on another stack", true},
    {"longjmp", "may switch stacks in a signal handler", true},
    {"_longjmp", "may switch stacks in a signal handler", true},
    {"siglongjmp", "may switch stacks in a signal handler", true},
    {"__longjmp_chk", "may switch stacks in a signal handler", true},
});

// libunwind's header turns unw_step into _UPLATFORM_step or _ULPLATFORM_step.
std::string_view as_in_source(std::string_view name, const machine::Machine& machine) {
    if (!name.starts_with("_U")) return name;
    const std::string_view rest = name.substr(name.starts_with("_UL") ? 3 : 2);
    return rest.starts_with(machine.libraries().platform) ? "unw_" : name;
}

bool installs_handlers(std::string_view name) {
    return name == "sigaction" || name == "signal" || name == "__sysv_signal" ||
           name == "sysv_signal" || name == "bsd_signal" || name == "sigset";
}

// These define the hazards, and use them only when the program asks.
bool is_language_runtime(const elf::File& file) {
    static constexpr auto runtimes = std::to_array<std::string_view>(
        {"libc.so", "libm.so", "libmvec.so", "ld-linux", "libpthread.so", "libdl.so", "librt.so",
         "libgcc_s.so", "libstdc++.so", "libc++.so", "libc++abi.so"});
    return std::ranges::any_of(runtimes,
                               [&](auto name) { return file.soname().starts_with(name); });
}

bool is_same_file(const elf::File& a, const elf::File& b) {
    return a.identity().inode == b.identity().inode && a.identity().device == b.identity().device;
}

std::string file_name(const elf::File& file) {
    return std::string(file_name_of(file.path()));
}

// The executable files of a process, by paths that open them as it sees them.
std::set<std::string> files_mapped_by(std::int32_t pid,
                                      std::optional<std::uint64_t> only_if_inode) {
    std::set<std::string> paths;
    bool qualifies = !only_if_inode;
    for (const FileMapping& mapping : mappings_of(pid)) {
        if (!mapping.executable) continue;
        qualifies |= mapping.inode == only_if_inode;
        // The mark keeps a newer file of that name from being examined in its place.
        paths.insert(fmt::format("{}{}{}", proc_path(pid, "root"), mapping.path,
                                 mapping.deleted ? deleted_mark : ""));
    }
    if (!qualifies) paths.clear();
    return paths;
}

class Examiner {
public:
    Examiner(const elf::File& probed, const elf::SearchContext& search)
        : probed_(probed), search_(search) {}

    // Says whether it loads the probed file.
    bool add_program(const elf::File& program) {
        elf::SearchContext search = search_;
        search.program = program.path();
        const elf::Dependencies dependencies = elf::load_dependencies(program, search);
        if (!dependencies.missing.empty()) {
            mark_unsafe(fmt::format("{} needs {}, which was not found", file_name(program),
                                    dependencies.missing[0]));
        }
        add_file(program);
        bool loads_probed = is_same_file(program, probed_);
        for (const auto& library : dependencies.libraries) {
            add_file(*library);
            loads_probed |= is_same_file(*library, probed_);
        }
        return loads_probed;
    }

    void add_mapped(const std::set<std::string>& paths) {
        for (const std::string& path : paths) {
            if (const auto file = elf::File::open(path)) {
                add_file(**file);
            } else {
                mark_unsafe(fmt::format("{} cannot be examined", path));
            }
        }
    }

    void mark_unsafe(std::string reason) {
        if (evidence_.unsafe_reason.empty()) evidence_.unsafe_reason = std::move(reason);
    }

    [[nodiscard]] bool is_unsafe() const { return !evidence_.unsafe_reason.empty(); }

    HostEvidence finish() {
        if (has_handlers_) mark_unsafe(unsafe_with_handlers_);
        return std::move(evidence_);
    }

private:
    void add_file(const elf::File& file) {
        if (is_unsafe() || is_language_runtime(file)) return;
        if (file.is_go()) mark_unsafe(file_name(file) + " is a Go program, whose stacks move");
        if (file.is_static() && file.symbols().empty()) {
            mark_unsafe(file_name(file) + " is static and stripped, so what it does is unknown");
        }
        for (const std::string_view name : file.imports()) add_use(file, name);
        for (const elf::Symbol& symbol : file.symbols()) {
            // What was linked in statically was wanted by something.
            add_use(file, symbol.name);
            if (!symbol.is_local && !is_same_file(file, probed_))
                evidence_.replaceable.emplace(symbol.name);
        }
    }

    void add_use(const elf::File& file, std::string_view name) {
        has_handlers_ |= installs_handlers(name);
        const std::string_view generic = as_in_source(name, file.machine());
        for (const Hazard& hazard : hazards) {
            if (!generic.starts_with(hazard.prefix)) continue;
            std::string reason = fmt::format("{} {} ({})", file_name(file), hazard.effect, name);
            if (hazard.needs_handler) {
                unsafe_with_handlers_ = std::move(reason);
            } else {
                mark_unsafe(std::move(reason));
            }
        }
    }

    const elf::File& probed_;
    const elf::SearchContext& search_;
    HostEvidence evidence_;
    std::string unsafe_with_handlers_;
    bool has_handlers_ = false;
};

void add_library_hosts(Examiner& examiner, const elf::File& library, const Hosts& hosts) {
    bool has_host = !hosts.pids.empty();
    for (const std::string& path : hosts.programs) {
        const auto program = elf::File::open(path);
        has_host |= program && examiner.add_program(**program);
    }
    if (!has_host)
        examiner.mark_unsafe(
            "the command does not load this library itself, so its hosts are unknown");
    for (const std::int32_t pid : all_processes()) {
        if (examiner.is_unsafe()) return;
        examiner.add_mapped(files_mapped_by(pid, library.identity().inode));
    }
}

}  // namespace

HostEvidence examine_hosts(const resolve::Binary& binary, const Hosts& hosts,
                           const elf::SearchContext& search) {
    if (const std::string_view unsafe_reason = binary.machine().why_return_probes_are_unsafe();
        !unsafe_reason.empty()) {
        return {std::string(unsafe_reason)};
    }
    const elf::File& file = binary.file();
    Examiner examiner(file, search);
    if (file.is_program()) {
        examiner.add_program(file);
    } else if (!hosts.known || elf::is_system_library(binary.path())) {
        return {"any program may load this library"};
    } else {
        add_library_hosts(examiner, file, hosts);
    }
    for (const int pid : hosts.pids) {
        examiner.add_mapped(files_mapped_by(living_thread(pid), std::nullopt));
    }
    return examiner.finish();
}

}  // namespace upc::plan
