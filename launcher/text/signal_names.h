/* Signals, as users type them and as they read best. */
#pragma once

/* "USR1", "sigusr1" or "10"; 0 for anything else. */
int signal_parse(const char *text);

/* "USR1", or "RT" for a signal with no name. */
const char *signal_name(int signal);
