/* The sentences that open a report. */
#include "report/report.h"
#include <math.h>
#include <string.h>

/* Such as "freed 26 GiB-hours of memory". Raised requests can outweigh lowered ones. */
static void add_gain(struct headline *line, const struct saving *saving, bool is_simulated) {
    static const char *const verbs[2][2] = {{"freed", "reserved another"},
                                            {"would have freed", "would have reserved another"}};
    TEXT_ADD(line->text, " %s %s GiB-hours of memory", verbs[is_simulated][saving->byte_sec < 0],
             hours_format(fabs(saving->byte_sec) / GIB / HOUR_SEC).text);
    if (saving->sec > 0)
        TEXT_ADD(line->text, ", %s %s hours off time limits", is_simulated ? "taken" : "took",
                 hours_format(saving->sec / HOUR_SEC).text);
    if (saving->kept_runs > 0)
        TEXT_ADD(line->text, ", kept %.0f run%s from failing", saving->kept_runs,
                 plural_ending(saving->kept_runs));
    if (saving->lost_runs > 0)
        TEXT_ADD(line->text, ", and cost %s core-hours in %.0f run%s that %s cut short",
                 hours_format(saving->lost_core_sec / HOUR_SEC).text, saving->lost_runs,
                 plural_ending(saving->lost_runs),
                 is_simulated             ? "would have been"
                 : saving->lost_runs == 1 ? "was"
                                          : "were");
    else
        TEXT_ADD(line->text, ", and cut no run short");
    if (saving->held_core_sec > 0)
        TEXT_ADD(line->text, ", though booked jobs waited %s core-hours for more memory",
                 hours_format(saving->held_core_sec / HOUR_SEC).text);
}

/* Every figure is one of the table of savings. */
struct headline summary_opening(const struct summary *summary) {
    const struct saving *did = &summary->resized, *rescued = &summary->rescued, *would = &summary->possible;
    struct headline line = {""};
    if (did->runs > 0) {
        TEXT_ADD(line.text, "Changing the requests of %.0f run%s", did->runs, plural_ending(did->runs));
        add_gain(&line, did, false);
    } else if (would->runs > 0) {
        TEXT_ADD(line.text, "No request was changed; in a replay%s, changing those of %.0f run%s",
                 summary->sampled_runs ? " of the costliest runs" : "", would->runs,
                 plural_ending(would->runs));
        add_gain(&line, would, true);
    } else {
        TEXT_ADD(line.text, "No request was changed, and a replay finds none to change yet");
    }
    if (rescued->runs > 0) {
        TEXT_ADD(line.text, "; raising the limits of %.0f running job%s", rescued->runs,
                 plural_ending(rescued->runs));
        TEXT_ADD(line.text, " kept %.0f from failing, which saved %s core-hours", rescued->kept_runs,
                 hours_format(rescued->kept_core_sec / HOUR_SEC).text);
    }
    TEXT_ADD(line.text, ".");
    return line;
}

struct headline summary_headline(const struct summary *summary) {
    struct headline line = {"No runs have ended."};
    const double *totals = summary->total.totals;
    const char *joint = ":";
    if (totals[TOTAL_RUNS] > 0)
        snprintf(line.text, sizeof line.text, "%.0f run%s from %s to %s", totals[TOTAL_RUNS],
                 plural_ending(totals[TOTAL_RUNS]), date_format(summary->first_sec).text,
                 date_format(summary->last_sec).text);
    for (int status = 0; status <= TOTAL_EVICTED; status++) {
        if (totals[status] > 0) {
            TEXT_ADD(line.text, "%s %.0f %s", joint, totals[status],
                     status == TOTAL_EVICTED ? "evicted" : hr_status_name(status));
            joint = ",";
        }
    }
    return line;
}

size_t summary_list_gaps(const struct summary *summary, struct headline gaps[SUMMARY_MAX_GAPS]) {
    static const char *const uses[ALLOCATION_KINDS] = {"CPU time", "peak memory", "GPU utilisation"};
    static const char *const requests[ALLOCATION_KINDS] = {"CPU request", "memory request", "GPUs"};
    size_t count = 0;
    memset(gaps, 0, SUMMARY_MAX_GAPS * sizeof *gaps);
    if (summary->history_gap)
        text_add(gaps[count++].text, sizeof gaps->text, "Runs are missing: %s.", summary->history_gap);
    if (summary->running_count > 0)
        text_add(gaps[count++].text, sizeof gaps->text, "Still running, and not counted: %zu.",
                 summary->running_count);
    if (summary->sampled_runs > 0)
        text_add(gaps[count++].text, sizeof gaps->text,
                 "What right-sizing would do covers only the %zu costliest runs, with %s of the GiB-hours: "
                 "raise --sample for more.",
                 summary->sampled_runs, percent_format(summary->sampled_share).text);
    for (size_t i = 0; i < ALLOCATION_KINDS; i++) {
        const struct allocated *part = &summary->total.allocated[i];
        size_t unmeasured = summary->unmeasured_counts[i], unallocated = summary->unallocated_counts[i];
        if (unallocated > 0 && part->all > 0)
            text_add(gaps[count++].text, sizeof gaps->text, "The %s leave out %zu run%s with no %s.",
                     allocation_rows[i].hours, unallocated, plural_ending((double)unallocated), requests[i]);
        if (unmeasured > 0 && part->measured == 0)
            text_add(gaps[count++].text, sizeof gaps->text,
                     "No run has a record of %s, so the idle %s are not known.", uses[i],
                     allocation_rows[i].hours);
        else if (unmeasured > 0)
            text_add(gaps[count++].text, sizeof gaps->text,
                     "The idle %s leave out %zu run%s with no whole record of %s, or %s of the %s.",
                     allocation_rows[i].hours, unmeasured, plural_ending((double)unmeasured), uses[i],
                     percent_format(1 - part->measured / part->all).text, allocation_rows[i].hours);
    }
    return count;
}
