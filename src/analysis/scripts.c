#include "analysis/scripts.h"

#include "runtimes/perf_map/perf_map.h"
#include "runtimes/python/python.h"

struct scripts {
	struct script_names names;
	struct python *python;
	struct jit *jit;
};

struct scripts *scripts_create(const struct effects *effects, struct describer *describer)
{
	struct scripts *scripts = NEW(struct scripts);

	scripts->names.describer = describer;
	scripts->python = python_create(effects, &scripts->names);
	scripts->jit = jit_create(effects, &scripts->names);
	return scripts;
}

void scripts_destroy(struct scripts *scripts)
{
	python_destroy(scripts->python);
	jit_destroy(scripts->jit);
	script_names_free(&scripts->names);
	free(scripts);
}

void scripts_follow(struct scripts *scripts, uint32_t pid, const region_list *regions)
{
	python_follow(scripts->python, pid, regions);
	jit_follow(scripts->jit, pid, regions);
}

void scripts_take_record(struct scripts *scripts, const struct record *record)
{
	python_take_record(scripts->python, record);
}

void scripts_end_thread(struct scripts *scripts, uint32_t tid)
{
	python_end_thread(scripts->python, tid);
}

void scripts_add_frames(struct scripts *scripts, const struct record *record, struct stack *stack)
{
	jit_name_frames(scripts->jit, record, stack);
	python_add_frames(scripts->python, record, stack);
}

void scripts_explain_wait(const struct scripts *scripts, const struct record *record,
			  struct wait_cause *cause)
{
	python_explain_wait(scripts->python, record, cause);
}
