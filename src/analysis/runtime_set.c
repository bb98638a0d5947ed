#include "analysis/runtime_set.h"

runtime_set runtime_set_create(const struct runtime_host *host)
{
	runtime_set set = { 0 };

	each_runtime(runtime, runtimes)
		if (runtime->create)
			vec_push(&set, { runtime, runtime->create(host) });
	return set;
}

void runtime_set_free(runtime_set *set)
{
	vec_each(each, set)
		each->runtime->destroy(each->state);
	vec_free(set);
}

bool runtime_set_find_rule(const runtime_set *set, struct generated_frame frame,
			   struct frame_rule *rule)
{
	vec_each(each, set)
		if (each->runtime->find_rule && each->runtime->find_rule(each->state, frame, rule))
			return true;
	return false;
}
