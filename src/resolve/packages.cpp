#include "packages.hpp"

#include <filesystem>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::resolve {
namespace {

namespace fs = std::filesystem;

// What `dpkg -S` would say, read from its lists so that it works for a container too.
std::optional<std::string> debian_package_of(const std::string& root, const std::string& path) {
    // Since /lib became a link to /usr/lib, a package may list either.
    const std::string line = fmt::format("\n{}\n", path);
    const std::string short_line = path.starts_with("/usr/") ? "\n" + line.substr(5) : line;
    std::error_code failure;
    for (fs::directory_iterator entry(root + "/var/lib/dpkg/info", failure), end;
         !failure && entry != end; entry.increment(failure)) {
        if (entry->path().extension() != ".list") continue;
        const Result<std::string> list = read_file(entry->path());
        if (list && (list->find(line) != std::string::npos ||
                     list->find(short_line) != std::string::npos)) {
            const std::string name = entry->path().stem();
            return name.substr(0, name.find(':'));
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<std::string> how_to_install_debug_info(const std::string& root,
                                                     const std::string& path) {
    const bool is_packaged = path.starts_with("/lib") || path.starts_with("/bin/") ||
                             path.starts_with("/sbin/") ||
                             (path.starts_with("/usr/") && !path.starts_with("/usr/local/"));
    if (!is_packaged) return std::nullopt;
    if (const std::optional<std::string> package = debian_package_of(root, path)) {
        if (*package == "libc6") return "install its debug package: apt install libc6-dbg";
        return fmt::format(
            "install its debug package, from the distribution's debug archive: apt install "
            "{}-dbgsym",
            *package);
    }
    std::error_code failure;
    if (fs::exists(root + "/etc/dnf", failure)) {
        return fmt::format("install its debug package: dnf debuginfo-install $(rpm -qf {})",
                           shell_quote(path));
    }
    return "install the distribution's debug package for it";
}

}  // namespace upc::resolve
