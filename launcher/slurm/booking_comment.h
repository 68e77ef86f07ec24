/* A booked job's AdminComment, which only a Slurm administrator can write. It ends with the owner's figures
 * and the bookings: "headroom: --mem=600M booked=64M --time=30 booked=7 lead=6". Root's programs link this.
 */
#pragma once

#include <headroom/resources.h>
#include <stdbool.h>

#define BOOKING_MARK "headroom: "

/* The partition that a site sets up for top-ups. */
#define TOP_UP_PARTITION "headroom"

/* A time limit is extended this far ahead, so that five minutes without a controller cost nothing. */
#define BOOKING_LEAD_SEC 360.0

/* Both arrays go by HR_MEMORY and HR_TIME, in whole MiB and minutes. They are 0 for what is not booked. */
struct booking_comment {
    double owner[2], booked[2];
    bool is_by_cpu;
    double lead_sec; /* the time limit is extended once this much of it is left */
};

struct booking_text {
    char text[160];
};

/* `bytes` and `limit_sec` are the job's figures now. If one is not the booking, the job's owner has changed
 * it since, and it counts as not booked. */
struct booking_comment booking_comment_parse(const char *comment, double bytes, double limit_sec);

/* Empty if nothing is booked. */
struct booking_text booking_comment_format(const struct booking_comment *booking);
