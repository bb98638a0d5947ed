/* What the screen asks of the rest of the program. Answers, if any, come later through ui.h. */
#ifndef UI_STATE_REQUESTS_H
#define UI_STATE_REQUESTS_H

#include "model/choice.h"

enum ui_request_kind {
	REQUEST_TRACE,
	REQUEST_UNTRACE,
	REQUEST_CALLEES, /* trace the functions that this one calls */
	REQUEST_WATCH,	 /* trace this one if it can be afforded */
	/* The user is looking at this one. It is repeated every few seconds while that lasts. */
	REQUEST_ON_SCREEN,
	REQUEST_SOURCE_TEXT,
	REQUEST_CHOICES,
	REQUEST_RESET,
	REQUEST_EXPORT,
	REQUEST_QUIT,
};

struct ui_request {
	enum ui_request_kind kind;
	uint32_t function;
	const char *path; /* of an export, or of a source file */
	uint32_t line;
};

/* The request and its path last only for the call. */
typedef void ui_server(void *context, const struct ui_request *request);

#endif
