#include "base/system/interrupt.h"

#include <signal.h>

static _Atomic bool is_remembered;

bool interrupt_has_arrived(void)
{
	sigset_t pending;

	sigpending(&pending);
	return is_remembered || sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

void interrupt_remember(void)
{
	is_remembered = true;
}
