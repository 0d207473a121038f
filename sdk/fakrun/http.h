/* The HTTP client together with its event loop, and the reader of a model's replies. */
#ifndef FAKRUN_HTTP_H
#define FAKRUN_HTTP_H /* Layer: sdk/protocols */

#include <event2/event.h>

#include "fakrun/reply.h"

#endif
