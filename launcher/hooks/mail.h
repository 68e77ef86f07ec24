/* The notes that pass between the processes behind the hooks, each of one fixed size:
 *
 *     hook task (owner) --introduction--+
 *                                       +--> warden (root) <--plea------------- escort (owner)
 *     hook epilog (root) --ending-------+                  --ruling, ending-->
 *
 * The warden is outside the job, rescues it and fills the site's history. The escort has no privilege: it
 * uses the owner's history and writes to the job's output. Whatever the owner sends is a claim, and no more.
 */
#pragma once

#include "monitor/monitor.h"

struct introduction {
    pid_t task;
    bool is_whole_job; /* a batch script, as against one step's task */
    bool is_first_node;
    struct allocation allocation;
    char folder[1024];
    char variables[6][1024]; /* those that say where the owner's history is, as NAME=VALUE */
};

/* In a plea `to` is wished for. In a ruling it is granted, and equals `from` after a refusal. */
struct rescue {
    enum hr_resource resource;
    double from, to;
    char refusal[128];
};

enum note_kind { NOTE_INTRODUCTION = 1, NOTE_ENDING, NOTE_RESCUE };

struct note {
    enum note_kind kind;
    union {
        struct introduction introduction;
        struct outcome ending;
        struct rescue rescue;
    };
};

/* Where a job's warden listens. */
struct mailbox {
    char path[108];
};

int mailbox_name(struct mailbox *mailbox, const char *folder, const char *job_id, struct error *error);

/* Returns a listening descriptor that only the owner and this user can reach. */
int mailbox_open(const struct mailbox *mailbox, uid_t owner, struct error *error);

/* Returns a descriptor from which one note can be read, and says who sent it. */
int mailbox_accept(int mailbox_fd, uid_t *sender);

/* Sends one note, and waits at most the time given for the warden to have dealt with it. */
int mailbox_deliver(const struct mailbox *mailbox, const struct note *note, double patience_sec);

/* Never blocks. */
int note_send(int fd, const struct note *note);

/* Returns whether a whole note came in time. */
bool note_receive(int fd, struct note *note, double patience_sec);

/* Describes a job from this process's environment and folder. */
void introduction_write(struct introduction *introduction, pid_t task);

/* Makes one that came from a user safe to read. */
void introduction_clean(struct introduction *introduction);

/* Points this process at the owner's history. */
void introduction_adopt(const struct introduction *introduction);
