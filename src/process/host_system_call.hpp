// The only code of this module that depends on the architecture that it is built for.
#pragma once

namespace upc::process {

// Once the probes are in, a child that is waiting to become the command must not call the C
// library: that may be what is probed, and the calls would be counted as the command's. Gives
// -errno on failure.
inline long bare_system_call(long number, long first, const void* second, long third) {
    long result = number;
    asm volatile("syscall"
                 : "+a"(result)
                 : "D"(first), "S"(second), "d"(third)
                 : "rcx", "r11", "memory");
    return result;
}

}  // namespace upc::process
