#include "slurm/booking_comment.h"

#include "os/format.h"
#include <stdlib.h>
#include <string.h>

#define MIB_BYTES 1048576.0

/* Returns the number after the next `key`, and moves past it. */
static double take_number(const char **text, const char *key) {
    const char *found = strstr(*text, key);
    char *end;
    if (!found)
        return 0;
    double number = (double)strtoul(found + strlen(key), &end, 10);
    *text = end;
    return number;
}

static void take_figures(struct booking_comment *booking, enum hr_resource resource, const char *text,
                         const char *option, double now) {
    double unit = resource == HR_MEMORY ? MIB_BYTES : 60, owner = unit * take_number(&text, option);
    if (owner > now && now > 0 && unit * take_number(&text, " booked=") == now) {
        booking->owner[resource] = owner;
        booking->booked[resource] = now;
    }
}

struct booking_comment booking_comment_parse(const char *comment, double bytes, double limit_sec) {
    const char *found = strstr(comment, BOOKING_MARK), *text = found ? found : "";
    struct booking_comment booking = {.is_by_cpu = strstr(text, "--mem-per-cpu=")};
    take_figures(&booking, HR_MEMORY, text, booking.is_by_cpu ? "--mem-per-cpu=" : "--mem=", bytes);
    take_figures(&booking, HR_TIME, text, "--time=", limit_sec);
    booking.lead_sec = 60 * take_number(&text, " lead=");
    return booking;
}

struct booking_text booking_comment_format(const struct booking_comment *booking) {
    struct booking_text line = {""};
    char memory[72] = "", time[72] = "";
    if (booking->booked[HR_MEMORY] > 0)
        TEXT_SET(memory, " --mem%s=%.0fM booked=%.0fM", booking->is_by_cpu ? "-per-cpu" : "",
                 booking->owner[HR_MEMORY] / MIB_BYTES, booking->booked[HR_MEMORY] / MIB_BYTES);
    if (booking->booked[HR_TIME] > 0)
        TEXT_SET(time, " --time=%.0f booked=%.0f lead=%.0f", booking->owner[HR_TIME] / 60,
                 booking->booked[HR_TIME] / 60, booking->lead_sec / 60);
    if (*memory || *time)
        TEXT_SET(line.text, "headroom:%s%s", memory, time);
    return line;
}
