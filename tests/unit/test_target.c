#include "tests/unit/support/support.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "arch/x86_64/instruction.h"
#include "binary/names.h"
#include "binary/pattern.h"
#include "process/maps.h"
#include "process/space.h"

__asm__(".pushsection .text\n.type sample_code, @function\nsample_code: .cfi_startproc\n"
	"endbr64; mov %rdi, %rax; mov %rsi, %rdi\n"
	"push %rbx; .cfi_adjust_cfa_offset 8; pop %rbx; .cfi_adjust_cfa_offset -8\n"
	"test %rax, %rax; jz 1f; ret; .byte 0xc3, 0xc3; 1: jmp *%rdi\n"
	".cfi_endproc\n.size sample_code, . - sample_code\n.popsection");

/* An indirect call from byte 0 and a return from byte 24, both by inline thunks. */
__asm__(".pushsection .text\n.type thunked_code, @function\nthunked_code: .cfi_startproc\n"
	"jmp 4f; 1: call 3f; 2: pause; lfence; jmp 2b; 3: mov %rdi, (%rsp); ret; 4: call 1b\n"
	"call 6f; 5: pause; lfence; jmp 5b; 6: lea 8(%rsp), %rsp; ret\n"
	".cfi_endproc\n.size thunked_code, . - thunked_code\n.popsection");

TEST(maps_lines_are_parsed_or_refused)
{
	static const char *const bad[] = { "",
					   "7f00",
					   "2000-1000 r-xp 0 08:01 5 /a",
					   "1000-2000 r-x 0 08:01 5 /a",
					   "1000-2000 r-xp -1 08:01 5 /a",
					   "1000-fffffffffffffffff r-xp 0 08:01 5 /a" };
	char line[128] = "7f10-7f20 r-xp 00002000 fe:01 1234     /opt/my app (deleted)";
	struct mapping mapping;

	assert_true(maps_parse_line(line, &mapping));
	assert_true(mapping.start == 0x7f10 && mapping.offset == 0x2000 && mapping.inode == 1234 &&
		    mapping.executable);
	assert_string_equal(mapping.path, "/opt/my app");
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		memcpy(line, bad[i], strlen(bad[i]) + 1);
		assert_false(maps_parse_line(line, &mapping));
	}
}

