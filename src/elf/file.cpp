// The file is mapped private and writable, though it is never written: the kernel plants the
// breakpoints of everybody's uprobes in read-only private mappings, and we must see the true code.
#include "uprobe-count/elf/file.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <lzma.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "contents.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::elf {
namespace {

// MiniDebugInfo of the largest programs unpacks to some tens of megabytes.
constexpr std::size_t mini_debug_info_limit_bytes = 512U << 20U;

Diagnostic damaged(const std::string& path, std::string_view how) {
    return error("{} is a damaged ELF file: {}", path, how).hint("build or copy it again");
}

model::FileIdentity identity_of(const struct stat& status) {
    return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
            static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                static_cast<std::uint64_t>(status.st_mtim.tv_nsec)};
}

Result<Descriptor> open_regular(const std::string& path, model::FileIdentity& identity) {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    Result<Descriptor> opened = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!opened && opened.error().error_number == EACCES) {
        return opened.take_error().hint(fmt::format(
            "you need permission to read it and to search its directories; see: namei -l {}",
            shell_quote(path)));
    }
    if (!opened) return opened;
    struct stat status {};
    if (::fstat(opened->get(), &status) != 0) return system_error(errno, "cannot examine " + path);
    if (!S_ISREG(status.st_mode)) {
        return error("{} is {}, not an ELF file", path,
                     S_ISDIR(status.st_mode) ? "a directory" : "a device, pipe or socket")
            .hint("name a compiled program or shared library");
    }
    identity = identity_of(status);
    return opened;
}

std::vector<Elf64_Phdr> read_segments(Elf* elf) {
    std::vector<Elf64_Phdr> segments;
    Elf64_Phdr segment;
    while (gelf_getphdr(elf, static_cast<int>(segments.size()), &segment) != nullptr) {
        segments.push_back(segment);
    }
    return segments;
}

std::vector<Elf64_Shdr> read_section_headers(Elf* elf) {
    std::vector<Elf64_Shdr> headers;
    Elf64_Shdr header;
    while (gelf_getshdr(elf_getscn(elf, headers.size()), &header) != nullptr) {
        headers.push_back(header);
    }
    return headers;
}

std::vector<Section> read_sections(Elf* elf, Bytes image, std::span<const Elf64_Shdr> headers) {
    const auto bytes_in = [&](const Elf64_Shdr& header) {
        const bool in_file = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL;
        return in_file ? clipped(image, header.sh_offset, header.sh_size) : Bytes();
    };
    std::size_t names_index = 0;
    const bool has_names =
        elf_getshdrstrndx(elf, &names_index) == 0 && names_index < headers.size();
    const Bytes names = has_names ? bytes_in(headers[names_index]) : Bytes();
    std::vector<Section> sections;
    for (const Elf64_Shdr& header : headers) {
        // .tbss takes no room in the image and overlaps what follows it.
        const bool is_tbss = (header.sh_flags & SHF_TLS) != 0 && header.sh_type == SHT_NOBITS;
        const bool has_address = (header.sh_flags & SHF_ALLOC) != 0 && !is_tbss;
        const LinkAddress begin{header.sh_addr};
        sections.push_back({string_at(names, header.sh_name),
                            {begin, has_address ? begin + header.sh_size : begin},
                            (header.sh_flags & SHF_EXECINSTR) != 0,
                            bytes_in(header)});
    }
    return sections;
}

const Elf64_Phdr* find_segment(std::span<const Elf64_Phdr> segments, std::uint32_t type) {
    const auto found = std::ranges::find(segments, type, &Elf64_Phdr::p_type);
    return found == segments.end() ? nullptr : &*found;
}

Segment segment_from(const Elf64_Phdr& header) {
    return {{header.p_vaddr},
            {header.p_offset},
            header.p_filesz,
            (header.p_flags & PF_X) != 0,
            (header.p_flags & PF_W) != 0};
}

Bytes segment_bytes(Bytes image, const Elf64_Phdr* segment) {
    return segment != nullptr ? clipped(image, segment->p_offset, segment->p_filesz) : Bytes();
}

const Elf64_Phdr* segment_holding(std::span<const Elf64_Phdr> segments, LinkAddress address) {
    for (const Elf64_Phdr& segment : segments) {
        if (segment.p_type == PT_LOAD && address.value >= segment.p_vaddr &&
            address.value - segment.p_vaddr < segment.p_filesz) {
            return &segment;
        }
    }
    return nullptr;
}

std::vector<Elf64_Dyn> read_dynamic(Bytes bytes) {
    std::vector<Elf64_Dyn> entries;
    while (const auto entry = entry_at<Elf64_Dyn>(bytes, entries.size())) {
        if (entry->d_tag == DT_NULL) break;
        entries.push_back(*entry);
    }
    return entries;
}

