// The file is one zstd frame, whose checksum shows any damage.
#include "uprobe-count/recording/checkpoint.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "layout.hpp"
#include "limits.hpp"
#include "uprobe-count/recording/archive.hpp"

namespace upc::recording {
namespace {

// A change to any pack() that a checkpoint uses needs a new one.
constexpr std::uint32_t checkpoint_revision = 1;

void pack_contents(Archive& archive, Checkpoint& checkpoint) {
    archive(checkpoint.start_ns, checkpoint.until_ns, checkpoint.offsets, checkpoint.first_own_span,
            checkpoint.question, checkpoint.pairing, checkpoint.figures);
}

std::optional<std::string> decompressed(std::string_view stored) {
    const std::uint64_t size = ZSTD_getFrameContentSize(stored.data(), stored.size());
    if (size > max_checkpoint_bytes) return std::nullopt;
    std::string bytes(size, '\0');
    if (ZSTD_decompress(bytes.data(), size, stored.data(), stored.size()) != size)
        return std::nullopt;
    return bytes;
}

}  // namespace

Result<std::string> checkpoint_bytes(Checkpoint checkpoint) {
    Archive archive;
    archive.write(checkpoint_revision);
    pack_contents(archive, checkpoint);
    const std::string plain = archive.take_bytes();
    if (plain.size() > max_checkpoint_bytes) return error("the figures are too large to store");
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                       ZSTD_freeCCtx);
    if (!context) return error("out of memory");
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    std::string stored(ZSTD_compressBound(plain.size()), '\0');
    const std::size_t size =
        ZSTD_compress2(context.get(), stored.data(), stored.size(), plain.data(), plain.size());
    if (ZSTD_isError(size) != 0) return error("cannot store figures: {}", ZSTD_getErrorName(size));
    stored.resize(size);
    return stored;
}

Result<Checkpoint> CheckpointFile::read() const {
    ::lseek(file.get(), 0, SEEK_SET);
    TRY_ASSIGN(const std::string stored, read_all(file.get(), path, max_checkpoint_bytes));
    const std::string bytes = decompressed(stored).value_or("");
    Archive archive(bytes);
    if (archive.read<std::uint32_t>() > checkpoint_revision) {
        return error("{} was written by a newer uprobe-count", path)
            .hint("read it with the uprobe-count that made it, or a newer one");
    }
    Checkpoint checkpoint;
    pack_contents(archive, checkpoint);
    const auto is_cpu = [](const auto& entry) { return entry.first < max_cpus; };
    if (archive.require(std::ranges::all_of(checkpoint.offsets, is_cpu))) return checkpoint;
    return error("{} is damaged", path)
        .hint("copy the recording again, or remove that file to read the calls that are left");
}

Result<std::map<std::string, CheckpointFile>> open_checkpoints(const std::string& part_directory) {
    TRY_ASSIGN(const Descriptor directory, open_file(part_directory, O_RDONLY | O_DIRECTORY));
    TRY_ASSIGN(const std::vector<std::string> names, names_in(directory.get(), part_directory));
    std::map<std::string, CheckpointFile> files;
    for (const std::string& name : names) {
        if (!name.ends_with(checkpoint_suffix) || name.starts_with(draft_prefix)) continue;
        const std::string path = part_directory + "/" + name;
        Result<Descriptor> file = open_regular(path);
        if (!file && file.error().error_number == ENOENT) continue;
        if (!file) return file.take_error();
        const timespec modified = status_of(*file).st_mtim;
        files[name.substr(0, name.size() - checkpoint_suffix.size())] = {
            path, *std::move(file),
            static_cast<std::uint64_t>(modified.tv_sec) * 1'000'000'000 + modified.tv_nsec};
    }
    return files;
}

}  // namespace upc::recording
