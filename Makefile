# `make help` lists the targets and switches.

VERSION := 0.1.0
PREFIX ?= /usr/local
ifeq ($(SANITIZE),thread)
BUILD ?= build/thread
SANITIZERS := -fsanitize=thread
else ifneq ($(SANITIZE),)
BUILD ?= build/sanitize
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
endif
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
PKG_CONFIG ?= pkg-config
# Debian keeps bpftool in sbin. Ubuntu's is a wrapper that wants the running kernel's package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

PACKAGES := libbpf libdw libelf liblzma libmicrohttpd ncursesw jansson sqlite3 zlib
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	$(if $(WERROR),-Werror)
ALL_CPPFLAGS = -D_GNU_SOURCE -DPROFTOP_VERSION='"$(VERSION)"' -Isrc -iquote . -isystem $(BUILD)/include \
	$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(SANITIZERS) $(CFLAGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lZydis -liberty -lm $(LDLIBS)
BPF_FLAGS = -target bpf -iquote . -D__x86_64__ -idirafter /usr/include/x86_64-linux-gnu

SOURCES := $(sort $(shell find src ui -name "*.c"))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
MAIN := $(BUILD)/src/app/main.o
LIBRARY := $(BUILD)/libproftop.a
SKELETON := $(BUILD)/include/probes.skel.h

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $1 $@;) mkdir -p $(@D)
link = $(call say,LINK) && $(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $1 $(LIBS)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all deps install uninstall deb clean help

all: $(BUILD)/proftop

$(BUILD)/proftop: $(MAIN) $(LIBRARY)
	$(call link)

$(LIBRARY): $(filter-out $(MAIN),$(OBJECTS))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.o: %.c | $(SKELETON)
	$(call say,CC)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/src/kernel/kernel.o: $(SKELETON)

$(BUILD)/proftop.bpf.o: bpf/proftop.bpf.c $(shell find bpf -name "*.h") | $(BUILD)/tools-found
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

deps:
	$(Q).ci/install-packages build

# Pairs of a file and its place under PREFIX.
INSTALLED = $(BUILD)/proftop:bin/proftop \
	$(foreach section,1 5 7,man/proftop.$(section):share/man/man$(section)/proftop.$(section)) \
	ui/completion/proftop.bash:share/bash-completion/completions/proftop \
	ui/completion/proftop.zsh:$(ZSH_DIR)/_proftop
ZSH_DIR ?= share/zsh/site-functions

install: all
	$(Q)for pair in $(INSTALLED); do \
		case $$pair in *:bin/*) mode=755 ;; *) mode=644 ;; esac; \
		install -D -m $$mode "$${pair%:*}" "$(DESTDIR)$(PREFIX)/$${pair#*:}" || exit 1; \
	done

uninstall:
	$(Q)for pair in $(INSTALLED); do rm -f "$(DESTDIR)$(PREFIX)/$${pair#*:}"; done

# dpkg-shlibdeps works out the dependencies. It insists on a debian/control, but not on its contents.
DEB := $(BUILD)/deb/debian/proftop
deb: all
	$(Q)rm -rf $(BUILD)/deb
	$(Q)umask 022 && $(MAKE) --no-print-directory install DESTDIR=$(DEB) PREFIX=/usr \
		ZSH_DIR=share/zsh/vendor-completions && mkdir $(DEB)/DEBIAN
	$(Q)strip $(DEB)/usr/bin/proftop && gzip -9n $(DEB)/usr/share/man/*/*
	$(Q)cd $(BUILD)/deb && touch debian/control && dpkg-shlibdeps debian/proftop/usr/bin/proftop
	$(Q)printf '%s\n' 'Package: proftop' 'Version: $(VERSION)' 'Architecture: amd64' \
		'Maintainer: The proftop developers' 'Section: devel' 'Priority: optional' \
		"Installed-Size: $$(du -sk $(DEB)/usr | cut -f 1)" \
		"Depends: $$(sed -n 's/^shlibs:Depends=//p' $(BUILD)/deb/debian/substvars)" \
		'Suggests: libdebuginfod1' 'Description: live function profiler for the terminal' \
		' proftop attaches to a running program and shows its call tree, with call' \
		' counts and latencies from eBPF uprobes. It needs no rebuild or restart.' \
		> $(DEB)/DEBIAN/control
	$(Q)dpkg-deb --root-owner-group --build $(DEB) $(BUILD)/proftop_$(VERSION)_amd64.deb

help:
	@printf '%s\n' \
		'make                     build build/proftop; installs nothing' \
		'sudo make deps           install the packages that the build needs' \
		'sudo make demo           install those, build, and profile a small workload' \
		'sudo make test           install a few packages; run the unit tests and the short live tests' \
		'sudo make test-full      those, and the rest; installs large packages, and needs micromamba' \
		'make test-unit, test-sanitized, test-fuzz           one part, installing nothing' \
		'sudo make test-live, test-live-full, test-threads   one part that traces, installing nothing' \
		'sudo make test-live-NAME run test_NAME.py from tests/live' \
		'sudo make test-kernels   test on Linux 6.1, 6.12 and 6.18 under QEMU' \
		'sudo make test-bare      run make demo, and the targets in BARE, in a new Debian 13' \
		'sudo make test-inference test the recipes for PyTorch and llama.cpp; installs 2 GB' \
		'sudo make bench          measure cost and accuracy, and say which targets are met' \
		'sudo make picture        retake the picture of the screen in the README' \
		'make lint, format        check (quicker with -j) or fix the style' \
		'make lint-layout         check which folder uses which, and what each may know and do' \
		'make install, uninstall  under PREFIX (/usr/local) and DESTDIR' \
		'make deb                 build a Debian package in build/' \
		'make clean               remove build/' \
		'Switches: V=1 SANITIZE=1|thread WERROR=1 CFLAGS=... PYTEST=... FUZZ_OPTIONS=... BENCH=...' \
		'          WORKERS=... KERNELS=... BARE=... TIDY_NODES=...'

clean:
	rm -rf build

include tests/tests.mk

-include $(OBJECTS:.o=.d)
