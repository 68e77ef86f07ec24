#include "slurm/book/book.h"
#include "cli/commands.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* Between passes. The gap grows with the queue, so that listing it takes little of the controller's time. */
#define LEAST_GAP_SEC 5.0
#define GAP_PER_LISTING 20

static const struct option_spec options[] = {
    {"once", OPTION_FLAG, 0, .help = "make one pass over the queue, and exit"},
    {0},
};

/* The policy is read for each pass, so a change to it needs no restart. */
static int make_pass(struct booker *booker, struct error *error) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    int result = policy_file_read_site(&config, error);
    return result < 0 ? result : booker_pass(booker, &config, error);
}

static int book_main(int argc, char **argv) {
    CLEANUP(booker_release) struct booker booker = {0};
    struct error error, told = {""};
    if (*options_parse(&command_book, argc, argv, &booker.is_only_pass))
        return options_refuse(&command_book, "book takes no operand");
    if (geteuid() != 0)
        return command_conclude(error_set(&error, -EPERM, "only root can book jobs"), &error);
    if (booker.is_only_pass)
        return command_conclude(make_pass(&booker, &error), &error);
    for (;; clock_sleep(fmax(LEAST_GAP_SEC, GAP_PER_LISTING * fmin(booker.listing_sec, 15)))) {
        if (make_pass(&booker, &error) == 0)
            *error.text = '\0';
        else if (strcmp(error.text, told.text) != 0)
            message_print("%s", error.text);
        told = error;
    }
}

const struct command command_book = {
    "book", NULL, "Book Slurm's pending jobs by their forecasts, as the site's policy says", options,
    book_main};
