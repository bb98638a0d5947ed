/*
 * One executable or library file: its segments, functions and names. Addresses are the file's
 * own virtual addresses, before the loader's bias.
 *
 * Any thread may read a module. Function bounds never change. Names can arrive later, from a
 * download or an IFUNC: the fields after `lock` need it, and `revision` counts changes.
 */
#ifndef BINARY_MODULE_H
#define BINARY_MODULE_H

#include <elfutils/libdw.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/system/file_note.h"
#include "binary/debug_frame.h"
#include "runtimes/runtime.h"

#define MODULE_MAX_SEGMENTS 256
#define MODULE_MAX_RUNTIMES 3
#define MAX_ALIASES 64 /* that are kept to be shown; patterns match any number */

enum function_flag {
	FUNCTION_HAS_FRAME_INFO = 1 << 0,
	FUNCTION_HAS_LANDING_PADS = 1 << 1,
	FUNCTION_IS_SIGNAL_RETURN = 1 << 2,
	FUNCTION_IS_STUBS = 1 << 3, /* a PLT */
	/* A runtime's own table describes it. Its stack moves, and calls in it can be faked. */
	FUNCTION_IS_MANAGED = 1 << 4,
	FUNCTION_IS_STACK_ROOT = 1 << 5,       /* starts a stack, or leaves one for good */
	FUNCTION_MAY_BE_MANAGED = 1 << 6,      /* its file has such a table, which is damaged */
	FUNCTION_VISITS_SYSTEM_STACK = 1 << 7, /* runs on the thread's stack for its fiber */
	FUNCTION_RESUMES_FIBER = 1 << 8, /* leaves its frame for a fiber's, and may never return */
	FUNCTION_IS_COPIED = 1 << 9,	 /* its runtime may copy its code, breakpoints and all */
};

struct alias {
	const char *symbol;
	struct alias *next;
};

struct function {
	uint64_t start;
	const char *_Atomic symbol;    /* the name to show, or NULL */
	struct alias *_Atomic aliases; /* all its names, if it has several; only ever grows */
	uint32_t size;
	uint32_t flags;
	_Atomic uint32_t owner; /* its own index, or that of the function it is a cold part of */
	_Atomic uint32_t next_part; /* the owner starts a list of its parts: an index plus one */
	_Atomic bool is_beside_original; /* a compiler's clone of a function that exists too */
	uint32_t frame_sizes;		 /* where the runtime_table has them */
};

/* A function can have many names. */
struct name {
	const char *symbol;
	uint32_t function;
	bool unresolved; /* an IFUNC that still points at its resolver */
	bool is_global;
};

struct segment {
	uint64_t address;
	uint64_t offset;
	uint64_t size;
	bool executable;
	bool writable;
};

/* A stretch of the loaded file. */
struct extent {
	uint64_t address;
	uint64_t size;
};

/* What the dynamic segment says. A part that the file lacks is 0. */
struct dynamic {
	uint64_t symbols;
	struct extent strings;
	struct extent relocations;
	struct extent stub_relocations;
	struct extent read_only; /* once the loader has filled it in */
	uint64_t hash;
	uint64_t gnu_hash;
	bool is_damaged;
	bool is_program; /* and not a library, nor the loader */
};

struct variable {
	const char *symbol;
	uint64_t address;
};

struct module {
	_Atomic int fd; /* -1, or of no regular file, while `is_let_go`; see module_files.h */
	_Atomic bool is_let_go;
	uint64_t let_go_at;
	struct file_note *_Atomic file_note; /* from when it was first let go */
	char *path;			     /* as the target sees it */
	const char *name;
	char build_id[BUILD_ID_TEXT_SIZE];
	uint64_t entry;
	struct dynamic dynamic;
	VEC(struct segment) segments;
	VEC(struct function) functions; /* ascending, and they do not overlap */
	VEC(struct variable) variables; /* those with plain names, from the first symbols */

	/* See runtimes/runtime.h. */
	const struct runtime *const *known_runtimes;
	const struct runtime *runtimes[MODULE_MAX_RUNTIMES + 1]; /* that it holds, and then NULL */
	struct reader runtime_table; /* of its managed functions; among the string tables */
	char *runtime_notes;	     /* may be NULL */
	bool is_library;	     /* none of it is the user's, even if it is the program */

	/* A function's ID is first_id plus its index. The ID after the last is "anywhere else". */
	uint32_t first_id;
	bool in_memory; /* the vDSO, which has no file to probe */
	_Atomic bool is_main;

	pthread_mutex_t cfi_lock; /* apart, so that unwinding never waits for names */
	Elf *elf;
	Dwarf_CFI *cfi;
	struct debug_frame debug_frame;

	pthread_mutex_t lock;
	int debug_fd;
	struct file_note *debug_file_note; /* NULL unless one has been let go */
	bool has_symbol_table;
	VEC(struct name) names;
	string_list string_tables;
	_Atomic uint32_t revision;
};

struct module_options {
	const char *root; /* the target's root folder, to search for debug files; may be NULL */
	const string_list *debug_dirs; /* may be NULL */
	string_list *warnings;
	const struct runtime *const *runtimes; /* to look for; may be NULL */
};

/* Takes the descriptor. NULL if the file is no usable ELF file. */
struct module *module_open(int fd, const char *path, const struct module_options *options);
void module_close(struct module *module);
/* Names the existing functions from a debug file, and takes its descriptor. */
void module_add_debug_file(struct module *module, int fd);

const struct function *module_function_at(const struct module *module, uint64_t address);
/* Takes the lock, and looks at every name. NULL if there is none. */
const struct function *module_find_global(struct module *module, const char *symbol);

/* 0 if there is none. */
uint64_t module_find_variable(const struct module *module, const char *symbol);
bool module_holds(const struct module *module, const struct runtime *runtime);
void module_add_runtime(struct module *module, const struct runtime *runtime);

static inline uint32_t module_function_index(const struct module *module,
					     const struct function *function)
{
	return (uint32_t)(function - module->functions.items);
}

/* The executable segment that holds an address, or NULL. */
const struct segment *module_code_segment(const struct module *module, uint64_t address);
/* The file offset of an address in code. */
uint64_t module_offset(const struct module *module, uint64_t address);
/* Reads from the file: memory would show breakpoints. False unless all of it is there. */
bool module_read(const struct module *module, uint64_t address, void *to, size_t size);

#endif
