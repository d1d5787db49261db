# make test            unit and end-to-end tests; TESTS='tests/live -k fork' picks among the latter
# make test-sanitize   the lighter of those under AddressSanitizer and UndefinedBehaviorSanitizer
# make test-kernels    the live tests in QEMU guests; ARCH, KERNELS, USERS and TESTS pick a slice
# make test-static     the static file of ARCH, in a guest that holds no library
# make fuzz            each of FUZZ (all of tests/fuzz/) under libFuzzer, for FUZZ_SECONDS
# make lint            clang-format, clang-tidy, shellcheck, flake8, mypy, and a check of includes

.PHONY: test test-programs test-sanitize test-kernels test-static fuzz run-fuzzers lint tidy includes

# clang and clang-tidy must be of one version, to share a precompiled header.
LLVM_SUFFIX := $(if $(shell command -v clang++-16),-16)
with_clang = $(MAKE) BUILD=$(BUILD)/$(1) CC=clang$(LLVM_SUFFIX) CXX=clang++$(LLVM_SUFFIX) \
    CXXFLAGS=-fpch-instantiate-templates SEPARATE=

# Tests

UNIT_MODULES := $(patsubst tests/unit/%/,%,$(wildcard tests/unit/*/))
# Optimising the tests themselves would take far longer than running them.
TEST_FLAGS := -O0 -U_FORTIFY_SOURCE

$(BUILD)/tests/precompiled.hpp.gch: tests/unit/precompiled.hpp src/precompiled.hpp \
        | $(BUILD)/libraries-for-build $(BUILD)/libraries-for-test
	$(call precompile,$(TEST_FLAGS))

$(BUILD)/tests/unit/%.cpp.o: tests/unit/%.cpp $(BUILD)/tests/precompiled.hpp.gch
	$(call compile,$(TEST_FLAGS),$(BUILD)/tests/precompiled.hpp)

$(BUILD)/tests/%.unit.o: $(BUILD)/tests/%.unit.cpp $(BUILD)/tests/precompiled.hpp.gch
	$(call compile,$(TEST_FLAGS) $(UNIT_FLAGS),$(BUILD)/tests/precompiled.hpp)

# One test program for each module: `make build/unit/base && build/unit/base`.
define unit_program
$(BUILD)/unit/$(1): $(call objects_of,tests/unit/$(1)) $(ARCHIVE)
	@mkdir -p $$(@D)
	@echo "  LINK $$@"
	@$$(LINK) $$^ -lgtest_main -lgmock -lgtest $$(LIBRARIES) -o $$@
endef
$(foreach module,$(UNIT_MODULES),$(eval $(call unit_program,$(module))))

test-programs: $(PROGRAM) $(UNIT_MODULES:%=$(BUILD)/unit/%)

test: test-programs
	@tools/run-tests $(BUILD) $(TESTS)

SANITIZE := -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS

test-sanitize:
	+@$(call with_clang,sanitize) OPTIMIZE='-O0 $(SANITIZE)' test \
	    $(if $(TESTS),,TESTS='tests --lean -m "not host_only"')

test-kernels: $(PROGRAM)
	@ARCH=$(ARCH) UPROBE_COUNT=$(PROGRAM) tools/test-kernels $(TESTS)

test-static: static
	@TEST_ARCH=$(ARCH) UPROBE_COUNT=$(STATIC_PROGRAM) /usr/bin/python3 -m pytest -q tests/static

# Fuzzing. The seeds of tests/fuzz/NAME.cpp are in tests/fuzz/NAME/, or are compiled from
# tests/fuzz/sample.c. What a run adds to them, and any input that fails, goes below build/fuzz/.

FUZZ ?= $(basename $(notdir $(wildcard tests/fuzz/*.cpp)))
FUZZ_SECONDS ?= 60
FUZZED_MODULES := base model spec filter types recording pairing statistics output \
    machine x86_64 arm64 backends elf dwarf code resolve values plan

fuzz:
	+@$(call with_clang,fuzz) OPTIMIZE='-O1 $(SANITIZE) -fsanitize=fuzzer-no-link' \
	    MODULES='$(FUZZED_MODULES:%=src/%)' run-fuzzers

run-fuzzers: $(FUZZ:%=run-fuzzer-%)

.PRECIOUS: $(BUILD)/%.cpp.o $(BUILD)/fuzzer-% $(BUILD)/libraries-for-%
$(BUILD)/fuzzer-%: $(BUILD)/tests/fuzz/%.cpp.o $(ARCHIVE)
	@echo "  LINK $@"
	@$(LINK) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

# Without a C library or padding to whole pages, few of a seed's bytes are idle.
SAMPLE_FLAGS := -fexceptions -nostdlib -Wl,-z,noseparate-code,-z,norelro
SAMPLE_AT_FIXED_ADDRESS := -static -Wl,-Ttext=0x401000,-e,route,--unresolved-symbols=ignore-all

$(BUILD)/corpus/seeded: tests/fuzz/sample.c
	@mkdir -p $(addprefix $(@D)/,elf_file notes function_code)
	@gcc -g -O2 -shared -fPIC $(SAMPLE_FLAGS) $< -o $(@D)/elf_file/gcc
	@$(CC) -gdwarf-4 -O0 -shared -fPIC $(SAMPLE_FLAGS) $< -o $(@D)/elf_file/clang
	@strip $(@D)/elf_file/gcc -o $(@D)/elf_file/stripped
	@for seed in att intel arm64; do \
	    machine=x86_64 flag=-masm=$$seed options='\4'; \
	    [ $$seed != arm64 ] || machine=aarch64 flag=-mbranch-protection=standard options='\204'; \
	    $$machine-linux-gnu-gcc -O2 $$flag -idirafter /usr/include/$$(uname -m)-linux-gnu \
	        $(SAMPLE_AT_FIXED_ADDRESS) $(SAMPLE_FLAGS) $< -o $@.elf && \
	    $$machine-linux-gnu-objcopy --dump-section .note.stapsdt=$(@D)/notes/$$seed \
	        --dump-section .text=$@.text $@.elf && \
	    printf "$$options\100" | cat - $@.text > $(@D)/function_code/$$seed || exit 1; done
	@touch $@

run-fuzzer-%: $(BUILD)/fuzzer-% $(BUILD)/corpus/seeded
	@mkdir -p $(BUILD)/corpus/$*
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -entropic=0 -artifact_prefix=$(BUILD)/$*- \
	    $(BUILD)/corpus/$* $(wildcard tests/fuzz/$*/) 2> $(BUILD)/$*.log \
	    || { tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "  FUZZ $*: $$(tail -n 1 $(BUILD)/$*.log)"

# Linters

CLANG_CHECKS ?= tidy includes
lint:
	tools/lint
	+@$(call with_clang,lint) OPTIMIZE=-O0 --keep-going $(CLANG_CHECKS)

# TIDY=src/cli picks directories for `make lint`.
TIDY ?= $(MODULES) $(UNIT_MODULES:%=tests/unit/%) src/cli/main.cpp $(wildcard tests/fuzz/*.cpp)
tidy: $(patsubst %.cpp,%.tidy,$(call units_of,$(filter-out %.cpp,$(TIDY)))) \
    $(patsubst %,$(BUILD)/%.tidy,$(filter %.cpp,$(TIDY)))

define run_tidy
@echo "  TIDY $<"
@clang-tidy$(LLVM_SUFFIX) --quiet --config-file=.clang-tidy $(1) $< -- \
    $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) $(UNIT_FLAGS) -fno-caret-diagnostics -include-pch $(word 2,$^)
endef

$(BUILD)/%.cpp.tidy: %.cpp $(BUILD)/precompiled.hpp.gch
	$(call run_tidy)

$(BUILD)/src/%.unit.tidy: $(BUILD)/src/%.unit.cpp $(BUILD)/precompiled.hpp.gch
	$(call run_tidy)

# GoogleTest's macros register each test through a global.
$(BUILD)/tests/%.unit.tidy: $(BUILD)/tests/%.unit.cpp $(BUILD)/tests/precompiled.hpp.gch
	$(call run_tidy,'--checks=-*-avoid-non-const-global-variables')

# Each source file must compile without its neighbours, as it does with SEPARATE=1. Doing without
# the precompiled header as well would take twice as long.
includes: $(patsubst %,$(BUILD)/%.parsed,$(call sources_of,$(filter src/%,$(TIDY))))

$(BUILD)/%.cpp.parsed: %.cpp $(BUILD)/precompiled.hpp.gch
	@mkdir -p $(@D)
	@$(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) -w -include-pch $(word 2,$^) -fsyntax-only \
	    -MMD -MP -MT $@ -MF $@.d $<
	@touch $@
