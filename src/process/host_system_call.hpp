// The only code of this module that depends on the architecture that it is built for.
#pragma once

namespace upc::process {

// Once the probes are in, a child that is waiting to become the command must not call the C
// library: that may be what is probed, and the calls would be counted as the command's. Gives
// -errno on failure.
inline long bare_system_call(long number, long first, const void* second, long third) {
#if defined(__x86_64__)
    long result = number;
    asm volatile("syscall"
                 : "+a"(result)
                 : "D"(first), "S"(second), "d"(third)
                 : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    long result = 0;
    asm volatile("mov x8, %1; mov x0, %2; mov x1, %3; mov x2, %4; svc #0; mov %0, x0"
                 : "=r"(result)
                 : "r"(number), "r"(first), "r"(second), "r"(third)
                 : "x0", "x1", "x2", "x8", "memory");
#else
#error "uprobe-count runs on x86-64 and arm64"
#endif
    return result;
}

}  // namespace upc::process
