/* In `tool in.dat out.dat`, nothing but a run can show which file is the output. So a run notes the files
 * that it wrote, and a later job does not count those as its input. */
#pragma once

#include "history/history.h"
#include "job/describe.h"

struct noted_outputs {
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
    char fingerprints[8 * INPUTS_MAX_FOLLOWED + 1];
};

/* Once the job has ended: corrects the record's input sizes, and adds fingerprints of its outputs. The record
 * then borrows from `storage`. */
void outputs_note(const struct description *description, struct record *record,
                  struct noted_outputs *storage);

/* Marks the files that earlier runs of the job wrote. Returns whether there were any, and then the caller
 * must call description_update_inputs. A history that cannot be read shows none. */
bool outputs_recall(const struct description *description, const struct hr_job *job, struct history *history);
