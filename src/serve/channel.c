#include "serve/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

void channel_send(int channel, struct question question, int body)
{
	union control control = { .space = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ &question, sizeof(question) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = body >= 0 ? sizeof(control) : 0 };

	control.header.cmsg_len = CMSG_LEN(sizeof(body));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &body, sizeof(body));
	sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int channel_receive(int channel, struct question *question, int *body)
{
	union control control;
	struct msghdr message = { .msg_iov = &(struct iovec){ question, sizeof(*question) },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = body ? sizeof(control) : 0 };
	ssize_t size = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (size < 0 && errno == EAGAIN)
		return 0;
	if (size != sizeof(*question) || question->slot >= SLOTS ||
	    question->seconds > MAX_PROFILE_SECONDS)
		return -1;
	if (body)
		*body = -1;
	if (body && message.msg_controllen >= CMSG_LEN(sizeof(*body)))
		memcpy(body, CMSG_DATA(&control.header), sizeof(*body));
	return 1;
}
