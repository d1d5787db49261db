#include <gtest/gtest.h>

#include "uprobe-count/dwarf/names.hpp"

namespace upc::dwarf {
namespace {

std::string read(std::string_view symbol, bool is_go = false) {
    constexpr auto pieces = std::to_array({"", " clone", " part", " cold", " forwarder"});
    const FunctionName name = name_from_symbol(symbol, is_go);
    return fmt::format("{}|{}{}", name.qualified, name.signature,
                       pieces.at(static_cast<std::size_t>(name.piece)));
}

TEST(SymbolNames, SuffixesSayWhatThePieceIs) {
    EXPECT_EQ(read("scale.constprop.0.isra.0"), "scale| clone");
    EXPECT_EQ(read("scale.lto_priv.1"), "scale| clone");
    EXPECT_EQ(read("scale.llvm.1234"), "scale| clone");
    EXPECT_EQ(read("scale.12"), "scale| clone");
    EXPECT_EQ(read("drain.part.0.isra.0"), "drain| part");
    EXPECT_EQ(read("drain.part.0.cold"), "drain| cold");
    EXPECT_EQ(read("main._omp_fn.0"), "main._omp_fn.0|");
    EXPECT_EQ(read("main._omp_fn.0.cold"), "main._omp_fn.0| cold");
    EXPECT_EQ(read("main.cold", true), "main.cold|");
}

TEST(SymbolNames, CxxIsSplitIntoNameAndSignature) {
    EXPECT_EQ(read("_ZNK5depot5Shelf3putEPKc.isra.0"),
              "depot::Shelf::put|(char const*) const clone");
    EXPECT_EQ(read("_ZN5depot5twiceIiEET_S1_"), "depot::twice<int>|(int)");
    EXPECT_EQ(read("_ZN1MclEi"), "M::operator()|(int)");
    EXPECT_EQ(read("_Z4nameB5cxx11PFviE"), "name|(void (*)(int))");
    EXPECT_EQ(read("_Z1fRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"),
              "f|(std::string const&)");
    EXPECT_EQ(read("_ZThn16_N1D1bEi"), "D::b|(int) forwarder");
    EXPECT_EQ(read("_ZN1DD0Ev"), "D::~D|() forwarder");
    EXPECT_EQ(read("_Z4taskv.resume"), "task.resume|()");
    EXPECT_EQ(read("_Zbroken"), "_Zbroken|");
}

TEST(SymbolNames, BothRustManglingsGiveOneName) {
    EXPECT_EQ(read("_ZN4shop5Shelf3put17h8da7fa642d137f01E"), "shop::Shelf::put|");
    EXPECT_EQ(read("_ZN4shop5Shelf3put17h8da7fa642d137f01E.llvm.77"), "shop::Shelf::put| clone");
    EXPECT_EQ(read("_RNvMCs1234_4shopNtB2_5Shelf3put"), "shop::Shelf::put|");
    EXPECT_EQ(read("_RINvCs1234_4shop5twicelEB2_"), "shop::twice<i32>|");
}

}  // namespace
}  // namespace upc::dwarf
