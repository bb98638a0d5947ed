# `make help` lists the targets and switches.

VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build$(if $(SANITIZE),/sanitize)
CFLAGS ?= -O2 -g
CLANG ?= clang
PKG_CONFIG ?= pkg-config
# Debian keeps bpftool in sbin. Ubuntu's is a wrapper that wants the running kernel's package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

PACKAGES := libbpf libdw libelf liblzma ncursesw jansson sqlite3 zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	$(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address$(shell echo ,)undefined -fno-sanitize-recover=all)
ALL_CPPFLAGS = -D_GNU_SOURCE -DPROFTOP_VERSION='"$(VERSION)"' -Isrc -iquote . -isystem $(BUILD)/include \
	$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(SANITIZERS) $(CFLAGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lZydis -liberty -lm $(LDLIBS)
BPF_FLAGS = -target bpf -D__x86_64__ -idirafter /usr/include/x86_64-linux-gnu

SOURCES := $(wildcard src/*/*.c ui/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
MAIN := $(BUILD)/src/app/main.o
LIBRARY := $(BUILD)/libproftop.a
SKELETON := $(BUILD)/include/probes.skel.h

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $1 $@;) mkdir -p $(@D)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: $(BUILD)/proftop

$(BUILD)/proftop: $(MAIN) $(LIBRARY)
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(LIBRARY): $(filter-out $(MAIN),$(OBJECTS))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c | $(SKELETON)
	$(call say,CC)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/src/capture/kernel.o: $(SKELETON)

$(BUILD)/proftop.bpf.o: bpf/proftop.bpf.c bpf/records.h | $(BUILD)/tools-found
	$(call say,BPF)
	$(Q)$(CLANG) $(BPF_FLAGS) -O2 -g -Wall $(if $(WERROR),-Werror) -c -o $@ $<

$(SKELETON): $(BUILD)/proftop.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name probes > $@

$(BUILD)/tools-found:
	@command -v $(CLANG) >/dev/null && command -v $(BPFTOOL) >/dev/null && \
		$(PKG_CONFIG) --exists $(PACKAGES) || \
		{ echo 'Build dependencies are missing; run: sudo make deps' >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

clean:
	rm -rf build

include tests/tests.mk

-include $(OBJECTS:.o=.d)
