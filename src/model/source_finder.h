/* How lines and inlined functions are asked for, without knowing how binaries are read. */
#ifndef MODEL_SOURCE_FINDER_H
#define MODEL_SOURCE_FINDER_H

#include "model/interval.h"

/* Deeper inlining than this is cut at its inner end. */
#define MAX_INLINE_DEPTH 128

struct source_line {
	char *file; /* NULL if unknown */
	uint32_t line;
};

/* One of the functions whose source an instruction comes from. Its text is safe to show. */
struct source_frame {
	struct source_line at;
	char *inlined_name;		 /* NULL for the function that the instruction is in */
	struct source_line inlined_from; /* where that is defined */
};

/* Outermost first. It owns its strings. */
typedef VEC(struct source_frame) source_frame_list;

/* Empties it, and keeps its room. */
static inline void source_frames_clear(source_frame_list *frames)
{
	vec_each(frame, frames) {
		free(frame->at.file);
		free(frame->inlined_name);
		free(frame->inlined_from.file);
	}
	frames->count = 0;
}

struct source_question {
	const struct module_info *module;
	uint64_t offset;	/* in the module's file */
	bool is_function_start; /* only the line of the function itself is wanted */
};

/* All zeroes finds nothing. */
struct source_finder {
	/*
	 * Appends the frames, if any are known. It may take seconds, and is for any thread. Returns
	 * NULL, or static text on why the whole module has no lines.
	 */
	const char *(*find)(void *context, struct source_question question,
			    source_frame_list *frames);
	void *context;
};

#endif
