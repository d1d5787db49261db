#pragma once

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

// Whether a Go program passes arguments in registers and keeps the running goroutine in one, as
// those built by Go 1.17 and later do. It needs no debug information.
bool has_go_register_abi(const Binary& binary);

}  // namespace upc::resolve
