#include "report/holdups_json.h"

#include <inttypes.h>

json_t *json_of_path(const struct catalog *catalog, uint32_t node)
{
	json_t *path = json_array();
	id_list functions = { 0 };

	catalog_path(catalog, node, &functions);
	vec_each(function, &functions)
		json_array_append_new(path,
				      json_string(catalog_function(catalog, *function)->info.name));
	vec_free(&functions);
	return path;
}

static json_t *id_or_null(int32_t id)
{
	return id ? json_integer(id) : json_null();
}

json_t *json_of_stall(const struct catalog *catalog, const struct stall *stall)
{
	const struct thread_info *thread = catalog_thread(catalog, stall->thread);
	const struct process_info *process = catalog_process(catalog, thread->process);

	return json_pack("{s:o,s:o,s:I,s:I,s:I,s:I,s:b,s:o}", "pid",
			 id_or_null(process ? process->pid : 0), "tid", id_or_null(thread->tid),
			 "start_ns", (json_int_t)stall->start_ns, "duration_ns",
			 (json_int_t)stall->duration_ns, "cpu_ns", (json_int_t)stall->cpu_ns,
			 "runqueue_ns", (json_int_t)stall->runqueue_ns, "estimated",
			 stall->is_estimated, "path", json_of_path(catalog, stall->node));
}

json_t *json_of_blocker(const struct catalog *catalog, const struct blocker_row *row)
{
	return json_pack("{s:I,s:o,s:o,s:o}", "wait_ns",
			 (json_int_t)MIN(row->wait_ns, (uint64_t)INT64_MAX), "waiter",
			 json_of_path(catalog, row->waiter), "holder",
			 json_of_path(catalog, row->holder), "lock",
			 row->lock ? json_sprintf("0x%" PRIx64, row->lock) : json_null());
}
