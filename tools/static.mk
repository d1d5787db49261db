# One file that needs nothing on its target. It is linked from the objects of the ordinary build.

STATIC_BUILD := build/static-$(ARCH)
STATIC_PROGRAM := $(STATIC_BUILD)/uprobe-count

.PHONY: static
static: $(STATIC_PROGRAM) $(STATIC_BUILD)/NOTICES

# Debian has no archive of fmt or Zydis, so they are built from its source packages.
# $(call from_source,BINARY_PACKAGE,COMMAND), where the command finds the sources in $$source.
define from_source
@echo "  LIB  $@"
@rm -rf $@ $(basename $@) && mkdir -p $(basename $@)
@source=$$(ARCH=$(ARCH) tools/static/fetch-source $(1)) && cd $(basename $@) && $(2)
@$(AR) rcs $@ $(basename $@)/*.o
endef

LIBRARY_FLAGS = $(TARGET_FLAGS) -O2 -DNDEBUG -w -ffunction-sections -fdata-sections -c

$(STATIC_BUILD)/libfmt.a: | $(BUILD)/libraries-for-build
	$(call from_source,libfmt-dev,$(CXX) $(LIBRARY_FLAGS) -std=c++20 "$$source"/src/format.cc)

$(STATIC_BUILD)/libZydis.a: | $(BUILD)/libraries-for-build
	$(call from_source,libzydis-dev,$(CC) $(LIBRARY_FLAGS) -DZYDIS_STATIC_BUILD -I"$$source"/include \
	    -I"$$source"/src "$$source"/src/*.c)

NO_MODULES := dlopen dlmopen dlsym dlclose dlerror
$(STATIC_BUILD)/no_modules.o: tools/static/no_modules.c | $(BUILD)/libraries-for-static
	@mkdir -p $(@D)
	@$(CC) $(LIBRARY_FLAGS) $< -o $@

$(STATIC_PROGRAM): $(MAIN) $(ARCHIVE) $(addprefix $(STATIC_BUILD)/,no_modules.o libfmt.a libZydis.a)
	@echo "  LINK $@"
	@$(LINK) -static -s -Wl,--gc-sections $(NO_MODULES:%=-Wl,--wrap=%) $^ -L$(STATIC_BUILD) \
	    -Wl,--start-group $(LIBRARIES) $(call pkg_config,--libs --static) -Wl,--end-group -o $@

$(STATIC_BUILD)/NOTICES: $(STATIC_PROGRAM)
	@ARCH=$(ARCH) tools/static/notices > $@
