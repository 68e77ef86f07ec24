#pragma once

#include "scheduler/directives.h"

/* A list such as "walltime=1:00:00,select=2:ncpus=4:mem=8gb", as qsub takes it and an epilogue is told it. */
directive_reader pbs_read_resources;
