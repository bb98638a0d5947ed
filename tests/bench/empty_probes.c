/* The floor for a timed call: "empty_probes PID OFFSET..." runs an empty program at each offset. */
#include <bpf/bpf.h>
#include <stdio.h>
#include <unistd.h>

#include "kernel/links.h"
#include "process/process.h"

int main(int argc, char **argv)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };
	struct kernel kernel = { .has_multi_links = links_multi_works() };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = kernel.has_multi_links ? ATTACH_UPROBE_MULTI : 0);

	if (argc < 3)
		return 2;

	const struct process process = { .pid = (pid_t)strtol(argv[1], NULL, 10) };

	kernel.probe_program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", code,
					     ARRAY_SIZE(code), &options);
	for (int i = 2; i < argc; i++) {
		const uint64_t offset = strtoull(argv[i], NULL, 0), cookie = 0;
		const struct link_request request = { process_open_executable(&process),
						      process.pid, &offset, &cookie, 1 };

		if (links_open(&kernel, &request) < 0)
			return 1;
	}
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
