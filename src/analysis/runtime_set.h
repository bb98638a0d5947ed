/* Every runtime's state in one run. Each call goes to all that want it; see runtime.h. */
#ifndef ANALYSIS_RUNTIME_SET_H
#define ANALYSIS_RUNTIME_SET_H

#include "runtimes/runtime.h"

struct runtime_state {
	const struct runtime *runtime;
	void *state;
};

typedef VEC(struct runtime_state) runtime_set;

runtime_set runtime_set_create(const struct runtime_host *host);
void runtime_set_free(runtime_set *set);
bool runtime_set_find_rule(const runtime_set *set, struct generated_frame frame,
			   struct frame_rule *rule);

#define runtime_set_call(set, member, ...)  \
	vec_each(each_, set)                \
		if (each_->runtime->member) \
	each_->runtime->member(each_->state, __VA_ARGS__)

#endif
