/* The descriptors that a process inherits. A supervisor must neither add to the job's nor keep them open. */
#pragma once

#include <stddef.h>

/* Fills any closed one of 0, 1 and 2 until the next exec, so that no file of ours lands there. */
void descriptors_reserve_standard(void);

/* Lets go of all that was inherited except stderr, so that pipes close when the job closes them. */
void descriptors_drop_inherited(void);

/* Closes all but those listed, in which -1 may stand. */
void descriptors_keep_only(const int *kept, size_t count);
