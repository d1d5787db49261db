# Building for ARCH. For the other machine that takes Debian's cross compiler, and that machine's
# libraries in a sysroot.

override ARCH := $(patsubst amd64,x86_64,$(patsubst arm64,aarch64,$(ARCH)))
CROSS := $(filter-out $(shell uname -m),$(ARCH))
PKG_CONFIG := pkg-config

# So that both machines compute the same figures from a recording.
ifeq ($(ARCH),aarch64)
TARGET_FLAGS := -fsigned-char -ffp-contract=off -Wno-psabi
endif

ifdef CROSS
ifeq ($(filter x86_64 aarch64,$(ARCH)),)
$(error ARCH is x86_64 or aarch64, not $(ARCH))
endif
BUILD ?= build/$(ARCH)
CC := $(ARCH)-linux-gnu-gcc
CXX := $(ARCH)-linux-gnu-g++
ifneq ($(MAKECMDGOALS),clean)
ifeq ($(shell command -v $(CC)),)
$(error $(CC) is not installed; 'tools/bootstrap static' installs it)
endif
SYSROOT := $(shell ARCH=$(ARCH) tools/fetch-sysroot build static)
$(if $(SYSROOT),,$(error the libraries for $(ARCH) could not be fetched))
endif
SYSROOT_LIBRARIES := $(SYSROOT)/usr/lib/$(ARCH)-linux-gnu
TARGET_FLAGS += --sysroot=$(SYSROOT)
# Ahead of the compiler's own copy of the C library, which gets no security updates.
TARGET_LDFLAGS := -B$(SYSROOT_LIBRARIES) -L$(SYSROOT_LIBRARIES)
# Were the sysroot's /usr/include named as a directory, two copies of glibc's headers would mix.
PKG_CONFIG := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
    PKG_CONFIG_SYSTEM_INCLUDE_PATH=$(SYSROOT)/usr/include PKG_CONFIG_PATH= \
    PKG_CONFIG_LIBDIR=$(SYSROOT_LIBRARIES)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
endif
