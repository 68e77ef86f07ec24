/* A run's outcome, events and figures in the words that every view uses. */
#pragma once

#include "history/record.h"
#include "report/terminal.h"
#include "text/units.h"

/* Whether the pool ended the run to make room for others. Its status is `oom`, but it met no limit. */
bool outcome_is_eviction(const struct record *record);

/* The status of a run that was ended at a resource's ceiling. */
enum hr_status ceiling_status(enum hr_resource resource);

/* What is forecast of a resource: its name in JSON, in a table and in a heading. */
struct quantity {
    const char *key, *noun, *title;
};

struct quantity quantity_of(enum hr_resource resource);

/* The resource's noun with a capital. */
struct phrase resource_title(enum hr_resource resource);

/* The status, or "evicted". */
const char *outcome_name(const struct record *record);

/* The memory that was asked for, or 0. */
double outcome_requested_bytes(const struct record *record);

/* The CPUs that were asked for, or 0. */
double outcome_requested_cpus(const struct record *record);

/* "2024-12-31 23:59", in the local time zone. */
struct phrase date_format(double epoch_sec);

enum ink status_ink(enum hr_status status);

/* How many of its CPUs a run left idle, or 0 unless that is half of them or more. */
double outcome_idle_cpus(const struct hr_run *run);

/* The peak, marked with ">" if it is a lower bound and with "~" if it is an estimate. */
struct phrase peak_format(const struct record *record);

/* As duration_format, but a few whole minutes are "2 min", as they were asked for. */
struct phrase limit_format(double seconds);

/* "8.0 GiB, 2 h, 4 CPUs", of which any may be missing. */
struct phrase amounts_format(const struct hr_request *request);

/* A run in a batch job records the time that was left when it began, such as 118.4 s. This gives the whole
 * minutes that the scheduler shows. A time that someone typed is in whole seconds, and stays as it is. */
double outcome_stated_sec(const struct record *record, double seconds);

/* The memory and time that the user asked for, whatever headroom made of them. */
struct hr_request outcome_asked(const struct record *record);
struct phrase asked_format(const struct record *record);

/* Which attempt of its job a run was, from 1. It is empty unless the job was requeued. */
struct phrase attempt_format(const struct record *record);

/* The least round size that is at least `bytes`. Its half and its quarters are round too. */
double size_round_up(double bytes);

/* "1,234", or "1.23" for little. */
struct phrase hours_format(double hours);

struct phrase percent_format(double share);
const char *plural_ending(double count);

/* The id under which the scheduler lists the run's job, or NULL. */
const char *scheduler_id(const struct record *record);

double run_node_count(const struct hr_run *run); /* at least 1 */

/* Whether a text that may be NULL is this word. */
bool text_is(const char *text, const char *word);

bool record_has_event(const struct record *record, const char *kind);

/* One letter for the kind of an event, and whether the event tells of trouble. */
char event_letter(const struct event *event);
bool event_is_trouble(const struct event *event);
