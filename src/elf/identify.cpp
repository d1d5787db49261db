// Says what a file is when it is not one that can be probed.
#include "contents.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::elf {
namespace {

std::string machine_name(unsigned machine, bool is_64_bit) {
    switch (machine) {
    case EM_386: return "32-bit x86";
    case EM_X86_64: return "x32 (x86-64 with 32-bit pointers)";
    case EM_AARCH64: return "AArch64";
    case EM_ARM: return "32-bit Arm";
    case EM_RISCV: return "RISC-V";
    case EM_PPC: return "PowerPC";
    case EM_PPC64: return "64-bit PowerPC";
    case EM_S390: return "s390";
    case EM_MIPS: return "MIPS";
    case EM_BPF: return "BPF";
    default: return fmt::format("{}-bit machine number {}", is_64_bit ? 64 : 32, machine);
    }
}

Diagnostic explain_script(const std::string& path, std::string_view text) {
    const std::string_view line = trim(text.substr(2, text.find('\n') - 2));
    const std::vector<std::string_view> words = split(line, ' ');
    Diagnostic problem = error("{} is a script, not an ELF file", path);
    if (words.empty()) return problem;
    const bool through_env = words[0].ends_with("/env") && words.size() > 1;
    return std::move(problem).hint(fmt::format(
        "probe the program that it starts, or its interpreter {}, and name the script after --",
        through_env ? words.back() : words[0]));
}

Diagnostic explain_other(const std::string& path, std::string_view text) {
    if (text.starts_with("#!")) return explain_script(path, text);
    Diagnostic problem = error("{} is not an ELF file", path);
    if (text.empty()) {
        problem.notes.emplace_back("it is empty");
    } else if (text.starts_with("!<arch>") || text.starts_with("!<thin>")) {
        return std::move(problem)
            .note("it is a static library")
            .hint("probe the program that it is linked into");
    } else if (text.find("GNU ld script") != std::string_view::npos) {
        return std::move(problem)
            .note("it is a linker script")
            .hint("name the library with its version, such as libc.so.6");
    } else if (text.starts_with("MZ")) {
        problem.notes.emplace_back("it is a Windows program");
    }
    return std::move(problem).hint("name a compiled program or shared library");
}

}  // namespace

Result<const machine::Machine*> identify(const std::string& path, Bytes start) {
    if (!text_of(start).starts_with(ELFMAG)) return explain_other(path, text_of(start));
    constexpr std::size_t machine_offset = offsetof(Elf64_Ehdr, e_machine);
    if (start.size() < sizeof(Elf32_Ehdr)) {
        return error("{} is cut short inside its ELF header", path).hint("build or copy it again");
    }
    const unsigned low = start[machine_offset];
    const unsigned high = start[machine_offset + 1];
    const bool little_endian = start[EI_DATA] != ELFDATA2MSB;
    const unsigned machine = little_endian ? high << 8U | low : low << 8U | high;
    const bool is_64_bit = start[EI_CLASS] == ELFCLASS64;
    const machine::Machine* known = backends::for_elf(machine);
    if (known != nullptr && is_64_bit && little_endian) return known;
    std::vector<std::string> names;
    for (const machine::Machine* supported : backends::all()) names.emplace_back(supported->name());
    return error("{} is for another architecture: {}", path, machine_name(machine, is_64_bit))
        .hint(fmt::format("name an {} build of it; only those can be probed", join(names, " or ")));
}

}  // namespace upc::elf
