// Parsed once for all unit tests.
#include <gtest/gtest.h>

#include "../../src/precompiled.hpp"
