#include "uprobe-count/calibration/host_routines.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/process/file_identity.hpp"

namespace upc::calibration {
namespace {

using Kind = model::Site::Kind;

constexpr std::size_t routine_bytes = 64;
constexpr std::size_t pointer_count = 512;

struct RoutineInstruction {
    std::size_t offset = 0;
    Kind kind = Kind::stepped;
    const char* text = "";
};

// The positions are by Routines::Position. The call is made from assembly, because a sanitizer
// looks for a signature before whatever C++ calls.
#if defined(__x86_64__)

// mov %rdi,%rax; push %rbp; pop %rbp; ret
constexpr std::string_view routine_code = "\x48\x89\xf8\x55\x5d\xc3";
constexpr std::array<RoutineInstruction, 5> positions = {{{0, Kind::stepped, "mov %rdi,%rax"},
                                                          {3, Kind::emulated, "push %rbp"},
                                                          {5, Kind::stepped, "ret"},
                                                          {5, Kind::stepped, "ret"},
                                                          {3, Kind::returning, "push %rbp"}}};

void call_routine(const void* entry, const void* pointer, const char* string) {
    // The call must clear the red zone.
    asm volatile("sub $128, %%rsp; push %3; call *%0; add $136, %%rsp"
                 :
                 : "r"(entry), "D"(pointer), "S"(string), "i"(Routines::stack_argument)
                 : "rax", "memory", "cc");
}

#elif defined(__aarch64__)

// mov x9, x0; adr x9, .; mov x9, x0; ret
constexpr std::string_view routine_code{
    "\xe9\x03\x00\xaa\x09\x00\x00\x10\xe9\x03\x00\xaa\xc0\x03\x5f\xd6", 16};
constexpr std::array<RoutineInstruction, 5> positions = {{{0, Kind::stepped, "mov x9, x0"},
                                                          {4, Kind::emulated, "adr x9, ."},
                                                          {8, Kind::stepped, "mov x9, x0"},
                                                          {12, Kind::emulated, "ret"},
                                                          {4, Kind::returning, "adr x9, ."}}};

void call_routine(const void* entry, const void* pointer, const char* string) {
    asm volatile("mov x0, %1; mov x1, %2; str %3, [sp, #-16]!; blr %0; add sp, sp, #16"
                 :
                 : "r"(entry), "r"(pointer), "r"(string),
                   "r"(std::int64_t{Routines::stack_argument})
                 : "x0", "x1", "x9", "x30", "memory", "cc");
}

#endif

}  // namespace

Result<Routines> Routines::create(std::size_t count) {
    Routines made;
    made.file_ = Descriptor(::memfd_create("uprobe-count", MFD_CLOEXEC));
    if (!made.file_) return errno_error("cannot make a file to probe");
    const std::string path = fmt::format("/proc/self/fd/{}", made.file_.get());
    std::string code;
    for (std::size_t routine = 1; routine <= count; ++routine) {
        code += routine_code;
        code.resize(routine * routine_bytes);
    }
    std::memcpy(&code.at(global_address.value), &global_value, sizeof global_value);
    TRY(write_all(made.file_.get(), code, path));
    const std::optional<model::FileIdentity> identity = process::identity_at(path);
    if (!identity) return error("/proc is not mounted").hint("mount -t proc proc /proc");
    made.binary_ = {.path = path, .open_path = path, .identity = *identity};

    const std::size_t size = code.size();
    void* mapping = ::mmap(nullptr, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, made.file_.get(), 0);
    if (mapping == MAP_FAILED) return errno_error("cannot map a file of our own as code");
    made.code_.reset(mapping, [size](void* start) { ::munmap(start, size); });
    made.pointers_.resize(pointer_count);
    std::ranges::fill(made.pointers_, made.pointers_.data());
    return made;
}

bool Routines::is_safe(Position position) {
    return position != Position::return_probe ||
           backends::host().why_return_probes_are_unsafe().empty();
}

model::Fetch Routines::stack_pointer() {
    return model::Fetch::of(backends::host().registers().stack_pointer);
}

model::Register Routines::pointer_register() {
    return backends::host().registers().first_argument;
}

model::Register Routines::string_register() {
    return backends::host().nth_integer_argument(machine::Convention::standard, 1).front().term.reg;
}

model::Fetch Routines::stack_argument_fetch() {
    const machine::FrameRule frame = backends::host().entry_frame();
    return model::Fetch::of(frame.reg, {static_cast<std::int32_t>(frame.offset)});
}

model::Site Routines::site(std::size_t routine, Position position) {
    const RoutineInstruction& instruction = positions.at(static_cast<std::size_t>(position));
    const std::uint64_t offset = routine * routine_bytes + instruction.offset;
    return {.kind = instruction.kind,
            .address = {offset},
            .offset = {offset},
            .label = "a routine of our own",
            .instruction = instruction.text};
}

void Routines::call(std::size_t routine) const {
    const void* entry = static_cast<const char*>(code_.get()) + routine * routine_bytes;
    call_routine(entry, pointers_.data(), string_value.data());
}

}  // namespace upc::calibration
