/* Replaces what looks like a password or token in a command line with "***". */
#pragma once

/* Returns a copy of `argv` in one block for free(), or NULL. */
char **hr_secrets_mask(char *const *argv);
