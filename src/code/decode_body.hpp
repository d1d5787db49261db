#pragma once

#include "uprobe-count/code/code.hpp"

namespace upc::code {

// Code::body_at() keeps what this gives.
Result<Body> decode_body(const Code& code, LinkAddress entry);

}  // namespace upc::code
