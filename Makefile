# make                 build/uprobe-count
# make ARCH=aarch64    the same for the other machine (or x86_64), in build/ARCH/
# make static          one file that needs no library, in build/static-ARCH/
# make install         into PREFIX (/usr/local) below DESTDIR; `make uninstall` undoes it
# make deb             a Debian package, in build/
# make bench           the cost of tracing, beside the kernel's floor and other tools
# make test, make lint and the other checks are in tools/checks.mk.
#
# SEPARATE=1 compiles file by file, which is quicker after a small edit. Local settings (CXX,
# OPTIMIZE, SEPARATE, ...) may go into config.mk, which git ignores.
ARCH := $(shell uname -m)
-include config.mk
include tools/cross.mk

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
OPTIMIZE ?= -O2
WARNINGS := -Wall -Wextra -Wno-missing-field-initializers $(if $(WERROR),-Werror)
# GCC 12 reports overlapping copies inside std::string's operator+, and reads of an empty
# std::optional, that cannot happen.
ifeq ($(shell $(CXX) -dumpversion 2>/dev/null),12)
WARNINGS += -Wno-restrict -Wno-maybe-uninitialized
endif

PKG_CONFIG_MODULES := libtracefs libtraceevent libelf libdw fmt libbpf liblzma libzstd
pkg_config = $(shell $(PKG_CONFIG) --silence-errors $(1) $(PKG_CONFIG_MODULES) 2>/dev/null)
LIBRARY_INCLUDES := $(patsubst -I%,-isystem %,$(call pkg_config,--cflags))
# Capstone's tables for architectures that we never open take 5 MB, and a millisecond of relocation
# at every start. Where there is an archive, they are left out by giving their entry points a value.
UNUSED_DECODERS := ARM BPF EVM M680X M68K MOS65XX Mips PPC RISCV SH Sparc SystemZ TMS320C64x \
    TRICORE WASM X86 XCore
CAPSTONE_ARCHIVE := $(wildcard $(SYSROOT)/usr/lib/$(ARCH)-linux-gnu/libcapstone.a)
CAPSTONE := $(if $(CAPSTONE_ARCHIVE),$(foreach name,$(UNUSED_DECODERS), \
    -Wl,--defsym=$(name)_global_init=cs_version,--defsym=$(name)_option=cs_version) \
    $(CAPSTONE_ARCHIVE),-lcapstone)
LIBRARIES := -Wl,--as-needed $(call pkg_config,--libs) -lZydis $(CAPSTONE) \
    -liberty -lunistring -pthread

ALL_CPPFLAGS = -iquote . -Iinclude $(LIBRARY_INCLUDES) -DUPROBE_COUNT_VERSION='"$(VERSION)"' $(CPPFLAGS)
ALL_CXXFLAGS = -std=c++20 $(TARGET_FLAGS) $(OPTIMIZE) $(WARNINGS) $(CXXFLAGS)
LINK = $(CXX) $(ALL_CXXFLAGS) $(TARGET_LDFLAGS) $(LDFLAGS)

