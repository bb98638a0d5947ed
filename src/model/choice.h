#ifndef MODEL_CHOICE_H
#define MODEL_CHOICE_H

#include "base/memory.h"

/* From this on, a choice is of a script's function, which need not have an ID yet. */
#define FIRST_SCRIPT_CHOICE 0x80000000U

/* A function that the user could pick. The list owns the names. */
struct choice {
	uint32_t function;
	char *name;
	char *module;
};

typedef VEC(struct choice) choice_list;

static inline void choice_list_free(choice_list *choices)
{
	vec_each(choice, choices) {
		free(choice->name);
		free(choice->module);
	}
	vec_free(choices);
}

/* A process that the user could pick. It owns its strings, which are safe to show. */
struct process_choice {
	int32_t pid;
	int32_t parent;
	uint64_t started; /* tells it from an earlier process with its PID */
	uint32_t threads;
	uint64_t cpu_ns;	  /* since it started */
	uint64_t children_cpu_ns; /* of those that it has waited for */
	char *name;
	char *title; /* `title` and `user` may be NULL */
	char *user;
};

typedef VEC(struct process_choice) process_choice_list;

/* A PID alone can come to mean another process. */
struct process_identity {
	int32_t pid;
	uint64_t started;
};

typedef VEC(struct process_identity) process_identity_list;

static inline bool process_choice_is(const struct process_choice *choice,
				     struct process_identity identity)
{
	return choice->pid == identity.pid && choice->started == identity.started;
}

static inline void process_choice_free(struct process_choice *choice)
{
	free(choice->name);
	free(choice->title);
	free(choice->user);
}

static inline void process_choice_list_free(process_choice_list *choices)
{
	vec_each(choice, choices)
		process_choice_free(choice);
	vec_free(choices);
}

#endif
