/* What the rest of the library needs of identity.c, beside its public interface. */
#pragma once

#include <headroom/identity.h>

/* Gives the name and arguments of a shell line that has no secrets left. -ENOENT if it does no real work, and
 * is named by its minor commands. */
int hr_identify_line(const char *line, hr_operand_visitor *visit, void *context,
                     struct hr_identity *identity);
