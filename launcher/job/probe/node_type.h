/* The kind of machine, so that runs on like nodes are compared with each other. */
#pragma once

#include <stddef.h>

/* Such as "intel-xeon-gold-6248". */
void node_type_find(char *type, size_t size);

/* The same from a processor's own name, such as "Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz". */
void node_type_from_model(const char *model, char *type, size_t size);
