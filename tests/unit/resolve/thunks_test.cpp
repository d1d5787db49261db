#include "uprobe-count/resolve/thunks.hpp"

#include <gtest/gtest.h>

namespace upc::resolve {
namespace {

TEST(Thunks, TheSymbolGivesTheAdjustmentsAndTheMethod) {
    const Thunk plain = read_thunk("_ZThn16_N4Both5weighEi.lto_priv.0").value_or(Thunk{});
    EXPECT_EQ(plain.of_this, Adjustment{-16});
    EXPECT_EQ(plain.of_result, Adjustment{});
    EXPECT_EQ(plain.encoding, "N4Both5weighEi");

    const Thunk covariant = read_thunk("_ZTcv8_n32_h24_N4Both2meEi").value_or(Thunk{});
    EXPECT_EQ(covariant.of_this, (Adjustment{8, -32}));
    EXPECT_EQ(covariant.of_result, Adjustment{24});
    EXPECT_EQ(covariant.encoding, "N4Both2meEi");
}

TEST(Thunks, OtherSymbolsAreNone) {
    for (const char* symbol : {"_ZN4Both5weighEi", "_ZTV4Both", "_ZTH5local", "_ZT", "_ZThn",
                               "_ZThn16", "_ZTv0_N1A1fEv", "_ZTch0_", "_ZTh99999999999_N1A1fEv"}) {
        EXPECT_FALSE(read_thunk(symbol)) << symbol;
    }
}

}  // namespace
}  // namespace upc::resolve
