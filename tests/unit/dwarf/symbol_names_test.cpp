#include <gtest/gtest.h>

#include "uprobe-count/dwarf/derived_symbols.hpp"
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

TEST(SymbolNames, VersionsAreClones) {
    for (const char* symbol :
         {"blend.default", "blend.avx2.0", "blend.sse4.2.2", "blend.sse4_2", "blend.ifunc",
          "blend.popcnt_sse4.2", "blend.sse4.2_popcnt", "blend.arch_skylake-avx512",
          "blend.avx512f.lto_priv.0", "blend.705e43686413f45efb9858459047c774.cfi"}) {
        EXPECT_EQ(read(symbol), "blend| clone") << symbol;
    }
    EXPECT_EQ(read("blend.resolver"), "blend.resolver|");
    EXPECT_EQ(read("cipher.aes_round"), "cipher.aes_round|");
    EXPECT_EQ(read("_Z15_ZN4simd3dotEiiii"), "simd::dot|(int, int)");
}

TEST(SymbolNames, ModulesAreNoPartOfAName) {
    EXPECT_EQ(read("_ZW6pantry5weighi"), "weigh|(int)");
    EXPECT_EQ(read("_ZN3jarW5houseW6pantry3Lid5twistEi"), "jar::Lid::twist|(int)");
    EXPECT_EQ(name_from_symbol("_ZW5houseW6pantry5weighi", false).module, "house.pantry");
    EXPECT_EQ(demangle("_ZW6pantry7shelves"), "shelves");
}

TEST(SymbolNames, RustEscapesAnyCharacter) {
    const auto legacy = [](const std::string& identifier) {
        return read(fmt::format("_ZN1m{}{}17h0123456789abcdefE", identifier.size(), identifier));
    };
    EXPECT_EQ(legacy("gr$uf6$$udf$e"), "m::größe|");
    EXPECT_EQ(legacy("_$u91cd$$u20bb7$"), "m::重𠮷|");
    EXPECT_EQ(legacy("_$LT$impl$u20$m..K$ue4$se$GT$"), "m::<impl m::Käse>|");
    EXPECT_EQ(legacy("a$u1b$$u110000$$"), "m::a$u1b$$u110000$$|");
    EXPECT_EQ(read("_ZN1m99a17h0123456789abcdefE"), "_ZN1m99a17h0123456789abcdefE|");
}

TEST(SymbolNames, AColdPieceNamesItsOwner) {
    EXPECT_EQ(read_suffix("drain.part.0.cold").cold_owner, "drain.part.0");
    EXPECT_EQ(read_suffix("drain.cold.3").cold_owner, "drain");
    EXPECT_EQ(read_suffix("drain.__part.2").cold_owner, "drain");
    EXPECT_EQ(read_suffix("drain.colder").cold_owner, "");
}

TEST(SymbolNames, ACoroutinesBodyIsNamedAfterIt) {
    EXPECT_EQ(read("_ZN1n3tplEPZNS_3tplIcEE7NumbersT_E29_ZN1n3tplIcEE7NumbersT_.Frame.actor"),
              "n::tpl<char>.actor|(char)");
    EXPECT_EQ(read("_Z7ticketsPZ7ticketsiiE18_Z7ticketsii.Frame.actor.cold"),
              "tickets.actor|(int, int) cold");
}

TEST(SymbolNames, AVectorVariantNamesItsScalarFunction) {
    EXPECT_EQ(scalar_of_vector_variant("_ZGVbN4v_shade"), "shade");
    EXPECT_EQ(scalar_of_vector_variant("_ZGVeM16ua32l2v__ZN1s2shEPfii"), "_ZN1s2shEPfii");
    EXPECT_EQ(scalar_of_vector_variant("shade.simdclone.0"), "shade");
    EXPECT_EQ(scalar_of_vector_variant("_ZGVZN4main3getEvE8the_only"), "");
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