PROGRAM := $(BUILD)/uprobe-count
ARCHIVE := $(BUILD)/libuprobe-count.a
MAIN := $(BUILD)/src/cli/main.cpp.o
MODULES := $(patsubst %/,%,$(wildcard src/*/))

ifeq ($(filter -j%,$(MAKEFLAGS))$(filter clean,$(MAKECMDGOALS))$(filter-out 0,$(MAKELEVEL)),)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory

.DELETE_ON_ERROR:
.PHONY: all bench install uninstall deb clean
all: $(PROGRAM)

include tools/units.mk

$(BUILD)/libraries-for-%: tools/packages.txt
	@PKG_CONFIG='$(PKG_CONFIG)' tools/check-libraries $* $(CXX) $(TARGET_FLAGS) $(CPPFLAGS)
	@mkdir -p $(@D) && touch $@

# $(call precompile,FLAGS) and $(call compile,FLAGS,PRECOMPILED_HEADER)
define precompile
@mkdir -p $(@D)
@echo "  PCH  $<"
@echo '#include "$(abspath $<)"' > $(basename $@)
@$(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) $(1) -x c++-header $(basename $@) -o $@
endef
define compile
@mkdir -p $(@D)
@echo "  CXX  $<"
@$(CXX) $(ALL_CPPFLAGS) $(ALL_CXXFLAGS) $(1) -include $(2) -MMD -MP -c $< -o $@
endef

$(BUILD)/precompiled.hpp.gch: src/precompiled.hpp | $(BUILD)/libraries-for-build
	$(call precompile)

$(BUILD)/%.cpp.o: %.cpp $(BUILD)/precompiled.hpp.gch
	$(call compile,,$(BUILD)/precompiled.hpp)

$(BUILD)/src/%.unit.o: $(BUILD)/src/%.unit.cpp $(BUILD)/precompiled.hpp.gch
	$(call compile,$(UNIT_FLAGS),$(BUILD)/precompiled.hpp)

# The HTML report embeds these files, which the compiler does not list as dependencies.
$(filter %.unit.o %/page_assets.cpp.o,$(call objects_of,src/output)): $(wildcard src/output/page/*)

$(BUILD)/%.c.o: %.c | $(BUILD)/libraries-for-build
	@mkdir -p $(@D)
	@echo "  CC   $<"
	@$(CC) $(ALL_CPPFLAGS) $(TARGET_FLAGS) $(OPTIMIZE) $(WARNINGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(ARCHIVE): $(call objects_of,$(MODULES)) $(patsubst %,$(BUILD)/%.o,$(wildcard src/*/*.c))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(PROGRAM): $(MAIN) $(ARCHIVE)
	@echo "  LINK $@"
	@$(LINK) $^ $(LIBRARIES) -o $@

# The examples of `tools/bootstrap demo` and of the manual.
$(BUILD)/shop $(BUILD)/depot: $(BUILD)/%: tools/demo/%.c
	@mkdir -p $(@D)
	gcc -g -O2 -pthread $< -o $@

$(BUILD)/ocean: tools/demo/ocean.f90
	@mkdir -p $(@D)
	mpif90 -g -O2 -fno-inline -fopenmp -J $(@D) $< -o $@

bench: $(PROGRAM)
	tools/bench --tool $(PROGRAM) $(BENCH)

# Paths are quoted for the shell, since people do install below directories with spaces.
DESTINATION = '$(subst ','\'',$(DESTDIR)$(PREFIX))'

install: $(PROGRAM)
	install -D -m 755 $(PROGRAM) $(DESTINATION)/bin/uprobe-count
	install -D -m 644 -t $(DESTINATION)/share/man/man1 man/*.1
	install -D -m 644 -t $(DESTINATION)/share/man/man7 man/*.7
	for name in $$($(PROGRAM) help --names); do $(PROGRAM) help --man $$name | \
	    install -m 644 /dev/stdin $(DESTINATION)/share/man/man1/uprobe-count-$$name.1; done
	install -D -m 644 tools/completion/uprobe-count.bash \
	    $(DESTINATION)/share/bash-completion/completions/uprobe-count
	install -D -m 644 tools/completion/uprobe-count.zsh \
	    $(DESTINATION)/share/zsh/site-functions/_uprobe-count
	install -D -m 644 -t $(DESTINATION)/lib/systemd/system tools/*.service
	install -D -m 644 -t $(DESTINATION)/share/doc/uprobe-count Documentation/*.*

uninstall:
	rm -f $(DESTINATION)/bin/uprobe-count $(DESTINATION)/share/man/man[17]/uprobe-count* \
	    $(DESTINATION)/share/bash-completion/completions/uprobe-count \
	    $(DESTINATION)/share/zsh/site-functions/_uprobe-count \
	    $(DESTINATION)/lib/systemd/system/uprobe-count-*@.service
	rm -rf $(DESTINATION)/share/doc/uprobe-count

deb: $(PROGRAM)
	+tools/debian/build-package $(VERSION) $(BUILD)

clean:
	rm -rf $(BUILD)

include tools/static.mk
include tools/checks.mk
-include $(wildcard $(BUILD)/src/*/*.d $(BUILD)/tests/*/*.d $(BUILD)/tests/unit/*/*.d)