Result<std::string> unpack_xz(Bytes packed) {
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret state = lzma_stream_decoder(&stream, mini_debug_info_limit_bytes, 0);
    stream.next_in = packed.data();
    stream.avail_in = packed.size();
    std::string unpacked;
    std::array<std::uint8_t, 65536> chunk{};
    while (state == LZMA_OK && unpacked.size() <= mini_debug_info_limit_bytes) {
        stream.next_out = chunk.data();
        stream.avail_out = chunk.size();
        state = lzma_code(&stream, LZMA_FINISH);
        unpacked += text_of(Bytes(chunk).first(chunk.size() - stream.avail_out));
    }
    lzma_end(&stream);
    if (state == LZMA_STREAM_END) return unpacked;
    return error("it is not xz data that unpacks to {} or less",
                 format_size(mini_debug_info_limit_bytes));
}

}  // namespace

File::File(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
File::~File() = default;

Result<std::unique_ptr<File>> File::read(std::unique_ptr<Contents> contents) {
    Contents& c = *contents;
    std::size_t size = 0;
    const char* image = c.elf ? elf_rawfile(c.elf.get(), &size) : nullptr;
    if (image == nullptr || gelf_getehdr(c.elf.get(), &c.header) == nullptr) {
        return damaged(c.path, elf_errmsg(-1));
    }
    c.image = bytes_of({image, size});
    c.segments = read_segments(c.elf.get());
    c.section_headers = read_section_headers(c.elf.get());
    c.sections = read_sections(c.elf.get(), c.image, c.section_headers);
    if (const auto ids = find_notes(c.elf.get(), "GNU", NT_GNU_BUILD_ID); !ids.empty()) {
        for (const std::uint8_t byte : ids.front()) c.build_id += fmt::format("{:02x}", byte);
    }
    c.needs.interpreter = string_at(segment_bytes(c.image, find_segment(c.segments, PT_INTERP)), 0);

    std::unique_ptr<File> file(new File(std::move(contents)));
    const auto dynamic = read_dynamic(segment_bytes(c.image, find_segment(c.segments, PT_DYNAMIC)));
    const auto table = std::ranges::find(dynamic, DT_STRTAB, &Elf64_Dyn::d_tag);
    const Bytes strings = table != dynamic.end() ? file->bytes_from({table->d_un.d_ptr}) : Bytes();
    for (const Elf64_Dyn& entry : dynamic) {
        const std::uint64_t value = entry.d_un.d_val;
        switch (entry.d_tag) {
        case DT_NEEDED: c.needs.libraries.push_back(string_at(strings, value)); break;
        case DT_RPATH: c.needs.rpath = string_at(strings, value); break;
        case DT_RUNPATH: c.needs.runpath = string_at(strings, value); break;
        case DT_SONAME: c.soname = string_at(strings, value); break;
        case DT_SYMBOLIC: c.binds_to_itself = true; break;
        case DT_FLAGS: c.binds_to_itself |= (value & DF_SYMBOLIC) != 0; break;
        case DT_FLAGS_1: c.is_pie = (value & DF_1_PIE) != 0; break;
        default: break;
        }
    }
    return file;
}

Result<std::unique_ptr<File>> File::open_debug(const std::string& path) {
    auto contents = std::make_unique<Contents>();
    contents->path = path;
    TRY_ASSIGN(contents->descriptor, open_regular(path, contents->identity));
    std::array<std::uint8_t, 256> start{};
    const ssize_t got = ::pread(contents->descriptor.get(), start.data(), start.size(), 0);
    if (got < 0) return system_error(errno, "cannot read " + path);
    TRY_ASSIGN(contents->machine, identify(path, Bytes(start).first(got)));
    elf_version(EV_CURRENT);
    contents->elf.reset(elf_begin(contents->descriptor.get(), ELF_C_READ_MMAP_PRIVATE, nullptr));
    return read(std::move(contents));
}

Result<std::unique_ptr<File>> File::open(const std::string& path) {
    TRY_ASSIGN(std::unique_ptr<File> file, open_debug(path));
    const Contents& c = *file->contents_;
    const Section* text = file->section(".text");
    const bool lost_its_code = text != nullptr && text->bytes.empty() && text->range.size() > 0 &&
                               c.section_headers[text - c.sections.data()].sh_type == SHT_NOBITS;
    if (lost_its_code || (text == nullptr && c.segments.empty() &&
                          (file->has_dwarf() || file->section(".debug_info.dwo") != nullptr))) {
        return error("{} holds only debug information, and no code to probe", path)
            .hint(fmt::format("name the program or library itself, with --debug-file {}",
                              shell_quote(path)));
    }
    if (c.header.e_type == ET_REL) {
        return error("{} is an object file or kernel module, which no process runs as it is", path)
            .hint("probe the program or library that it is linked into");
    }
    if (c.header.e_type == ET_CORE) {
        return error("{} is a core dump", path).hint("probe the program that dumped it");
    }
    if (find_segment(c.segments, PT_LOAD) == nullptr) return damaged(path, "it has no segments");
    for (const Elf64_Phdr& segment : c.segments) {
        if (segment.p_type == PT_LOAD &&
            segment_bytes(c.image, &segment).size() < segment.p_filesz) {
            return damaged(path, "it is cut short");
        }
    }
    return file;
}

Result<std::unique_ptr<File>> File::open_mini_debug_info() const {
    const Section* packed = section(".gnu_debugdata");
    if (packed == nullptr) return std::unique_ptr<File>();
    auto contents = std::make_unique<Contents>();
    contents->path = fmt::format("the MiniDebugInfo of {}", path());
    Result<std::string> image = unpack_xz(packed->bytes);
    if (!image) return error("cannot read {}: {}", contents->path, image.error().message);
    contents->memory = *std::move(image);
    TRY_ASSIGN(contents->machine, identify(contents->path, bytes_of(contents->memory)));
    contents->elf.reset(elf_memory(contents->memory.data(), contents->memory.size()));
    return read(std::move(contents));
}

const std::string& File::path() const {
    return contents_->path;
}
model::FileIdentity File::identity() const {
    return contents_->identity;
}
bool File::is_unchanged() const {
    struct stat status = {};
    return ::fstat(contents_->descriptor.get(), &status) == 0 && identity_of(status) == identity();
}
const std::string& File::build_id() const {
    return contents_->build_id;
}
Elf* File::handle() const {
    return contents_->elf.get();
}
const machine::Machine& File::machine() const {
    return *contents_->machine;
}
Bytes File::image() const {
    return contents_->image;
}
LinkAddress File::entry_point() const {
    return {contents_->header.e_entry};
}
std::string_view File::soname() const {
    return contents_->soname;
}
const LoaderNeeds& File::needs() const {
    return contents_->needs;
}
std::span<const Section> File::sections() const {
    return contents_->sections;
}

std::vector<Segment> File::segments() const {
    std::vector<Segment> loaded;
    for (const Elf64_Phdr& header : contents_->segments) {
        if (header.p_type == PT_LOAD) loaded.push_back(segment_from(header));
    }
    return loaded;
}

std::optional<Segment> File::dynamic_segment() const {
    const Elf64_Phdr* header = find_segment(contents_->segments, PT_DYNAMIC);
    return header != nullptr ? std::optional(segment_from(*header)) : std::nullopt;
}

bool File::is_program() const {
    // Linkers before 2016 did not mark a PIE.
    return contents_->header.e_type == ET_EXEC || contents_->is_pie ||
           (!needs().interpreter.empty() && soname().empty());
}

bool File::has_fixed_addresses() const {
    return contents_->header.e_type == ET_EXEC;
}

bool File::is_static() const {
    return is_program() && needs().interpreter.empty();
}

bool File::is_go() const {
    return section(".go.buildinfo") != nullptr || section(".gopclntab") != nullptr ||
           section(".note.go.buildid") != nullptr;
}

bool File::has_symbol_table() const {
    const Section* table = section(".symtab");
    return table != nullptr && !table->bytes.empty();
}

bool File::has_dwarf() const {
    return std::ranges::any_of(sections(), [](const Section& one) {
        return (one.name == ".debug_info" || one.name == ".zdebug_info") && !one.bytes.empty();
    });
}

const Section* File::section(std::string_view name) const {
    const auto found = std::ranges::find(contents_->sections, name, &Section::name);
    return found == contents_->sections.end() ? nullptr : &*found;
}

Bytes File::bytes_from(LinkAddress address) const {
    const Elf64_Phdr* segment = segment_holding(contents_->segments, address);
    if (segment == nullptr) return {};
    return clipped(segment_bytes(image(), segment), address.value - segment->p_vaddr,
                   segment->p_filesz);
}

bool File::is_code(LinkAddress address) const {
    const Elf64_Phdr* segment = segment_holding(contents_->segments, address);
    if (segment == nullptr || (segment->p_flags & PF_X) == 0) return false;
    // Older layouts put headers and constants in the executable segment too.
    return sections().size() <= 1 || std::ranges::any_of(sections(), [&](const Section& one) {
               return one.is_code && one.range.contains(address);
           });
}

bool File::is_writable(LinkAddress address) const {
    const Elf64_Phdr* segment = segment_holding(contents_->segments, address);
    return segment != nullptr && (segment->p_flags & PF_W) != 0;
}

const Relocation* File::relocation_at(LinkAddress slot) const {
    const std::span<const Relocation> all = relocations();
    const auto found = std::ranges::lower_bound(all, slot, {}, &Relocation::slot);
    return found != all.end() && found->slot == slot ? &*found : nullptr;
}

std::optional<LinkAddress> File::pointer_at(LinkAddress slot) const {
    if (const Relocation* relocation = relocation_at(slot)) return relocation->target;
    const Bytes stored = bytes_from(slot);
    if (stored.size() < sizeof(std::uint64_t)) return std::nullopt;
    return LinkAddress{load<std::uint64_t>(stored.data())};
}

std::optional<FileOffset> File::file_offset(LinkAddress address) const {
    const Elf64_Phdr* segment = segment_holding(contents_->segments, address);
    if (segment == nullptr) return std::nullopt;
    return FileOffset{address.value - segment->p_vaddr + segment->p_offset};
}

}  // namespace upc::elf
