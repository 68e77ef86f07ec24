/* A request in the words of the system that it is to be pasted into. */
#pragma once

#include "scheduler/table.h"

/* Such as "--mem=6G --time=1:20:00". Figures are rounded up to round ones, and those that are 0 left out. */
struct request_text request_format(const struct request_form *form, const struct hr_request *whole);

/* A sentence that starts with ". " if the site does not allow the request's time, or might not; else empty.
 */
struct request_text request_caveat(const struct request_form *form, const struct hr_request *request);
