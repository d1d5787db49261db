#include "metrics_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/output/metrics.hpp"

namespace upc::cli {

Option MetricsFile::option(std::string& path) {
    return {"--metrics-file", "FILE",
            "keep FILE current with Prometheus metrics, for node_exporter's textfile collector",
            &path};
}

Result<MetricsFile> MetricsFile::open(const std::string& path, bool is_run) {
    const std::filesystem::path whole(path);
    struct stat status = {};
    if (::lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
        return error("{} is not a regular file, so --metrics-file cannot replace it", path)
            .hint("name a file that ends in .prom, or print the metrics with --format prometheus");
    }
    const std::string directory = whole.parent_path() / ".";
    if (::access(directory.c_str(), W_OK | X_OK) != 0) {
        return errno_error("cannot write {}", path)
            .hint("name a file in a directory that exists and that you may write to");
    }
    MetricsFile file;
    file.path_ = path;
    if (is_run) file.source_ = whole.stem();
    return file;
}

// The collector runs as another user.
Result<> MetricsFile::write(const statistics::Report& report) const {
    return replace_file(path_, output::metrics_text(report, source_), 0644);
}

}  // namespace upc::cli
