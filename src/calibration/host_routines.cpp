#include "uprobe-count/calibration/host_routines.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::calibration {
namespace {

using Kind = model::Site::Kind;

constexpr std::string_view routine_code = "\x48\x89\xf8\x55\x5d\xc3";
constexpr std::size_t routine_bytes = 64;
constexpr std::size_t pointer_count = 512;

struct RoutineInstruction {
    std::size_t offset = 0;
    Kind kind = Kind::stepped;
    const char* text = "";
};

// By Routines::Position.
constexpr std::array<RoutineInstruction, 4> positions = {{{0, Kind::stepped, "mov %rdi,%rax"},
                                                          {3, Kind::emulated, "push %rbp"},
                                                          {5, Kind::stepped, "ret"},
                                                          {3, Kind::returning, "push %rbp"}}};

}  // namespace

Result<Routines> Routines::create(std::size_t count) {
    Routines made;
    made.file_ = Descriptor(::memfd_create("uprobe-count", MFD_CLOEXEC));
    if (!made.file_) return errno_error("cannot make a file to probe");
    const std::string path = fmt::format("/proc/self/fd/{}", made.file_.get());
    std::string code;
    for (std::size_t routine = 1; routine <= count; ++routine) {
        code += routine_code;
        code.resize(routine * routine_bytes, '\x90');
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
    return model::Fetch::of(x86_64::sp);
}

model::Register Routines::pointer_register() {
    return x86_64::di;
}

model::Register Routines::string_register() {
    return x86_64::si;
}

model::Fetch Routines::stack_argument_fetch() {
    return model::Fetch::of(x86_64::sp, {8});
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
    // From assembly, because a sanitizer looks for a signature before whatever C++ calls. The call
    // must clear the red zone.
    asm volatile("sub $128, %%rsp; push %3; call *%0; add $136, %%rsp"
                 :
                 : "r"(entry), "D"(pointers_.data()), "S"(string_value.data()), "i"(stack_argument)
                 : "rax", "memory", "cc");
}

}  // namespace upc::calibration
