/* The process that speaks HTTP. It has no privileges, and knows nothing. Private to src/serve. */
#ifndef SERVE_HTTP_H
#define SERVE_HTTP_H

struct http;

/* Takes the listening socket. NULL on failure. */
struct http *http_create(int listener, int channel);
/* Returns when the channel has closed, and the last answers are out. The process must then end. */
void http_serve(struct http *http);

#endif