TEST(names_lose_parameters_hashes_and_clone_suffixes)
{
	static const char *const cases[][2] = {
		{ "_ZN2db5Table6insertEPKci", "db::Table::insert" },
		{ "_ZN2db5Table6insertEPKci.isra.0", "db::Table::insert" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "parse.constprop.3.part.0", "parse" },
		{ "mime.part.Read", "mime.part.Read" },
		{ "_Znot_mangled", "_Znot_mangled" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *name = names_plain(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
		free(name);
	}
}

static bool matches(const char *text, const char *name, const char *module, bool is_main)
{
	struct pattern pattern;
	struct error error;

	assert_int_equal(pattern_parse(&pattern, text, &error), 0);

	bool result = pattern_matches_module(&pattern, module, is_main) &&
		      pattern_matches_name(&pattern, name, "_Zraw");

	pattern_free(&pattern);
	return result;
}

TEST(patterns_match_names_and_modules)
{
	assert_true(matches("*Command", "setCommand", "redis", true));
	assert_true(matches("_Zr*", "anything", "redis", true));
	assert_true(matches("write@libc", "write", "libc.so.6", false));
	assert_true(matches("write@libc", "write", "libc-2.31.so", false));
	assert_false(matches("write@libc", "write", "libcrypto.so.3", false));
	assert_false(matches("write@exe", "write", "exe", false));
	assert_true(matches("a@b@exe", "a@b", "redis", true));
	assert_true(matches("a\\@b", "a@b", "redis", false));
	assert_true(matches("Map::operator[]", "Map::operator[]", "redis", false));
	assert_false(matches("main.(\\*T).M", "main.(xT).M", "redis", false));
}

TEST(only_plain_instructions_may_carry_a_probe)
{
	static const struct {
		const char *bytes;
		size_t size;
		bool can_probe;
		bool is_emulated;
	} cases[] = {
		{ "\x41\x57", 2, true, true },				 /* push %r15 */
		{ "\x75\x02", 2, true, true },				 /* jne */
		{ "\x90", 1, true, true },				 /* nop */
		{ "\xf3\x0f\x1e\xfa", 4, true, false },			 /* endbr64 */
		{ "\xf3\xc3", 2, true, false },				 /* rep ret */
		{ "\x0f\x05", 2, false, false },			 /* syscall */
		{ "\x9c", 1, false, false },				 /* pushf */
		{ "\xc5\xf8\x77", 3, false, false },			 /* vzeroupper */
		{ "\xc5\xfd\x74\xc0", 4, false, false },		 /* vpcmpeqb */
		{ "\xf0\xff\x07", 3, false, false },			 /* lock inc */
		{ "\xf3\xa4", 2, false, false },			 /* rep movsb */
		{ "\x0f\x1f\x44\x00\x00", 5, false, false },		 /* a long nop */
		{ "\x3e\xff\xe0", 3, false, false },			 /* notrack jmp */
		{ "\x66\x66\x48\xe8\x00\x00\x00\x00", 8, false, false }, /* a TLS call */
		{ "\x8e\xd0", 2, false, false },			 /* mov to ss */
		{ "\xcc", 1, false, false },				 /* int3 */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct x86_instruction decoded;

		assert_true(x86_decode((const uint8_t *)cases[i].bytes, cases[i].size, 0x1000,
				       &decoded));
		assert_int_equal(decoded.length, cases[i].size);
		assert_int_equal(decoded.can_probe, cases[i].can_probe);
		assert_int_equal(decoded.is_emulated, cases[i].is_emulated);
	}
	assert_true(site_condition_holds(0x4, 0x40) && !site_condition_holds(0x5, 0x40));
	assert_true(site_condition_holds(0xc, 0x80) && site_condition_holds(0xf, 0x880));
}

static struct module *open_self(void)
{
	string_list warnings = { 0 };
	struct module *module = module_open(open("/proc/self/exe", O_RDONLY), "self",
					    &(struct module_options){ .warnings = &warnings });

	assert_int_equal(warnings.count, 0);
	return module;
}

static const struct function *find_function(const struct module *module, const char *symbol)
{
	vec_each(function, &module->functions)
		if (function->symbol && strcmp(function->symbol, symbol) == 0)
			return function;
	abort();
}

TEST(a_plan_takes_the_cheap_entry_and_every_exit_but_no_data)
{
	struct module *module = open_self();
	const struct function *function = find_function(module, "sample_code");
	struct plan plan;

	plan_function(&plan, module, function, &(struct plan_options){ 0 });
	assert_int_equal(plan.entry.location.address - function->start, 10);
	assert_int_equal(plan.exits.count, 2);
	assert_true(plan.exits.items[0].location.address - function->start == 17 &&
		    plan.exits.items[0].exit == EXIT_RETURN);
	assert_true(plan.exits.items[1].location.address - function->start == 20 &&
		    plan.exits.items[1].exit == EXIT_CUT);
	plan_free(&plan);
	plan_function(&plan, module, function, &(struct plan_options){ .keeps_arguments = true });
	assert_int_equal(plan.entry.location.address, function->start);
	assert_int_equal(frame_rule_find(module, function->start + 11).cfa.offset, 16);
	plan_free(&plan);
	module_close(module);
}

TEST(an_inline_thunk_is_one_branch_or_a_frame_of_its_own)
{
	/* By each instruction's place, how far the frame of a thunk reaches. */
	static const int32_t frames[][2] = { { 0, 0 },	{ 2, 8 },  { 14, 16 }, { 18, 16 },
					     { 19, 0 }, { 24, 0 }, { 36, 0 },  { 41, 0 } };
	struct module *module = open_self();
	const struct function *function = find_function(module, "thunked_code");
	struct plan plan;

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		struct frame_rule rule = frame_rule_of_inline_thunk(
			module, function->start + (uint64_t)frames[i][0]);

		assert_int_equal(rule.kind == FRAME_UNKNOWN ? 0 : rule.cfa.offset, frames[i][1]);
	}
	plan_function(&plan, module, function, &(struct plan_options){ 0 });
	assert_int_equal(plan.entry.branch_length, 2);
	assert_int_equal(plan.exits.count, 1);
	assert_int_equal(plan.exits.items[0].location.address - function->start, 24);
	assert_int_equal(plan.exits.items[0].branch_length, 18);
	plan_free(&plan);
	module_close(module);
}

/* Maps a page with each protection that it is sent, and then answers. */
static pid_t start_mapper(int *socket)
{
	int ends[2], protection;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);

	pid_t pid = fork();

	close(ends[pid != 0]);
	*socket = ends[pid == 0];
	if (pid)
		return pid;
	while (read(*socket, &protection, sizeof(protection)) > 0 &&
	       mmap(NULL, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED &&
	       write(*socket, "", 1) > 0)
		continue;
	_exit(0);
}

static void have_mapped(int socket, int protection)
{
	char answer;

	assert_int_equal(write(socket, &protection, sizeof(protection)), sizeof(protection));
	assert_int_equal(read(socket, &answer, 1), 1);
}

TEST(new_code_shows_without_reading_the_mappings_and_new_data_does_not)
{
	string_list none = { 0 }, warnings = { 0 };
	struct process process;
	struct error error;
	int socket;

	assert_int_equal(process_open(&process, start_mapper(&socket), &error), 0);

	struct module_store *modules = module_store_create(runtimes);
	struct space *space = space_create(&process, &none, modules);

	have_mapped(socket, PROT_READ | PROT_WRITE);
	assert_true(space_seems_changed(space));
	assert_true(space_refresh(space, &warnings));
	have_mapped(socket, PROT_READ | PROT_WRITE);
	assert_false(space_seems_changed(space));
	have_mapped(socket, PROT_READ | PROT_EXEC);
	assert_true(space_seems_changed(space));
	assert_true(space_refresh(space, &warnings));
	assert_false(space_seems_changed(space));
	close(socket);
	waitpid(process.pid, NULL, 0);
	space_destroy(space);
	module_store_destroy(modules);
	process_close(&process);
	string_list_free(&warnings);
}
